//! Each check fires on a kernel that is broken on purpose, and not on the same kernel mended.

mod executors;
mod float_sums;
mod look_back;
mod schedules;

use std::cell::RefCell;

use upthrust_emulator::{Emulator, Kind, Limits, Stop, Violation};
use upthrust_kernels::simt::Shape;
use upthrust_kernels::simt::machine::AccessMode;
use upthrust_kernels::simt::*;

const SHARED_WORDS: u32 = 64;

/// A closure as a kernel with some shared memory.
#[derive(Clone, Copy)]
struct Body<F>(F);

impl<F: Fn(Shared<u32>) + Copy> Kernel for Body<F> {
    const THREADS: u32 = 64;
    const MIN_BLOCKS_PER_SM: u32 = 1;
    type Storage = Shared<u32>;

    fn storage(&self, arena: &mut SharedArena) -> Shared<u32> {
        arena.take(SHARED_WORDS)
    }

    unsafe fn run(&self, shared: Shared<u32>) {
        self.0(shared);
    }
}

fn launch<K: Kernel>(emulator: &Emulator, blocks: u32, kernel: K) -> Result<(), Violation> {
    stop_of(emulator, blocks, kernel).map(|stop| assert_eq!(stop, None))
}

fn stop_of<K: Kernel>(emulator: &Emulator, blocks: u32, kernel: K) -> Result<Option<Stop>, Violation> {
    let shared_bytes = SharedArena::measure(|arena| kernel.storage(arena));
    // SAFETY: checking mode stops a kernel before it makes a bad access.
    emulator.launch(Shape { blocks, threads: K::THREADS, shared_bytes }, &|| unsafe { run_kernel(&kernel) })
}

fn zeros<T: Copy>(emulator: &Emulator, count: usize) -> Global<T> {
    let bytes = count * size_of::<T>();
    let address = emulator.memory().allocate(bytes).unwrap();
    // SAFETY: the block has that size.
    unsafe { emulator.memory().locate(address, bytes, AccessMode::Write).unwrap().write_bytes(0, bytes) };
    Global::at(address)
}

/// What a kernel can use: 64 zeros, 64 unwritten words, and 64 shared ones.
#[derive(Clone, Copy)]
struct Memory {
    zeros: Global<u32>,
    unwritten: Global<u32>,
    shared: Shared<u32>,
}

fn outcome(seed: u64, blocks: u32, body: impl Fn(Memory) + Copy) -> Result<(), Violation> {
    outcome_on(Emulator::new(true, seed).fair(), blocks, body)
}

fn outcome_on(emulator: Emulator, blocks: u32, body: impl Fn(Memory) + Copy) -> Result<(), Violation> {
    let (zeros, unwritten) = (zeros(&emulator, 64), Global::at(emulator.memory().allocate(256).unwrap()));
    launch(&emulator, blocks, Body(|shared| body(Memory { zeros, unwritten, shared })))
}

/// Each case is one kernel, which must break its rule when `broken` is true and pass when it is not.
macro_rules! cases {
    ($($name:ident: $kind:ident, $blocks:literal, |$memory:pat_param, $broken:ident| $body:block)*) => {$(
        #[test]
        fn $name() {
            for seed in 0..8 {
                // SAFETY: checking mode stops a kernel before it makes a bad access.
                let run = |$broken: bool| outcome(seed, $blocks, |$memory| unsafe { $body });
                run(false).unwrap();
                let violation = run(true).unwrap_err();
                assert_eq!((violation.kind, violation.site.file()), (Kind::$kind, file!()), "{violation}");
            }
        }
    )*};
}

/// The thread that is as far from the end of the block as this one is from its start.
fn mirror() -> u32 {
    63 - thread_index()
}

