//! The map from a rank to its bucket, which is one lookup in a table.
//!
//! The range of the ranks is cut into many *bins*: of equal width, or if most ranks lie near the least, of a width that grows as that
//! of floats does. A sample then says which neighbouring bins should share a bucket. A popular bin gets a bucket to itself.

use core::hash::BuildHasher;
use std::hash::RandomState;
use std::vec;
use std::vec::Vec;

use crate::access::adaptors::scramble;

/// How many rows a bucket should have, so that both its halves stay near the L1 cache.
const BUCKET_LEN: usize = 1 << 13;

/// The most buckets that are aimed for. A thread writes to a cache line of each in turn.
const MAX_BUCKETS: usize = 1 << 10;

const SAMPLES_PER_BUCKET: usize = 8;

/// A bucket never spans more than one part in 2 to this power of the bins, so that no bucket has a wide range.
const MIN_SPLIT_BITS: u32 = 6;

/// A random index from each of `count` equal parts of `len` items, which are at least as many. The seed differs each time, so that no
/// input can be built to fool the sample.
pub fn sample_indices(len: usize, count: usize) -> impl Iterator<Item = usize> {
    let (seed, part_len) = (RandomState::new().hash_one(()), len / count);
    (0..count).map(move |nth| {
        let offset = (u128::from(scramble(seed.wrapping_add(nth as u64))) * part_len as u128) >> u64::BITS;
        nth * len / count + offset as usize
    })
}

pub struct Classifier {
    scale: Scale,
    /// The bucket of each bin.
    table: Vec<u16>,
    pub buckets: usize,
    /// Whether all the rows of a bucket have the same rank.
    pub is_exact: bool,
}

/// The map from a rank to its bin. Ranks outside the range go to its ends.
struct Scale {
    least: u64,
    span: u64,
    /// How many of the lowest bits of an offset from the least are dropped.
    shift: u32,
    /// If the bins grow, how many of the bits of the offset as an `f64` are then dropped, and otherwise zero.
    float_shift: u32,
}

impl Scale {
    #[inline(always)]
    fn bin_of(&self, rank: u64) -> usize {
        let offset = rank.saturating_sub(self.least).min(self.span).wrapping_shr(self.shift);
        if self.float_shift == 0 {
            return offset as usize;
        }
        ((offset as i64 + 1) as f64).to_bits().wrapping_sub(1f64.to_bits()).wrapping_shr(self.float_shift)
            as usize
    }
}

impl Classifier {
    /// The classifier for `len` rows, whose ranks `rank_at` gives. `extremes` has bounds on those, if they are known.
    pub fn new(len: usize, extremes: Option<(u64, u64)>, rank_at: &dyn Fn(usize) -> u64) -> Self {
        if let Some((least, greatest)) =
            extremes.filter(|(least, greatest)| greatest - least < MAX_BUCKETS as u64)
        {
            let (span, table) = (greatest - least, (0..=(greatest - least) as u16).collect());
            return Self {
                scale: Scale { least, span, shift: 0, float_shift: 0 },
                table,
                buckets: span as usize + 1,
                is_exact: true,
            };
        }
        let wanted = (len / BUCKET_LEN).clamp(1 << MIN_SPLIT_BITS, MAX_BUCKETS);
        let sample: Vec<_> = sample_indices(len, wanted * SAMPLES_PER_BUCKET).map(rank_at).collect();

        // The scale leaves out the sample's extremes, which may be nulls or sentinels that lie far from the rest. It is then widened by
        // one, so that all that lies beyond it has bins of its own.
        let range_of = |ranks: &mut dyn Iterator<Item = &u64>| {
            ranks.fold((u64::MAX, 0), |all, &rank| (all.0.min(rank), all.1.max(rank)))
        };
        let outer = range_of(&mut sample.iter());
        let inner = range_of(&mut sample.iter().filter(|&&rank| rank != outer.0 && rank != outer.1));
        let (least, greatest) = if inner.0 <= inner.1 { inner } else { outer };
        let (least, greatest) = (least.saturating_sub(1), greatest.saturating_add(1));
        let (span, bin_bits) = (greatest - least, wanted.ilog2() + MIN_SPLIT_BITS);
        let span_bits = span.ilog2() + 1;
        let near_least =
            sample.iter().filter(|&&rank| rank.wrapping_sub(least) < span >> (bin_bits - 2)).count();
        let scale = if span_bits > bin_bits && near_least > sample.len() / 4 {
            // The offset's exponent takes six bits of the bin.
            Scale {
                least,
                span,
                shift: span_bits.saturating_sub(62),
                float_shift: f64::MANTISSA_DIGITS - 1 - (bin_bits - 6),
            }
        } else {
            Scale { least, span, shift: span_bits.saturating_sub(bin_bits), float_shift: 0 }
        };

        let mut table = vec![0u16; scale.bin_of(greatest) + 1];
        sample.iter().for_each(|&rank| table[scale.bin_of(rank)] += 1);
        let (max_bins, mut bucket, mut bins, mut samples) = ((table.len() >> MIN_SPLIT_BITS).max(1), 0, 0, 0);
        for entry in &mut table {
            let own = usize::from(*entry);
            if bins > 0 && (samples >= SAMPLES_PER_BUCKET || own >= SAMPLES_PER_BUCKET || bins == max_bins) {
                (bucket, bins, samples) = (bucket + 1, 0, 0);
            }
            (*entry, bins, samples) = (bucket, bins + 1, samples + own);
        }
        Self { scale, table, buckets: usize::from(bucket) + 1, is_exact: false }
    }

    #[inline(always)]
    pub fn bucket_of(&self, rank: impl Into<u64>) -> usize {
        // SAFETY: the scale is monotonic and clamps to the greatest rank, whose bin is the table's last.
        usize::from(unsafe { *self.table.get_unchecked(self.scale.bin_of(rank.into())) })
    }
}
