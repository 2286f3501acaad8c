//! Running totals that start again with each group, in one pass. A group's total is that of its last item.

use super::chain::{Chain, Link};
use super::listing::{EndList, Listed};
use super::stretch::KeyStage;
use super::tally::{Tally, Tallying};
use super::{Ends, KeyEnds, Stretch};
use crate::block::{Broadcast, WarpStage, finish_loads};
use crate::grid::scan::advance;
use crate::grid::tiling::Tiling;
use crate::grid::{Side, Sink, Steps};
use crate::operator::Operator;
use crate::sequence::{Destination, Source};
use crate::simt::{Run, Shared, SharedArena, keep_rolled, lane};
use crate::tuning::{self, STEP_THREADS};

/// A scan of the first `len` items of `source`.
pub struct GroupScan<'a, S, Op: Operator> {
    /// The items.
    pub source: &'a S,
    /// How many of them count.
    pub len: usize,
    /// How they combine.
    pub operator: &'a Op,
    /// If there is one, each group starts with it, and no result includes its own item.
    pub initial: Option<Op::Total>,
}

impl<T: Copy, S: Source<Item = T>, Op: Operator<Item = T, Output = T>> GroupScan<'_, S, Op> {
    /// How many of its blocks should fit on a multiprocessor.
    pub const RESIDENT_BLOCKS: u32 =
        tuning::group_scan_resident_blocks(size_of::<T>(), size_of::<Op::Total>());

    /// Gives `sink` each item's result.
    ///
    /// # Safety
    /// As for [`Steps::launch`]. `ends` is for as many items.
    #[inline(always)]
    pub unsafe fn each_item<M: Side>(
        &self,
        steps: &mut Steps<M>,
        ends: &impl Ends,
        sink: &Sink<impl Destination<Item = T>>,
    ) {
        self.launch(
            steps,
            ends,
            |_| (),
            #[inline(always)]
            |(), &Stretch { start, .. }, stage, own, link| {
                let before_lane = link.before_lane;
                let before = Tallying(self.operator).combine(link.before_warp(self.initial), before_lane);
                own.walk::<true, Op>(self.operator, before.open(), self.initial);
                let fitting = sink.places.room().saturating_sub(start).min(stage.count as usize) as u32;
                WarpStage { count: fitting, ..stage }.store(&sink.places, start);
                if start == 0 && lane() == 0 {
                    sink.report(self.len);
                }
            },
        );
    }

    /// Gives `sink` the key of each group, and its total.
    ///
    /// # Safety
    /// As for [`Steps::launch`]. There are as many keys, and there is no initial total.
    #[inline(always)]
    pub unsafe fn each_group<M: Side, K: KeyEnds>(
        &self,
        steps: &mut Steps<M>,
        keys: &K,
        sink: &Sink<impl Destination<Item = (K::Key, T)>>,
    ) {
        self.launch(
            steps,
            keys,
            EndList::new,
            #[inline(always)]
            |list, stretch, stage, own, link| {
                // Only the warp's first group has to wait for the look-back.
                let before_lane = link.before_lane;
                let first_total = own.walk::<true, Op>(self.operator, before_lane.open(), None).at_first_end;
                let listing = list.begin(stretch, own.ends, before_lane.ends() as u32);
                let first_total = if before_lane.ends() == 0 { first_total } else { None };

                let before = link.before_warp(None);
                if let Some(total) = first_total {
                    let result = self.operator.finish(self.operator.extend(before.open(), total));
                    own.items.offset(own.ends.trailing_zeros()).write(result);
                }
                listing.write_groups(
                    stretch,
                    before.ends(),
                    sink,
                    #[inline(always)]
                    |end: Listed| {
                        let at = end.at();
                        (keys.key(stretch, at), stage.items.offset(at).read())
                    },
                );
            },
        );
    }

    /// Stages each warp's items and links their tile, for `deliver`, which gets `storage` of its own too.
    #[inline(always)]
    unsafe fn launch<M: Side, Storage>(
        &self,
        steps: &mut Steps<M>,
        ends: &impl Ends,
        storage: impl Fn(&mut SharedArena) -> Storage,
        deliver: impl FnOnce(Storage, &Stretch, WarpStage<T>, Segment<T>, Link<'_, Op>),
    ) {
        let shape =
            tuning::groups(size_of::<T>() as u32 + ends.staged_bytes(), Run::<T>::LEN, Self::RESIDENT_BLOCKS);
        let capacity = self.source.capacity();
        let (largest, tiles) = (Tiling::new(shape, capacity), Tiling::most_tiles(shape, capacity));
        let states = steps.states::<Tally<Op::Total>>(tiles);
        steps.launch(
            tiles,
            #[inline(always)]
            |arena| {
                let (ticket, chain) = (Broadcast::new(arena), Chain::new(arena, self.operator, &states));
                let (stage, storage) = (largest.take_stage(arena), storage(arena));
                (ticket, chain, stage, storage, KeyStage::new(arena, &largest, ends.staged_bytes()))
            },
            #[inline(always)]
            |(ticket, chain, stage, storage, key_stage)| {
                let tiling = Tiling::new(shape, self.len);
                let tile = tiling.draw(
                    ticket,
                    &states,
                    #[inline(always)]
                    |start, count| {
                        self.source.prefetch(start, count, STEP_THREADS);
                        ends.prefetch(start, count, STEP_THREADS);
                    },
                );
                if tile > 0 && tiling.remaining(tile) == 0 {
                    return;
                }
                let stretch = Stretch::of(&tiling, tile, &key_stage);
                let stage = WarpStage { items: stage.offset(tiling.warp_offset()), count: stretch.count };
                stage.start_load(self.source, stretch.start);
                ends.start_load(&stretch);
                finish_loads();
                let own = Segment {
                    items: stage.items.offset(stretch.own_start()),
                    count: stretch.own_count(),
                    ends: ends.of_thread::<Run<T>>(&stretch),
                };
                let open = own.walk::<false, Op>(self.operator, None, self.initial).open;
                let link = chain.link(tile, Tally::new(own.ends.count_ones() as usize, open));
                deliver(storage, &stretch, stage, own, link);
            },
        );
    }
}

