//! The trait for what algorithms read. The [parent module](super) explains the protocol.

use super::{ANY_VECTOR_WIDTH, Arrangement, ValidationError, read_one_by_one, vector_width_for};
use crate::simt::{LANES, Memory, Registers, Simt, lane, opaque};

/// The capacity of a source that never ends.
pub const ENDLESS: usize = usize::MAX;

/// Items that can be read in any order. Unless the source is `Copy`, a kernel reads each at most once.
pub trait Source {
    type Item;

    const LOADS: Loads;

    /// Short for `LOADS.item_bytes`. No source overrides this.
    const ITEM_BYTES: usize = Self::LOADS.item_bytes;

    /// Short for `LOADS.vector_width`. No source overrides this.
    const VECTOR_WIDTH: u32 = Self::LOADS.vector_width;

    /// Whether the items lie side by side at [`address`](Self::address), just as they are read.
    const IS_PLAIN: bool = false;

    /// An upper bound on the length that the host knows. Grids and scratch are sized by it.
    fn capacity(&self) -> usize;

    /// How many items there are: at most the capacity.
    ///
    /// # Safety
    /// Whatever holds a device-side length is live.
    #[inline(always)]
    unsafe fn count(&self) -> usize {
        self.capacity()
    }

    /// Refuses what the host can see is wrong.
    fn check(&self) -> Result<(), ValidationError> {
        Ok(())
    }

    /// One item.
    ///
    /// # Safety
    /// `index < count()`, and the memory behind the source is live.
    unsafe fn read_in<Mem: Memory>(&self, index: usize) -> Self::Item;

    /// One item, as a kernel's thread reads it. No source overrides this.
    ///
    /// # Safety
    /// The conditions of [`read_in`](Self::read_in) hold.
    #[inline(always)]
    unsafe fn read(&self, index: usize) -> Self::Item {
        self.read_in::<Simt>(index)
    }

    /// Whether [`read_batch`](Self::read_batch) can take vectors of `width` items, counted from `first`.
    #[inline(always)]
    fn is_aligned(&self, _first: usize, _width: u32) -> bool {
        true
    }

    /// The items that `P` picks from `first` on.
    ///
    /// # Safety
    /// Each item meets the conditions of [`read`](Self::read). The source is aligned for `P`'s vectors at `first`, or at an
    /// index that is a whole number of vectors before it.
    #[inline(always)]
    unsafe fn read_batch<P: Arrangement>(&self, first: usize) -> Registers<Self::Item> {
        read_one_by_one::<P, Self>(self, first)
    }

    /// Gives `consume` the batch that [`read_batch`](Self::read_batch) would return.
    ///
    /// Items that refer to memory may refer to copies in registers instead, which are stored once `consume` returns.
    ///
    /// # Safety
    /// The conditions of [`read_batch`](Self::read_batch) hold, and no item is used after `consume` has returned.
    #[inline(always)]
    unsafe fn lend_batch<P: Arrangement>(&self, first: usize, consume: impl FnOnce(Registers<Self::Item>)) {
        consume(self.read_batch::<P>(first));
    }

    /// This lane's warp-striped batch from `start` on, with each index clamped to `start + last`.
    ///
    /// A load that is clamped needs no branch, so all the loads of a partial tile are in flight together.
    ///
    /// # Safety
    /// Each item meets the conditions of [`read`](Self::read), and the last may be read many times. `P` has vectors of one
    /// item, 32 apart.
    #[inline(always)]
    unsafe fn read_rows<P: Arrangement>(&self, start: usize, last: u32) -> Registers<Self::Item> {
        // LLVM would otherwise keep an address for each row across the caller's loop.
        let own = opaque(lane());
        P::collect(
            #[inline(always)]
            |row| self.read(start + (own + row * LANES).min(last) as usize),
        )
    }

    /// Says that `count` items from `start` on will be read soon. All the block's `threads` pass the same arguments.
    ///
    /// # Safety
    /// The source has those items, unless the CPU back end asks, with [`NO_BLOCK`](crate::simt::NO_BLOCK).
    #[inline(always)]
    unsafe fn prefetch(&self, _start: usize, _count: u32, _threads: u32) {}

    /// Where the first item is, if the source is plain.
    #[inline(always)]
    fn address(&self) -> u64 {
        0
    }
}

/// What a kernel needs to know of a source's loads, to size its batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loads {
    /// How much memory is loaded for one item.
    pub item_bytes: usize,
    /// How many neighbouring items a thread should take, so that its loads are wide. A power of two.
    pub vector_width: u32,
    /// The vector width of a reduction whose operator rounds.
    ///
    /// This and `item_bytes` decide how a float sum is grouped, so a change to either changes the bits of users' results.
    pub rounding_width: u32,
    /// Whether [`Source::lend_batch`] stores the batch again.
    pub writes_back: bool,
    /// Whether a read borrows memory mutably, so that no item may be read twice.
    pub borrows: bool,
}

impl Loads {
    /// For a source that reads no memory.
    pub const NONE: Self = Self::with_width(0, ANY_VECTOR_WIDTH);

    /// For neighbouring items in memory.
    pub const fn vectors(item_bytes: usize) -> Self {
        Self::with_width(item_bytes, vector_width_for(item_bytes))
    }

    /// For items that are loaded one by one. Neighbouring lanes then take neighbouring items, so that their loads coalesce.
    pub const fn scalars(item_bytes: usize) -> Self {
        Self::with_width(item_bytes, 1)
    }

    const fn with_width(item_bytes: usize, width: u32) -> Self {
        Self { item_bytes, vector_width: width, rounding_width: width, writes_back: false, borrows: false }
    }

    /// For an adaptor that only calls `read`. A source that takes any vector width still does.
    pub const fn one_by_one(self) -> Self {
        let vector_width = if self.vector_width == ANY_VECTOR_WIDTH { ANY_VECTOR_WIDTH } else { 1 };
        Self { vector_width, borrows: self.borrows, ..Self::scalars(self.item_bytes) }
    }

    /// For two sources that are read side by side.
    pub const fn zip(self, other: Self) -> Self {
        Self {
            item_bytes: self.item_bytes + other.item_bytes,
            vector_width: narrower(self.vector_width, other.vector_width),
            rounding_width: narrower(self.rounding_width, other.rounding_width),
            writes_back: self.writes_back || other.writes_back,
            borrows: self.borrows || other.borrows,
        }
    }
}

pub(super) const fn narrower(width: u32, other: u32) -> u32 {
    if width < other { width } else { other }
}

/// Implements these methods of [`Source`] by calling those of a field, with the same arguments.
macro_rules! forward {
    ($field:tt: $($method:ident),*) => {$(forward!(@$method $field);)*};
    (@capacity $field:tt) => { forward!($field, [] capacity() -> usize); };
    (@count $field:tt) => { forward!($field, [unsafe] count() -> usize); };
    (@check $field:tt) => { forward!($field, [] check() -> Result<(), $crate::access::ValidationError>); };
    (@is_aligned $field:tt) => { forward!($field, [] is_aligned(first: usize, width: u32) -> bool); };
    (@prefetch $field:tt) => { forward!($field, [unsafe] prefetch(start: usize, count: u32, threads: u32)); };
    (@address $field:tt) => { forward!($field, [] address() -> u64); };
    ($field:tt, [$($unsafe:tt)?] $method:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?) => {
        #[inline(always)]
        $($unsafe)? fn $method(&self $(, $argument: $type)*) $(-> $result)? {
            $crate::access::Source::$method(&self.$field $(, $argument)*)
        }
    };
}
