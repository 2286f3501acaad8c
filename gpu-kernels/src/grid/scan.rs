//! Single-pass scan, after Merrill and Garland, "Single-pass Parallel Prefix Scan with Decoupled Look-back"
//! (2016).
//!
//! A block copies its tile to shared memory, where each thread reduces its own consecutive items. A block
//! scan and a [look-back](super::look_back) turn those results into each thread's exclusive prefix. The
//! thread then scans its items in place, and the tile is stored. Unlike CUB's, the tile stays in shared
//! memory throughout, so it costs no registers while the block waits.
//!
//! Sums of floats take the same phases with another order of additions: see
//! [`float_sums`](super::float_sums).

use core::mem::MaybeUninit;

use super::float_sums::{FloatScan, SumState, SumStorage};
use super::look_back::LookBack;
use super::thread_items::ThreadItems;
use super::tiling::{Tiling, WarpTile};
use super::{Faults, GridKernel, TileStates, UsesTileState};
use crate::access::{Destination, Source};
use crate::block::{BlockScan, Broadcast, SharedTile};
use crate::operator::Operator;
use crate::simt::{Kernel, Shared, SharedArena, Vector};
use crate::tuning::{self, ROUNDING_TILE_KIB, SharedTileShape, Tuning};
use crate::warp::ForOptions;

/// Says whether a scan is inclusive or exclusive, and holds an exclusive scan's initial value.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ScanStart<T: Copy> {
    initial: MaybeUninit<T>,
    exclusive: bool,
}

impl<T: Copy> ScanStart<T> {
    /// Each result includes its own item.
    pub const INCLUSIVE: Self = Self { initial: MaybeUninit::uninit(), exclusive: false };

    /// No result includes its own item, and the first result is `initial`.
    #[inline(always)]
    pub fn exclusive(initial: T) -> Self {
        Self { initial: MaybeUninit::new(initial), exclusive: true }
    }

    #[inline(always)]
    pub fn initial(self) -> Option<T> {
        // SAFETY: only `exclusive` sets the flag, and it initializes `initial` too.
        self.exclusive.then(|| unsafe { self.initial.assume_init() })
    }
}

/// Writes the scan of `source` to `destination`, which may be the very same memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scan<S, Op: Operator, D> {
    pub source: S,
    pub operator: Op,
    pub start: ScanStart<Op::Accumulator>,
    pub destination: D,
    /// Gets a fault if the destination is too short.
    pub faults: Faults,
    /// A tile state for each block.
    pub states: TileStates,
    /// What the tiles should suit.
    pub tuning: Tuning,
}

#[inline(always)]
const fn largest_shape<T: Copy>() -> SharedTileShape {
    const { tuning::scan(size_of::<T>(), Vector::<T>::LEN) }
}

/// How many items a thread has in a long scan whose operator may round.
#[cfg(feature = "cpu")]
pub(super) const fn rounding_items_per_thread<T: Copy>() -> usize {
    let shape = largest_shape::<T>().within(ROUNDING_TILE_KIB, size_of::<T>());
    (shape.max_batches * shape.batch_len) as usize
}

impl<S: Source<Item: Copy>, Op: Operator, D> Scan<S, Op, D> {
    #[inline(always)]
    pub(super) fn shape(&self) -> SharedTileShape {
        let kib = if Op::EXACT { self.tuning.policy.scan_tile_kib } else { ROUNDING_TILE_KIB };
        largest_shape::<S::Item>().within(kib, size_of::<S::Item>())
    }
}

pub struct Storage<Op: Operator> {
    ticket: Broadcast<u32>,
    prefix: PrefixStorage<Op>,
    tile: Shared<Op::Item>,
}

/// The shared memory with which the threads find their exclusive prefixes.
enum PrefixStorage<Op: Operator> {
    Associative(BlockScan<Option<Op::Accumulator>, ForOptions>, LookBack<Op>),
    Floats(SumStorage<Op::Accumulator, ()>),
}

impl<T: Copy, S, Op, D> Kernel for Scan<S, Op, D>
where
    S: Source<Item = T>,
    Op: Operator<Item = T, Output = T>,
    D: Destination<Item = T>,
{
    const THREADS: u32 = largest_shape::<T>().threads;
    const MIN_BLOCKS_PER_SM: u32 = largest_shape::<T>().min_blocks_per_sm;
    type Storage = Storage<Op>;

    #[inline(always)]
    fn storage(&self, arena: &mut SharedArena) -> Storage<Op> {
        Storage {
            ticket: Broadcast::new(arena),
            prefix: if const { Op::FLOAT_ZERO.is_some() } {
                PrefixStorage::Floats(SumStorage::new(arena, Self::THREADS))
            } else {
                PrefixStorage::Associative(BlockScan::of_options(arena, Self::THREADS), LookBack::new(arena))
            },
            tile: Tiling::new(self.shape(), self.source.capacity()).take_shared_tile(arena),
        }
    }

    #[inline(always)]
    unsafe fn run(&self, storage: Storage<Op>) {
        let operator = &self.operator;
        let tiling =
            Tiling::new(self.shape(), self.faults.fit(self.source.count(), self.destination.available()));
        let tile = tiling.take_ticket_for(&self.source, storage.ticket, &self.states);
        if tiling.remaining(tile) == 0 {
            return;
        }

        // Load.
        let WarpTile { start, count, .. } = tiling.warp_tile(tile);
        let shared = SharedTile { items: storage.tile.offset(tiling.warp_offset()), count };
        shared.load(&self.source, start);
        let own = ThreadItems::of(shared, tiling.items_per_thread);

        // Reduce the thread's items, find its exclusive prefix, and scan the items in place.
        let initial = self.start.initial();
        // The guards keep the compiler from building the arm that cannot be reached.
        match storage.prefix {
            PrefixStorage::Associative(scan, look_back) if const { Op::FLOAT_ZERO.is_none() } => {
                let prefix = scan.exclusive_scan(
                    own.fold(operator),
                    |a, b| operator.join(a, b),
                    #[inline(always)]
                    |aggregate| look_back.prefix(&self.states, operator, initial, tile, aggregate?),
                );
                own.scan(operator, prefix, initial.is_some());
            }
            PrefixStorage::Floats(sums) if const { Op::FLOAT_ZERO.is_some() } => {
                FloatScan::new(sums, operator, &self.states).scan(tile, &own, initial);
            }
            _ => {}
        }

        // Store.
        shared.store(&self.destination, start);
    }
}

impl<S: Source<Item: Copy>, Op: Operator, D> GridKernel for Scan<S, Op, D>
where
    Self: Kernel,
{
    #[inline(always)]
    fn blocks(&self) -> usize {
        Tiling::max_tiles(self.shape(), self.source.capacity())
    }
}

impl<S, Op: Operator, D> UsesTileState for Scan<S, Op, D>
where
    Self: GridKernel,
{
    const STATE_WORDS: usize = if Op::FLOAT_ZERO.is_some() {
        TileStates::words_for::<SumState<Op::Accumulator, ()>>()
    } else {
        TileStates::words_for::<Op::Accumulator>()
    };

    #[inline(always)]
    fn set_states(&mut self, states: TileStates) {
        self.states = states;
    }
}