cases! {
    a_global_write_past_the_end: OutOfBounds, 1, |memory, broken| {
        memory.unwritten.offset(thread_index() as usize + usize::from(broken)).write(1);
    }
    a_global_read_before_the_start: OutOfBounds, 1, |memory, broken| {
        memory.zeros.offset((thread_index() as usize).wrapping_sub(broken.into())).read();
    }
    a_null_address: OutOfBounds, 1, |memory, broken| {
        if broken { Global::NULL } else { memory.zeros }.read();
    }
    a_shared_write_past_the_end: OutOfBounds, 1, |memory, broken| {
        memory.shared.offset(thread_index() + u32::from(broken)).write(1);
    }
    a_misaligned_global_chunk: Misaligned, 1, |memory, broken| {
        memory.zeros.offset(if broken { 2 } else { 4 }).cast::<Chunk>().read();
    }
    a_misaligned_shared_word: Misaligned, 1, |memory, broken| {
        if thread_index() == 0 {
            memory.shared.offset(if broken { 1 } else { 2 }).cast::<u64>().write(0);
        }
    }
    a_read_of_half_written_global_memory: UnwrittenRead, 1, |memory, broken| {
        let own = memory.unwritten.offset(thread_index() as usize);
        if broken { own.cast::<u16>().write(0) } else { own.write(0) }
        own.read();
    }
    a_read_of_what_an_earlier_block_left_in_shared_memory: UnwrittenRead, 100, |memory, broken| {
        let is_late = thread_index() == 0 && memory.zeros.atomic_inc(u32::MAX) == 99;
        if !(broken && is_late) {
            memory.shared.offset(thread_index()).write(0);
        }
        memory.shared.offset(thread_index()).read();
    }
    a_read_of_a_copy_that_has_not_been_waited_for: UnwrittenRead, 1, |memory, broken| {
        if thread_index() == 0 {
            memory.shared.cast::<Chunk>().start_copy(memory.zeros.cast());
            if !broken {
                finish_copies();
            }
            memory.shared.read();
        }
    }
    two_writers: Race, 1, |memory, broken| {
        memory.shared.offset(thread_index() >> u32::from(broken)).write(1);
    }
    a_warp_barrier_where_the_block_needs_one: Race, 1, |memory, broken| {
        memory.shared.offset(thread_index()).write(0);
        sync_block();
        memory.shared.offset(thread_index()).write(1);
        if broken { sync_warp() } else { sync_block() }
        memory.shared.offset(mirror()).read();
    }
    a_shuffle_where_the_warp_needs_a_barrier: Race, 1, |memory, broken| {
        memory.shared.offset(thread_index()).write(1);
        if broken { shuffle(0u32, 0); } else { sync_warp() }
        memory.shared.offset(thread_index() ^ 1).read();
    }
    a_write_over_what_another_warp_may_still_read: Race, 1, |memory, broken| {
        memory.shared.offset(thread_index()).write(0);
        sync_block();
        memory.shared.read();
        if broken { sync_warp() } else { sync_block() }
        memory.shared.offset(thread_index()).write(1);
    }
    a_plain_read_among_atomics: Race, 1, |memory, broken| {
        memory.shared.offset(thread_index()).write(0);
        sync_block();
        memory.shared.increment();
        if !broken {
            sync_block();
        }
        assert!(memory.shared.read() == 64 || broken);
    }
    a_barrier_in_each_arm_of_a_branch: DivergentBarrier, 1, |_, broken| {
        if broken && warp_index() == 0 {
            sync_block();
            return;
        }
        sync_block();
    }
    a_barrier_that_a_warp_has_left: DivergentBarrier, 1, |_, broken| {
        if !broken || warp_index() == 1 {
            sync_block();
        }
    }
    a_ballot_that_a_lane_skips: DivergentBarrier, 1, |_, broken| {
        if !broken || lane() != 7 {
            assert_eq!(ballot(lane() < 4), 0xf);
        }
    }
    a_flag_that_nobody_sets: Deadlock, 3, |memory, broken| {
        if block_index() == 2 && !broken {
            memory.zeros.store(1);
        }
        while memory.zeros.load() == 0 {
            back_off();
        }
    }
    trusting_blocks_to_start_in_order: Deadlock, 200, |memory, broken| {
        if thread_index() == 0 {
            let (tickets, done) = (memory.zeros, memory.zeros.offset(1));
            let turn = if broken { block_index() } else { tickets.atomic_inc(u32::MAX) };
            while done.load() != turn {
                back_off();
            }
            done.store(turn + 1);
        }
    }
}

#[test]
fn freed_memory_is_out_of_bounds() {
    let emulator = Emulator::new(true, 0);
    let word = zeros::<u32>(&emulator, 1);
    // SAFETY: checking mode stops the kernel before it reads.
    let violation = unsafe {
        emulator.memory().free(word.address());
        launch(&emulator, 1, Body(|_| assert_eq!(word.read(), 0))).unwrap_err()
    };
    assert_eq!(violation.kind, Kind::OutOfBounds);
}

#[test]
fn a_kernel_has_only_what_the_limits_allow() {
    let seen = |shared_bytes, copies, stores| {
        let emulator = Emulator::new(true, 0).within(Limits {
            shared_bytes,
            has_async_copy: copies,
            has_wide_store: stores,
        });
        let (shape, seen) = (Shape { blocks: 1, threads: LANES, shared_bytes: 1024 }, RefCell::default());
        let note = || *seen.borrow_mut() = [has_async_copy(), has_wide_store()];
        emulator.launch(shape, &note).map(|_| seen.take()).map_err(|violation| violation.kind)
    };
    assert_eq!(seen(1024, true, false), Ok([true, false]));
    assert_eq!(seen(1024, false, true), Ok([false, true]));
    assert_eq!(seen(1023, true, true), Err(Kind::TooMuchSharedMemory));
}

#[test]
fn copies_by_the_host_are_checked_too() {
    let emulator = Emulator::new(true, 0);
    let address = emulator.memory().allocate(8).unwrap();
    assert_eq!(emulator.memory().locate(address, 8, AccessMode::Read), Err(Kind::UnwrittenRead));
    assert_eq!(emulator.memory().locate(address + 1, 8, AccessMode::Write), Err(Kind::OutOfBounds));
}

#[test]
fn the_seed_decides_the_schedule() {
    let schedule = |seed| {
        let order = RefCell::new(Vec::new());
        outcome(seed, 50, |_| order.borrow_mut().push((block_index(), thread_index()))).unwrap();
        order.into_inner()
    };
    assert_eq!(schedule(1).len(), 50 * 64);
    assert!(schedule(1) == schedule(1) && schedule(1) != schedule(2));
}

#[test]
fn no_thread_waits_for_one_that_has_panicked() {
    let emulator = Emulator::new(true, 0).fair();
    let (flag, line) = (zeros::<u32>(&emulator, 1), line!() + 2);
    let body = |_| {
        assert!(block_index() != 0 || thread_index() != 5, "on purpose");
        // SAFETY: every thread gets here, and the flag is allocated.
        unsafe {
            sync_block();
            flag.store(u32::from(block_index() == 0));
            while flag.load() == 0 {
                back_off();
            }
        }
    };
    assert_eq!(
        stop_of(&emulator, 2, Body(body)).unwrap(),
        Some(Stop::Panicked { file: file!().into(), line })
    );
    launch(&emulator, 2, Body(|_| ())).unwrap();
}
