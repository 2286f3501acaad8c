use upthrust::gpu::*;

pub type Vertex = [f32; 3];

#[pipeline]
pub fn sort_corners(vertices: SliceMut<Vertex>, corners: SliceMut<u32>) -> impl Effect {
    (vertices, corners).sort_by_key(|&(vertex, _)| vertex)
}

/// Gives each corner the number of distinct vertices that sort before its own.
#[pipeline]
pub fn number_corners(sorted: Slice<Vertex>, corners: Slice<u32>, indices: SliceMut<u32>) -> impl Effect {
    let bits = sorted.iter().map(|vertex| vertex.map(f32::to_bits));
    let is_new = bits
        .with_previous()
        .map(|(previous, vertex)| u32::from(previous.is_some_and(|previous| previous != vertex)));
    corners
        .iter()
        .zip(is_new)
        .inclusive_scan(|(_, before), (corner, is_new)| (corner, before + is_new))
        .scatter(indices)
}

#[pipeline]
pub fn distinct(sorted: Slice<Vertex>) -> impl Sequence<Vertex> {
    sorted.iter().dedup()
}
