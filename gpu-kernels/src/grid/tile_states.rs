//! The tile states of a decoupled look-back: how a block hands a value of any size to other blocks, with no
//! fence.
//!
//! CUB packs a small value and its status into one word, and falls back to fences for a larger one. Here any
//! value is cut into pieces of 48 bits, and each piece is stored in one atomic 64-bit access together with a
//! 16-bit tag. A reader that finds the same current tag on all the pieces has the whole value.
//!
//! The tag holds the [`TileStatus`] and the launch's *epoch*, a number that the host raises from launch to
//! launch. So whatever an earlier launch left, of any type, reads as not yet published, and nothing has to
//! clear the states.

use core::mem::{MaybeUninit, transmute};

use super::Counter;
use crate::block::Broadcast;
use crate::simt::{Global, Word, Words, block_count, block_index};
use crate::tuning::PREFETCH_DISTANCE;

/// What a published value covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TileStatus {
    /// The reduction of the tile's own items.
    Aggregate = 0,
    /// The reduction of the tile and all earlier tiles.
    InclusivePrefix = 1,
}

/// Two pieces, which one 16-byte instruction moves. Together they carry three words of the value: each piece
/// has one word, half of the third, and the tag.
type PiecePair = [[Word; 2]; 2];

type Halves = [MaybeUninit<u16>; 2];

#[inline(always)]
fn split_word(word: Word) -> Halves {
    // SAFETY: the two types have one size, and both admit any bytes, initialized or not.
    unsafe { transmute::<Word, Halves>(word) }
}

#[inline(always)]
fn join_halves(halves: Halves) -> Word {
    // SAFETY: the two types have one size, and both admit any bytes, initialized or not.
    unsafe { transmute::<Halves, Word>(halves) }
}

/// One state for each tile of a launch, and the counter that numbers the tiles.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TileStates {
    /// The states' memory, which starts as zeros or as states from launches with other epochs.
    pub words: Global<u64>,
    /// The counter from which blocks take tickets, or with which they count their arrivals.
    pub counter: Counter,
    /// The launch's epoch, from 1 to [`LAST_EPOCH`](Self::LAST_EPOCH).
    pub epoch: u32,
}

impl TileStates {
    /// A placeholder for a kernel's arguments, until the host has chosen the states.
    pub const UNSET: Self = Self { words: Global::NULL, counter: Counter::UNSET, epoch: 0 };

    /// After this epoch the words must be zeroed again.
    pub const LAST_EPOCH: u32 = u16::MAX as u32 >> 1;

    /// The bits of a word that lie below its tag.
    pub const UNTAGGED_BITS: u32 = 48;

    /// The greatest word that has this launch's epoch, and the status of an aggregate. Words from earlier launches have lesser tags.
    #[inline(always)]
    pub fn greatest_word(&self) -> u64 {
        (u64::from(self.epoch << 1 | 1) << Self::UNTAGGED_BITS) - 1
    }

    /// How many words the state of a `T` takes. States are padded to whole 32-byte sectors, since look-backs
    /// are slower if two blocks write one sector.
    pub const fn words_for<T: Copy>() -> usize {
        (2 * Self::pairs::<T>()).next_multiple_of(4)
    }

    /// How many pairs of pieces a `T` takes. Even an empty value needs a tag.
    const fn pairs<T: Copy>() -> usize {
        if Words::<T>::COUNT == 0 { 1 } else { Words::<T>::COUNT.div_ceil(3) }
    }

    #[inline(always)]
    fn pair<T: Copy>(&self, tile: u32, index: usize) -> Global<PiecePair> {
        self.words.offset(tile as usize * Self::words_for::<T>() + 2 * index).cast()
    }

    /// A counter in place of the state of `tile`, which must have been taken for a value of no size.
    #[inline(always)]
    pub fn counter_of(&self, tile: u32) -> TileCounter {
        TileCounter { word: self.pair::<()>(tile, 0).cast(), epoch: self.epoch }
    }