/// The neighbouring items of a stage that one thread works through.
struct Segment<T> {
    items: Shared<T>,
    count: u32,
    /// A bit for each that ends a group.
    ends: u32,
}

/// The running total at two places in a segment.
struct Walked<T> {
    /// At its first end, if it has one.
    at_first_end: Option<T>,
    /// After its last item.
    open: Option<T>,
}

impl<T: Copy> Segment<T> {
    /// Adds the items to the `running` total, which is `initial` again after each end.
    ///
    /// If it `WRITES`, it replaces each item by its result.
    #[inline(always)]
    unsafe fn walk<const WRITES: bool, Op: Operator<Item = T, Output = T>>(
        &self,
        operator: &Op,
        mut running: Option<Op::Total>,
        initial: Option<Op::Total>,
    ) -> Walked<Op::Total> {
        let (mut at, mut ends, mut at_first_end) = (0, self.ends, None);
        let mut step = |item, is_end| {
            let result = advance(operator, &mut running, item, initial.is_some());
            if is_end {
                (at_first_end, running) = (at_first_end.or(running), initial);
            }
            result
        };
        while at + Run::<T>::LEN <= self.count {
            keep_rolled();
            let mut items = Run::read_shared(self.items.offset(at));
            unroll!(index in 0..Run::<T>::LEN => {
                items.set(index, step(items.get(index), ends & 1 << index != 0));
            });
            if WRITES {
                items.write_shared(self.items.offset(at));
            }
            (at, ends) = (at + Run::<T>::LEN, ends >> Run::<T>::LEN);
        }
        while at < self.count {
            keep_rolled();
            let result = step(self.items.offset(at).read(), ends & 1 != 0);
            if WRITES {
                self.items.offset(at).write(result);
            }
            (at, ends) = (at + 1, ends >> 1);
        }
        Walked { at_first_end, open: running }
    }
}
