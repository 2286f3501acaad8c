//! A sparse matrix from coordinates (COO) to compressed rows (CSR), with duplicates summed; and its product with a vector.

use example_programs::gpu::csr as gpu;
use example_programs::{Result, size_for, timed};
use upthrust::prelude::*;

/// Entries near the diagonal, with a few very full rows. Whole numbers add up alike in any order.
fn coordinates(side: u32, entries: usize) -> (Vec<u32>, Vec<u32>, Vec<f32>) {
    let entry = |_| {
        let row = fastrand::u32(..side);
        let (row, column) =
            if row % 10 == 0 { (row % 3, row) } else { (row, (row + fastrand::u32(..40)) % side) };
        (row, column, f32::from(fastrand::i8(-2..3)))
    };
    (0..entries).map(entry).collect()
}

fn on_the_cpu(
    side: u32,
    (rows, columns, values): &(Vec<u32>, Vec<u32>, Vec<f32>),
) -> (Vec<usize>, Vec<u32>, Vec<f32>) {
    let mut entries: Vec<_> = rows.iter().zip(columns).zip(values).collect();
    entries.sort_unstable_by_key(|&(place, _)| place);
    let sum = |same: &[((&u32, &u32), &f32)]| {
        (*same[0].0.0, *same[0].0.1, same.iter().map(|entry| entry.1).sum::<f32>())
    };
    let (rows, columns, values): (Vec<_>, _, _) = entries.chunk_by(|a, b| a.0 == b.0).map(sum).collect();
    ((0..=side).map(|row| rows.partition_point(|&other| other < row)).collect(), columns, values)
}

fn main() -> Result {
    let stream = Device::auto()?.stream();
    let len = size_for(&stream, 20_000_000);
    let side = len as u32 / 20;
    let entries = coordinates(side, len);
    let coo = (
        DeviceVec::from_slice(&stream, &entries.0)?,
        DeviceVec::from_slice(&stream, &entries.1)?,
        DeviceVec::from_slice(&stream, &entries.2)?,
    );
    let (mut rows, mut columns, mut values) =
        (DeviceVec::zeros(&stream, len)?, DeviceVec::zeros(&stream, len)?, DeviceVec::zeros(&stream, len)?);
    let (mut count, mut row_numbers) =
        (DeviceValue::new(&stream, 0)?, DeviceVec::zeros(&stream, side as usize + 1)?);
    row_numbers.fill_sequence(0, 1)?;

    let offsets = timed(&stream, || {
        gpu::sum_duplicates(&coo.0, &coo.1, &coo.2)
            .write_to_counted((&mut rows, &mut columns, &mut values), &mut count)?;
        rows.take(&count).lower_bounds(&row_numbers).collect()
    })?;
    let (columns, values, vector) = (
        columns.take(&count),
        values.take(&count),
        Vec::from_iter((0..side).map(|index| (index % 3) as f32)),
    );
    let product =
        gpu::product(&offsets, &columns, &values, &DeviceVec::from_slice(&stream, &vector)?).to_vec()?;

    assert!((offsets.to_vec()?, columns.to_vec()?, values.to_vec()?) == on_the_cpu(side, &entries));
    let mut expected = vec![0.0; side as usize];
    (0..len).for_each(|entry| {
        expected[entries.0[entry] as usize] += entries.2[entry] * vector[entries.1[entry] as usize]
    });
    assert!(product == expected);
    println!("{len} coordinates make {} entries in {side} rows, as on the CPU", count.get()?);
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
