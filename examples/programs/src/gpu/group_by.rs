use upthrust::gpu::*;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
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

/// The `k` products with the greatest takings.
#[pipeline]
pub fn best_sellers(products: Slice<u32>, prices: Slice<u32>, k: usize) -> impl Sequence<Row> {
    let sales = products.iter().zip(prices.iter().map(|price| (u64::from(price), 1)));
    let totals = sales.group_by_key().reduce(|a, b| (a.0 + b.0, a.1 + b.1));
    totals
        .k_largest_by_key(k, |&(_, (sum, _))| sum)
        .map(|(_, (product, (sum, count)))| Row::new(product, sum, count))
}
