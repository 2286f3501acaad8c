//! The radix sort.

/// The shape of the sort's histogram.
pub struct DigitHistogramShape {
    /// Threads in a block: a multiple of 256.
    pub threads: u32,
    pub min_blocks_per_sm: u32,
}

impl DigitHistogramShape {
    /// How many counters each of `bins` gets: one for each bank, as far as they fit in 32 KiB.
    pub const fn copies(&self, bins: u32) -> u32 {
        let fitting = (32 << 10) / 4 / bins;
        if fitting < 32 { fitting } else { 32 }
    }
}

pub const DIGIT_HISTOGRAM: DigitHistogramShape = DigitHistogramShape { threads: 512, min_blocks_per_sm: 2 };

/// The shape of a sort's tile.
#[derive(Clone, Copy)]
pub struct SortShape {
    /// Threads in a block: at least 256.
    pub threads: u32,
    /// Items for each thread: at most 32.
    pub items_per_thread: u32,
    pub min_blocks_per_sm: u32,
}

impl SortShape {
    pub const fn tile_len(self) -> usize {
        (self.threads * self.items_per_thread) as usize
    }
}

pub(super) const fn tile(threads: u32, items_per_thread: u32, min_blocks_per_sm: u32) -> SortShape {
    SortShape { threads, items_per_thread, min_blocks_per_sm }
}

/// For items of up to so many bytes, the shapes of small, medium and large tiles.
const SORT_TILES: [(usize, [SortShape; 3]); 7] = [
    (1, [tile(384, 24, 2), tile(384, 24, 3), tile(384, 24, 3)]),
    (2, [tile(256, 16, 3), tile(512, 16, 2), tile(384, 24, 2)]),
    (4, [tile(256, 12, 3), tile(512, 16, 2), tile(1024, 32, 1)]),
    (6, [tile(256, 12, 3), tile(512, 24, 1), tile(512, 28, 1)]),
    (8, [tile(256, 12, 3), tile(384, 16, 2), tile(640, 32, 1)]),
    (12, [tile(256, 8, 3), tile(384, 16, 2), tile(512, 28, 1)]),
    (16, [tile(256, 8, 3), tile(256, 16, 2), tile(512, 24, 1)]),
];

/// How many tiles' states a sort's look-back reads at a time.
pub const SORT_LOOK_BACK_WINDOW: u32 = 4;

/// Names the shapes that spread a short input over the GPU.
pub const SMALL_TILES: u8 = 0;

/// Names the shapes for inputs of a few million items.
pub const MEDIUM_TILES: u8 = 1;

/// Names the quickest shapes for long inputs. The more keys of each digit a tile has, the fewer requests its
/// scattered writes make of the L2 cache. Those requests limit a pass.
pub const LARGE_TILES: u8 = 2;

/// Keys whose order cannot be seen are ranked by atomic additions, unless more than one in this many of a tile's keys have
/// the same digit.
pub const SKEW_DIVISOR: u32 = 8;

/// A tile with this many keys of each digit on average is written a digit at a time, in whole cache lines, unless it is
/// skewed as [`SKEW_DIVISOR`] defines.
pub const MIN_BIN_TO_ALIGN: u32 = 48;

/// Starting on a digit's keys takes about as long as writing this many items.
pub const BIN_START_COST: u32 = 64;

/// A size of tile beats the next smaller if the input fills three for every four multiprocessors, and at least this many.
pub const MIN_TILES: usize = 30;

/// The shape that `size` names, for keys and values of these sizes.
pub const fn sort(size: u8, key_bytes: usize, value_bytes: usize) -> SortShape {
    match (size, key_bytes + value_bytes) {
        // An 8-byte index may stand for a value of one byte. With smaller tiles, the tile states would then add more than the
        // 15% that scratch may add to the items.
        (SMALL_TILES, 9..=10) => tile(256, 16, 2),
        (_, item_bytes) => {
            let mut row = 0;
            while SORT_TILES[row].0 < item_bytes {
                row += 1;
            }
            SORT_TILES[row].1[size as usize]
        }
    }
}
