//! Top-p sampling: one token for each of 64 rows of 128,000 half-precision logits.

use example_programs::gpu::top_p as gpu;
use example_programs::{Result, size_for, timed};
use upthrust::f16;
use upthrust::gpu::Random;
use upthrust::prelude::*;

const P: f32 = 0.9;

/// The tokens that a draw of `uniform` may give: more than one if it falls within rounding of an edge.
fn on_the_cpu(logits: &[f16], uniform: f32) -> Vec<u32> {
    let mut tokens: Vec<u32> = (0..logits.len() as u32).collect();
    tokens.sort_by(|&a, &b| logits[b as usize].total_cmp(&logits[a as usize]));
    let add = |sum: &mut f64, &token: &u32| {
        *sum += f64::from(logits[token as usize]).exp();
        Some(*sum)
    };
    let sums: Vec<_> = tokens.iter().scan(0.0, add).collect();
    let reaching = |weight: f64| sums.partition_point(|&sum| sum < weight);
    let [first, last] = [1.0 - 1e-5, 1.0 + 1e-5].map(|rounding| {
        let nucleus = sums[reaching(f64::from(P) * sums[sums.len() - 1] * rounding)];
        reaching(f64::from(uniform) * nucleus * rounding)
    });
    tokens[first..=last].to_vec()
}

fn main() -> Result {
    let (stream, seed) = (Device::auto()?.stream(), fastrand::u64(..));
    let (rows, vocabulary) = (if stream.device().is_emulator() { 4 } else { 64 }, size_for(&stream, 128_000));
    let mut logits = DeviceVec::zeros(&stream, rows * vocabulary)?;
    logits.fill_normal(f16::ZERO, f16::from_f32(3.0), fastrand::u64(..))?;
    let (mut tokens, mut weights) =
        (DeviceVec::zeros(&stream, logits.len())?, DeviceVec::zeros(&stream, logits.len())?);

    let drawn = timed(&stream, || {
        let mut sorted = logits.try_clone()?;
        gpu::number_tokens(&mut tokens, vocabulary as u32).run()?;
        sorted.chunks_mut(vocabulary).sort_with_values_in(&mut tokens, Order::descending())?;
        gpu::running_weights(&sorted, vocabulary as u32).write_to(&mut weights)?;
        gpu::draw(&weights, &tokens, vocabulary, P, seed).to_vec()
    })?;

    assert_eq!(drawn.len(), rows);
    for (row, (logits, token)) in logits.to_vec()?.chunks(vocabulary).zip(&drawn).enumerate() {
        assert!(on_the_cpu(logits, Random::new(seed, row).f32()).contains(token));
    }
    println!("{rows} tokens of {vocabulary}, as on the CPU: {drawn:?}");
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
