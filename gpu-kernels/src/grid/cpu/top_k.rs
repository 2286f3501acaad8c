//! Top-k. For a small `k`, a thread keeps the keys that are within a bound, and tightens that whenever its buffer fills. A larger `k`
//! takes a radix select, a compaction and a sort.

use core::cmp::Ordering;
use core::ops::Range;
use std::vec;
use std::vec::Vec;

use super::{Work, partition, select_key};
use crate::access::adaptors::{FilterMap, Identity};
use crate::access::{AnyWidth, Destination, Indices, Length, Source, Span};
use crate::grid::merge::MergeSort;
use crate::grid::segments::SegmentOffsets;
use crate::grid::select::{Found, Placement, WideKey, is_less};
use crate::grid::{Side, Sink, Stages};
use crate::simt::Native;

/// The greatest `k` for which a thread's buffer is on the heap.
const MAX_SMALL_K: usize = 1 << 14;

/// The keys that may be among the least, each with its index.
type Candidates<K> = Vec<(K, usize)>;

/// Compares `key` with the key whose words `word_of` gives.
#[inline(always)]
fn compare_words<K: WideKey>(key: &K, word_of: impl Fn(u32) -> u64) -> Ordering {
    let words = (0..K::BITS.div_ceil(64)).rev().map(|word| key.word(word).cmp(&word_of(word)));
    words.fold(Ordering::Equal, Ordering::then)
}

fn compare<K: WideKey>(left: &(K, usize), right: &(K, usize)) -> Ordering {
    compare_words(&left.0, |word| right.0.word(word)).then(left.1.cmp(&right.1))
}

/// Keeps only the `k` least of more than that many candidates, and returns the greatest key among those.
#[inline(never)]
fn tighten<K: WideKey>(candidates: &mut Candidates<K>, k: usize) -> K {
    let bound = candidates.select_nth_unstable_by(k - 1, compare).1.0;
    candidates.truncate(k);
    bound
}

/// Replaces `candidates` by at most `2 * k + 64`, among which are the `k` least keys of `range`.
#[inline(never)]
unsafe fn gather<K: WideKey>(
    keys: &impl Source<Item = K>,
    range: Range<usize>,
    k: usize,
    candidates: &mut Candidates<K>,
) {
    let room = 2 * k + 64;
    let first = range.start..range.end.min(range.start + room);
    candidates.clear();
    candidates.extend(first.clone().map(|index| (keys.read_in::<Native>(index), index)));
    if first.end < range.end {
        let mut bound = tighten(candidates, k);
        for index in first.end..range.end {
            // A key that ties with the bound comes after it.
            let key = keys.read_in::<Native>(index);
            if is_less(&key, &bound) {
                candidates.push((key, index));
                if candidates.len() == room {
                    bound = tighten(candidates, k);
                }
            }
        }
    }
}

/// Replaces `candidates` by the `k` least keys of `range`, in order.
unsafe fn find_few<K: WideKey>(
    keys: &impl Source<Item = K>,
    range: Range<usize>,
    k: usize,
    candidates: &mut Candidates<K>,
) {
    let work = Work::items(range.len());
    if work.threads() == 1 {
        gather(keys, range, k, candidates);
    } else {
        let parts = work.in_multiples_of(64 * k).collect(|part| {
            let mut own = Vec::new();
            gather(keys, range.start + part.start..range.start + part.end, k, &mut own);
            own
        });
        *candidates = parts.concat();
    }
    if candidates.len() > k {
        tighten(candidates, k);
    }
    candidates.sort_unstable_by(compare);
}

/// Keys beside their indices within a segment.
type Entries<K> = (Span<K>, AnyWidth);

/// Leaves the `k` least keys of `range` in the first of `buffers`, in order.
unsafe fn find_many<K: WideKey>(
    keys: &impl Source<Item = K>,
    range: Range<usize>,
    k: usize,
    [current, alternate]: [Entries<K>; 2],
) {
    let mut bound = vec![0; K::BITS.div_ceil(64) as usize];
    let ties = k.min(
        1 + select_key((keys, &Identity::default()), range.clone(), (k - 1, K::BITS.min(64)), &mut bound),
    );
    let classify = FilterMap(|index: u64| {
        let key = keys.read_in::<Native>(index as usize);
        let order = compare_words(&key, |word| bound[word as usize]);
        order.is_le().then_some((u32::from(order.is_eq()), (key, index - range.start as u64)))
    });
    let places = [0..k - ties, k - ties..k];
    let write = |part: u32, nth, entry| {
        if nth < places[part as usize].len() {
            current.write_in::<Native>(places[part as usize].start + nth, entry);
        }
    };
    let source = Indices(Length::exactly(range.end));
    let [less, equal] = partition(&source, &classify, range.clone(), &write);
    if less < k - ties || equal < ties {
        // A closure has given another key for the same item. Any results will do, but each must be written.
        (0..k).for_each(|at| current.write(at, (keys.read(range.start + at), at as u64)));
    }
    let is_less = |left: &(K, u64), right: &(K, u64)| is_less(&left.0, &right.0);
    MergeSort::<_, _> { current, alternate, capacity: k, len: k, is_less, rollback: None }.sort_on_cpu(0..k);
}

impl Placement {
    /// Names the stages that give `sink` the `k` least keys of each segment.
    pub(in crate::grid) unsafe fn top_k_on_cpu<M: Side, K: WideKey>(
        stages: &mut Stages<M>,
        (keys, k): (&impl Source<Item = K>, usize),
        offsets: SegmentOffsets,
        sink: &Sink<impl Destination<Item = Found<K>>>,
    ) {
        let placement = Self::new(stages, offsets, k, |_, _| ());
        let (length, bytes) = (
            Length::exactly(if k > MAX_SMALL_K { k } else { 0 }),
            if offsets.max_len() >> 32 == 0 { 4 } else { 8 },
        );
        let buffers = [(); 2].map(|()| {
            let span = Span { start: stages.scratch(length.capacity.saturating_mul(bytes as usize)), length };
            (Span { start: stages.scratch(length.capacity), length }, AnyWidth { span, bytes, infinity: 0 })
        });
        stages.on_cpu(|| {
            let fitting = sink.fit(placement.len());
            if !placement.has_work {
                return;
            }
            offsets.share(&|segments| {
                let mut least = Vec::new();
                for (segment, range) in segments.filter(|(_, range)| k.min(range.len()) <= MAX_SMALL_K) {
                    find_few(keys, range.clone(), k.min(range.len()), &mut least);
                    for (place, &(key, index)) in (placement.first(segment)..fitting).zip(&least) {
                        sink.places.write_in::<Native>(place, Found { start: range.start, index, key });
                    }
                }
            });
            // These segments take turns to use the scratch.
            for segment in 0..if k > MAX_SMALL_K { offsets.segments.get() } else { 0 } {
                let (range, first) = (offsets.items(segment), placement.first(segment));
                if range.len() > MAX_SMALL_K {
                    find_many(keys, range.clone(), k.min(range.len()), buffers);
                    Work::items(k.min(range.len()).min(fitting.saturating_sub(first))).for_each(|ranks| {
                        for (rank, (key, at)) in ranks.map(|rank| (rank, buffers[0].read_in::<Native>(rank)))
                        {
                            sink.places.write_in::<Native>(
                                first + rank,
                                Found { start: range.start, index: range.start + at as usize, key },
                            );
                        }
                    });
                }
            }
        });
    }
}
