//! The short way to sort many keys that are spread widely: two passes, and the rest in shared memory.
//!
//! A *bucket* holds the keys that agree in their first 16 varying bits. [`Sample`] guesses which bits those are, [`Count`]
//! counts each bucket, and [`Lay`] sees whether they all fit a block. If so, two passes bring each bucket together, and
//! [`Finish`] sorts it. If not, those kernels do nothing more, and the sort takes its usual passes.

mod bins;
mod count;
mod finish;
mod lay;
mod sample;

pub use count::Count;
pub use finish::Finish;
pub use lay::Lay;
pub use sample::Sample;

use super::Radix;
use crate::block::DIGIT_BITS;
use crate::key::Bits;
use crate::simt::Global;
use crate::tuning::{BUCKET_TILES, sort};

const BUCKET_BITS: u32 = 2 * DIGIT_BITS;
const BUCKETS: u32 = 1 << BUCKET_BITS;

/// The most keys in a bucket.
const MOST_KEYS: u32 = sort(BUCKET_TILES, 0, 0).threads * sort(BUCKET_TILES, 0, 0).items_per_thread;

/// The sorted keys are cut into *windows* of this length. One block finishes the buckets that start in a window.
const WINDOW_LEN: u32 = MOST_KEYS / 3 * 2;

/// How far the device has come with a sort by buckets.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
enum Verdict {
    Refused,
    Likely,
    Chosen,
}

/// Which bits of a key say what its bucket is.
#[derive(Clone, Copy)]
#[repr(C)]
struct Choice {
    /// The bits above those, which all the keys share, followed by zeros.
    prefix: u64,
    /// The lowest of them.
    shift: u32,
    verdict: Verdict,
}

impl Choice {
    /// For a word that lacks the prefix, it is [`BUCKETS`] or more.
    #[inline(always)]
    fn bucket_of<K: Bits>(&self, word: K) -> K {
        (word ^ K::truncate(self.prefix)).shifted_down(self.shift)
    }
}

/// Where a bucket is among the sorted keys.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Extent {
    start: u32,
    len: u32,
}

impl Extent {
    #[inline(always)]
    fn end(self) -> u32 {
        self.start + self.len
    }
}

/// The scratch of a sort by buckets. It may arrive dirty.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Buckets(pub Global<u8>);

impl Buckets {
    /// For a sort that is not to try them.
    pub const NONE: Self = Self(Global::NULL);

    /// The most keys that can fit.
    pub const MOST_KEYS: usize = BUCKETS as usize * MOST_KEYS as usize;

    const COUNTS: usize = 256;
    const EDGES: usize = Self::COUNTS + BUCKETS as usize * size_of::<u16>();

    /// Its size for `capacity` keys.
    pub fn bytes(capacity: usize) -> usize {
        Self::EDGES + capacity.div_ceil(WINDOW_LEN as usize) * size_of::<Extent>()
    }

    /// Whether it could save passes.
    pub fn suit(radix: &Radix<impl Bits>) -> bool {
        radix.passes() > 3
    }

    /// Whether the sort goes by buckets.
    ///
    /// # Safety
    /// Unless there is no scratch, [`Lay`] is done.
    #[inline(always)]
    pub(super) unsafe fn are_chosen(self) -> bool {
        !self.0.is_null() && self.choice().read().verdict == Verdict::Chosen
    }

    #[inline(always)]
    fn choice(self) -> Global<Choice> {
        self.0.cast()
    }

    /// One that overflows carries into the next, and makes their sum too small.
    #[inline(always)]
    fn counts(self) -> Global<u16> {
        self.0.offset(Self::COUNTS).cast()
    }

    /// The bucket that holds the last key of a whole window.
    #[inline(always)]
    fn edge(self, window: u32) -> Global<Extent> {
        self.0.offset(Self::EDGES).cast().offset(window as usize)
    }
}
