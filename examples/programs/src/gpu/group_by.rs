use upthrust::gpu::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
#[repr(C)]
pub struct Row {
    pub product: u32,
    pub count: u32,
    pub sum: u64,
    pub mean: f64,
}

impl Row {
    pub fn new(product: u32, sum: u64, count: u32) -> Self {
        Self { product, count, sum, mean: sum as f64 / f64::from(count) }
    }
}

/// The columns are sorted by product.
#[pipeline]
pub fn totals(products: Slice<u32>, prices: Slice<u32>) -> impl Sequence<Row> {
    let sales = prices.iter().map(|price| (u64::from(price), 1)).chunk_by_key(products);
    sales.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).map(|(product, (sum, count))| Row::new(product, sum, count))
}

#[pipeline]
pub fn best(rows: Slice<Row>, k: usize) -> impl Sequence<Row> {
    rows.iter().k_largest_by_key(k, |row| row.sum).map(|(_, row)| row)
}
