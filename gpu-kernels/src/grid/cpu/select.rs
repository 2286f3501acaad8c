//! Radix select. Each round counts the next digit of the words that still match, until those are few enough to collect.

use core::mem::MaybeUninit;
use core::ops::Range;
use std::vec;
use std::vec::Vec;

use super::Work;
use crate::access::Source;
use crate::grid::select::{MultiSelect, WideKey};
use crate::key::Bits;
use crate::operator::Select;
use crate::simt::{Global, Native};

/// The most words that are collected, and the most counters of a round.
const MAX_COLLECTED: usize = 1 << 17;

/// How many indices share each read.
const MAX_WANTED: usize = 1 << 9;

/// Appends the words that count of a range of the items.
type Load<'a> = &'a dyn Fn(Range<usize>, &mut Vec<u64>);

/// What is known of the word that a sort would put at one index.
#[derive(Clone, Copy)]
struct Search {
    /// The digits so far, at the bottom of the word.
    prefix: u64,
    /// The index among the words that have that prefix, and how many those are.
    index: usize,
    matches: usize,
}

/// Appends a word of each key in `range`. The selection must keep all.
unsafe fn load_words<S: Source, F: Select<S::Item>>(
    (source, select): (&S, &F),
    range: Range<usize>,
    word_of: impl Fn(F::Output) -> u64,
    out: &mut Vec<u64>,
) {
    #[inline(never)]
    fn fill(words: &mut [MaybeUninit<u64>], first: usize, word_at: impl Fn(usize) -> u64) {
        words.iter_mut().enumerate().for_each(|(at, word)| _ = word.write(word_at(first + at)));
    }
    out.reserve(range.len());
    let word_at = |index| word_of(select.select(source.read_in::<Native>(index)).unwrap_unchecked());
    fill(&mut out.spare_capacity_mut()[..range.len()], range.start, word_at);
    out.set_len(out.len() + range.len());
}

/// Calls `visit` with each word in `range` whose bits from `shift` up are one of the sorted `prefixes`, after that one's place.
#[inline(always)]
fn for_each_match(
    load: Load<'_>,
    range: Range<usize>,
    (prefixes, shift): (&[u64], u32),
    mut visit: impl FnMut(usize, u64),
) {
    const BATCH_LEN: usize = 2048;
    let mut words = Vec::with_capacity(BATCH_LEN.min(range.len()));
    for start in range.clone().step_by(BATCH_LEN) {
        words.clear();
        load(start..range.end.min(start + BATCH_LEN), &mut words);
        if let [only] = *prefixes {
            words.iter().filter(|word| word.unbounded_shr(shift) == only).for_each(|&word| visit(0, word));
        } else {
            for &word in &words {
                _ = prefixes.binary_search(&word.unbounded_shr(shift)).map(|row| visit(row, word));
            }
        }
    }
}

/// Completes `searches`, which have no digits yet, among the words of so many `bits` that `len` items give.
///
/// If `load` gives other words each time, the results are arbitrary.
unsafe fn select_words(load: Load<'_>, len: usize, mut bits: u32, searches: &mut [Search]) {
    if len <= MAX_COLLECTED {
        let mut words = Vec::with_capacity(len);
        load(0..len, &mut words);
        return pick(&mut words, bits, searches);
    }
    while bits > 0 {
        let mut rows: Vec<_> = searches.iter().map(|search| (search.prefix, search.matches)).collect();
        rows.sort_unstable();
        rows.dedup_by_key(|row| row.0);
        let prefixes: Vec<_> = rows.iter().map(|row| row.0).collect();
        let work = Work::items(len).in_multiples_of(len.div_ceil(Work::items(len).threads()));

        if rows.iter().map(|row| row.1).sum::<usize>() <= MAX_COLLECTED {
            let collect = |range| {
                let mut words = Vec::with_capacity(rows[0].1);
                for_each_match(load, range, (&prefixes, bits), |_, word| words.push(word));
                words
            };
            return pick(&mut work.collect(collect).concat(), bits, searches);
        }

        let digit_bits = (MAX_COLLECTED / 2 / prefixes.len()).ilog2().min(bits);
        let tables = work.collect(|range| {
            let (mut counts, mask) = (vec![0usize; prefixes.len() << digit_bits], (1 << digit_bits) - 1);
            let count = |row: usize, word: u64| {
                counts[row << digit_bits | (word >> (bits - digit_bits)) as usize & mask] += 1
            };
            for_each_match(load, range, (&prefixes, bits), count);
            counts
        });
        let mut starts = vec![0];
        (0..prefixes.len() << digit_bits).for_each(|bin| {
            starts.push(starts[bin] + tables.iter().map(|counts| counts[bin]).sum::<usize>())
        });
        for search in &mut *searches {
            let starts = &starts[prefixes.partition_point(|&prefix| prefix < search.prefix) << digit_bits..]
                [..=1 << digit_bits];
            let place = starts[0] + search.index;
            let digit = starts[1..1 << digit_bits].partition_point(|&start| start <= place);
            let (index, matches) = (place - starts[digit], starts[digit + 1] - starts[digit]);
            *search = Search { prefix: search.prefix << digit_bits | digit as u64, index, matches };
        }
        bits -= digit_bits;
    }
}

