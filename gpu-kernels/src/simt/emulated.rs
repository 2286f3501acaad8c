//! Each operation of the GPU's, in terms of the installed machine.
//!
//! The GPU's form, in `ptx/`, documents the functions. A comment here says how the emulation differs.
//!
//! The CPU back end runs the same closures with no machine. Their accesses to global memory are then plain, their atomics are the
//! CPU's, and each thread counts as the first of its grid.

use core::panic::Location;
use core::sync::atomic::{self, AtomicU32, AtomicU64, Ordering};

use super::machine::{Access, AccessMode, Space, installed, is_emulating};
use super::panics::Stop;
use super::{EntryPoint, Global, Kernel, LANES, LayoutHash, StaticShared, Word, lane};

pub unsafe fn enter<K: Kernel>() -> u32 {
    const { assert!(K::THREADS.is_multiple_of(LANES)) };
    0
}

pub unsafe fn enter_static<K: Kernel + StaticShared>() -> u32 {
    enter::<K>()
}

/// The emulator has all the stages in one function, so only the size of a block can be wrong.
pub fn is_entry_point<E: EntryPoint>() -> bool {
    thread_count() == E::THREADS
}

// These are notes for the builder or the compiler, which mean nothing on the CPU.
pub fn emit_layout_hash<M: LayoutHash>() {}
pub fn mark_hand_written() {}
#[inline]
pub fn keep_rolled() {}
pub fn finish_thread() {}

#[inline]
pub fn opaque(word: Word) -> Word {
    word
}

pub fn funnel_shift(pair: [Word; 2], first: u32) -> Word {
    // SAFETY: the four bytes lie within the pair, and a word takes any bytes.
    unsafe { pair.as_ptr().byte_add(first as usize % 4).read_unaligned() }
}

#[inline]
pub fn fence() {
    atomic::fence(Ordering::AcqRel);
}

#[inline]
pub fn fence_in_total_order() {
    atomic::fence(Ordering::SeqCst);
}

/// If the GPU has asynchronous copies, only every other block uses them, so that both paths are tested.
pub fn has_async_copy() -> bool {
    block_index().is_multiple_of(2) && installed().has_async_copy()
}

pub fn has_wide_store() -> bool {
    installed().has_wide_store()
}

/// Each lane runs alone, and so is always the first.
pub fn leads_equal_lanes(_value: u64) -> bool {
    true
}

pub fn exit_thread() -> ! {
    if is_emulating() { installed().exit_thread() } else { Stop::Exited.unwind() }
}

pub fn abandon_launch() -> ! {
    if is_emulating() { installed().abandon_launch() } else { Stop::Abandoned.unwind() }
}

#[track_caller]
pub fn panic_out_of_bounds(index: usize, len: usize) -> ! {
    panic!("index out of bounds: the len is {len} but the index is {index}")
}

pub fn thread_count() -> u32 {
    installed().position().threads
}

pub fn thread_index() -> u32 {
    if is_emulating() { installed().position().thread } else { 0 }
}

pub fn block_index() -> u32 {
    if is_emulating() { installed().position().block } else { 0 }
}

pub fn block_count() -> u32 {
    installed().position().blocks
}

#[track_caller]
pub unsafe fn sync_block() {
    installed().sync_block(Location::caller());
}

#[track_caller]
pub unsafe fn sync_warp() {
    installed().sync_warp(Location::caller());
}

#[track_caller]
pub unsafe fn shuffle(word: Word, source: u32) -> Word {
    (*installed().exchange(word, Location::caller()))[source as usize]
}

#[track_caller]
pub unsafe fn ballot(flag: bool) -> u32 {
    let agreeing = match_byte(flag.into());
    if flag { agreeing } else { !agreeing }
}

#[track_caller]
pub unsafe fn match_byte(word: u32) -> u32 {
    let words = &*installed().exchange(Word::new(word & 0xff), Location::caller());
    let own = words[lane() as usize].assume_init();
    words.iter().rev().fold(0, |peers, other| peers << 1 | u32::from(other.assume_init() == own))
}

pub use match_byte as match_byte_in_branch;

#[track_caller]
pub fn back_off() {
    installed().back_off(Location::caller());
}

#[track_caller]
pub unsafe fn start_copy(to: u32, from: u64) {
    installed().start_copy(to, from, Location::caller());
}

pub unsafe fn finish_copies() {
    installed().finish_copies();
}

/// Returns the host's pointer for an access to a `T`, which an emulator checks.
#[inline]
#[track_caller]
fn locate<T>(space: Space, mode: AccessMode, address: u64) -> *mut T {
    // Only an emulator has shared memory.
    if size_of::<T>() == 0 || matches!(space, Space::Global) && !is_emulating() {
        return Global::at(address).pointer();
    }
    check(space, mode, address, size_of::<T>(), align_of::<T>()).cast()
}

/// This is a function of its own, so that each access stays small.
#[inline(never)]
#[track_caller]
fn check(space: Space, mode: AccessMode, address: u64, bytes: usize, alignment: usize) -> *mut u8 {
    installed().access(access(space, mode, address, bytes, alignment))
}

#[inline]
#[track_caller]
fn access(space: Space, mode: AccessMode, address: u64, bytes: usize, alignment: usize) -> Access {
    Access { space, mode, address, bytes, alignment: alignment.min(16), site: Location::caller() }
}

