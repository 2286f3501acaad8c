//! Decoupled look-back for a pass: each of 256 threads learns how many keys of earlier tiles have its digit.
//!
//! The method is that of Merrill and Garland, "Single-pass Parallel Prefix Scan with Decoupled Look-back" (2016),
//! with one chain for each digit as in Onesweep. A state is one word: a 30-bit count, a flag that tells an
//! aggregate from an inclusive prefix, and the parity of the pass that wrote it. Each pass overwrites every state,
//! so those of the pass before read as not yet published, and only the first pass needs them zeroed.

use crate::block::DIGITS;
use crate::simt::{Global, Registers, back_off};
use crate::tuning::SORT_LOOK_BACK_WINDOW;

const EVEN_PASS: u32 = 1 << 31;
const AGGREGATE: u32 = 1 << 30;
const COUNT: u32 = AGGREGATE - 1;

/// The states of the tiles of one portion of a pass.
#[derive(Clone, Copy)]
pub struct DigitStates {
    words: Global<u32>,
    parity: u32,
}

impl DigitStates {
    pub const BYTES_PER_TILE: usize = DIGITS as usize * size_of::<u32>();

    /// The largest count that a state can hold. A pass over more keys is cut into several portions.
    pub const MAX_KEYS: usize = COUNT as usize;

    /// Returns the states of the tiles from `first_tile` on. `memory` holds those of all the tiles.
    #[inline(always)]
    pub(super) fn new(memory: Global<u8>, first_tile: u32, is_even_pass: bool) -> Self {
        let words = memory.offset(first_tile as usize * Self::BYTES_PER_TILE).cast();
        Self { words, parity: if is_even_pass { EVEN_PASS } else { 0 } }
    }

    #[inline(always)]
    fn word(&self, tile: u32, digit: u32) -> Global<u32> {
        self.words.offset(digit as usize).offset(tile as usize * DIGITS as usize)
    }

    #[inline(always)]
    pub(super) unsafe fn publish_aggregate(&self, tile: u32, digit: u32, count: u32) {
        self.word(tile, digit).store(self.parity | AGGREGATE | count);
    }

    /// Returns how many keys of the portion's tiles before `tile` have `digit`. Adds the tile's own `count` to that,
    /// and publishes the sum as its inclusive prefix.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    pub(super) unsafe fn look_back(&self, tile: u32, digit: u32, count: u32) -> u32 {
        let (mut before, mut end) = (0, tile);
        // Tiles start faster than a load returns, so the nearest inclusive prefix is many tiles back. A window of
        // states is therefore read at once. Before the first tile stands an inclusive prefix of zero.
        'walk: loop {
            let mut window = Registers::uninit();
            unroll!(distance in 0..SORT_LOOK_BACK_WINDOW => {
                window.set(distance, if distance < end { self.word(end - 1 - distance, digit).load() } else { self.parity });
            });
            unroll!(distance in 0..SORT_LOOK_BACK_WINDOW => {
                let state = window.get(distance);
                if state & EVEN_PASS != self.parity {
                    back_off();
                    continue 'walk;
                }
                before += state & COUNT;
                if state & AGGREGATE == 0 {
                    break 'walk;
                }
                end -= 1;
            });
        }
        self.word(tile, digit).store(self.parity | (before + count));
        before
    }
}
