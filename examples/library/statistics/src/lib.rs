//! A library of generic pipelines. They are plain functions, so it needs no build script.

#![no_std]

use upthrust::gpu::*;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
pub struct Summary {
    pub least: f32,
    pub greatest: f32,
    pub count: u32,
}

/// Each distinct `key` of the rows, with a summary of what `measure` gives for those rows. A NaN counts as missing.
pub fn summaries<Row, K: SortKey>(
    rows: impl DeviceIterator<Item = Row>,
    key: impl Fn(&Row) -> K + Copy + Sync,
    measure: impl Fn(&Row) -> f32 + Copy + Sync,
) -> impl DeviceIterator<Item = (K, Summary)> {
    rows.map(move |row| (key(&row), measure(&row)))
        .filter(|(_, value)| !value.is_nan())
        .map(|(key, value)| (key, Summary { least: value, greatest: value, count: 1 }))
        .group_by_key()
        .reduce(|a, b| Summary {
            least: a.least.min(b.least),
            greatest: a.greatest.max(b.greatest),
            count: a.count + b.count,
        })
}