    /// Takes the block's ticket, which is the index of its tile. While the atomic is in flight, `prefetch` is
    /// called with a tile that some block will soon take, if the grid has that many.
    ///
    /// # Safety
    /// Collective over the block, and every block calls this once.
    #[inline(always)]
    pub(super) unsafe fn take_ticket(&self, ticket: Broadcast<u32>, prefetch: impl FnOnce(u32)) -> u32 {
        ticket.share_after(
            || self.counter.take_ticket(block_count()),
            #[inline(always)]
            || {
                if block_index() + PREFETCH_DISTANCE < block_count() {
                    prefetch(block_index() + PREFETCH_DISTANCE);
                }
            },
        )
    }

    /// Publishes a tile's aggregate or inclusive prefix.
    ///
    /// # Safety
    /// There is a state for `tile`. The tile publishes at most one value for each [`TileStatus`], the
    /// aggregate first.
    #[inline(always)]
    pub(super) unsafe fn publish<T: Copy>(&self, tile: u32, status: TileStatus, value: T) {
        let (words, tag) = (Words::of(value), MaybeUninit::new((self.epoch << 1 | status as u32) as u16));
        let word = |index| if index < Words::<T>::COUNT { words.get(index) } else { Word::new(0) };
        for index in 0..Self::pairs::<T>() {
            let [low, high] = split_word(word(3 * index + 2));
            let pair =
                [[word(3 * index), join_halves([low, tag])], [word(3 * index + 1), join_halves([high, tag])]];
            self.pair::<T>(tile, index).store(pair);
        }
    }

    /// Reads a tile's state once. Returns `None` unless all its pieces come from one publication in this
    /// epoch.
    ///
    /// # Safety
    /// There is a state for `tile`, and this launch publishes only values of type `T`.
    #[inline(always)]
    pub(super) unsafe fn poll<T: Copy>(&self, tile: u32) -> Option<(TileStatus, T)> {
        let mut words = Words::<T>::uninit();
        let (mut in_any_tag, mut in_every_tag) = (0, u16::MAX);
        let mut set = |index, word| {
            if index < Words::<T>::COUNT {
                words.set(index, word);
            }
        };
        for index in 0..Self::pairs::<T>() {
            let [[first, low], [second, high]] = self.pair::<T>(tile, index).load();
            let ([low, first_tag], [high, second_tag]) = (split_word(low), split_word(high));
            set(3 * index, first);
            set(3 * index + 1, second);
            set(3 * index + 2, join_halves([low, high]));
            in_any_tag |= first_tag.assume_init() | second_tag.assume_init();
            in_every_tag &= first_tag.assume_init() & second_tag.assume_init();
        }
        if in_any_tag != in_every_tag || u32::from(in_any_tag) >> 1 != self.epoch {
            return None;
        }
        let status = if in_any_tag & 1 == 0 { TileStatus::Aggregate } else { TileStatus::InclusivePrefix };
        Some((status, words.assume_init()))
    }
}

/// A counter of 48 bits that starts at zero in each launch. It has the epoch where a state has its tag.
#[derive(Clone, Copy)]
pub struct TileCounter {
    word: Global<u64>,
    epoch: u32,
}

impl TileCounter {
    /// A placeholder that is never used.
    pub const UNSET: Self = Self { word: Global::NULL, epoch: 0 };

    const BITS: u32 = TileStates::UNTAGGED_BITS;

    /// A thread's first [`fetch_add`](Self::fetch_add).
    ///
    /// # Safety
    /// The launch uses the state as nothing else, and the count stays within its bits.
    #[inline(always)]
    pub unsafe fn join(self, amount: u64) -> u64 {
        // Epochs only rise until the words are zeroed, so this replaces a stale word and keeps a current one.
        self.word.atomic_max(u64::from(self.epoch << 1) << Self::BITS);
        self.fetch_add(amount)
    }

    /// Returns the count, and adds to it.
    ///
    /// # Safety
    /// The thread has called [`join`](Self::join).
    #[inline(always)]
    pub unsafe fn fetch_add(self, amount: u64) -> u64 {
        self.word.fetch_add(amount) & ((1 << Self::BITS) - 1)
    }
}
