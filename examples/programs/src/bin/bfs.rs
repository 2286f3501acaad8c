//! Breadth-first search of a graph with hubs. Every edge is equal work, and the host waits only to learn when to stop.

use std::collections::VecDeque;

use example_programs::gpu::bfs::{self as gpu, GraphArgs, UNREACHED};
use example_programs::{Result, size_for, timed};
use upthrust::prelude::*;

/// The depth of each vertex below the first.
fn search(graph: GraphArgs) -> upthrust::Result<DeviceVec<u32>> {
    let (stream, vertices) = (graph.offsets.stream(), graph.offsets.len() - 1);
    let mut depths = DeviceVec::filled(stream, UNREACHED, vertices)?;
    depths.write(0, 0)?;
    let (mut frontier, mut next) = (DeviceVec::zeros(stream, vertices)?, DeviceVec::zeros(stream, vertices)?);
    let (mut len, mut count, mut depth) = (1, DeviceValue::new(stream, 0)?, 0);
    while len > 0 {
        depth += 1;
        gpu::next_level(graph, &frontier.slice(..len), &mut depths, depth)
            .write_to_counted(&mut next, &mut count)?;
        (len, frontier, next) = (count.get()?, next, frontier);
    }
    Ok(depths)
}

fn on_the_cpu(offsets: &[usize], targets: &[u32]) -> Vec<u32> {
    let (mut depths, mut queue) = (vec![UNREACHED; offsets.len() - 1], VecDeque::from([0]));
    depths[0] = 0;
    while let Some(vertex) = queue.pop_front() {
        for target in targets[offsets[vertex]..offsets[vertex + 1]].iter().map(|&target| target as usize) {
            if depths[target] == UNREACHED {
                depths[target] = depths[vertex] + 1;
                queue.push_back(target);
            }
        }
    }
    depths
}

fn main() -> Result {
    let stream = Device::auto()?.stream();
    let (vertices, mut offsets) = (size_for(&stream, 4_000_000), vec![0]);
    // The chance of a degree above `d` falls as 1/d.
    (0..vertices).for_each(|vertex| {
        offsets.push(offsets[vertex] + vertices.min((1.0 / fastrand::f64()) as usize + 1))
    });
    let targets: Vec<_> = (0..offsets[vertices]).map(|_| fastrand::u32(..vertices as u32)).collect();
    let graph = GraphArgs {
        offsets: &DeviceVec::from_slice(&stream, &offsets)?,
        targets: &DeviceVec::from_slice(&stream, &targets)?,
    };

    let depths = timed(&stream, || search(graph))?.to_vec()?;

    assert!(depths == on_the_cpu(&offsets, &targets));
    let reached = depths.iter().filter(|&&depth| depth != UNREACHED).count();
    println!("{} edges reach {reached} of {vertices} vertices, as on the CPU", targets.len());
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
