//! A sort of keys of 8 or 16 bits alone: one read counts each key's copies, and one write makes that many.

use std::vec;

use super::common_keys::{Piece, write_pieces};
use crate::access::Span;
use crate::access::adaptors::Map;
use crate::grid::CountBins;
use crate::key::{Bits, Encoding};
use crate::simt::Global;

/// # Safety
/// `keys` describes live memory that nothing else uses.
pub unsafe fn counting_sort<K: Bits>(keys: Span<K>, encoding: Encoding<K>) {
    let mut counts = vec![0u64; K::ONES.into() as usize + 1];
    let address = Global::at(counts.as_mut_ptr().expose_provenance() as u64);
    CountBins { source: &keys, bins: counts.len(), counts: address }
        .run_on_cpu(&Map(|key: K| key.into() as usize));

    let in_order = (0..counts.len()).map(|word| encoding.decode(K::wrapping_from(word as u64)));
    let copies_of = |key: K| {
        Some(counts[key.into() as usize] as usize)
            .filter(|&count| count > 0)
            .map(|count| Piece::Copies(key, count))
    };
    let pieces: vec::Vec<_> = in_order.filter_map(copies_of).collect();
    write_pieces(keys, &pieces);
}
