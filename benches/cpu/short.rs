//! Each family of built-ins on 1,000 items, beside a plain loop of std's.

use std::hint::black_box;
use std::iter::zip;
use std::ops::Add;

use itertools::Itertools;
use upthrust::Result;
use upthrust::prelude::*;

use crate::contest::{Contest, draw, term};

const LEN: usize = 1000;

/// Each side goes round this many inputs. With one, the CPU would learn every branch of a sort or a search by heart.
const INPUTS: usize = 128;

const HALF: u32 = u32::MAX / 2;

/// The columns of one input, as `Vec`s or as `DeviceVec`s.
struct Input<Words, Floats, Flags> {
    words: Words,
    /// The words, on the host for both sides.
    plain: Vec<u32>,
    indices: Words,
    sorted: Words,
    /// The words, with each half sorted.
    halves: Words,
    /// Numbers below 50.
    labels: Words,
    /// The labels, sorted.
    runs: Words,
    floats: Floats,
    mask: Flags,
}

type OnHost = Input<Vec<u32>, Vec<f32>, Vec<bool>>;
type OnDevice = Input<DeviceVec<u32>, DeviceVec<f32>, DeviceVec<bool>>;

fn new_input(stream: &Stream) -> Result<(OnDevice, OnHost)> {
    let [words, indices, labels] =
        [u32::MAX, LEN as u32, 50].map(|end| draw(LEN, |random| random.u32(..end)));
    let [sorted, runs] = [&words, &labels].map(|items| changed(items, |items| items.sort_unstable()));
    let halves = changed(&words, |items| items.chunks_mut(LEN / 2).for_each(<[u32]>::sort_unstable));
    let (floats, mask, upload) =
        (draw(LEN, term), draw(LEN, fastrand::Rng::bool), |items| DeviceVec::from_slice(stream, items));
    let on_device = Input {
        words: upload(&words)?,
        plain: words.clone(),
        indices: upload(&indices)?,
        sorted: upload(&sorted)?,
        halves: upload(&halves)?,
        labels: upload(&labels)?,
        runs: upload(&runs)?,
        floats: DeviceVec::from_slice(stream, &floats)?,
        mask: DeviceVec::from_slice(stream, &mask)?,
    };
    Ok((
        on_device,
        Input { plain: words.clone(), words, indices, sorted, halves, labels, runs, floats, mask },
    ))
}

fn race<T: PartialEq>(
    (contest, inputs): (&mut Contest, &[(OnDevice, OnHost)]),
    name: &str,
    ours: impl Fn(&OnDevice) -> Result<T>,
    theirs: impl Fn(&OnHost) -> T,
) {
    let next = |turn: &mut usize| &inputs[std::mem::replace(turn, (*turn + 1) % INPUTS)];
    let run_ours = |turn: &mut usize| ours(&next(turn).0).map(|result| drop(black_box(result)));
    let run_theirs = |turn: &mut usize| {
        black_box(theirs(&next(turn).1));
        Ok(())
    };
    let is_same =
        |_: &_, _: &_| inputs.iter().all(|(on_device, on_host)| ours(on_device) == Ok(theirs(on_host)));
    contest.race(("1,000 items", name), (0, &run_ours), (0, &run_theirs), None, is_same);
}

/// Changes a copy of the items, which std's side makes in the same way.
fn in_place(
    stream: &Stream,
    items: &[u32],
    change: impl Fn(&mut DeviceSlice<u32>) -> Result<()>,
) -> Result<Vec<u32>> {
    let mut copy = items.to_vec();
    stream.lend_mut(&mut copy, change).map(|()| copy)
}

fn running<T: Copy + Default>(items: &[T], add: impl Fn(T, T) -> T) -> impl Iterator<Item = T> {
    let mut sum = T::default();
    items.iter().map(move |&item| {
        sum = add(sum, item);
        sum
    })
}

fn changed<T: Clone>(items: &[T], change: impl Fn(&mut Vec<T>)) -> Vec<T> {
    let mut items = items.to_vec();
    change(&mut items);
    items
}

