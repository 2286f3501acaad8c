//! The scheduler: which blocks are resident, and which runs next.

use upthrust_kernels::simt::LANES;

use crate::block::{Block, BlockState};
use crate::machine::Launch;
use crate::stacks::Stacks;
use crate::{GlobalMemory, Shape, Violation};

/// As on one multiprocessor of a GPU. Each needs a stack.
const MOST_RESIDENT_THREADS: u32 = 2048;

/// How many rounds of nothing but polling make a deadlock. A poll may need a few to get through.
const PATIENCE: u32 = 256;

pub fn run(memory: &GlobalMemory, shape: Shape, seed: u64, thread: &dyn Fn()) -> Result<(), Violation> {
    assert!(shape.threads.is_multiple_of(LANES) && (LANES..=1024).contains(&shape.threads), "bad block size");
    let mut random = fastrand::Rng::with_seed(seed);
    let mut waiting: Vec<u32> = (0..shape.blocks).collect();
    random.shuffle(&mut waiting);

    let slots = shape.blocks.min(MOST_RESIDENT_THREADS / shape.threads);
    let states: Vec<_> = (0..slots).map(|_| BlockState::new(shape, memory.is_checking())).collect();
    let mut stacks = Stacks::reserve((slots * shape.threads) as usize);
    let launch = Launch::begin(memory, shape, thread);
    let mut resident = Vec::new();
    for state in &states {
        resident.extend(waiting.pop().map(|index| Block::start(&launch, state, index, &mut stacks)));
    }

    let mut idle_steps = 0;
    while !resident.is_empty() {
        let slot = random.usize(..resident.len());
        let writes = launch.writes();
        resident[slot].step(&mut random)?;
        let idle = resident[slot].is_polling() && launch.writes() == writes;
        idle_steps = if idle { idle_steps + 1 } else { 0 };
        if idle_steps > PATIENCE * slots
            && let Some(deadlock) = resident[slot].as_deadlocked()
        {
            return Err(deadlock);
        }
        if resident[slot].is_finished() {
            let state = resident.swap_remove(slot).retire(&mut stacks);
            resident.extend(waiting.pop().map(|index| Block::start(&launch, state, index, &mut stacks)));
        }
    }
    Ok(())
}
