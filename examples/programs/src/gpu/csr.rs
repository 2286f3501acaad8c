use upthrust::gpu::*;

#[pipeline]
pub fn sort_entries(rows: SliceMut<u32>, columns: SliceMut<u32>, values: SliceMut<f32>) -> impl Effect {
    (rows, columns, values).sort_by_key(|&(row, column, _)| (row, column))
}

#[pipeline]
pub fn sum_duplicates(
    rows: Slice<u32>,
    columns: Slice<u32>,
    values: Slice<f32>,
) -> impl Sequence<(u32, u32, f32)> {
    values.iter().chunk_by_key((rows, columns)).sum().map(|((row, column), sum)| (row, column, sum))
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
