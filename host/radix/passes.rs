//! The launches of one sort.

use std::marker::PhantomData;

use upthrust_kernels::grid::Control;
use upthrust_kernels::grid::sort::buckets::Buckets;
use upthrust_kernels::grid::sort::{
    DigitStates, Histogram, Keys, OneBlock, Onesweep, Radix, Route, tile_len, tile_shared_bytes,
};
use upthrust_kernels::key::Bits;
use upthrust_kernels::plans::BuiltIn;
use upthrust_kernels::sequence::Source;
use upthrust_kernels::simt::{Chunk, Global};
use upthrust_kernels::tuning::{LARGE_TILES, LEAST_TILES, MEDIUM_TILES, ONE_BLOCK, SMALL_TILES};

use super::buckets;
use super::values::Values;
use crate::Result;
use crate::slice::{Operation, Region};

/// Keys and their values.
pub struct Buffers {
    pub keys: Region,
    pub values: Region,
}

impl Buffers {
    pub fn keys<K: Bits>(&self) -> Keys<K> {
        Keys { span: self.keys.span(), value_count: self.values.length() }
    }

    pub fn route_to<K: Bits, V: Values>(&self, target: &Self) -> Route<K, V::From, V::To> {
        let (values, sorted_values) = V::route(&self.values, &target.values);
        Route { keys: self.keys(), sorted_keys: Global::at(target.keys.address), values, sorted_values }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Path {
    OneBlock,
    SmallTiles,
    MediumTiles,
    LargeTiles,
}

/// How a sort of keys `K`, with values that move as `V`, is to run.
pub struct Passes<K, V> {
    radix: Radix<K>,
    capacity: usize,
    pub path: Path,
    /// Whether the device may choose to sort by buckets.
    pub tries_buckets: bool,
    /// The most keys in one launch.
    pub portion_len: usize,
    values: PhantomData<V>,
}

type Carried<V> = <<V as Values>::From as Source>::Item;

impl<K: Bits, V: Values> Passes<K, V> {
    pub fn choose(operation: &Operation<'_>, radix: Radix<K>, capacity: usize) -> Self {
        let shared_bytes = operation.stream.device().backend().shared_bytes();
        let path = if capacity <= tile_len::<K, Carried<V>, ONE_BLOCK>() {
            Path::OneBlock
        } else if Self::suits::<LARGE_TILES>(capacity, shared_bytes) {
            Path::LargeTiles
        } else if Self::suits::<MEDIUM_TILES>(capacity, shared_bytes) {
            Path::MediumTiles
        } else {
            Path::SmallTiles
        };
        let tries_buckets = buckets::are_worthwhile(&radix, capacity)
            && buckets::are_possible::<K, V>(&radix, capacity, shared_bytes);
        Self {
            radix,
            capacity,
            path,
            tries_buckets,
            portion_len: DigitStates::MOST_KEYS,
            values: PhantomData,
        }
    }

    fn suits<const SIZE: u8>(capacity: usize, shared_bytes: u32) -> bool {
        capacity >= LEAST_TILES * tile_len::<K, Carried<V>, SIZE>()
            && tile_shared_bytes::<K, Carried<V>, SIZE>() <= shared_bytes
    }

    fn tile_len(&self) -> usize {
        match self.path {
            Path::OneBlock => tile_len::<K, Carried<V>, ONE_BLOCK>(),
            Path::SmallTiles => tile_len::<K, Carried<V>, SMALL_TILES>(),
            Path::MediumTiles => tile_len::<K, Carried<V>, MEDIUM_TILES>(),
            Path::LargeTiles => tile_len::<K, Carried<V>, LARGE_TILES>(),
        }
    }

    fn tiles(&self) -> usize {
        self.capacity.div_ceil(self.tile_len())
    }

    /// The size of all the tiles' states, and whether that is too much for the control block.
    fn states(&self) -> (usize, bool) {
        let bytes = self.tiles() * DigitStates::BYTES_PER_TILE;
        (bytes, bytes > Control::DIGIT_STATE_BYTES)
    }

    fn bucket_bytes(&self) -> usize {
        if self.tries_buckets { Buckets::bytes(self.capacity).next_multiple_of(256) } else { 0 }
    }

    /// # Safety
    /// As for [`Sortable::run`]. `SIZE` is that of the path.
    unsafe fn sweep<const SIZE: u8>(
        &self,
        operation: &Operation<'_>,
        input: &Buffers,
        targets: [&Buffers; 2],
        scratch: Global<u8>,
    ) -> Result<()>
    where
        Histogram<K>: BuiltIn,
        Onesweep<K, V::From, V::To, SIZE>: BuiltIn,
    {
        let (tiles, portion_tiles) = (self.tiles(), self.portion_len / self.tile_len());
        let (state_bytes, in_scratch) = self.states();
        let guard = operation.control()?;
        let (control, radix) = (guard.block(), self.radix);
        let states = if in_scratch { scratch.offset(self.bucket_bytes()) } else { control.digit_states() };
        let buckets = if self.tries_buckets { Buckets(scratch) } else { Buckets::NONE };
        if self.tries_buckets {
            // SAFETY: the caller's promise, and the control block is held.
            unsafe { buckets::consider(operation, input, radix, buckets, control)? };
        }

        let state_chunks = state_bytes / size_of::<Chunk>();
        let histogram =
            Histogram { keys: input.keys(), radix, control, states: states.cast(), state_chunks, buckets };
        // SAFETY: the caller's promise, and the control block is held.
        unsafe { operation.queue()?.launch(&histogram)? };

        let mut source = input;
        for (pass, target) in (0..radix.passes()).zip(targets.into_iter().cycle()) {
            let mut starts = Global::NULL;
            for (portion, first_tile) in (0..tiles).step_by(portion_tiles).enumerate() {
                let kernel = Onesweep::<_, _, _, SIZE> {
                    route: source.route_to::<K, V>(target),
                    radix,
                    pass,
                    tiles: portion_tiles.min(tiles - first_tile) as u32,
                    first_tile,
                    starts,
                    next_starts: control.digit_carries(portion),
                    states: DigitStates::new(states, first_tile, pass),
                    control,
                };
                // SAFETY: as above. The launches before have written the schedule and the starts.
                unsafe { operation.queue()?.launch(&kernel)? };
                starts = kernel.next_starts;
            }
            source = target;
        }
        if self.tries_buckets {
            // SAFETY: as above, and the last pass has written `source`.
            unsafe { buckets::finish::<K, V>(operation, source, radix, buckets)? };
        }
        Ok(())
    }
}

/// Passes whose kernels have been compiled.
pub trait Sortable {
    /// How many times the items move from one buffer to another.
    fn count(&self) -> u32;

    /// Whether the input may be the first target, so that there is no need for scratch.
    fn works_in_place(&self) -> bool;

    /// How much scratch the buckets and the tiles' states take. Few states fit in the stream's control block.
    fn state_bytes(&self) -> usize;

    /// Sorts `input`, writing the two `targets` in turn. The input may be the second of them.
    ///
    /// # Safety
    /// `operation` may read the input and write the targets and the `states`, all of the sizes planned for.
    unsafe fn run(
        &self,
        operation: &Operation<'_>,
        input: &Buffers,
        targets: [&Buffers; 2],
        states: u64,
    ) -> Result<()>;
}

impl<K: Bits, V: Values> Sortable for Passes<K, V>
where
    Histogram<K>: BuiltIn,
    OneBlock<K, V::From, V::To>: BuiltIn,
    Onesweep<K, V::From, V::To, SMALL_TILES>: BuiltIn,
    Onesweep<K, V::From, V::To, MEDIUM_TILES>: BuiltIn,
    Onesweep<K, V::From, V::To, LARGE_TILES>: BuiltIn,
{
    fn count(&self) -> u32 {
        if self.path == Path::OneBlock { 1 } else { self.radix.passes() }
    }

    fn works_in_place(&self) -> bool {
        self.path == Path::OneBlock && V::READ_WITH_KEY
    }

    fn state_bytes(&self) -> usize {
        let (bytes, in_scratch) = self.states();
        self.bucket_bytes() + if in_scratch { bytes } else { 0 }
    }

    unsafe fn run(
        &self,
        operation: &Operation<'_>,
        input: &Buffers,
        targets: [&Buffers; 2],
        states: u64,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.path {
                Path::OneBlock => operation
                    .queue()?
                    .launch(&OneBlock { route: input.route_to::<K, V>(targets[0]), radix: self.radix }),
                Path::SmallTiles => self.sweep::<SMALL_TILES>(operation, input, targets, Global::at(states)),
                Path::MediumTiles => {
                    self.sweep::<MEDIUM_TILES>(operation, input, targets, Global::at(states))
                }
                Path::LargeTiles => self.sweep::<LARGE_TILES>(operation, input, targets, Global::at(states)),
            }
        }
    }
}
