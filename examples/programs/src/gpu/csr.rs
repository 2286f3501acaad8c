use upthrust::gpu::*;

/// The entries come in the order of their rows, and then of their columns.
#[pipeline]
pub fn sum_duplicates(
    rows: Slice<u32>,
    columns: Slice<u32>,
    values: Slice<f32>,
) -> impl Sequence<(u32, u32, f32)> {
    zip(((rows, columns), values)).group_by_key().sum().map(|((row, column), sum)| (row, column, sum))
}

/// Multiplies the matrix by a vector.
#[pipeline]
pub fn product(
    offsets: Slice<usize>,
    columns: Slice<u32>,
    values: Slice<f32>,
    vector: Slice<f32>,
) -> impl Sequence<f32> {
    columns.iter().gather(vector).zip(values).map(|(x, value)| x * value).chunks_at(offsets).sum()
}
