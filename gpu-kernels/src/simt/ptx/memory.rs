//! Loads and stores of any type, in the widest pieces that its alignment allows.

use core::arch::asm;
use core::mem::MaybeUninit;

use crate::simt::{Chunk, Word};

macro_rules! accesses {
    ($space:literal, $class:ident, $address:ty, $load:ident, $store:ident) => {
        #[inline(always)]
        pub unsafe fn $load<T>(address: $address) -> T {
            let mut value = MaybeUninit::<T>::uninit();
            let unit = const { unit::<T>() };
            for piece in 0..size_of::<T>() / unit {
                let from = address.wrapping_add((piece * unit) as $address);
                let to = value.as_mut_ptr().byte_add(piece * unit);
                match unit {
                    1 => asm!(concat!("ld.", $space, ".u8 {}, [{}];"), out(reg16) *to.cast::<MaybeUninit<u8>>(),
                        in($class) from, options(nostack)),
                    2 => asm!(concat!("ld.", $space, ".b16 {}, [{}];"), out(reg16) *to.cast::<MaybeUninit<u16>>(),
                        in($class) from, options(nostack)),
                    4 => asm!(concat!("ld.", $space, ".b32 {}, [{}];"), out(reg32) *to.cast::<Word>(),
                        in($class) from, options(nostack)),
                    8 => asm!(concat!("ld.", $space, ".b64 {}, [{}];"), out(reg64) *to.cast::<MaybeUninit<u64>>(),
                        in($class) from, options(nostack)),
                    _ => {
                        let [a, b, c, d]: [Word; 4];
                        asm!(concat!("ld.", $space, ".v4.b32 {{{}, {}, {}, {}}}, [{}];"),
                            out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d,
                            in($class) from, options(nostack));
                        to.cast::<Chunk>().write(Chunk([a, b, c, d]));
                    }
                }
            }
            value.assume_init()
        }

        #[inline(always)]
        pub unsafe fn $store<T>(address: $address, value: T) {
            let unit = const { unit::<T>() };
            for piece in 0..size_of::<T>() / unit {
                let from = (&raw const value).byte_add(piece * unit);
                let to = address.wrapping_add((piece * unit) as $address);
                match unit {
                    1 => asm!(concat!("st.", $space, ".u8 [{}], {};"), in($class) to,
                        in(reg16) *from.cast::<MaybeUninit<u8>>(), options(nostack)),
                    2 => asm!(concat!("st.", $space, ".b16 [{}], {};"), in($class) to,
                        in(reg16) *from.cast::<MaybeUninit<u16>>(), options(nostack)),
                    4 => asm!(concat!("st.", $space, ".b32 [{}], {};"), in($class) to,
                        in(reg32) *from.cast::<Word>(), options(nostack)),
                    8 => asm!(concat!("st.", $space, ".b64 [{}], {};"), in($class) to,
                        in(reg64) *from.cast::<MaybeUninit<u64>>(), options(nostack)),
                    _ => {
                        let Chunk([a, b, c, d]) = from.cast::<Chunk>().read();
                        asm!(concat!("st.", $space, ".v4.b32 [{}], {{{}, {}, {}, {}}};"), in($class) to,
                            in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d, options(nostack));
                    }
                }
            }
        }
    };
}

accesses!("global", reg64, u64, load_global, store_global);
accesses!("shared", reg32, u32, load_shared, store_shared);

const fn unit<T>() -> usize {
    if align_of::<T>() < 16 { align_of::<T>() } else { 16 }
}

#[inline(always)]
pub unsafe fn store_shared_if(address: u32, wanted: bool, value: u32) {
    asm!("{{ .reg .pred wanted; setp.ne.u32 wanted, {2}, 0; @wanted st.shared.u32 [{0}], {1}; }}",
        in(reg32) address, in(reg32) value, in(reg32) u32::from(wanted), options(nostack));
}

/// Whether the GPU has [`start_copy`](crate::simt::Shared::start_copy). ptxas drops the branch that is not taken.
#[inline(always)]
pub fn has_async_copy() -> bool {
    let has: u32;
    // SAFETY: the instructions only set a register. The second is a comment until the module is retargeted for sm_80,
    // as are the copies below.
    unsafe {
        asm!("mov.u32 {0}, 0;", "// from-sm-80 mov.u32 {0}, 1;", out(reg32) has, options(pure, nomem, nostack))
    };
    has != 0
}

#[inline(always)]
pub unsafe fn start_copy(to: u32, from: u64) {
    asm!("// from-sm-80 cp.async.cg.shared.global [{}], [{}], 16;", in(reg32) to, in(reg64) from, options(nostack));
}

/// Waits for the copies that this thread has started.
///
/// # Safety
/// The conditions of [`start_copy`](crate::simt::Shared::start_copy) still hold for each of them.
#[inline(always)]
pub unsafe fn finish_copies() {
    asm!("// from-sm-80 cp.async.wait_all;", options(nostack));
}

#[inline(always)]
pub unsafe fn prefetch(address: u64) {
    asm!("prefetch.global.L2 [{}];", in(reg64) address, options(nomem, nostack));
}

/// A global address is also a valid generic address, so it needs no conversion.
#[inline(always)]
pub unsafe fn global_pointer<T>(address: u64, _updates: bool) -> *mut T {
    core::ptr::with_exposed_provenance_mut(address as usize)
}

#[inline(always)]
pub unsafe fn shared_pointer<T>(address: u32) -> *mut T {
    let pointer: *mut T;
    asm!("cvta.shared.u64 {}, {};", out(reg64) pointer, in(reg64) u64::from(address), options(pure, nomem, nostack));
    pointer
}
