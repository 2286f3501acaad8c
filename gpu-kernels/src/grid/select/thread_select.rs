//! One thread finds the `k` least of a few keys, by an insertion sort in its own column of a warp's buffer.

use super::block_select::BlockSelect;
use super::keys::Entry;
use super::{WideKey, is_less};
use crate::access::Source;
use crate::simt::{LANES, Shared, SharedArena, lane, opaque};
use crate::tuning::MAX_THREAD_SELECT_K;

impl<K: WideKey> BlockSelect<K, LANES> {
    /// How many entries a thread's column has.
    pub const COLUMN_LEN: u32 =
        if Self::MAX_K / 16 < MAX_THREAD_SELECT_K { Self::MAX_K / 16 } else { MAX_THREAD_SELECT_K };

    /// Like [`new`](Self::new), with room for the threads' columns.
    #[inline(always)]
    pub fn with_columns(arena: &mut SharedArena, k: usize, max_len: usize) -> Self {
        Self::new(arena, k, max_len.max((LANES * Self::COLUMN_LEN) as usize), 1)
    }
}

/// Calls `emit` with each rank below `k`, and the entry of that rank among the `len` keys from `start` on.
///
/// # Safety
/// `keys` has the range, `k` is at most `len`, and `buffer` has `k` entries for each lane. A barrier lies between this and any
/// other use of the buffer.
#[inline(always)]
pub unsafe fn select_in_thread<K: WideKey>(
    buffer: Shared<Entry<K>>,
    keys: &impl Source<Item = K>,
    (start, len): (usize, u32),
    k: u32,
    emit: impl Fn(u32, Entry<K>),
) {
    let slot = |rank| buffer.offset(lane()).offset(rank * LANES);
    let mut place = 0;
    while place < len {
        let (entry, mut hole) = (Entry { place, key: keys.read(start + place as usize) }, place.min(k));
        while hole > 0 {
            let earlier = slot(hole - 1).read();
            if !is_less(&entry.key, &earlier.key) {
                break;
            }
            if hole < k {
                slot(hole).write(earlier);
            }
            hole = opaque(hole - 1);
        }
        if hole < k {
            slot(hole).write(entry);
        }
        place = opaque(place + 1);
    }
    let mut rank = 0;
    while rank < k {
        emit(rank, slot(rank).read());
        rank = opaque(rank + 1);
    }
}