/// Completes `searches`, which lack so many `bits`, from all the `words` that match any.
fn pick(words: &mut [u64], bits: u32, searches: &mut [Search]) {
    if let [search] = searches
        && search.index < words.len()
    {
        let (less, &mut word, greater) = words.select_nth_unstable(search.index);
        let [before, after] = [less, greater].map(|side| side.iter().filter(|&&other| other == word).count());
        *search = Search { prefix: word, index: before, matches: before + 1 + after };
        return;
    }
    words.sort_unstable();
    for search in searches {
        let first = words.partition_point(|word| word.unbounded_shr(bits) < search.prefix);
        search.prefix = words.get(first + search.index).copied().unwrap_or(0);
    }
}

/// Fills `words` with those of the key that a sort of `range` would put at `index`, the least significant first. Returns how many
/// equal keys come before it. Only so many `low_bits` of a key's first word can be set.
///
/// # Safety
/// The source has those items, and `index` is below their number. `words` is as long as a key.
pub unsafe fn select_key<K: WideKey, S: Source>(
    (source, select): (&S, &impl Select<S::Item, Output = K>),
    range: Range<usize>,
    (index, low_bits): (usize, u32),
    words: &mut [u64],
) -> usize {
    let mut searches = [Search { prefix: 0, index, matches: range.len() }];
    for word in (0..K::BITS.div_ceil(64)).rev() {
        let load = |part: Range<usize>, out: &mut Vec<u64>| {
            let part = range.start + part.start..range.start + part.end;
            if const { K::BITS <= 64 } {
                return load_words((source, select), part, |key| key.word(0), out);
            }
            let keys = part.map(|index| select.select(source.read_in::<Native>(index)).unwrap_unchecked());
            let matches = |key: &K| {
                (word + 1..K::BITS.div_ceil(64)).all(|higher| key.word(higher) == words[higher as usize])
            };
            out.extend(keys.filter(matches).map(|key| key.word(word)));
        };
        select_words(
            &load,
            range.len(),
            if word == 0 { low_bits } else { (K::BITS - 64 * word).min(64) },
            &mut searches,
        );
        words[word as usize] = core::mem::take(&mut searches[0].prefix);
    }
    searches[0].index
}

impl<B: Bits, S: Source, F: Select<S::Item, Output = B>> MultiSelect<S, F> {
    /// Writes the word for each index to `words`.
    pub(in crate::grid) unsafe fn find_on_cpu(&self, words: Global<B>) {
        let (len, indices) = (self.source.count(), &*self.indices.to_slice(self.wanted, false));
        let load = |range, out: &mut Vec<u64>| load_words((&self.source, &self.select), range, B::into, out);
        // A short input is sorted once for many indices.
        let part_len = if len <= MAX_COLLECTED { MAX_COLLECTED } else { MAX_WANTED };
        for (part, indices) in indices.chunks(part_len).enumerate() {
            let search_for =
                |&index: &usize| Search { prefix: 0, index: index.min(len.saturating_sub(1)), matches: len };
            let mut searches: Vec<_> = indices.iter().map(search_for).collect();
            select_words(&load, len, 8 * size_of::<B>() as u32, &mut searches);
            for (nth, search) in (part * part_len..).zip(searches) {
                words.offset(nth).write(B::wrapping_from(search.prefix));
            }
        }
    }
}