pub fn run(contest: &mut Contest) -> Result<()> {
    let stream = &contest.stream.clone();
    let inputs = (0..INPUTS).map(|_| new_input(stream)).collect::<Result<Vec<_>>>()?;
    macro_rules! rows {
        ($($name:literal, [$($column:ident),*]: $ours:expr, $theirs:expr;)*) => {$(
            race((contest, &inputs), $name, |Input { $($column,)* .. }| $ours, |Input { $($column,)* .. }| $theirs);
        )*};
    }
    rows! {
        "sum of u32", [words]: words.sum().get(), words.iter().fold(0, |sum, &item| item.wrapping_add(sum));
        "sum of f32", [floats]: floats.sum().get(), floats.iter().sum();
        "max", [words]: words.max().get(), words.iter().copied().max();
        "position_min", [words]: words.position_min().get(), words.iter().position_min();
        "count", [words]: words.count(Is::lt(HALF)).get(), words.iter().filter(|&&item| item < HALF).count();
        "position", [labels]: labels.position(Is::eq(50)).get(), labels.iter().position(|&item| item == 50);
        "scan of u32", [words]: words.inclusive_sum().to_vec(), running(words, u32::wrapping_add).collect();
        "scan of f32", [floats]: floats.inclusive_sum().to_vec(), running(floats, f32::add).collect();
        "filter", [words]: words.filter(Is::lt(HALF)).to_vec(), words.iter().copied().filter(|&item| item < HALF).collect();
        "nonzero", [mask]: mask.nonzero().to_vec(), mask.iter().positions(|&flag| flag).collect();
        "deduped", [runs]: runs.deduped().to_vec(), changed(runs, Vec::dedup);
        "gather", [words, indices]: words.gather(indices).to_vec(), indices.iter().map(|&index| words[index as usize]).collect();
        "fill", [plain]: in_place(stream, plain, |items| items.fill(7)), changed(plain, |items| items.fill(7));
        "reverse", [plain]: in_place(stream, plain, DeviceSlice::reverse), changed(plain, |items| items.reverse());
        "partition", [plain]:
            in_place(stream, plain, |items| items.partition(Is::lt(HALF)).get().map(drop)),
            <[_; 2]>::from(plain.iter().partition::<Vec<u32>, _>(|&&item| item < HALF)).concat();
        "sort", [plain]: in_place(stream, plain, DeviceSlice::sort), changed(plain, |items| items.sort_unstable());
        "argsort", [words]: words.argsort().to_vec(), (0..LEN).sorted_by_key(|&index| words[index]).collect();
        "select_nth", [words]: words.select_nth(LEN / 2).get(), *words.clone().select_nth_unstable(LEN / 2).1;
        "k_smallest", [words]:
            words.k_smallest(10).to_vec(),
            words.iter().copied().enumerate().k_smallest_by_key(10, |&(index, item)| (item, index)).collect();
        "merge", [halves]:
            halves.slice(..LEN / 2).merge(&halves.slice(LEN / 2..)).to_vec(),
            halves[..LEN / 2].iter().merge(&halves[LEN / 2..]).copied().collect();
        "lower_bounds", [sorted, words]:
            sorted.lower_bounds(words).to_vec(),
            words.iter().map(|needle| sorted.partition_point(|item| item < needle)).collect();
        "histogram", [labels]:
            labels.histogram(0..50, 50).to_vec(),
            changed(&[0; 50], |counts| labels.iter().for_each(|&label| counts[label as usize] += 1));
        "sums of chunks", [floats]: floats.chunks(20).sum().to_vec(), floats.chunks(20).map(|chunk| chunk.iter().sum()).collect();
        "scans of chunks", [floats]:
            floats.chunks(20).inclusive_sum().to_vec(),
            floats.chunks(20).flat_map(|chunk| running(chunk, f32::add)).collect();
        "run_lengths", [runs]: runs.run_lengths().to_vec(), runs.chunk_by(u32::eq).map(|run| (run[0], run.len())).collect();
        "sums along an axis", [floats]:
            floats.along(&[50, 20], 0).sum().to_vec(),
            (0..20).map(|column| floats[column..].iter().step_by(20).sum()).collect();
        "sorts of chunks", [plain]:
            in_place(stream, plain, |items| items.chunks_mut(50).sort()),
            changed(plain, |items| items.chunks_mut(50).for_each(<[u32]>::sort_unstable));
        "unique", [labels]: labels.unique().to_vec(), labels.iter().copied().sorted_unstable().dedup().collect();
        "sum by key", [labels, floats]:
            floats.group_by_key(labels).sum().to_vec(),
            zip(labels.clone(), floats.clone()).into_grouping_map().sum().into_iter().sorted_by_key(|row| row.0).collect();
        "join", [words, sorted]: words.join(sorted).inner().to_vec(), {
            let rows = sorted.iter().zip(0..).into_group_map();
            words.iter().enumerate().flat_map(|(left, key)| rows[key].iter().map(move |&right| (left, right))).collect()
        };
    }
    Ok(())
}
