use upthrust::gpu::*;

pub const UNREACHED: u32 = u32::MAX;

/// The edges from each vertex, as compressed sparse rows.
#[derive(Arguments)]
pub struct Graph<'a> {
    pub offsets: Slice<'a, usize>,
    pub targets: Slice<'a, u32>,
}

/// Gives `depth` to the neighbours of the `frontier` that have none, and lists each of those once.
#[pipeline]
pub fn next_level(
    graph: Graph<'_>,
    frontier: Slice<u32>,
    depths: SliceMut<u32>,
    depth: u32,
) -> impl Sequence<u32> {
    let (Graph { offsets, targets }, depths) = (graph, depths.into_atomic());
    frontier
        .iter()
        .flat_map(move |vertex| range(offsets[vertex as usize]..offsets[vertex as usize + 1]))
        // No edge is followed twice, and saying so spares a wait for their number.
        .take(targets.len())
        .gather(targets)
        .filter(move |&target| depths.compare_exchange(target as usize, UNREACHED, depth).is_ok())
}
