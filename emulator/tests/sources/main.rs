//! One conformance test for all sources: every way to read a source gives the items of a plain list.
//!
//! `gpu-kernels/src/access/README.md` explains the protocol. To cover a new source, add a case to one of the lists here.

// Nearly every line reads a source. The checking emulator verifies the conditions of each read.
#![allow(unsafe_op_in_unsafe_fn)]

mod listing;
mod protocol;
mod spy;

use std::mem::{ManuallyDrop, MaybeUninit, transmute_copy};

use upthrust_kernels::__private::{
    Encoding, Iter, Ranks, Staged, TopOrder, from_raw_parts, from_raw_parts_mut,
};
use upthrust_kernels::access::adaptors::*;
use upthrust_kernels::access::*;
use upthrust_kernels::gpu::{self, DeviceIterator};
use upthrust_kernels::grid::hash_index::Matches;
use upthrust_kernels::grid::segments::Counts;
use upthrust_kernels::raw::{Cycle, ItemWords, Permuted, Repeat, Shorter};
use upthrust_kernels::simt::*;

use self::protocol::{Expected, Input, Suite, for_each_input, items};
use self::spy::Method::{self, *};
use self::spy::Spy;

const ANY: u32 = ANY_VECTOR_WIDTH;
const ALL: &[Method] = &[Check, ReadBatch, LendBatch, ReadRows, Prefetch];

#[test]
fn every_source_conforms() {
    let mut suite = Suite::default();
    for cases in [memory, computed, raw_words, adaptors, compositions, lending] {
        cases(&mut suite);
    }

    let tested: Vec<_> = suite.0.into_iter().map(listing::outermost).collect();
    let mut untested = listing::implementors(upthrust_kernels::SOURCE_DIR.as_ref());
    assert!(untested.contains(&"Span".to_owned()), "the search for sources is broken");
    untested.retain(|name| !tested.contains(name));
    assert!(untested.is_empty(), "these sources have no case in this test: {untested:?}");
}

fn memory(suite: &mut Suite) {
    suite.test(plain(4, 4), |input| input.span, <[_]>::to_vec);
    suite.test(plain(1, 16), |input| input.span.cast::<u8>(), bytes);
    suite.test(
        Expected { is_exact: true, ..plain(12, 4) },
        |input| Span::<[u32; 3]> { start: input.span.start.cast(), length: Length::exactly(input.len() / 3) },
        |items| items.as_chunks().0.to_vec(),
    );
    suite.test(loads(24, 1, 1), |input| input.pieces, <[_]>::to_vec);
    let any_width = |bytes| move |input: Input| AnyWidth { span: input.span.cast(), bytes, infinity: 0 };
    suite.test(loads(8, 1, 1), any_width(4), |items| items.iter().map(|&item| item.into()).collect());
    suite.test(loads(8, 1, 1), any_width(1), |items| bytes(items).into_iter().map(u64::from).collect());
    suite.test(
        loads(8, 1, 1),
        |input| AnyWidthRows { words: any_width(4)(input), row: |word, index| word + index as u64 },
        |items| items.iter().zip(0..).map(|(&item, index)| u64::from(item) + index).collect(),
    );
    suite.test(Expected { is_endless: true, ..loads(4, 4, 4) }, copy_to_shared, <[_]>::to_vec);
    suite.test(
        loads(8, 4, 4).forwarding(&[Check, ReadBatch, Prefetch]),
        |input| Masked((input.spy(), input.span.cast::<u8>())),
        |items| items.iter().copied().zip(bytes(items)).collect(),
    );
}

fn computed(suite: &mut Suite) {
    let (free, indices) = (loads(0, ANY, ANY), |items: &[u32]| 0..items.len());
    let exact = Expected { is_exact: true, ..free };
    suite.test(free, |input| Indices(input.span.length), |items| (0..items.len() as u64).collect());
    suite.test(
        Expected { is_exact: true, ..loads(8, 1, 1) },
        |input| Matches { start: 3, len: input.len() as u32, pair: |row| row },
        |items| (3..3 + items.len()).collect(),
    );
    suite.test(Expected { is_endless: true, ..free }, |_| Nothing::default(), |items| vec![(); items.len()]);
    suite.test(
        loads(8, 1, 1),
        |Input { span, .. }| Computed {
            capacity: span.capacity(),
            length: span.length,
            item: |index| 3 * index,
        },
        |items| indices(items).map(|index| 3 * index).collect(),
    );
    suite.test(
        exact,
        |input| source_of(gpu::range(5..5 + input.len())),
        |items| (5..5 + items.len()).collect(),
    );
    suite.test(exact, |input| source_of(gpu::repeat_n(7u8, input.len())), |items| vec![7; items.len()]);
    suite.test(
        Expected { is_endless: true, ..free },
        |_| source_of(gpu::repeat(7u8)),
        |items| vec![7; items.len()],
    );
    suite.test(
        loads(8, 1, 1),
        |input| Shorter(input.span.length, Length::exactly(100)),
        |items| vec![items.len().min(100) as u64],
    );
}

