//! Turning each item into any number of results.
//!
//! A scan of the counts says where each item's results end. Those are then groups, which warps share out as units.

use core::marker::PhantomData;

use super::Cuts;
use super::units::{Unit, Units};
use crate::grid::{Scan, Side, Sink, Start, Steps, TileStates, grid_warp};
use crate::operator::SaturatingSum;
use crate::sequence::{Computed, Destination, Length, Pattern, Source, Span};
use crate::simt::{LANES, abandon_launch, ballot, lane, opaque, shuffle};
use crate::warp;

/// A thread's batch of the results of one item.
struct Batch<R>(PhantomData<R>);

impl<R: Source> Pattern for Batch<R> {
    const RUN: u32 = 1;
    const ROWS: u32 = crate::tuning::expand_rows(R::ITEM_BYTES);
    const STRIDE: u32 = LANES;
}

/// Gives `sink` the items of the source that `results` makes of each item of `source`, one after another.
///
/// # Safety
/// As for [`Steps::launch`]. `items` is the source's length.
#[inline(always)]
pub unsafe fn expand<M: Side, S: Source<Item: Copy>, R: Source, D: Destination<Item = R::Item>>(
    steps: &mut Steps<M>,
    source: &S,
    items: Length,
    results: &impl Fn(S::Item) -> R,
    sink: &Sink<D>,
) {
    let capacity = source.capacity();
    let ends = steps.scratch::<usize>(capacity);
    steps.launch_cooperative(Scan {
        source: Computed { capacity, length: items, item: |index| results(source.read(index)).count() },
        operator: SaturatingSum,
        start: Start::INCLUSIVE,
        destination: Span { start: ends, length: Length::exactly(capacity) },
        faults: steps.faults,
        states: TileStates::UNSET,
    });
    steps.launch(
        Units::blocks(sink.capacity, capacity),
        |_| (),
        #[inline(always)]
        |()| {
            let total = items.get().checked_sub(1).map_or(0, |last| ends.offset(last).read());
            let cuts = Cuts::ending_at(ends, capacity, items, sink.capacity, sink.fit(total));
            let units = Units::of(&cuts);
            if grid_warp() < units.count {
                expand_unit(source, results, &cuts, units.find(&cuts, grid_warp()), &sink.places);
            }
        },
    );
}

/// Each lane holds one of 32 neighbouring items at a time.
#[inline(always)]
unsafe fn expand_unit<S: Source<Item: Copy>, R: Source>(
    source: &S,
    results: &impl Fn(S::Item) -> R,
    cuts: &Cuts,
    Unit { groups, items: places }: Unit,
    destination: &impl Destination<Item = R::Item>,
) {
    // A closure that gives fewer results the second time leaves places that nothing can fill.
    let at_least = |item, count: usize| Some(results(item)).filter(|results| results.count() >= count);
    let (mut first, mut next) = (groups.start, places.start);
    while next < places.end {
        let own = (first + lane() as usize).min(cuts.groups.get() - 1);
        let (item, start, end) = (source.read(own), cuts.start(own), cuts.end(own).min(places.end));
        let last_end = shuffle(end, LANES - 1);
        while next < last_end {
            let ahead = end.saturating_sub(next).min(1 << 30) as u32;
            let first_owner = ballot(ahead > 0).trailing_zeros();
            let count = shuffle(ahead, first_owner);
            if count >= 2 * LANES {
                let rank = next - shuffle(start, first_owner);
                let Some(results) = at_least(shuffle(item, first_owner), rank + count as usize) else {
                    abandon_launch()
                };
                copy_results(&results, rank, count, |at, result| {
                    destination.write(next + at as usize, result)
                });
                next += count as usize;
            } else {
                let (place, owner) = (next + lane() as usize, warp::count_at_most(ahead, lane()));
                let (item, rank) = (shuffle(item, owner), place.wrapping_sub(shuffle(start, owner)));
                if place < last_end {
                    let Some(results) = at_least(item, rank + 1) else { abandon_launch() };
                    destination.write(place, results.read(rank));
                }
                next = last_end.min(next + LANES as usize);
            }
        }
        first += LANES as usize;
    }
}

/// Shows `write` the `count` results from `first` on, with their places among those.
#[inline(always)]
unsafe fn copy_results<R: Source>(results: &R, first: usize, count: u32, write: impl Fn(u32, R::Item)) {
    let mut done = 0;
    while done < count {
        let (batch, own) =
            (results.read_rows::<Batch<R>>(first + done as usize, count - 1 - done), opaque(done + lane()));
        Batch::<R>::for_each(
            #[inline(always)]
            |row| {
                if own + row * LANES < count {
                    write(own + row * LANES, batch.take(row));
                }
            },
        );
        done += Batch::<R>::LEN * LANES;
    }
}
