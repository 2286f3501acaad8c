//! Writes bytes that travel in the kernel's parameters, so that the host need not wait for an upload.

use core::mem::MaybeUninit;

use crate::grid::GridKernel;
use crate::simt::{Chunk, Global, Kernel, LANES, SharedArena, lane, opaque, warp_index};

const WARPS: u32 = 15;
const WARP_CHUNKS: u32 = 16;

/// Writes the first `count` of the `chunks` to `target`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Literal {
    pub chunks: [MaybeUninit<Chunk>; Self::CHUNKS],
    pub target: Global<MaybeUninit<Chunk>>,
    pub count: u32,
}

impl Literal {
    /// With the other parameters, this many stay within the 4 KiB that every GPU allows.
    pub const CHUNKS: usize = (WARPS * WARP_CHUNKS) as usize;

    /// Each index is a constant, since LLVM would otherwise copy the parameters to local memory.
    #[inline(always)]
    unsafe fn write_from(&self, first: u32) {
        unroll!(step in 0..WARP_CHUNKS => {
            if first + step < self.count {
                self.target.offset((first + step) as usize).write(self.chunks[(first + step) as usize % Self::CHUNKS]);
            }
        });
    }
}

impl Kernel for Literal {
    const THREADS: u32 = WARPS * LANES;
    const MIN_BLOCKS_PER_SM: u32 = 1;
    type Storage = ();

    #[inline(always)]
    fn storage(&self, _: &mut SharedArena) {}

    #[inline(always)]
    unsafe fn run(&self, (): ()) {
        unroll!(warp in 0..WARPS => {
            // Without `opaque`, LLVM would join the branches into one that computes its indices.
            if opaque(warp_index()) == warp && lane() == 0 {
                self.write_from(warp * WARP_CHUNKS);
            }
        });
    }
}

impl GridKernel for Literal {
    fn blocks(&self) -> usize {
        1
    }
}
