//! Reads one source in every way that a kernel may, and compares what it gets with a plain list.

use std::any::type_name;
use std::fmt::Debug;

use upthrust_emulator::Emulator;
use upthrust_kernels::access::{Arrangement, ENDLESS, Length, Source, Span, ValidationError};
use upthrust_kernels::grid::segments::Expanded;
use upthrust_kernels::simt::machine::AccessMode;
use upthrust_kernels::simt::{Global, LANES, Registers, Shape, lane};

use crate::spy::{CALLED, Method, PREFETCHED, READ, Spy, VERDICT, note};

/// These are empty, shorter than a vector, and a few batches long with every remainder of a vector.
const LENGTHS: [usize; 8] = [0, 1, 3, 33, 640, 641, 642, 643];

/// How many items the input starts after a 256-byte boundary.
const OFFSETS: [usize; 3] = [0, 1, 2];

/// How many items the capacity has beyond a length that is in device memory.
const SLACK: usize = 9;

/// What a source is made from, inside a launch.
#[derive(Clone, Copy)]
pub struct Input {
    /// Distinct items. Reading any other memory nearby is a violation.
    pub span: Span<u32>,
    /// The items' indices, last first.
    pub backwards: Global<u32>,
    /// The items again, in pieces of which every other is empty.
    pub pieces: Expanded<Span<u32>>,
}

impl Input {
    pub fn spy(self) -> Spy {
        Spy(self.span)
    }

    pub fn len(self) -> usize {
        // SAFETY: the count is live until the launch has ended.
        unsafe { self.span.count() }
    }
}

/// What a source must declare and do, apart from giving the right items.
#[derive(Clone, Copy)]
pub struct Expected {
    /// The item bytes, the vector width and the rounding width. A change to the first or the last regroups float sums.
    pub loads: (usize, u32, u32),
    pub is_plain: bool,
    pub is_endless: bool,
    /// Whether the capacity is the length, even where the input's is not.
    pub is_exact: bool,
    /// The methods that reach a [`Spy`] inside the source.
    pub forwards: &'static [Method],
}

