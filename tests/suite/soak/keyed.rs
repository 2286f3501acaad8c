//! Aggregation by unsorted keys, `unique` and joins.

use itertools::Itertools;

use super::trial::Trial;
use crate::support::oracles::*;
use crate::support::*;

pub fn totals_by_key<K: TestNumber>(trial: &mut Trial) {
    let (keys, terms, values) = (trial.keys::<K>(), trial.terms::<f32>(), trial.keys::<i64>());
    let (on_keys, on_terms, on_values, groups) =
        (trial.operand(&keys), trial.operand(&terms), trial.operand(&values), by_key(&keys));
    let (keys, on_terms, on_values) = (on_keys.view(), on_terms.view(), on_values.view());
    trial.pairs(
        &|| on_terms.group_by_key(&keys).sum(),
        groups.iter().map(|(key, rows)| (*key, sum(&gather(&terms, rows)))),
    );
    let greatest =
        groups.iter().map(|(key, rows)| (*key, rows.iter().map(|&row| values[row]).max().unwrap()));
    trial.pairs(&|| on_values.group_by_key(&keys).max(), greatest);
}

pub fn unique<K: TestNumber>(trial: &mut Trial) {
    let keys = trial.keys::<K>();
    let (operand, groups, mut places) = (trial.operand(&keys), by_key(&keys), trial.room(keys.len()));
    let keys = operand.view();
    trial.sequence(&|| keys.unique(), &groups.iter().map(|group| group.0).collect_vec());
    trial.pairs(&|| keys.unique_counts(), groups.iter().map(|(key, rows)| (*key, rows.len())));
    trial.persist_collecting(&mut || keys.unique_with_inverse(&mut places.view_mut()).unzip().map(drop));
    places.became(&inverse(&groups));
}

pub fn joins<K: TestNumber>(trial: &mut Trial) {
    let mut left = trial.keys::<K>();
    let right = left.split_off(trial.random.usize(..=left.len()));
    let pairs = left_join(&left, &right, 3 * trial.len + 1);
    left.truncate(pairs.last().map_or(0, |&(row, _)| row + 1));
    let (left, right) = (trial.operand(&left), trial.operand(&right));
    let (left, right) = (left.view(), right.view());
    let (matched, unmatched): (Vec<_>, Vec<_>) = pairs.iter().partition(|&&(_, other)| other != usize::MAX);
    let rows = |pairs: &[(usize, usize)]| pairs.iter().map(|&(row, _)| row).dedup().collect_vec();
    trial.sequence(&|| left.join(&right).semi(), &rows(&matched));
    trial.sequence(&|| left.join(&right).anti(), &rows(&unmatched));
    trial.pairs(&|| left.join(&right).inner(), matched.into_iter());
    trial.pairs(&|| left.join(&right).left(), pairs.into_iter());
}

/// Each whole number below the number of bins has a bin to itself.
pub fn weighted_bins<T: TestNumber>(trial: &mut Trial) {
    let most = if size_of::<T>() < 4 { 200 } else { 30_000 };
    let (bins, weights) = (1 + (trial.random.usize(..most) >> trial.random.u8(..12)), trial.terms::<f64>());
    let chosen = (0..trial.len).map(|_| trial.random.usize(..bins + 3)).collect_vec();
    let (number, mut sums) = (|whole| T::from_whole(whole as i128), vec![0.0; bins + 3]);
    chosen.iter().zip(&weights).for_each(|(&bin, weight)| sums[bin] += weight);
    let (items, weights) =
        (trial.operand(&chosen.into_iter().map(number).collect_vec()), trial.operand(&weights));
    let (items, weights) = (items.view(), weights.view());
    trial.sequence(&|| items.weighted_histogram(T::ZERO..number(bins), bins, &weights), &sums[..bins]);
}

pub fn bitmaps<T: TestNumber>(trial: &mut Trial) {
    trial.drop_slack();
    let (items, offset) = (trial.keys::<T>(), trial.random.usize(..20));
    let bytes = (0..(offset + items.len()).div_ceil(8)).map(|_| trial.random.u8(..)).collect_vec();
    let valid = items.iter().zip(offset..).filter(|(_, bit)| bytes[bit / 8] >> (bit % 8) & 1 == 1);
    let (on_device, bitmap) = (trial.operand(&items), trial.operand(&bytes));
    let (on_device, bitmap) = (on_device.view(), bitmap.view());
    trial.sequence(
        &|| on_device.filter_by_bitmap(&bitmap, offset),
        &valid.map(|(&item, _)| item).collect_vec(),
    );
}