/// An integer that the CPU has relaxed atomics for. Each method needs an aligned place that only atomics use meanwhile.
pub trait AtomicWord: Copy {
    unsafe fn load(place: *mut Self) -> Self;
    unsafe fn store(place: *mut Self, value: Self);
    unsafe fn update(place: *mut Self, change: impl Fn(Self) -> Self) -> Self;
}

macro_rules! atomic_words {
    ($($word:ty: $atomic:ty),*) => {$(
        impl AtomicWord for $word {
            #[inline]
            unsafe fn load(place: *mut Self) -> Self {
                <$atomic>::from_ptr(place).load(Ordering::Relaxed)
            }

            #[inline]
            unsafe fn store(place: *mut Self, value: Self) {
                <$atomic>::from_ptr(place).store(value, Ordering::Relaxed);
            }

            unsafe fn update(place: *mut Self, change: impl Fn(Self) -> Self) -> Self {
                <$atomic>::from_ptr(place).update(Ordering::Relaxed, Ordering::Relaxed, change)
            }
        }
    )*};
}

atomic_words!(u32: AtomicU32, u64: AtomicU64);

#[track_caller]
pub unsafe fn load<T: AtomicWord>(space: Space, address: u64) -> T {
    T::load(locate(space, AccessMode::Read, address))
}

#[track_caller]
pub unsafe fn store<T: AtomicWord>(space: Space, address: u64, value: T) {
    T::store(locate(space, AccessMode::Write, address), value);
}

#[track_caller]
pub unsafe fn update<T: AtomicWord>(space: Space, address: u64, change: impl Fn(T) -> T) -> T {
    T::update(locate(space, AccessMode::Update, address), change)
}

#[track_caller]
pub unsafe fn load_from_host(space: Space, address: u64) -> u64 {
    AtomicU64::from_ptr(locate(space, AccessMode::Read, address)).load(Ordering::Acquire)
}

#[track_caller]
pub unsafe fn release_to_host(space: Space, address: u64, value: u64) {
    AtomicU64::from_ptr(locate(space, AccessMode::Write, address)).store(value, Ordering::Release);
}

#[track_caller]
pub unsafe fn load_global<T>(address: u64) -> T {
    locate::<T>(Space::Global, AccessMode::Read, address).read_unaligned()
}

/// A GPU stores a value in pieces as wide as its alignment, and other threads may run between them. A piece of 16 bytes is
/// a vector, which PTX counts as four stores.
#[track_caller]
pub unsafe fn store_global<T>(address: u64, value: T) {
    let piece_bytes = if align_of::<T>() < 16 { align_of::<T>() } else { 4 };
    if size_of::<T>() <= piece_bytes || !is_emulating() {
        return store_scalar(address, value);
    }
    let access = access(Space::Global, AccessMode::Write, address, size_of::<T>(), align_of::<T>());
    installed().store_in_pieces(access, piece_bytes, (&raw const value).cast());
}

#[track_caller]
pub unsafe fn store_scalar<T>(address: u64, value: T) {
    locate::<T>(Space::Global, AccessMode::Write, address).write_unaligned(value);
}

pub use store_scalar as store_system_pair;

#[track_caller]
pub unsafe fn global_pointer<T>(address: u64, updates: bool) -> *mut T {
    locate(Space::Global, if updates { AccessMode::Update } else { AccessMode::Read }, address)
}

#[track_caller]
pub unsafe fn shared_pointer<T>(address: u32) -> *mut T {
    locate(Space::Shared, AccessMode::Update, address.into())
}

#[track_caller]
pub unsafe fn load_shared<T>(address: u32) -> T {
    locate::<T>(Space::Shared, AccessMode::Read, address.into()).read_unaligned()
}

#[track_caller]
pub unsafe fn store_shared<T>(address: u32, value: T) {
    locate::<T>(Space::Shared, AccessMode::Write, address.into()).write_unaligned(value);
}

#[track_caller]
pub unsafe fn store_shared_if(address: u32, wanted: bool, value: u32) {
    if wanted {
        store_shared(address, value);
    }
}

#[track_caller]
pub unsafe fn load_relaxed_pairs(address: u64) -> [[Word; 2]; 2] {
    assert!(address.is_multiple_of(16), "two pairs are misaligned");
    [load_global(address), load_global(address + 8)]
}

#[track_caller]
pub unsafe fn store_relaxed_pairs(address: u64, [first, second]: [[Word; 2]; 2]) {
    store_scalar(address, first);
    store_scalar(address + 8, second);
}

pub unsafe fn add_f32(place: *mut f32, amount: f32) -> f32 {
    f32::from_bits(u32::update(place.cast(), |bits| (f32::from_bits(bits) + amount).to_bits()))
}

pub unsafe fn add_f64(place: *mut f64, amount: f64) -> f64 {
    f64::from_bits(u64::update(place.cast(), |bits| (f64::from_bits(bits) + amount).to_bits()))
}

/// There is no cache, but an address that a GPU would refuse must still be caught.
#[track_caller]
pub unsafe fn prefetch(address: u64) {
    locate::<u8>(Space::Global, AccessMode::Read, address);
}
