//! The main job: compact, sort, scan and sum some numbers on the device, and check each result against std.
//!
//! `cargo run --release --example numbers [-- FILE | -- --generate COUNT]`

mod input;
mod job;

use std::process::ExitCode;

use input::Numbers;
use upthrust::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: numbers [FILE | --generate COUNT]

Drops the zeros and NaNs from some numbers; then sorts them, and takes their running sums and their sum.

  FILE              a NumPy .npy array, or text: numbers between spaces, line breaks, commas or semicolons
  --generate COUNT  this many random u32 (the default is 100,000,000 on a GPU and 200,000 on the emulator)";

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

fn run() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let words: Vec<_> = arguments.iter().map(|argument| argument.to_str().unwrap_or_default()).collect();
    if let ["-h" | "--help"] = words[..] {
        println!("{USAGE}");
        return Ok(());
    }

    let device = Device::auto()?;
    let numbers = match words[..] {
        [] => generate(if device.is_emulator() { 200_000 } else { 100_000_000 })?,
        ["--generate", count] => {
            generate(count.replace(['_', ','], "").parse().map_err(|_| format!("{count:?} is not a count"))?)?
        }
        [file] if !file.starts_with('-') => input::read(arguments[0].as_ref())?,
        _ => return Err(format!("unexpected arguments\n\n{USAGE}").into()),
    };

    println!("device: {device}");
    if device.is_emulator() {
        println!("        No GPU is in use: the same kernels run on one CPU core, and far more slowly.");
    }
    let stream = device.stream();
    match numbers {
        Numbers::U8(items) => job::run(&stream, items),
        Numbers::U16(items) => job::run(&stream, items),
        Numbers::U32(items) => job::run(&stream, items),
        Numbers::U64(items) => job::run(&stream, items),
        Numbers::I8(items) => job::run(&stream, items),
        Numbers::I16(items) => job::run(&stream, items),
        Numbers::I32(items) => job::run(&stream, items),
        Numbers::I64(items) => job::run(&stream, items),
        Numbers::F16(items) => job::run(&stream, items),
        Numbers::F32(items) => job::run(&stream, items),
        Numbers::F64(items) => job::run(&stream, items),
    }
}

/// A quarter of them are zero.
fn generate(count: usize) -> Result<Numbers> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut items = Vec::new();
    items.try_reserve_exact(count).map_err(|_| format!("the host has no room for {count} numbers"))?;
    items.extend((0..count).map(|_| if random.u8(..4) == 0 { 0 } else { random.u32(..) }));
    Ok(Numbers::U32(items))
}
