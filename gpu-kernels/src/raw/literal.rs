//! Writes bytes that travel in the kernel's parameters, so that the host need not wait for an upload.

use core::mem::MaybeUninit;

use crate::grid::GridKernel;
use crate::simt::{Chunk, Global, Kernel, LANES, SharedArena, lane, opaque, warp_index};

/// With the other parameters, the chunks of this many warps stay within the 4 KiB that every GPU allows.
pub const LITERAL_WARPS: usize = 15;

const WARP_CHUNKS: u32 = 16;

/// Writes the first `count` of the `chunks` to `target`. Large parameters take longer to launch, so there are two sizes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Literal<const WARPS: usize> {
    pub chunks: [[MaybeUninit<Chunk>; WARP_CHUNKS as usize]; WARPS],
    pub target: Global<MaybeUninit<Chunk>>,
    pub count: u32,
}

impl<const WARPS: usize> Literal<WARPS> {
    /// The most bytes that one launch writes.
    pub const BYTES: usize = WARPS * WARP_CHUNKS as usize * size_of::<Chunk>();

    /// Writes the first [`BYTES`](Self::BYTES) of `bytes` to `target`, and fills their last chunk.
    pub fn new(bytes: &[MaybeUninit<u8>], target: u64) -> Self {
        let (mut chunks, len) =
            ([[MaybeUninit::uninit(); WARP_CHUNKS as usize]; WARPS], bytes.len().min(Self::BYTES));
        // SAFETY: both arrays have at least `len` bytes, and both may be uninitialised.
        unsafe { bytes.as_ptr().copy_to_nonoverlapping(chunks.as_mut_ptr().cast(), len) };
        Self { chunks, target: Global::at(target), count: len.div_ceil(size_of::<Chunk>()) as u32 }
    }

    /// Each index is a constant, since LLVM would otherwise copy the parameters to local memory.
    #[inline(always)]
    unsafe fn write_part(&self, warp: u32) {
        unroll!(step in 0..WARP_CHUNKS => {
            let index = warp * WARP_CHUNKS + step;
            if index < self.count {
                self.target.offset(index as usize).write(self.chunks[warp as usize % WARPS][(step % WARP_CHUNKS) as usize]);
            }
        });
    }
}

impl<const WARPS: usize> Kernel for Literal<WARPS> {
    const THREADS: u32 = WARPS as u32 * LANES;
    const MIN_BLOCKS_PER_SM: u32 = 1;
    type Storage = ();

    #[inline(always)]
    fn storage(&self, _: &mut SharedArena) {}

    #[inline(always)]
    unsafe fn run(&self, (): ()) {
        unroll!(warp in 0..WARPS as u32 => {
            // Without `opaque`, LLVM would join the branches into one that computes its indices.
            if opaque(warp_index()) == warp && lane() == 0 {
                self.write_part(warp);
            }
        });
    }
}

impl<const WARPS: usize> GridKernel for Literal<WARPS> {
    fn blocks(&self) -> usize {
        1
    }
}
