//! Atomic operations, each as its PTX instruction and as what the emulator does.
//!
//! The operations are written in PTX since the atomics of `core` lose their order on this target. Unless its instruction says
//! otherwise, an operation is relaxed and has the scope of the GPU. [`fence`](super::fence) adds order.

use core::sync::atomic::{AtomicU32, Ordering};

use super::{Global, Shared, Word, backend};

/// Each row is `fn name(operands) -> result = "instruction", emulation;`, where the emulation names a function of the CPU
/// back end. The type is followed by the register classes of its address and of its word.
macro_rules! atomics {
    ($(impl $space:ident<$word:ident>($address_class:ident, $class:ident) {$(
        $(#[$doc:meta])*
        fn $name:ident($($operand:ident),*) $(-> $found:ident: $result:ty)? = $ptx:literal, $emulate:ident($($how:expr)?);
    )*})*) => {$(
        impl $space<$word> {$(
            $(#[$doc])*
            ///
            /// # Safety
            /// The address is aligned and allocated, and has been written if the operation reads it. Whatever else uses
            /// the word at the same time is atomic too.
            #[inline(always)]
            #[track_caller]
            pub unsafe fn $name(self $(, $operand: $word)*) $(-> $result)? {
                $(let $found: $result;)?
                #[cfg(target_arch = "nvptx64")]
                core::arch::asm!($ptx, $($found = out($class) $found,)? at = in($address_class) self.0,
                    $($operand = in($class) $operand,)* options(nostack));
                #[cfg(not(target_arch = "nvptx64"))]
                {
                    $($found =)? backend::$emulate(super::machine::Space::$space, self.0.into() $(, $how)?);
                }
                $($found)?
            }
        )*}
    )*};
}

atomics! {
    impl Global<u32>(reg64, reg32) {
        /// Reads a word that another block may be writing.
        fn load() -> found: u32 = "ld.relaxed.gpu.global.u32 {found}, [{at}];", load();
        /// Reads the word by way of the L1 cache, so the value may be any that the word has had during the launch.
        fn load_cached() -> found: u32 = "ld.relaxed.cta.global.b32 {found}, [{at}];", load();
        /// Writes a word that another block may be reading.
        fn store(value) = "st.relaxed.gpu.global.u32 [{at}], {value};", store(value);
        /// Returns the word, and adds one to it, or sets it to zero if it has reached `last`.
        fn atomic_inc(last) -> found: u32 = "atom.relaxed.gpu.global.inc.u32 {found}, [{at}], {last};",
            update(|count: u32| if count >= last { 0 } else { count + 1 });
        /// Adds to the word.
        fn atomic_add(amount) = "red.relaxed.gpu.global.add.u32 [{at}], {amount};",
            update(|word: u32| word.wrapping_add(amount));
        /// Keeps the greater of the word and `value`.
        fn atomic_max(value) = "red.relaxed.gpu.global.max.u32 [{at}], {value};", update(|word: u32| word.max(value));
        /// Returns the word, and replaces it by `owner` if it is zero.
        fn claim(owner) -> found: u32 = "atom.relaxed.gpu.global.cas.b32 {found}, [{at}], 0, {owner};",
            update(|word: u32| if word == 0 { owner } else { word });
        /// Sets these bits of the word.
        fn atomic_or(bits) = "red.relaxed.gpu.global.or.b32 [{at}], {bits};", update(|word: u32| word | bits);
        /// Returns the word, and sets these bits of it.
        fn fetch_or(bits) -> found: u32 = "atom.relaxed.gpu.global.or.b32 {found}, [{at}], {bits};",
            update(|word: u32| word | bits);
    }
    impl Global<u64>(reg64, reg64) {
        /// Reads a word that another block may be writing.
        fn load() -> found: u64 = "ld.relaxed.gpu.global.u64 {found}, [{at}];", load();
        /// Reads the word by way of the L1 cache, so the value may be any that the word has had during the launch.
        fn load_cached() -> found: u64 = "ld.relaxed.cta.global.b64 {found}, [{at}];", load();
        /// Reads the word before all that this thread goes on to read.
        fn acquire() -> found: u64 = "ld.acquire.gpu.global.u64 {found}, [{at}];", load();
        /// Reads a word that the host may be writing.
        fn load_from_host() -> found: u64 = "ld.relaxed.sys.global.u64 {found}, [{at}];", load_from_host();
        /// Writes a word that another block may be reading.
        fn store(value) = "st.relaxed.gpu.global.u64 [{at}], {value};", store(value);
        /// Writes a word that the host may be reading, after all that this thread has written. The fence makes the word
        /// reach the host before a result that any thread then sends there.
        fn release_to_host(value) = "st.release.sys.global.u64 [{at}], {value}; fence.acq_rel.sys;", release_to_host(value);
        /// Adds to the word.
        fn atomic_add(amount) = "red.relaxed.gpu.global.add.u64 [{at}], {amount};",
            update(|word: u64| word.wrapping_add(amount));
        /// Returns the word, and adds to it.
        fn fetch_add(amount) -> found: u64 = "atom.relaxed.gpu.global.add.u64 {found}, [{at}], {amount};",
            update(|word: u64| word.wrapping_add(amount));
        /// Keeps the greater of the word and `value`.
        fn atomic_max(value) = "red.relaxed.gpu.global.max.u64 [{at}], {value};", update(|word: u64| word.max(value));
        /// Returns the word, and sets these bits of it.
        fn fetch_or(bits) -> found: u64 = "atom.relaxed.gpu.global.or.b64 {found}, [{at}], {bits};",
            update(|word: u64| word | bits);
        /// Returns the word, and replaces it by `new` if it is `current`.
        fn compare_exchange(current, new) -> found: u64 =
            "atom.relaxed.gpu.global.cas.b64 {found}, [{at}], {current}, {new};",
            update(|word: u64| if word == current { new } else { word });
    }
    impl Shared<u64>(reg32, reg64) {
        /// Reads a word that another thread may be updating.
        fn load() -> found: u64 = "ld.relaxed.cta.shared.u64 {found}, [{at}];", update(|word: u64| word);
        /// Keeps the greater of the word and `value`.
        fn atomic_max(value) = "red.relaxed.cta.shared.max.u64 [{at}], {value};", update(|word: u64| word.max(value));
        /// Returns the word, and replaces it by `owner` if it is zero.
        fn claim(owner) -> found: u64 = "atom.relaxed.cta.shared.cas.b64 {found}, [{at}], 0, {owner};",
            update(|word: u64| if word == 0 { owner } else { word });
    }
    impl Shared<u32>(reg32, reg32) {
        /// Reads a word that another thread may be updating.
        fn load() -> found: u32 = "ld.relaxed.cta.shared.u32 {found}, [{at}];", update(|word: u32| word);
        /// Adds one to the word.
        fn increment() = "red.relaxed.cta.shared.add.u32 [{at}], 1;", update(|word: u32| word.wrapping_add(1));
        /// Returns the word, and adds to it.
        fn fetch_add(amount) -> found: u32 = "atom.relaxed.cta.shared.add.u32 {found}, [{at}], {amount};",
            update(|word: u32| word.wrapping_add(amount));
        /// Keeps the greater of the word and `value`.
        fn atomic_max(value) = "red.relaxed.cta.shared.max.u32 [{at}], {value};", update(|word: u32| word.max(value));
        /// Sets these bits of the word.
        fn atomic_or(bits) = "red.relaxed.cta.shared.or.b32 [{at}], {bits};", update(|word: u32| word | bits);
        /// Returns the word, and replaces it by `owner` if it is zero.
        fn claim(owner) -> found: u32 = "atom.relaxed.cta.shared.cas.b32 {found}, [{at}], 0, {owner};",
            update(|word: u32| if word == 0 { owner } else { word });
    }
}

impl Global<u32> {
    /// Returns the word, and replaces it.
    ///
    /// # Safety
    /// The conditions of [`fetch_or`](Self::fetch_or) hold.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn swap(self, value: u32) -> u32 {
        AtomicU32::from_ptr(self.to_update()).swap(value, Ordering::Relaxed)
    }
}

impl Global<[Word; 2]> {
    /// Writes both words in one access, where the host may be reading them.
    ///
    /// # Safety
    /// The address is allocated, and a multiple of 8.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn store_to_host(self, pair: [Word; 2]) {
        backend::store_system_pair(self.0, pair);
    }
}

impl Global<[[Word; 2]; 2]> {
    /// Reads two pairs of words with one instruction. Each pair is atomic by itself.
    ///
    /// # Safety
    /// The address is a multiple of 16, and has been written. Whatever else uses it at the same time is atomic too.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn load(self) -> [[Word; 2]; 2] {
        backend::load_relaxed_pairs(self.0)
    }

    /// Writes two pairs of words with one instruction. Each pair is atomic by itself.
    ///
    /// # Safety
    /// The address is allocated, and a multiple of 16. Whatever else uses it at the same time is atomic too.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn store(self, pairs: [[Word; 2]; 2]) {
        backend::store_relaxed_pairs(self.0, pairs);
    }
}