/// The sources of untyped copies, fills and permutations.
fn raw_words(suite: &mut Suite) {
    let words =
        |Input { span, .. }| ItemWords::<u16> { start: span.start.cast(), items: span.length, per_item: 2 };
    let halves = |item: u32| [item as u16, (item >> 16) as u16];
    // SAFETY: every word is read from the input, or is a constant.
    let (view, expected) = (|word: MaybeUninit<u16>| unsafe { word.assume_init() }, loads(2, 1, 1));
    suite.test_as(expected, words, view, |items| items.iter().copied().flat_map(halves).collect());
    suite.test_as(
        expected,
        |input| Repeat { word: MaybeUninit::new(7), target: words(input) },
        view,
        |items| vec![7; 2 * items.len()],
    );
    suite.test_as(
        expected,
        |input| Cycle { item: input.span.start.cast(), target: words(input) },
        view,
        |items| items.iter().flat_map(|_| halves(items[0])).collect(),
    );
    suite.test_as(
        expected,
        |input| Permuted {
            items: input.span.start.cast(),
            indices: input.backwards,
            wide_indices: false,
            target: words(input),
        },
        view,
        |items| items.iter().rev().copied().flat_map(halves).collect(),
    );
}

fn adaptors(suite: &mut Suite) {
    let (wide, batches) = (loads(4, 4, 4), &[Check, ReadBatch, Prefetch]);
    suite.test(
        plain(4, 4).forwarding(ALL),
        |input| Window::trim(input.spy(), 3, 2),
        |items| trim(items, 3, 2),
    );
    suite.test(loads(4, 4, 1).forwarding(batches), |input| Reversed(input.spy()), reverse);
    suite.test(
        loads(4, 1, 1).forwarding(&[Check]),
        |input| Stepped { source: input.spy(), step: 3 },
        |items| items.iter().copied().step_by(3).collect(),
    );
    suite.test(
        loads(4, 1, 1).forwarding(&[Check, Prefetch]),
        |input| Chained(Window::trim(input.span, 1, 0), input.spy()),
        |items| [&trim(items, 1, 0), items].concat(),
    );
    suite.test(
        loads(4, 1, 1).forwarding(&[Check, Prefetch]),
        |input| Chained(input.spy(), Window::trim(input.span, 1, 0)),
        |items| [items, &trim(items, 1, 0)].concat(),
    );
    suite.test(
        loads(4, 1, 1).forwarding(&[Check]),
        |input| Shuffled { source: input.spy(), seed: 7 },
        shuffle,
    );
    suite.test(wide.forwarding(batches), |input| WithPrevious(input.spy()), with_previous);

    for only_encodes in [false, true] {
        let order = TopOrder { rank: |word: u32| word ^ 1 << 31, only_encodes, encoding: Encoding::signed() };
        suite.test_as(
            wide.forwarding(batches),
            |input| Ranks { items: input.spy(), order },
            |rank| rank.get(),
            |items| items.iter().map(|item| item ^ 1 << 31).collect(),
        );
    }

    let with_rows = &[Check, ReadBatch, ReadRows, Prefetch];
    suite.test(
        plain(4, 4).forwarding(with_rows),
        |input| Dense::new(input.spy(), Identity::default()),
        <[_]>::to_vec,
    );
    suite.test(
        wide.forwarding(with_rows),
        |input| Dense::new(input.spy(), Map(|item: u32| item as u8)),
        |items| items.iter().map(|&item| item as u8).collect(),
    );
    suite.test(
        loads(1, 4, 4).forwarding(batches),
        |input| {
            // SAFETY: the table is the input's first item, which nothing writes. An empty input reads none of it.
            let table = unsafe { from_raw_parts::<u8>(input.span.start.address(), 4) };
            source_of(iterator_of(input.spy()).map(|item| item % 4).gather(table).into_ready())
        },
        |items| items.iter().map(|&item| items[0].to_le_bytes()[item as usize % 4]).collect(),
    );
    suite.test(
        loads(8, 1, 1).forwarding(&[Prefetch]),
        |input| {
            let source = &*Box::leak(Box::new(input.spy()));
            Counts { source, items: input.span.length, count: |index, item: u32| index + item as usize }
        },
        |items| items.iter().enumerate().map(|(index, &item)| index + item as usize).collect(),
    );
}

