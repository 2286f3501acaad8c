use std::cmp::{Ordering, Reverse};

use fastrand::Rng;
use upthrust::prelude::*;
use upthrust::{Error, f16};

use crate::gpu::sorts::{self as gpu, Level, Row};
use crate::many;
use crate::support::*;

/// Each field has many ties.
fn rows(len: usize, random: &mut Rng) -> Vec<Row> {
    let (reals, singles, smalls) = (mixed(len, random), mixed(len, random), mixed(len, random));
    let (highs, lows) = (mixed::<i64>(len, random), mixed::<u64>(len, random));
    let row = |id: usize| Row {
        wide: i128::from(highs[id]) << 64 | i128::from(lows[id]),
        real: reals[id],
        single: singles[id],
        name: [(); 11].map(|()| [0, 0, 0, 0, 0, 1, 255][random.usize(..7)]),
        flag: random.bool(),
        small: smalls[id],
        letter: ['a', 'é', char::MAX][random.usize(..3)],
        level: [Level::High, Level::Low, Level::Middle][random.usize(..3)],
        id: id as u32,
    };
    (0..len).map(row).collect()
}

macro_rules! orders {
    ($($name:ident: $compare:expr;)*) => {$(
        #[test]
        fn $name() {
            let (stream, compare): (_, fn(&Row, &Row) -> Ordering) = (stream(), $compare);
            for len in [0, 1, 2, 700, scaled(4200, 2_000_003)] {
                let mut rows = rows(len, &mut rng());
                let mut on_device = upload(&stream, &rows);
                gpu::$name(&mut on_device).run().unwrap();
                rows.sort_by(compare);
                let bits = |row: &Row| (row.real.to_bits(), row.single.to_bits(), Row { real: 0.0, single: 0.0, ..*row });
                assert!(on_device.to_vec().unwrap().iter().map(bits).eq(rows.iter().map(bits)), "{len} rows");
            }
        }
    )*};
}

orders! {
    by_flag: |a, b| a.flag.cmp(&b.flag);
    by_small: |a, b| a.small.cmp(&b.small);
    by_single: |a, b| a.single.total_cmp(&b.single);
    by_real_descending: |a, b| b.real.total_cmp(&a.real);
    by_wide: |a, b| a.wide.cmp(&b.wide);
    by_name: |a, b| a.name.cmp(&b.name);
    by_many: |a, b| {
        let key = |row: &Row| (row.flag, Reverse((row.small, Reverse(row.wide as u128))), row.id % 3);
        key(a).cmp(&key(b))
    };
    by_rank: |a, b| gpu::rank(a).cmp(&gpu::rank(b));
    by_nothing: |_, _| Ordering::Equal;
}

#[test]
fn small_rows_sort_in_an_odd_or_even_number_of_passes() {
    macro_rules! check {
        ($item:ident, $key:ty) => {
            check_property(12_000, |len, offset, random| {
                let mut items = many(len, random, |random| random.$item(..));
                let mut on_device = Guarded::new(&stream(), &items, offset);
                gpu::by_low_bits::<$item, $key>(&mut on_device.view_mut(), <$key>::MAX.into()).run().unwrap();
                items.sort_by_key(|&item| item as $key);
                on_device.assert_holds(&items);
            });
        };
    }
    check!(u32, u8);
    check!(u32, u16);
    check!(u64, u32);
}

#[test]
fn columns_sort_together_up_to_a_length_on_the_device() {
    let (stream, random) = (stream(), &mut rng());
    for (len, count) in [(900, None), (scaled(4300, 200_000), Some(4200)), (50, Some(0)), (50, Some(99))] {
        let (groups, prices) = (many(len, random, |random| random.u8(..4)), mixed::<f16>(len, random));
        let mut on_device = (
            upload(&stream, &groups),
            upload(&stream, &prices),
            upload(&stream, &Vec::from_iter((0..len as u32).map(|id| [id; 96]))),
        );
        let limit = DeviceValue::new(&stream, count.unwrap_or(0)).unwrap();
        let mut first =
            if count.is_some() { on_device.1.take_mut(&limit) } else { on_device.1.slice_mut(..) };
        gpu::by_group(&mut on_device.0, &mut first, &mut on_device.2).run().unwrap();

        let mut order = Vec::from_iter(0..len);
        order[..count.unwrap_or(len).min(len)]
            .sort_by(|&a, &b| groups[a].cmp(&groups[b]).then(prices[b].total_cmp(&prices[a])));
        assert!(on_device.0.to_vec().unwrap().into_iter().eq(order.iter().map(|&id| groups[id])));
        assert_same_bits(&on_device.1.to_vec().unwrap(), &Vec::from_iter(order.iter().map(|&id| prices[id])));
        assert!(on_device.2.to_vec().unwrap().into_iter().eq(order.iter().map(|&id| [id as u32; 96])));
    }
}

#[test]
fn a_key_is_computed_once_for_each_row() {
    let (stream, len) = (stream(), scaled(5000, 500_000));
    let (keys, mut order) = (many(len, &mut rng(), |random| random.u32(..)), Vec::from_iter(0..len as u32));
    let (mut indices, mut calls) = (upload(&stream, &order), DeviceVec::zeros(&stream, len).unwrap());
    gpu::by_table(&mut indices, &upload(&stream, &keys), &mut calls).run().unwrap();
    order.sort_by_key(|&index| keys[index as usize]);
    assert!(indices.to_vec().unwrap() == order && calls.to_vec().unwrap() == vec![1; len]);
}

#[test]
fn scratch_is_one_request_that_may_be_refused() {
    let (stream, mut rows) = (stream(), rows(5000, &mut rng()));
    let ids = |rows: Vec<Row>| Vec::from_iter(rows.iter().map(|row| row.id));
    let (mut on_device, scratch) = (upload(&stream, &rows), Watched::refusing(0));
    let bytes = gpu::by_wide(&mut on_device).scratch_bytes().unwrap();
    assert_eq!(gpu::by_wide(&mut on_device).with_scratch(&scratch).run(), Err(Error::OutOfMemory { bytes }));
    assert!(ids(on_device.to_vec().unwrap()) == ids(rows.clone()));

    gpu::by_wide(&mut on_device.with_scratch(&scratch)).run().unwrap();
    rows.sort_by_key(|row| row.wide);
    assert!(ids(on_device.to_vec().unwrap()) == ids(rows));
    assert_eq!((scratch.requests(), scratch.live_blocks()), (vec![bytes; 2], 0));
}

#[test]
#[ignore = "needs a GPU with 90 GB"]
fn rows_may_be_more_than_32_bits_can_index() {
    let (stream, len) = (gpu_stream(), (1usize << 32) + 256);
    let mut items = gpu::counting_bytes(len).on(&stream).collect().unwrap();
    gpu::by_parity(&mut items).run().unwrap();
    assert_eq!(gpu::first_misplaced(&items).get(), Ok(None));
}
