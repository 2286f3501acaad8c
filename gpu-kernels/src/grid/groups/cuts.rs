//! Groups whose places are known.

use core::ops::Range;

use super::Marks;
use crate::grid::{Faults, Side, Steps};
use crate::search::partition_point;
use crate::sequence::Length;
use crate::simt::{Global, LANES};

/// Where the groups of `len` items are. Whatever a list holds, no end that it gives is past the items.
#[derive(Clone, Copy)]
pub struct Cuts {
    /// The most items that there can be.
    pub capacity: usize,
    /// How many there are.
    pub len: usize,
    /// The most groups that there can be.
    pub most_groups: usize,
    /// How many there are.
    pub groups: Length,
    /// The length of all groups but the last, or zero if their ends are listed.
    pub chunk_len: usize,
    ends: Global<u8>,
    is_wide: bool,
    /// Whether the list is the user's, which may be wrong, and has the start of the first group before it.
    is_users: bool,
}

impl Cuts {
    /// Groups of `chunk_len`, which is not zero.
    #[inline(always)]
    pub fn even(capacity: usize, len: usize, chunk_len: usize) -> Self {
        let chunk_len = chunk_len.min(capacity).max(1);
        let (most_groups, groups) = (capacity.div_ceil(chunk_len), Length::exactly(len.div_ceil(chunk_len)));
        Self { chunk_len, ..Self::ending_at(Global::NULL, most_groups, groups, capacity, len) }
    }

    /// Groups that end where an earlier step has written.
    #[inline(always)]
    pub fn ending_at(
        ends: Global<usize>,
        most_groups: usize,
        groups: Length,
        capacity: usize,
        len: usize,
    ) -> Self {
        Self {
            capacity,
            len,
            most_groups,
            groups,
            chunk_len: 0,
            ends: ends.cast(),
            is_wide: true,
            is_users: false,
        }
    }

    /// Groups between neighbouring `offsets`, which have 32 bits unless they are wide. `bounds` is their capacity and count.
    #[inline(always)]
    pub fn between(
        offsets: Global<u8>,
        is_wide: bool,
        bounds: (usize, usize),
        capacity: usize,
        len: usize,
    ) -> Self {
        let ends = offsets.offset(if is_wide { 8 } else { 4 }).cast();
        let (most_groups, groups) = (bounds.0.saturating_sub(1), Length::exactly(bounds.1.saturating_sub(1)));
        Self { is_wide, is_users: true, ..Self::ending_at(ends, most_groups, groups, capacity, len) }
    }

    #[inline(always)]
    unsafe fn listed(&self, group: usize) -> usize {
        if self.is_wide {
            self.ends.cast::<usize>().offset(group).read()
        } else {
            self.ends.cast::<u32>().offset(group).read() as usize
        }
    }

    /// One past the last item of `group`.
    ///
    /// # Safety
    /// There is such a group.
    #[inline(always)]
    pub unsafe fn end(&self, group: usize) -> usize {
        if self.chunk_len > 0 { (group + 1) * self.chunk_len } else { self.listed(group) }.min(self.len)
    }

    /// The first item of `group`.
    ///
    /// # Safety
    /// The group before it, if any, is there.
    #[inline(always)]
    pub unsafe fn start(&self, group: usize) -> usize {
        if group == 0 { 0 } else { self.end(group - 1) }
    }

    /// The items of `group`.
    ///
    /// # Safety
    /// There is such a group.
    #[inline(always)]
    pub unsafe fn items(&self, group: usize) -> Range<usize> {
        let end = self.end(group);
        self.start(group).min(end)..end
    }

    /// The items of the group that holds `index`.
    ///
    /// # Safety
    /// There is such an item, and the offsets are right.
    #[inline(always)]
    pub unsafe fn around(&self, index: usize) -> Range<usize> {
        self.items(partition_point(0..self.groups.get(), |group| self.end(group) <= index))
    }

    /// Whether the offsets on either side of `group` are right. If not, that is recorded for the host.
    ///
    /// # Safety
    /// There is such a group, or it is 0 and there is none.
    #[inline(always)]
    pub unsafe fn admits(&self, group: usize, faults: Faults) -> bool {
        if !self.is_users {
            return true;
        }
        let groups = self.groups.get();
        let wrong = if groups == 0 {
            (self.len > 0).then_some(0)
        } else {
            let (start, end) = (self.listed(group.wrapping_sub(1)), self.listed(group));
            if group == 0 && start != 0 {
                Some(0)
            } else {
                (end < start || end > self.len || (group + 1 == groups && end < self.len))
                    .then_some(group + 1)
            }
        };
        wrong.inspect(|&index| faults.note_offset(index)).is_none()
    }

    /// Says of each item whether it ends a group. If the ends are listed, that takes a step, which also checks them.
    ///
    /// # Safety
    /// As for [`Steps::launch`].
    #[inline(always)]
    pub unsafe fn mark<M: Side>(&self, steps: &mut Steps<M>) -> Marks {
        if self.chunk_len > 0 {
            return Marks { chunk_len: self.chunk_len, bits: Global::NULL, is_wrong: Global::NULL };
        }
        let (is_wrong, faults) = (steps.zeroed::<u32>(1), steps.faults);
        let bits = steps.zeroed::<u32>(self.capacity.div_ceil(LANES as usize));
        steps.for_each(
            self.most_groups,
            || self.groups.get().max(1),
            #[inline(always)]
            |group| {
                if !self.admits(group, faults) {
                    is_wrong.store(1);
                } else if self.len > 0 && !self.items(group).is_empty() {
                    let last = self.end(group) - 1;
                    bits.offset(last / LANES as usize).set_bits(1 << (last % LANES as usize));
                }
            },
        );
        Marks { chunk_len: 0, bits, is_wrong }
    }
}