fn compositions(suite: &mut Suite) {
    let (zipped, batches) = (&[Check, ReadBatch, LendBatch, Prefetch], &[Check, ReadBatch, Prefetch]);
    let zip =
        |left: &[u32], right: &[u32]| left.iter().copied().zip(right.iter().copied()).collect::<Vec<_>>();
    suite.test(
        loads(8, 4, 4).forwarding(zipped),
        |input| (Window::trim(input.spy(), 0, 1), Window::trim(input.spy(), 1, 0)),
        |items| zip(items, &trim(items, 1, 0)),
    );
    suite.test(
        loads(5, 4, 4).forwarding(zipped),
        |input| (input.span.cast::<u8>(), Nothing::default(), input.spy()),
        |items| bytes(items).into_iter().zip(items).map(|(byte, &item)| (byte, (), item)).collect(),
    );
    suite.test(
        loads(8, 4, 1).forwarding(zipped),
        |input| (input.spy(), Reversed(input.span)),
        |items| zip(items, &reverse(items)),
    );
    suite.test(
        loads(8, 4, 1).forwarding(batches),
        |input| Reversed((input.spy(), Reversed(input.span))),
        |items| zip(&reverse(items), items),
    );
    suite.test(
        loads(4, 4, 1).forwarding(batches),
        |input| Reversed(Window::trim(input.spy(), 3, 2)),
        |items| reverse(&trim(items, 3, 2)),
    );
    suite.test(
        loads(4, 4, 1).forwarding(batches),
        |input| Window::trim(Reversed(input.spy()), 3, 2),
        |items| trim(&reverse(items), 3, 2),
    );
    suite.test(loads(4, 4, 1).forwarding(batches), |input| Reversed(Reversed(input.spy())), <[_]>::to_vec);
    suite.test(
        loads(4, 4, 1).forwarding(batches),
        |input| Reversed(WithPrevious(input.spy())),
        |items| reverse(&with_previous(items)),
    );
    suite.test(
        loads(4, 4, 1).forwarding(batches),
        |input| WithPrevious(Dense::new(Reversed(input.spy()), Identity::default())),
        |items| with_previous(&reverse(items)),
    );
    suite.test(
        loads(1, 4, 1).forwarding(batches),
        |input| {
            // SAFETY: the table is the input's first item, which nothing writes. An empty input reads none of it.
            let table = unsafe { from_raw_parts::<u8>(input.span.start.address(), 4) };
            source_of(iterator_of(input.spy()).rev().map(|item| item % 4).gather(table).into_ready())
        },
        |items| items.iter().rev().map(|&item| items[0].to_le_bytes()[item as usize % 4]).collect(),
    );
    suite.test(
        loads(0, ANY, 1),
        |input| Reversed(Stepped { source: Indices(input.span.length), step: 2 }),
        |items| (0..items.len()).step_by(2).rev().map(|index| index as u64).collect(),
    );
}

/// The sources behind `iter_mut`.
fn lending(suite: &mut Suite) {
    let (view, exact) = (|item: &mut u32| *item, |expected| Expected { is_exact: true, ..expected });
    suite.test_as(exact(loads(4, 4, 4)), lend, view, <[_]>::to_vec);
    suite.test_as(exact(loads(4, 4, 4)), |input| lend(input).source, view, <[_]>::to_vec);
    suite.test_as(exact(loads(4, 1, 1)), |input| Reversed(lend(input)), view, reverse);
    suite.test_as(
        exact(loads(64, 1, 1)),
        |input| {
            // SAFETY: the input has that many items, and the lanes only read them.
            let items = unsafe { from_raw_parts_mut::<u32>(input.span.start.address(), input.len()) };
            source_of(items.chunks_mut(3))
        },
        |chunk: &mut [u32]| chunk.to_vec(),
        |items| items.chunks(3).map(<[_]>::to_vec).collect(),
    );
}