/// The names of the types that have been tested.
#[derive(Default)]
pub struct Suite(pub Vec<&'static str>);

impl Suite {
    /// Tests the source that `make` builds. `reference` gives its items from those of the input.
    pub fn test<S: Source<Item: Debug + PartialEq>>(
        &mut self,
        expected: Expected,
        make: impl Fn(Input) -> S,
        reference: impl Fn(&[u32]) -> Vec<S::Item>,
    ) {
        self.test_as(expected, make, |item| item, reference);
    }

    /// Like [`test`](Self::test), for items that can be compared only through `view`.
    pub fn test_as<S: Source, V: Debug + PartialEq>(
        &mut self,
        expected: Expected,
        make: impl Fn(Input) -> S,
        view: impl Fn(S::Item) -> V,
        reference: impl Fn(&[u32]) -> Vec<V>,
    ) {
        let name = type_name::<S>();
        self.0.push(name);
        assert_eq!((S::ITEM_BYTES, S::VECTOR_WIDTH, S::LOADS.rounding_width), expected.loads, "{name}");
        assert_eq!((S::ITEM_BYTES, S::VECTOR_WIDTH), (S::LOADS.item_bytes, S::LOADS.vector_width), "{name}");
        assert_eq!(S::IS_PLAIN, expected.is_plain, "{name}");

        CALLED.take();
        for_each_input(name, &|input| {
            let (source, wanted) = (make(input), reference(&items(input.len())));
            let bound = if expected.is_exact { input.len() } else { input.span.capacity() };
            let lengths = [reference(&items(bound)).len(), wanted.len()];
            // SAFETY: the input is live, and the checking emulator stops any bad access.
            unsafe {
                let found = [source.capacity(), source.count()];
                assert_eq!(found, if expected.is_endless { [ENDLESS; 2] } else { lengths });
                assert!(source.count() <= source.capacity());
                Reader { source, view: &view, wanted }.read_in_every_way();
            }
        });
        assert_eq!(Vec::from_iter(CALLED.take()), expected.forwards, "the methods that {name} forwards");
    }
}

/// The input's items.
pub fn items(len: usize) -> Vec<u32> {
    (1..=len as u32).map(|index| index.wrapping_mul(0x9e37_79b9)).collect()
}

/// Runs `thread` in one warp of a checking emulator, for each length, alignment and kind of length.
pub fn for_each_input(name: &str, thread: &dyn Fn(Input)) {
    for (len, offset) in LENGTHS.into_iter().flat_map(|len| OFFSETS.map(|offset| (len, offset))) {
        for is_counted in [false, true] {
            let emulator = Emulator::new(true, 0).fair();
            let length = match is_counted {
                true => Length { capacity: len + SLACK, count: upload(&emulator, 0, &[len + 2]), skipped: 2 },
                false => Length::exactly(len),
            };
            let span = Span { start: upload(&emulator, offset, &items(len)), length };
            let backwards = upload(&emulator, 0, &Vec::from_iter((0..len as u32).rev()));
            let ends = Vec::from_iter((0..=len / 2).map(|piece: usize| len.min(piece.div_ceil(2) * 5)));
            let piece = |(index, &end): (usize, &usize)| {
                let start = index.checked_sub(1).map_or(0, |before| ends[before]);
                Span { start: span.start.offset(start), length: Length::exactly(end - start) }
            };
            let mut pieces = Vec::from_iter(ends.iter().enumerate().map(piece));
            let (last, mut ends) = (ends[len / 2], ends.clone());
            pieces.push(Span { start: span.start.offset(last), length: Length::exactly(len - last) });
            ends.push(len);
            let pieces = Expanded {
                sources: upload(&emulator, 0, &pieces),
                ends: upload(&emulator, 0, &ends),
                owners: upload(&emulator, 0, &[0, ends.len() - 1]),
                owner_bits: 0,
                bounds: (length.capacity, len),
            };
            let shape = Shape { blocks: 1, threads: LANES, shared_bytes: 4096 };
            let outcome = emulator.launch(shape, &|| thread(Input { span, backwards, pieces }));
            assert!(
                matches!(outcome, Ok(None)),
                "{name}, {len} items at {offset}, counted: {is_counted}: {outcome:?}"
            );
        }
    }
}

/// Copies `items` to the end of a new allocation, after `offset` unwritten ones.
fn upload<T: Copy>(emulator: &Emulator, offset: usize, items: &[T]) -> Global<T> {
    let memory = emulator.memory();
    let start =
        Global::<T>::at(memory.allocate((offset + items.len()) * size_of::<T>()).unwrap()).offset(offset);
    let to = memory.locate(start.address(), size_of_val(items), AccessMode::Write).unwrap();
    // SAFETY: `locate` has checked that the allocation has that many bytes there.
    unsafe { to.cast::<T>().copy_from(items.as_ptr(), items.len()) };
    start
}

struct Batch<const WIDTH: u32, const ROWS: u32, const STRIDE: u32>;

impl<const WIDTH: u32, const ROWS: u32, const STRIDE: u32> Arrangement for Batch<WIDTH, ROWS, STRIDE> {
    const VECTOR_WIDTH: u32 = WIDTH;
    const ROWS: u32 = ROWS;
    const STRIDE: u32 = STRIDE;
}

type Rows = Batch<1, 4, LANES>;

struct Reader<S, F, V> {
    source: S,
    view: F,
    wanted: Vec<V>,
}

impl<S: Source, F: Fn(S::Item) -> V, V: Debug + PartialEq> Reader<S, F, V> {
    unsafe fn read_in_every_way(&self) {
        self.check();
        self.read();
        // A kernel may ask for any vector width, whatever the source declares.
        self.read_batches::<Rows>();
        self.read_batches::<Batch<2, 3, 2>>();
        self.read_batches::<Batch<4, 2, { 4 * LANES }>>();
        self.read_rows();
        self.prefetch();
    }

    fn check(&self) {
        assert_eq!(self.source.check(), Ok(()));
        VERDICT.set(Err(ValidationError::EmptyChunks));
        if self.source.check() == VERDICT.replace(Ok(())) {
            note(Method::Check);
        }
    }

    unsafe fn read(&self) {
        for index in (lane() as usize..self.wanted.len()).step_by(LANES as usize) {
            assert_eq!((self.view)(self.source.read(index)), self.wanted[index], "`read({index})`");
            if S::IS_PLAIN {
                let address = self.source.address() + (index * size_of::<S::Item>()) as u64;
                let item = Global::<u8>::at(address).to_read().cast::<S::Item>().read();
                assert_eq!((self.view)(item), self.wanted[index], "item {index} at `address`");
            }
        }
    }

    unsafe fn read_batches<P: Arrangement>(&self) {
        let firsts = self.wanted.len().saturating_sub(P::offset(P::LEN - 1));
        for first in (lane() as usize..firsts).step_by(LANES as usize) {
            // Kernels ask about the alignment once, for the first of many vectors.
            if self.source.is_aligned(first % P::VECTOR_WIDTH as usize, P::VECTOR_WIDTH) {
                let index = |slot| first + P::offset(slot);
                self.compare::<P>("read_batch", self.source.read_batch::<P>(first), index);
                self.source.lend_batch::<P>(first, |items| self.compare::<P>("lend_batch", items, index));
            }
        }
    }

    unsafe fn read_rows(&self) {
        let len = self.wanted.len();
        for start in [0, 1, len.saturating_sub(40)].into_iter().filter(|&start| start < len) {
            let index = |row| (start + (row * LANES + lane()) as usize).min(len - 1);
            let items = self.source.read_rows::<Rows>(start, (len - 1 - start) as u32);
            self.compare::<Rows>("read_rows", items, index);
        }
    }

    /// The emulator refuses a prefetch that is out of bounds. One that is in bounds must also be of the right items.
    unsafe fn prefetch(&self) {
        let len = self.wanted.len();
        for range in [0..len, 0..len / 4, len / 2..len / 2, len - len / 4..len] {
            PREFETCHED.take();
            self.source.prefetch(range.start, range.len() as u32, LANES);
            if lane() == 0 {
                READ.take();
                range.clone().for_each(|index| _ = self.source.read(index));
                assert!(PREFETCHED.take().is_subset(&READ.take()), "`prefetch` of {range:?}");
            }
        }
    }

    unsafe fn compare<P: Arrangement>(
        &self,
        method: &str,
        items: Registers<S::Item>,
        index: impl Fn(u32) -> usize,
    ) {
        P::for_each(|slot| {
            assert_eq!(
                (self.view)(items.take(slot)),
                self.wanted[index(slot)],
                "`{method}`, item {}",
                index(slot)
            );
        });
    }
}
