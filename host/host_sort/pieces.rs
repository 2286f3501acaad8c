//! Cutting a merge of sorted runs into pieces of equal length, by multisequence selection.

use std::ops::Range;

use upthrust_kernels::__private::partition_point;
use upthrust_kernels::grid::cpu::Work;

use super::pages::Piece;

/// The pieces of a pass that merges each `fan_in` neighbouring runs of the `len` rows. A run is a whole number of pieces.
///
/// A piece has the rows of its runs one run after another, so a stable sort of it is that part of the stable merge.
pub fn of_merges(
    len: usize,
    [piece_len, run_len, fan_in]: [usize; 3],
    rank_at: &(impl Fn(usize) -> u64 + Sync),
) -> Vec<Piece> {
    let merge_len = run_len.saturating_mul(fan_in);
    let runs_around = |row: usize| {
        let first = row / merge_len * merge_len;
        Vec::from_iter(
            (first..len.min(first.saturating_add(merge_len)))
                .step_by(run_len)
                .map(|start| start..len.min(start + run_len)),
        )
    };
    let starts_of =
        |piece: usize| select(&runs_around(piece * piece_len), piece * piece_len % merge_len, rank_at);
    // SAFETY: `rank_at` is `Sync`, and the rest is plain numbers.
    let starts = unsafe {
        Work::parts(len.div_ceil(piece_len), len).collect(|pieces| Vec::from_iter(pieces.map(starts_of)))
    }
    .concat();
    let piece = |(piece, own): (usize, &Vec<usize>)| {
        let next = starts.get(piece + 1).filter(|_| !((piece + 1) * piece_len).is_multiple_of(merge_len));
        let runs = runs_around(piece * piece_len).into_iter().enumerate();
        runs.map(|(nth, run)| own[nth]..next.map_or(run.end, |next| next[nth])).collect()
    };
    starts.iter().enumerate().map(piece).collect()
}

/// Where each run is cut, so that the rows before the cuts are the first `count` of the stable merge.
fn select(runs: &[Range<usize>], count: usize, rank_at: impl Fn(usize) -> u64) -> Vec<usize> {
    let before = |cuts: &mut dyn Iterator<Item = usize>| {
        cuts.zip(runs).map(|(cut, run)| cut - run.start).sum::<usize>()
    };
    // The bisection narrows each run's window to the rows whose ranks are within the bounds.
    let (mut windows, mut least, mut greatest) = (runs.to_vec(), 0, u64::MAX);
    while least < greatest && count > 0 {
        let middle = least.midpoint(greatest);
        let cuts = Vec::from_iter(
            windows.iter().map(|window| partition_point(window.clone(), |row| rank_at(row) <= middle)),
        );
        let is_enough = before(&mut cuts.iter().copied()) >= count;
        (least, greatest) = if is_enough { (least, middle) } else { (middle + 1, greatest) };
        windows
            .iter_mut()
            .zip(cuts)
            .for_each(|(window, cut)| *if is_enough { &mut window.end } else { &mut window.start } = cut);
    }
    // The rows that are left all tie, so those of earlier runs come first.
    let mut left = count - before(&mut windows.iter().map(|window| window.start));
    let cut = |window: &Range<usize>| {
        let taken = left.min(window.len());
        left -= taken;
        window.start + taken
    };
    windows.iter().map(cut).collect()
}
