//! The CPU back end groups a closure's operands as the GPU's kernels do, whatever its number of threads.

use fastrand::Rng;
use upthrust::prelude::*;

use crate::gpu::groupings::*;
use crate::many;
use crate::support::differential::Outputs;
use crate::support::floats::inexact;
use crate::support::groups::{labelled, offsets};
use crate::support::*;

as_on_cpu! {
    closures: groupings, [0, 1, 37, 1000, 60_003], [131_072, 700_001, 3_000_017, 20_000_003];
}

fn groupings(stream: &Stream, len: usize, random: &mut Rng, out: &mut Outputs) {
    let items = upload(stream, &many(len, random, |random| random.u32(..)));
    out.push("reduce", mixed_whole(&items).get().map(Vec::from_iter));
    out.push("exclusive_scan", mixed_before(&items).to_vec());
    out.push("inclusive_scan", mixed_so_far(&items).to_vec());
    for edges in [offsets(len, random), vec![0, len / 9, len]] {
        let (listed, keys) = (upload(stream, &edges), upload(stream, &labelled(&edges).1));
        out.push("reduce of groups", mixed_groups(&items, &listed).to_vec());
        out.push("exclusive_scan of groups", mixed_before_in_groups(&items, &listed).to_vec());
        out.push_pairs("reduce of runs", mixed_runs(&items, &keys).to_vec());
    }
    for keys in [5, 300, 4000, 1 << 20] {
        out.push_pairs(&format!("reduce by {keys} keys"), mixed_keys(&items, keys).to_vec());
        out.push(format!("reduce into {keys} bins"), mixed_bins(&items, keys.min(20_000)).to_vec());
    }
    let [left, right] = [(); 2].map(|()| upload(stream, &inexact::<f32>(len, random)));
    out.push("a filtered sum", dot_of_positive(&left, &right).get().map(|sum| vec![sum]));
}
