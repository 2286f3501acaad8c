//! `SELECT product, SUM(price), AVG(price), COUNT(*) GROUP BY product ORDER BY 2 DESC, 1 LIMIT 10`, on columns that
//! belong to cudarc. It needs a GPU.

use std::cmp::Reverse;

use cudarc::driver::CudaContext;
use example_programs::gpu::group_by::{self as gpu, Row};
use example_programs::{Result, timed};
use upthrust::prelude::*;

const PRODUCTS: usize = 100_000;

fn on_the_cpu(products: &[u32], prices: &[u32]) -> Vec<Row> {
    let mut totals = vec![(0, 0); PRODUCTS];
    for (&product, &price) in products.iter().zip(prices) {
        let (sum, count) = &mut totals[product as usize];
        (*sum, *count) = (*sum + u64::from(price), *count + 1);
    }
    let sold = (0..).zip(totals).filter(|(_, (_, count))| *count > 0);
    let mut rows: Vec<_> = sold.map(|(product, (sum, count))| Row::new(product, sum, count)).collect();
    rows.sort_by_key(|row| Reverse(row.sum));
    rows.into_iter().take(10).collect()
}

/// A few products make most of the sales.
fn sales(len: usize) -> (Vec<u32>, Vec<u32>) {
    (0..len).map(|_| ((PRODUCTS as f64).powf(fastrand::f64()) as u32 - 1, fastrand::u32(1..50_000))).unzip()
}

fn main() -> Result {
    let theirs = CudaContext::new(0)?.new_stream()?;
    let (products, prices) = sales(100_000_000);
    let columns = (theirs.clone_htod(&products)?, theirs.clone_htod(&prices)?);

    let stream = Stream::from_cudarc(&theirs)?;
    let views = (stream.view(&columns.0)?, stream.view(&columns.1)?);
    let best = timed(&stream, || gpu::best_sellers(&views.0, &views.1, 10).to_vec())?;

    assert_eq!(best, on_the_cpu(&products, &prices));
    println!("of {} sales, as on the CPU:", products.len());
    best.iter().for_each(|Row { product, count, sum, mean }| {
        println!("{product:>6} {sum:>14} {mean:>9.2} {count:>9}")
    });
    Ok(())
}

#[test]
fn the_query_runs_on_any_device() -> Result {
    let (stream, (products, prices)) = (Device::auto()?.stream(), sales(20_000));
    let columns = (DeviceVec::from_slice(&stream, &products)?, DeviceVec::from_slice(&stream, &prices)?);
    let best = gpu::best_sellers(&columns.0, &columns.1, 10).to_vec()?;
    assert_eq!(best, on_the_cpu(&products, &prices));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn runs() {
    main().unwrap();
}
