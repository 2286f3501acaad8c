//! What differs from one kind of card to the next. These numbers are arguments of the kernels, so one build serves every card.

/// The choices for one kind of card. `cargo bench --bench tune` prints one.
///
/// None of them changes a result, not even the bits of a float.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Policy {
    /// The most shared memory that such a card gives a block, by which the policy is chosen.
    pub shared_kib: u8,
    /// The largest tile of a scan whose operator is exact.
    pub scan_tile_kib: u8,
    /// The largest tile of a compaction.
    pub filter_tile_kib: u8,
    /// The largest tile of a search for runs, or of a segmented scan whose operator is exact.
    pub segments_tile_kib: u8,
    /// The blocks for each multiprocessor in a reduction whose operator is exact.
    pub reduce_blocks: u8,
    /// The blocks for each multiprocessor in a histogram.
    pub histogram_blocks: u8,
    /// A histogram replicates its counters as far as they stay under this size.
    pub histogram_kib: u8,
    /// How many entries a block of a top-k holds besides three times `k`, in units of 256.
    pub top_k_spare: u8,
    /// The most shared memory for a block of the sample sort. Its smallest shapes are taken if no others fit.
    pub sample_sort_kib: u8,
    /// The most shared memory for a block of the radix sort.
    pub radix_sort_kib: u8,
}

/// The policies, from the smallest card on. Only the last was tuned on its card. The others trade the size of a tile
/// against resident blocks, as `docs/architecture.md` lists. A look-back takes about 10 ns for each tile, however small, so
/// quick cards need tiles of 16 KiB or more.
#[rustfmt::skip]
pub const POLICIES: [Policy; 4] = [
    // sm_75.
    Policy { shared_kib: 64, scan_tile_kib: 30, filter_tile_kib: 15, segments_tile_kib: 12, reduce_blocks: 8, histogram_blocks: 4, histogram_kib: 8, top_k_spare: 4, sample_sort_kib: 32, radix_sort_kib: 32 },
    // sm_86, sm_89 and sm_120.
    Policy { shared_kib: 99, scan_tile_kib: 31, filter_tile_kib: 23, segments_tile_kib: 31, reduce_blocks: 8, histogram_blocks: 4, histogram_kib: 16, top_k_spare: 6, sample_sort_kib: 49, radix_sort_kib: 49 },
    // sm_80.
    Policy { shared_kib: 163, scan_tile_kib: 52, filter_tile_kib: 39, segments_tile_kib: 36, reduce_blocks: 8, histogram_blocks: 4, histogram_kib: 32, top_k_spare: 8, sample_sort_kib: 81, radix_sort_kib: 163 },
    // sm_90.
    Policy { shared_kib: 227, scan_tile_kib: 60, filter_tile_kib: 56, segments_tile_kib: 52, reduce_blocks: 8, histogram_blocks: 4, histogram_kib: 32, top_k_spare: 8, sample_sort_kib: 113, radix_sort_kib: 227 },
];

/// A policy, and the size of the card that follows it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Tuning {
    pub policy: Policy,
    pub multiprocessors: u16,
}

impl Tuning {
    /// Stands in until the device is known.
    pub const H100: Self = Self { policy: POLICIES[3], multiprocessors: 132 };

    /// The tuning of a card that gives a block up to `shared_bytes`.
    pub fn of(shared_bytes: u32, multiprocessors: u32) -> Self {
        let policy = POLICIES.into_iter().rfind(|policy| u32::from(policy.shared_kib) << 10 <= shared_bytes);
        Self {
            policy: policy.unwrap_or(POLICIES[0]),
            multiprocessors: multiprocessors.clamp(1, u16::MAX.into()) as u16,
        }
    }

    /// The size of a grid with so many blocks for each multiprocessor.
    #[inline(always)]
    pub fn grid(self, blocks_per_sm: u32) -> usize {
        (u32::from(self.multiprocessors) * blocks_per_sm) as usize
    }
}
