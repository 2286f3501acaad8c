//! Running the blocks of a launch to their end.

use upthrust_kernels::simt::Shape;

use crate::block::{Block, BlockState};
use crate::machine::Launch;
use crate::schedule::Schedule;
use crate::stacks::Stacks;
use crate::{Emulator, Stop, Violation};

/// How many rounds of nothing but polling make a deadlock. A poll may need a few to get through.
const MAX_IDLE_ROUNDS: u32 = 256;

pub fn run(
    gpu: &Emulator,
    shape: Shape,
    mut schedule: Schedule,
    thread: &dyn Fn(),
) -> Result<Option<Stop>, Violation> {
    let states: Vec<_> =
        (0..schedule.slots).map(|_| BlockState::new(shape, gpu.memory.is_checking())).collect();
    let mut stacks = Stacks::reserve((schedule.slots * shape.threads) as usize);
    let launch = Launch::begin(gpu, shape, schedule.interruptions, thread);
    let mut resident = Vec::new();
    for state in &states {
        resident.extend(schedule.waiting.pop().map(|index| Block::start(&launch, state, index, &mut stacks)));
    }

    let mut idle_turns = 0;
    while !resident.is_empty() {
        let slot = schedule.next(resident.len(), idle_turns);
        let writes = launch.writes();
        resident[slot].take_turn(&mut schedule.random)?;
        let idle = resident[slot].is_polling() && launch.writes() == writes;
        idle_turns = if idle { idle_turns + 1 } else { 0 };
        if idle_turns > MAX_IDLE_ROUNDS * schedule.slots
            && let Some(deadlock) = resident[slot].as_deadlocked()
        {
            return Err(deadlock);
        }
        if resident[slot].is_finished() {
            let state = resident.remove(slot).retire(&mut stacks);
            // Each of the other blocks would most likely panic too, which is slow.
            let next = schedule.waiting.pop().filter(|_| !launch.has_stopped());
            resident.extend(next.map(|index| Block::start(&launch, state, index, &mut stacks)));
        }
    }
    Ok(launch.take_stop())
}
