//! Stable compaction: a scan of counts says where each warp's survivors go.

use super::look_back::LookBack;
use super::tiling::Tiling;
use super::{Cooperative, Faults, GridKernel, TileStates};
use crate::block::{BlockScan, Broadcast, WarpStage};
use crate::operator::{Predicate, WrappingSum};
use crate::sequence::{Destination, Source};
use crate::simt::{Global, Kernel, Shared, SharedArena, block_count, fence, lane};

/// Writes the items of `source` that `predicate` keeps to the front of `destination`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Compact<S, P, D> {
    /// The items.
    pub source: S,
    /// Which to keep.
    pub predicate: P,
    /// Where they go.
    pub destination: D,
    /// Unless null, gets how many were written.
    pub written: Global<usize>,
    /// Told if they do not fit.
    pub faults: Faults,
    /// One for each block.
    pub states: TileStates,
    /// Whether the destination is the very memory of the source.
    pub in_place: bool,
}

pub struct Storage<T> {
    ticket: Broadcast<u32>,
    scan: BlockScan<usize>,
    look_back: LookBack<WrappingSum<u64>>,
    stage: Shared<T>,
}

impl<T: Copy, S, P, D> Kernel for Compact<S, P, D>
where
    S: Source<Item = T>,
    P: Predicate<T>,
    D: Destination<Item = T>,
{
    const THREADS: u32 = Tiling::<T>::SHAPE.threads;
    const RESIDENT_BLOCKS: u32 = Tiling::<T>::SHAPE.resident_blocks;
    type Storage = Storage<T>;

    #[inline(always)]
    fn storage(&self, arena: &mut SharedArena) -> Storage<T> {
        Storage {
            ticket: Broadcast::new(arena),
            scan: BlockScan::new(arena, Self::THREADS, 0),
            look_back: LookBack::new(arena),
            stage: Tiling::take_stage(arena, self.source.capacity()),
        }
    }

    #[inline(always)]
    unsafe fn run(&self, storage: Storage<T>) {
        let tiling = Tiling::<T>::of(self.source.count().min(self.predicate.limit()));
        let room = self.destination.room();
        tiling.prefetch_ahead(&self.source);
        let tile = storage.ticket.share(|| self.states.counter.draw(block_count()));
        // Tile 0 stays even when the input is empty, to write the count.
        if tile > 0 && tiling.remaining(tile) == 0 {
            return;
        }

        let (start, stage) = tiling.warp_part(tile, storage.stage);
        stage.load(&self.source, start);
        let kept = stage.retain(|at, item| self.predicate.keeps(start + at as usize, item));

        let before = storage.scan.scan_warps(
            kept.count as usize,
            |a, b| a + b,
            #[inline(always)]
            |count| {
                // A tile overwrites only tiles that have published, and they publish only once loaded.
                self.fence_if_in_place();
                let before =
                    storage.look_back.prefix(&self.states, &WrappingSum::default(), None, tile, count as u64);
                let before = before.unwrap_or(0) as usize;
                self.fence_if_in_place();
                if lane() == 0 && tiling.remaining(tile + 1) == 0 {
                    self.report(before + count, room);
                }
                before
            },
        );

        let fitting = room.saturating_sub(before).min(kept.count as usize) as u32;
        WarpStage { count: fitting, ..kept }.store(&self.destination, before);
    }
}

impl<S, P, D> Compact<S, P, D> {
    #[inline(always)]
    fn fence_if_in_place(&self) {
        if self.in_place {
            fence();
        }
    }

    #[inline(always)]
    unsafe fn report(&self, kept: usize, room: usize) {
        self.faults.check_room(kept, room);
        if !self.written.is_null() {
            self.written.write(kept.min(room));
        }
    }
}

impl<S: Source, P, D> GridKernel for Compact<S, P, D>
where
    Self: Kernel,
{
    fn blocks(&self) -> usize {
        Tiling::<S::Item>::most_tiles(self.source.capacity())
    }
}

impl<S, P, D> Cooperative for Compact<S, P, D>
where
    Self: GridKernel,
{
    const STATE_WORDS: usize = TileStates::words_for::<u64>();

    fn set_states(&mut self, states: TileStates) {
        self.states = states;
    }
}
