//! Gathering items that are not numbers.

use itertools::Itertools;
use upthrust::prelude::*;

use crate::support::*;

/// The rows start at any byte, so a size is moved as words of every width that divides it.
fn rows_of<const BYTES: usize>() {
    check_property(40_000 / BYTES.max(8), |len, offset, random| {
        let (stream, len) = (stream(), len.min(scaled(60_000, 20_000_000) / BYTES));
        let table = records::<BYTES>(1 + random.usize(..40), random);
        let picks = (0..len).map(|_| random.usize(..table.len())).collect_vec();
        let expected = picks.iter().flat_map(|&index| table[index]).collect_vec();
        let [from, to] = [[0, 0], [offset, 0], [0, offset], [8, 24], [2, 4]][random.usize(..5)];
        let (bytes, mut out) =
            (Guarded::new(&stream, table.as_flattened(), from), Guarded::blank(&stream, len * BYTES, to));
        let bytes = bytes.view();
        let rows = bytes.cast::<[u8; BYTES]>().unwrap();
        let narrow = upload(&stream, &picks.iter().map(|&index| index as i32).collect_vec());
        rows.gather(&narrow).write_to(&mut out.view_mut().cast_mut().unwrap()).unwrap();
        out.assert_holds(&expected);
        assert_eq!(rows.gather(&upload(&stream, &picks)).to_vec().unwrap().as_flattened(), expected);
    });
}

#[test]
fn short_rows() {
    rows_of::<2>();
    rows_of::<3>();
    rows_of::<6>();
    rows_of::<8>();
    rows_of::<12>();
}

#[test]
fn long_rows() {
    rows_of::<64>();
    rows_of::<65>();
    rows_of::<4097>();
}

#[test]
fn lengths_on_the_device_and_bad_indices() {
    let stream = stream();
    let words = [['a'; 3], ['b'; 3], ['c'; 3]];
    let (table, indices) = (upload(&stream, &words), upload(&stream, &[1i32, 2, 7]));
    let two = DeviceValue::new(&stream, 2).unwrap();
    assert_eq!(table.gather(&indices.take(&two)).to_vec().unwrap(), words[1..]);
    assert_fault!(
        table.take(&two).gather(&indices.slice(..2)).to_vec(),
        IndexOutOfRange { index: 2, len: 2 }
    );
    assert_fault!(table.slice(..0).gather(&indices).to_vec(), IndexOutOfRange { len: 0 });
    assert_eq!(table.slice(..0).gather(&indices.slice(..0)).to_vec(), Ok(vec![]));

    let mut out = table.gather(&indices).collect().unwrap();
    assert_fault!(out.to_vec(), IndexOutOfRange { index: 7, len: 3 });
    assert_eq!(out.clear_fault().and_then(|()| out.to_vec()), Ok(vec![words[1], words[2], words[0]]));
    table.gather(&indices.take(&two)).write_to(&mut out.slice_mut(..1)).unwrap();
    assert_fault!(out.to_vec(), OutputOverflowed { needed: 2, available: 1 });
}
