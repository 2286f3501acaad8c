//! The list of entry points. Each becomes one PTX module, which is loaded when it is first used.

use super::{Cycle, ItemWords, LITERAL_WARPS, Literal, Permuted, RawKernel, Repeat, Shorter};
use crate::access::{Gather, Indices, Nothing, Span};
use crate::grid::Transfer;
use crate::grid::counting_sort::{CountKeys, FillKeys};
use crate::grid::rank_sort::RankSort;
use crate::grid::sample_sort::{ChooseSplitters, LocalSort, NoValues, Partition, Records, Words};
use crate::grid::sort::{DigitHistogram, Onesweep};
use crate::grid::tile_sort::TileSort;
use crate::simt::{Chunk, run_kernel};
use crate::tuning::{LARGE_BUCKETS, LARGE_TILES, MEDIUM_TILES, SAMPLES, SMALL_BUCKETS, SMALL_TILES};

macro_rules! entries {
    ($($name:expr => $kernel:ty;)*) => {$(
        impl RawKernel for $kernel {
            const NAME: &'static str = $name;

            #[cfg(not(target_arch = "nvptx64"))]
            #[inline(never)]
            unsafe fn emulate(&self) {
                run_kernel(self);
            }
        }

        #[cfg(target_arch = "nvptx64")]
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "ptx-kernel" fn entry(kernel: $kernel) {
                run_kernel(&kernel);
            }
        };
    )*};
}

macro_rules! radix_sorts {
    ($name:literal, $ties:literal: $($key:ident),*) => {$(
        entries! { concat!("sort_histogram_", stringify!($key), $name) => DigitHistogram<$key, $ties>; }
        radix_sorts!(@values $key, $name, $ties, "": Nothing => Nothing, "_u32": Span<u32> => Span<u32>,
            "_u64": Span<u64> => Span<u64>, "_any": Indices => Gather);
    )*};
    (@values $key:ident, $name:literal, $ties:literal, $($values:literal: $from:ty => $to:ty),*) => {$(
        entries! {
            concat!("sort_small_tiles_", stringify!($key), $values, $name) => Onesweep<$key, $from, $to, SMALL_TILES, $ties>;
            concat!("sort_medium_tiles_", stringify!($key), $values, $name) => Onesweep<$key, $from, $to, MEDIUM_TILES, $ties>;
            concat!("sort_large_tiles_", stringify!($key), $values, $name) => Onesweep<$key, $from, $to, LARGE_TILES, $ties>;
        }
    )*};
}

/// Wide floats take the radix sort only from about 2^32 items on, so one size of tile and one way to move values will do.
macro_rules! radix_sorts_of_wide_floats {
    ($($key:ident),*) => {$(
        entries! {
            concat!("sort_histogram_", stringify!($key), "_ties") => DigitHistogram<$key, true>;
            concat!("sort_small_tiles_", stringify!($key), "_ties") => Onesweep<$key, Nothing, Nothing, SMALL_TILES, true>;
            concat!("sort_small_tiles_", stringify!($key), "_any_ties") => Onesweep<$key, Indices, Gather, SMALL_TILES, true>;
        }
    )*};
}

macro_rules! sample_sorts {
    ($($key:ident),*) => {$(
        entries! {
            concat!("sort_splitters_small_", stringify!($key)) => ChooseSplitters<$key, SMALL_BUCKETS>;
            concat!("sort_splitters_large_", stringify!($key)) => ChooseSplitters<$key, SAMPLES>;
        }
        sample_sorts!(@values $key, "": NoValues, "_u32": Words<u32>, "_u64": Words<u64>, "_any": Records);
    )*};
    (@values $key:ident, $($name:literal: $values:ty),*) => {$(
        entries! {
            concat!("sort_partition_small_", stringify!($key), $name) => Partition<$key, $values, SMALL_TILES>;
            concat!("sort_partition_medium_", stringify!($key), $name) => Partition<$key, $values, MEDIUM_TILES>;
            concat!("sort_partition_large_", stringify!($key), $name) => Partition<$key, $values, LARGE_TILES>;
            concat!("sort_local_small_", stringify!($key), $name) => LocalSort<$key, $values, SMALL_BUCKETS>;
            concat!("sort_local_large_", stringify!($key), $name) => LocalSort<$key, $values, LARGE_BUCKETS>;
        }
    )*};
}

macro_rules! narrow_sorts {
    ($($key:ident),*) => {$(
        entries! {
            concat!("sort_count_", stringify!($key)) => CountKeys<$key>;
            concat!("sort_fill_", stringify!($key)) => FillKeys<$key>;
            concat!("sort_one_tile_", stringify!($key)) => TileSort<$key, ()>;
            concat!("sort_one_tile_", stringify!($key), "_u32") => TileSort<$key, u32>;
            concat!("sort_one_tile_", stringify!($key), "_u64") => TileSort<$key, u64>;
        }
    )*};
}

macro_rules! by_word {
    ($($bytes:literal: $word:ty),*) => {$(
        entries! {
            concat!("copy_", $bytes) => Transfer<ItemWords<$word>, ItemWords<$word>>;
            concat!("fill_", $bytes) => Transfer<Repeat<$word>, ItemWords<$word>>;
            concat!("fill_cycle_", $bytes) => Transfer<Cycle<$word>, ItemWords<$word>>;
            concat!("permute_", $bytes) => Transfer<Permuted<$word>, ItemWords<$word>>;
        }
    )*};
}

radix_sorts!("", false: u8, u16, u32, u64);
radix_sorts!("_ties", true: u16);
radix_sorts_of_wide_floats!(u32, u64);
sample_sorts!(u32, u64);
narrow_sorts!(u8, u16);
by_word!(1: u8, 2: u16, 4: u32, 8: u64, 16: Chunk);

entries! {
    "sort_ranks_u8" => RankSort<u8, u32>;
    "sort_ranks_u16" => RankSort<u16, u32>;
    "sort_ranks_u32" => RankSort<u32, u32>;
    "sort_ranks_u64" => RankSort<u64, u64>;
    "literal_short" => Literal<1>;
    "literal_long" => Literal<LITERAL_WARPS>;
    "length" => Transfer<Shorter, Span<u64>>;
    "indices" => Transfer<Indices, Span<u64>>;
}
