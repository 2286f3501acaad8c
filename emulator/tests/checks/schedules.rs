//! Hostile schedules do what a GPU may, and a fair one hardly would.

use upthrust_emulator::Emulator;
use upthrust_kernels::simt::*;

use crate::outcome_on;

/// How many of 40 seeds give a launch of three blocks in which some thread sees what `is_seen` looks for.
fn seeds_that_show(is_seen: impl Fn(Global<u32>) -> bool + Copy) -> usize {
    let shows = |seed| {
        let seen = std::cell::Cell::new(false);
        outcome_on(Emulator::new(true, seed), 3, |memory| seen.set(is_seen(memory.zeros) || seen.get()))
            .unwrap();
        seen.get()
    };
    (0..40).filter(|&seed| shows(seed)).count()
}

#[test]
fn some_schedules_interrupt_a_thread_between_two_writes() {
    // SAFETY: the words are allocated, and all accesses are atomic.
    let torn = seeds_that_show(|words| unsafe {
        let was_torn = words.load() != words.offset(1).load();
        [words, words.offset(1)].into_iter().for_each(|word| word.store(thread_index()));
        was_torn
    });
    assert!((1..40).contains(&torn), "{torn}");
}

#[test]
fn some_schedules_run_a_block_to_its_end_before_any_other_starts() {
    // SAFETY: as above, and every thread reaches the barriers.
    let alone = seeds_that_show(|arrivals| unsafe {
        let is_first = arrivals.count_up_to(u32::MAX) == 0;
        (0..100).for_each(|_| sync_block());
        is_first && arrivals.load() == 64
    });
    assert!((1..40).contains(&alone), "{alone}");
}
