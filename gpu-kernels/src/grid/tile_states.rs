//! How a block hands a value of any size to other blocks, with no fence.
//!
//! The value is cut into 32-bit words, and each is stored in one atomic access together with a tag. A
//! reader that finds the same current tag on all of them has the whole value. The tag holds the launch's
//! epoch, so whatever an earlier launch left, of any type, reads as not yet published.

use super::Counter;
use crate::simt::{Global, Word, Words};

/// What a published value covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Covers {
    /// Its own tile.
    Tile = 0,
    /// Its own tile and all before it.
    Prefix = 1,
}

/// One state for each tile of a launch, and the counter that numbers the tiles.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TileStates {
    /// Zeros, or states from launches with other epochs.
    pub words: Global<u64>,
    /// For tickets or arrivals.
    pub counter: Counter,
    /// From 1 to [`LAST_EPOCH`](Self::LAST_EPOCH).
    pub epoch: u32,
}

impl TileStates {
    /// States for arguments that are not complete yet.
    pub const UNSET: Self = Self { words: Global::NULL, counter: Counter::UNSET, epoch: 0 };

    /// After this epoch the words must be zeroed again.
    pub const LAST_EPOCH: u32 = u32::MAX >> 1;

    /// How many words the state of a `T` takes. Even an empty value needs a tag.
    pub const fn words_for<T: Copy>() -> usize {
        if Words::<T>::COUNT == 0 { 1 } else { Words::<T>::COUNT }
    }

    #[inline(always)]
    fn word<T: Copy>(&self, tile: u32, index: usize) -> Global<[Word; 2]> {
        self.words.offset(tile as usize * Self::words_for::<T>() + index).cast()
    }

    /// Publishes a tile's value.
    ///
    /// # Safety
    /// There is a state for `tile`, and it gets at most one value for each of [`Covers`], in that order.
    #[inline(always)]
    pub(super) unsafe fn publish<T: Copy>(&self, tile: u32, covers: Covers, value: T) {
        let (words, tag) = (Words::of(value), Word::new(self.epoch << 1 | covers as u32));
        for index in 0..Self::words_for::<T>() {
            let word = if index < Words::<T>::COUNT { words.get(index) } else { Word::uninit() };
            self.word::<T>(tile, index).store([word, tag]);
        }
    }

    /// A tile's value, if it has been published whole.
    ///
    /// # Safety
    /// There is a state for `tile`, and this launch publishes only values of type `T`.
    #[inline(always)]
    pub(super) unsafe fn poll<T: Copy>(&self, tile: u32) -> Option<(Covers, T)> {
        let mut words = Words::<T>::uninit();
        let (mut in_any_tag, mut in_every_tag) = (0, u32::MAX);
        for index in 0..Self::words_for::<T>() {
            let [word, tag] = self.word::<T>(tile, index).load();
            if index < Words::<T>::COUNT {
                words.set(index, word);
            }
            in_any_tag |= tag.assume_init();
            in_every_tag &= tag.assume_init();
        }
        if in_any_tag != in_every_tag || in_any_tag >> 1 != self.epoch {
            return None;
        }
        Some((if in_any_tag & 1 == 0 { Covers::Tile } else { Covers::Prefix }, words.assume_init()))
    }
}
