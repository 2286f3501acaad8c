//! Running totals that start again with each group, in one pass. A group's total is that of its last item.

use core::marker::PhantomData;

use super::Ends;
use super::listing::{EndList, PlacedEnds};
use crate::block::{BlockScan, Broadcast, WarpStage};
use crate::grid::scan::advance;
use crate::grid::tiling::{Tiling, WarpPart};
use crate::grid::{LookBack, Side, Sink, Steps};
use crate::operator::{Operator, whole_totals};
use crate::sequence::{Destination, Pattern, Source};
use crate::simt::{LANES, Run, Shared, SharedArena, block_count, lane};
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

/// What a range of items means to those after it.
#[derive(Clone, Copy)]
struct Tally<T> {
    ends: usize,
    /// The total of what follows the last end.
    open: Option<T>,
}

struct Tallying<'a, Op>(&'a Op);

impl<Op: Operator> Operator for Tallying<'_, Op> {
    type Item = Tally<Op::Total>;
    type Total = Self::Item;
    type Output = Self::Item;
    const EXACT: bool = Op::EXACT;

    whole_totals!(|tallying, left, right| Tally {
        ends: left.ends + right.ends,
        open: if right.ends > 0 { right.open } else { tallying.0.join(left.open, right.open) },
    });
}

/// A thread's share of a tile of `T`.
struct Share<T>(PhantomData<T>);

impl<T: Copy> Pattern for Share<T> {
    const RUN: u32 = Run::<T>::LEN;
    const ROWS: u32 = tuning::group_scan_runs(size_of::<T>(), Self::RUN);
    const STRIDE: u32 = Self::RUN;
}

impl<T: Copy, S: Source<Item = T>, Op: Operator<Item = T, Output = T>> GroupScan<'_, S, Op> {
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
            |(), stage, PlacedEnds { start, .. }| {
                let fitting = sink.places.room().saturating_sub(start).min(stage.count as usize) as u32;
                WarpStage { count: fitting, ..stage }.store(&sink.places, start);
                if start == 0 && lane() == 0 {
                    sink.report(self.len);
                }
            },
        );
    }

    /// Gives `sink` the key of each group, and the result of its last item.
    ///
    /// # Safety
    /// As for [`Steps::launch`]. There are as many keys, and `ends` has the last of them.
    #[inline(always)]
    pub unsafe fn each_group<M: Side, K: Source>(
        &self,
        steps: &mut Steps<M>,
        keys: &K,
        ends: &impl Ends,
        sink: &Sink<impl Destination<Item = (K::Item, T)>>,
    ) {
        self.launch(
            steps,
            ends,
            EndList::<Share<T>>::new,
            #[inline(always)]
            |list, stage, ends| {
                let start = ends.start;
                list.write_groups(
                    ends,
                    sink,
                    #[inline(always)]
                    |items| {
                        (keys.read(items.end - 1), stage.items.offset((items.end - 1 - start) as u32).read())
                    },
                );
            },
        );
    }

    /// Leaves each warp's results in its stage for `deliver`, which gets `storage` of its own too.
    #[inline(always)]
    unsafe fn launch<M: Side, Storage>(
        &self,
        steps: &mut Steps<M>,
        ends: &impl Ends,
        storage: impl Fn(&mut SharedArena) -> Storage,
        deliver: impl FnOnce(Storage, WarpStage<T>, PlacedEnds),
    ) {
        let (tallying, nothing) = (Tallying(self.operator), Tally { ends: 0, open: None });
        let whole = Tiling::fixed(Share::<T>::LEN, self.source.capacity());
        let states = steps.states::<Tally<Op::Total>>(whole.tiles());
        steps.launch(
            whole.tiles(),
            #[inline(always)]
            |arena| {
                let scan = BlockScan::new(arena, STEP_THREADS, nothing);
                (Broadcast::new(arena), scan, LookBack::new(arena), whole.take_stage(arena), storage(arena))
            },
            #[inline(always)]
            |(ticket, scan, look_back, stage, storage)| {
                let tiling = Tiling::fixed(Share::<T>::LEN, self.len);
                let tile = ticket.share_after(
                    || states.counter.draw(block_count()),
                    #[inline(always)]
                    || {
                        if let Some((start, count)) = tiling.tile_ahead() {
                            self.source.prefetch(start, count, STEP_THREADS);
                            ends.prefetch(start, count, STEP_THREADS);
                        }
                    },
                );
                if tile > 0 && tiling.remaining(tile) == 0 {
                    return;
                }
                let WarpPart { start, count, stage } = tiling.warp_part(tile, stage);
                let stage = WarpStage { items: stage, count };
                stage.load(self.source, start);
                let ends = ends.among::<Share<T>>(start + (lane() * Share::<T>::LEN) as usize, self.len);
                let own = Segment::of(stage, ends);

                let first = Tally { ends: 0, open: self.initial };
                let before = scan.exclusive_scan(
                    Tally {
                        ends: own.ends.count_ones() as usize,
                        open: own.walk::<false, Op>(self.operator, None, self.initial),
                    },
                    |a, b| tallying.combine(a, b),
                    #[inline(always)]
                    |total| look_back.prefix(&states, &tallying, Some(first), tile, total).unwrap_or(first),
                );
                own.walk::<true, Op>(self.operator, before.open, self.initial);
                let groups_before = before.ends;
                deliver(
                    storage,
                    stage,
                    PlacedEnds { start, len: self.len, ends, groups_before, last_end: 0 },
                );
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

impl<T: Copy> Segment<T> {
    #[inline(always)]
    fn of(stage: WarpStage<T>, ends: u32) -> Self {
        const { assert!(Share::<T>::LEN <= LANES) };
        let start = lane() * Share::<T>::LEN;
        Self {
            items: stage.items.offset(start),
            count: stage.count.saturating_sub(start).min(Share::<T>::LEN),
            ends,
        }
    }

    /// Adds the items to the `running` total, which is `initial` again after each end, and returns that.
    ///
    /// If it `WRITES`, it replaces each item by its result.
    #[inline(always)]
    unsafe fn walk<const WRITES: bool, Op: Operator<Item = T, Output = T>>(
        &self,
        operator: &Op,
        mut running: Option<Op::Total>,
        initial: Option<Op::Total>,
    ) -> Option<Op::Total> {
        let (mut at, mut ends) = (0, self.ends);
        let mut step = |item, is_end| {
            let result = advance(operator, &mut running, item, initial.is_some());
            if is_end {
                running = initial;
            }
            result
        };
        while at + Run::<T>::LEN <= self.count {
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
            let result = step(self.items.offset(at).read(), ends & 1 != 0);
            if WRITES {
                self.items.offset(at).write(result);
            }
            (at, ends) = (at + 1, ends >> 1);
        }
        running
    }
}
