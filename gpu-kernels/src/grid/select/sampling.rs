//! Stratified samples, and the bound on the `k`th key that a sample gives.
//!
//! Each of several threads takes the least of a few sampled keys. A thread's minimum is among the `k` least of all the keys with
//! a known, small chance, so a rank some standard deviations above the mean count of such minima gives a bound that admits at
//! least `k` keys. That is the method of Floyd and Rivest, "Expected Time Bounds for Selection" (1975).

use crate::tuning::select_sample_bits;

/// The index below `len` that is sampled from the `nth` of `2^bits` equal strata, which are no more than `len`. Each `draw` gives
/// another sample.
#[inline(always)]
pub fn sampled_index(nth: u32, bits: u32, len: u32, draw: u32) -> u32 {
    let edge = |nth: u32| (u64::from(nth) * u64::from(len)).wrapping_shr(bits) as u32;
    // Fibonacci hashing keeps the sample out of step with any period of the keys.
    let fraction = (nth + 1).wrapping_mul(0x9e37_79b9).wrapping_mul(2 * draw + 1);
    edge(nth) + ((u64::from(fraction) * u64::from(edge(nth + 1) - edge(nth))) >> u32::BITS) as u32
}

/// A sample from which to take a bound.
#[derive(Clone, Copy)]
pub struct Sample {
    /// The sample has `2^bits` keys, of which each thread takes an equal share.
    pub bits: u32,
    /// The bound is the greatest of this many least minima, or there is no sample if this is zero.
    pub rank: u32,
}

impl Sample {
    pub const NONE: Self = Self { bits: 0, rank: 0 };

    /// The sample that `threads`, a power of two, take to bound the `k`th of `len` keys, for a buffer of `capacity`.
    ///
    /// The bound admits too few keys about once in 10^5 times, and once in 10^8 for millions of keys, which take longer to read again.
    /// There is no sample if it would cost more than it saves.
    #[inline(always)]
    pub fn new(threads: u32, k: u32, len: u32, capacity: u32) -> Self {
        if len <= threads.max(k) {
            return Self::NONE;
        }
        // A share is so small that at most a quarter of the minima should be among the `k` least.
        let spare_bits = len.ilog2().saturating_sub(((4 * k).max(threads) - 1).ilog2() + 1);
        let bits = threads.ilog2() + spare_bits.min(select_sample_bits(len / threads));

        // The count of such minima is binomial. Its mean and variance are in sixteenths, so the latter's root is four deviations.
        let mean = (k << (bits + 4)) / len + 1;
        let variance = mean * (16 * threads).saturating_sub(mean) / (16 * threads) + 1;
        let half = variance.ilog2().div_ceil(2);
        let rank =
            k.min(mean / 16 + ((variance >> half) + (1 << half)) / 2 + if len > 1 << 21 { 7 } else { 4 });

        let admitted = (u64::from(rank) * u64::from(len)).wrapping_shr(bits) as u32;
        let pays = (admitted <= threads) | (len > capacity.min(admitted.saturating_add(6 * threads)));
        if pays & (rank < threads) { Self { bits, rank } } else { Self::NONE }
    }
}
