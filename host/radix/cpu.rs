//! The sorts by a key's bits on the CPU back end.

use std::sync::Arc;

use upthrust_kernels::access::{Destination, ENDLESS, Length, Loads, Nothing, Source, Span};
use upthrust_kernels::grid::cpu::{
    HeapScratch, RadixSort, Rows, copy_rows, counting_sort, sort_around_common_keys,
};
use upthrust_kernels::key::{Bits, Ranking};
use upthrust_kernels::simt::{Global, Memory};

use super::passes::{Operands, SortKey};
use super::values::ValueKind;
use crate::launch::LaunchList;

/// The most items, and the most bytes, that a sort copies to the heap. It then asks for no scratch, as a GPU's does not.
const MAX_SHORT: (usize, usize) = (8192, 1 << 20);

#[derive(Clone, Copy, PartialEq)]
pub enum CpuSort {
    /// The radix sort, with the other half of each double buffer on the heap.
    Short,
    Radix,
    /// Counts the copies of each key, and writes that many.
    Counting,
}

impl CpuSort {
    pub fn choose(key: &SortKey, values: ValueKind, capacity: usize) -> Self {
        let is_short = capacity <= MAX_SHORT.0 && capacity * (key.kind.bytes + values.bytes()) <= MAX_SHORT.1;
        let can_count = values == ValueKind::None && key.kind.bytes <= 2 && key.tells_all_apart();
        match (can_count, is_short) {
            (true, false) => Self::Counting,
            (_, true) => Self::Short,
            (false, false) => Self::Radix,
        }
    }

    pub(super) fn append_to(
        self,
        list: &mut LaunchList<'_>,
        key: &SortKey,
        values: ValueKind,
        operands: Operands<'_>,
    ) {
        let Operands { input, keys, values: value_buffers, ends_in_alternate, .. } = operands;
        let call = Call {
            method: self,
            key: key.clone(),
            values,
            input: input.map(|input| input.address),
            keys: [keys.current.address, keys.alternate.address],
            value_buffers: [value_buffers.current.address, value_buffers.alternate.address],
            lengths: [input.unwrap_or(&keys.current).length(), value_buffers.current.length()],
            stays: !ends_in_alternate,
        };
        list.push_native(Arc::new(move || {
            // SAFETY: whoever queues the list vouches for the operands, whose keys have this width.
            with_type!(call.key.kind.bytes, Key => unsafe { call.run::<Key>() }, 1 => u8, 2 => u16, 4 => u32, _ => u64);
        }));
    }
}

/// One sort, with the addresses of the current and the alternate buffers.
struct Call {
    method: CpuSort,
    key: SortKey,
    values: ValueKind,
    input: Option<u64>,
    keys: [u64; 2],
    value_buffers: [u64; 2],
    /// The lengths of the keys and of the values.
    lengths: [Length; 2],
    stays: bool,
}

fn span_at<T>(address: u64, len: usize) -> Span<T> {
    Span { start: Global::at(address), length: Length::exactly(len) }
}

impl Call {
    /// # Safety
    /// The buffers that the method uses are live, nothing else uses them, and the keys are as wide as a `K`.
    unsafe fn run<K: Bits>(&self) {
        // SAFETY: the caller vouches for the counts and the buffers, and the heap's outlive the sort.
        unsafe {
            let (len, ranking) = (self.lengths[0].get().min(self.lengths[1].get()), self.key.ranking::<K>());
            let (mut keys, mut values, bytes) = (
                self.keys.map(|address| span_at::<K>(address, len)),
                self.value_buffers,
                self.values.bytes(),
            );
            if const { size_of::<K>() <= 2 } && self.method == CpuSort::Counting {
                return counting_sort(keys[0], ranking.encoding);
            }
            let mut heap = HeapScratch::new(
                3,
                if self.method == CpuSort::Short { len } else { 0 },
                2 * size_of::<K>() + bytes,
            );
            if self.method == CpuSort::Short {
                keys = [if self.input.is_some() { heap.take(len) } else { keys[0] }, heap.take(len)];
                values[1] = heap.take::<u8>(len * bytes).start.address();
            }
            match self.input.map(|address| span_at(address, len)) {
                // A sort of one digit only reads the keys where they are.
                Some(input) if !self.stays => keys[0] = input,
                Some(input) => copy_rows(&input, &keys[0], 0..len),
                None => {}
            }
            match self.values {
                ValueKind::None => self.sort(ranking, keys, [Nothing::default(); 2]),
                ValueKind::Words32 => {
                    self.sort(ranking, keys, values.map(|address| span_at::<u32>(address, len)))
                }
                ValueKind::Words64 => {
                    self.sort(ranking, keys, values.map(|address| span_at::<u64>(address, len)))
                }
                ValueKind::AnySize(bytes) => self.sort(
                    ranking,
                    keys,
                    values.map(|address| Records { start: Global::at(address), bytes }),
                ),
            }
        }
    }

    /// # Safety
    /// The values are as many as the keys, and nothing else uses either.
    unsafe fn sort<K: Bits, V: Rows>(&self, ranking: Ranking<K>, keys: [Span<K>; 2], values: [V; 2]) {
        let shift = self.key.bits.start;
        let rank = move |&(key, _): &(K, V::Row)| {
            if ranking.only_encodes() {
                ranking.encoding.encode(key)
            } else {
                ranking.rank(key).shifted_down(shift)
            }
        };
        let are_ties_alike = self.values == ValueKind::None && self.key.tells_all_apart();
        let sort = RadixSort { rank, bits: self.key.bits.len() as u32, are_ties_alike };
        // SAFETY: the caller vouches for both halves of both double buffers, and each sort is of their first rows.
        unsafe {
            let sort_front =
                |len, stays| sort.sort(&(keys[0], values[0]), &(keys[1], values[1]), 0..len, stays);
            let can_count_copies =
                const { size_of::<K>() > 2 && size_of::<V::Row>() == 0 } && are_ties_alike && self.stays;
            let encode = |key| ranking.encoding.encode(key);
            if !(can_count_copies && sort_around_common_keys(keys, &encode, &|len| sort_front(len, false))) {
                sort_front(keys[0].capacity(), self.stays);
            }
        }
    }
}

/// Values of any size. A value's address stands for it, until its next place is written.
#[derive(Clone, Copy)]
struct Records {
    start: Global<u8>,
    bytes: usize,
}

impl Source for Records {
    type Item = *const u8;
    const LOADS: Loads = Loads::NONE;

    fn capacity(&self) -> usize {
        ENDLESS
    }

    unsafe fn read_in<Mem: Memory>(&self, index: usize) -> *const u8 {
        self.start.pointer().wrapping_add(index * self.bytes)
    }
}

impl Destination for Records {
    type Item = *const u8;

    unsafe fn available(&self) -> usize {
        ENDLESS
    }

    #[inline]
    unsafe fn write_in<Mem: Memory>(&self, index: usize, value: *const u8) {
        // SAFETY: the sort writes only places that it has, and never writes a value over itself.
        unsafe { self.start.pointer().add(index * self.bytes).copy_from_nonoverlapping(value, self.bytes) };
    }
}
