//! The fence, and the atomics that need more than one line of the table in `simt/atomics.rs`.

use core::arch::asm;
use core::mem::MaybeUninit;

use crate::simt::{Chunk, Word};

/// Whether the GPU and its driver have a scalar store of 16 bytes. ptxas drops the branch that is not taken.
#[inline(always)]
pub fn has_wide_store() -> bool {
    let has: u32;
    // SAFETY: the instructions only set a register. The second is a comment until the module is retargeted for sm_90.
    unsafe {
        asm!("mov.u32 {0}, 0;", "// from-sm-90 mov.u32 {0}, 1;", out(reg32) has, options(pure, nomem, nostack))
    };
    has != 0
}

/// Stores a value of 1 to 16 bytes as one relaxed scalar. Only then does PTX promise that racing stores do not mix.
#[inline(always)]
pub unsafe fn store_scalar<T: Copy>(address: u64, value: T) {
    let from = &raw const value;
    match size_of::<T>() {
        1 => asm!("st.relaxed.gpu.global.u8 [{}], {};", in(reg64) address,
            in(reg16) *from.cast::<MaybeUninit<u8>>(), options(nostack)),
        2 => asm!("st.relaxed.gpu.global.b16 [{}], {};", in(reg64) address,
            in(reg16) *from.cast::<MaybeUninit<u16>>(), options(nostack)),
        4 => asm!("st.relaxed.gpu.global.b32 [{}], {};", in(reg64) address,
            in(reg32) *from.cast::<Word>(), options(nostack)),
        8 => asm!("st.relaxed.gpu.global.b64 [{}], {};", in(reg64) address,
            in(reg64) *from.cast::<MaybeUninit<u64>>(), options(nostack)),
        _ => {
            let Chunk([a, b, c, d]) = from.cast::<Chunk>().read();
            asm!("// from-sm-90 {{ .reg .b64 ab, cd; .reg .b128 all; mov.b64 ab, {{{0}, {1}}}; mov.b64 cd, {{{2}, {3}}}; mov.b128 all, {{ab, cd}}; st.relaxed.gpu.global.b128 [{4}], all; }}",
                in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d, in(reg64) address, options(nostack));
        }
    }
}

/// Whether this lane is the first with its `value` among the lanes that are active with it. This is not a collective.
#[inline(always)]
pub fn leads_equal_lanes(value: u64) -> bool {
    let equal: u32;
    // SAFETY: the match names only the lanes that are at this instruction. The code is one line, since the builder puts
    // a check for the whole warp before any line that starts with a match.
    unsafe {
        asm!("{{ .reg .b32 active; activemask.b32 active; match.any.sync.b64 {}, {}, active; }}",
            out(reg32) equal, in(reg64) value, options(nomem, nostack))
    };
    equal & crate::simt::earlier_lanes() == 0
}

/// A vector access is atomic only per element, so a pair travels as one 64-bit word.
#[inline(always)]
pub unsafe fn load_relaxed_pairs(address: u64) -> [[Word; 2]; 2] {
    let [a, b, c, d]: [Word; 4];
    asm!("{{ .reg .b64 ab, cd; ld.relaxed.gpu.global.v2.b64 {{ab, cd}}, [{4}]; mov.b64 {{{0}, {1}}}, ab; mov.b64 {{{2}, {3}}}, cd; }}",
        out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg64) address, options(nostack));
    [[a, b], [c, d]]
}

#[inline(always)]
pub unsafe fn store_relaxed_pairs(address: u64, [[a, b], [c, d]]: [[Word; 2]; 2]) {
    asm!("{{ .reg .b64 ab, cd; mov.b64 ab, {{{0}, {1}}}; mov.b64 cd, {{{2}, {3}}}; st.relaxed.gpu.global.v2.b64 [{4}], {{ab, cd}}; }}",
        in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d, in(reg64) address, options(nostack));
}

#[inline(always)]
pub unsafe fn store_system_pair(address: u64, [low, high]: [Word; 2]) {
    asm!("{{ .reg .b64 pair; mov.b64 pair, {{{0}, {1}}}; st.relaxed.sys.global.b64 [{2}], pair; }}",
        in(reg32) low, in(reg32) high, in(reg64) address, options(nostack));
}

/// Makes a relaxed store after it a release, and a relaxed load before it an acquire, across the GPU.
#[inline(always)]
pub fn fence() {
    // SAFETY: the instruction only orders other accesses.
    unsafe { asm!("fence.acq_rel.gpu;", options(nostack)) }
}

/// A [`fence`] that also takes a place in one order of all such fences, as a sequentially consistent access needs.
#[inline(always)]
pub fn fence_in_total_order() {
    // SAFETY: the instruction only orders other accesses.
    unsafe { asm!("fence.sc.gpu;", options(nostack)) }
}

macro_rules! float_additions {
    ($($name:ident $float:ident $class:ident),*) => {$(
        /// Adds to a float atomically, and returns its old value.
        ///
        /// # Safety
        /// `place` holds a number, and whatever else uses it at the same time is atomic too.
        #[inline(always)]
        pub unsafe fn $name(place: *mut $float, amount: $float) -> $float {
            let before;
            asm!(concat!("atom.relaxed.gpu.add.", stringify!($float), " {}, [{}], {};"),
                out($class) before, in(reg64) place, in($class) amount, options(nostack));
            before
        }
    )*};
}

float_additions!(add_f32 f32 reg32, add_f64 f64 reg64);