#[test]
fn a_lent_batch_is_stored_where_it_came_from() {
    struct Vectors;

    impl Arrangement for Vectors {
        const VECTOR_WIDTH: u32 = 4;
        const ROWS: u32 = 2;
        const STRIDE: u32 = 4 * LANES;
    }

    // SAFETY: each lane lends items of its own, and reads only those.
    for_each_input("a reversed zip", &|input| unsafe {
        let (len, first) = (input.len(), 4 * lane() as usize);
        let source = Reversed((Window::trim(lend(input), 0, 0), Indices(Length::exactly(len))));
        if len >= 8 * LANES as usize && source.is_aligned(0, 4) {
            source.lend_batch::<Vectors>(first, |batch| {
                Vectors::for_each(|slot| {
                    let (item, index) = batch.take(slot);
                    *item ^= index as u32;
                });
            });
            let before = items(len);
            Vectors::for_each(|slot| {
                let index = len - 1 - first - Vectors::offset(slot);
                assert_eq!(input.span.read(index), before[index] ^ index as u32);
            });
        }
    });
}

#[test]
fn a_zip_with_a_reversed_source_is_aligned_at_any_length() {
    for_each_input("a zip", &|Input { span, .. }| {
        assert_eq!((span, Reversed(span)).is_aligned(0, 4), Source::is_aligned(&span, 0, 4));
    });
}

fn loads(item_bytes: usize, vector_width: u32, rounding_width: u32) -> Expected {
    let loads = (item_bytes, vector_width, rounding_width);
    Expected { loads, is_plain: false, is_endless: false, is_exact: false, forwards: &[] }
}

fn plain(item_bytes: usize, width: u32) -> Expected {
    Expected { is_plain: true, ..loads(item_bytes, width, width) }
}

impl Expected {
    fn forwarding(self, forwards: &'static [Method]) -> Self {
        Self { forwards, ..self }
    }
}

/// As many of the items' first bytes as there are items.
fn bytes(items: &[u32]) -> Vec<u8> {
    items.iter().flat_map(|item| item.to_le_bytes()).take(items.len()).collect()
}

fn trim(items: &[u32], front: usize, back: usize) -> Vec<u32> {
    items.iter().copied().take(items.len().saturating_sub(back)).skip(front).collect()
}

fn reverse<T: Copy>(items: &[T]) -> Vec<T> {
    items.iter().copied().rev().collect()
}

fn with_previous(items: &[u32]) -> Vec<(Option<u32>, u32)> {
    [None].into_iter().chain(items.iter().copied().map(Some)).zip(items.iter().copied()).collect()
}

/// The items in the order of the shuffled indices, which must be a permutation.
fn shuffle(items: &[u32]) -> Vec<u32> {
    let indices = Shuffled { source: Indices(Length::exactly(items.len())), seed: 7 };
    // SAFETY: each index is below the length, and no memory is read.
    let mut order: Vec<_> = (0..items.len()).map(|index| unsafe { indices.read(index) } as usize).collect();
    let shuffled = order.iter().map(|&index| items[index]).collect();
    order.sort_unstable();
    assert!(order.into_iter().eq(0..items.len()));
    shuffled
}

fn lend(input: Input) -> Window<impl Source<Item = &'static mut u32>> {
    // SAFETY: the input has that many items, and the lanes never use one at the same time.
    source_of(unsafe { from_raw_parts_mut(input.span.start.address(), input.len()) }.iter_mut())
}

fn copy_to_shared(input: Input) -> InShared<u32> {
    let shared = SharedArena::default().take::<u32>(input.len() as u32);
    // SAFETY: the launch's shared memory holds the longest input, and each lane writes its own items before the barrier.
    unsafe {
        for index in (lane()..input.len() as u32).step_by(LANES as usize) {
            shared.offset(index).write(input.span.read(index as usize));
        }
        sync_warp();
    }
    InShared::at(shared.cast())
}

/// An iterator keeps its source private, so that safe code cannot forge one.
fn source_of<S>(iterator: Iter<S, Identity<'_>>) -> S {
    assert_eq!(size_of_val(&iterator), size_of::<S>());
    // SAFETY: the source is a field that is as large as the iterator, so it has all the same bytes.
    unsafe { transmute_copy(&ManuallyDrop::new(iterator)) }
}

fn iterator_of(source: Spy) -> Iter<Spy, Identity<'static>> {
    // SAFETY: the source is the only field that has a size, and `transmute` checks that the iterator is no larger.
    unsafe { std::mem::transmute(source) }
}
