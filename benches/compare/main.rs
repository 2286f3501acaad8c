//! upthrust beside CUB, Thrust and a plain copy. Run it with `benches/compare/run`.

mod catalog;
mod gpu;
mod groups;
mod ordering;
mod peers;
mod queries;
mod skews;
#[path = "../support/mod.rs"]
mod support;
mod task;
mod verbs;
mod work;

use std::fmt::Write;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, fs};

use clap::{arg, value_parser};
use peers::Peers;
use support::{Result, Stopwatch};
use task::{Item, Shape, Task};
use upthrust::Device;
use work::{Contender, Work};

const HEADER: &str = "device,cub_version,work,len,upthrust_us,cub32_us,cub64_us,thrust_us,plain_thrust_us,copy_us,\
    data_bytes,upthrust_scratch_bytes,cub_scratch_bytes";

/// The largest input.
const MAX_BYTES: usize = 8 << 30;

/// A contender that has been timed for this long, and at least three times, sits out the other rounds.
const ENOUGH_TIME: Duration = Duration::from_millis(250);

/// The order of the times in a row.
const CONTENDERS: [Contender; 6] = [
    Contender::Upthrust,
    Contender::Cub32,
    Contender::Cub64,
    Contender::Thrust,
    Contender::PlainThrust,
    Contender::Copy,
];

struct Options {
    lens: Vec<usize>,
    only: Vec<String>,
    peers: Option<PathBuf>,
    csv: Option<PathBuf>,
    mode: Mode,
}

#[derive(PartialEq)]
enum Mode {
    Compare,
    FirstCalls,
    /// The child process that makes one first call.
    OneFirstCall,
}

impl Options {
    fn parse() -> Self {
        let len = |text: &str| text.parse().map(|size: usize| if size < 32 { 1 << size } else { size });
        let mut given = clap::Command::new("compare")
            .args_override_self(true)
            .args([
                arg!(--sizes <LENGTHS> "The lengths, each cut to 8 GiB. One below 32 is a power of two")
                    .value_delimiter(',')
                    .value_parser(len)
                    .default_value("10,16,20,24,28"),
                arg!(--only <PREFIXES> "Only the work whose name starts with one of these, as in sort,fused")
                    .value_delimiter(',')
                    .default_value("")
                    .hide_default_value(true),
                arg!(--"first-call" "Instead, time each first call in a new process, with the driver's cache off"),
                arg!(--"one-first-call").hide(true),
                arg!(--csv <FILE> "Where to write the figures").value_parser(value_parser!(PathBuf)),
                arg!(--peers <FILE> "peers.cu, compiled")
                    .value_parser(value_parser!(PathBuf))
                    .required_unless_present_any(["first-call", "one-first-call"]),
            ])
            .get_matches();
        let mode = match (given.get_flag("one-first-call"), given.get_flag("first-call")) {
            (true, _) => Mode::OneFirstCall,
            (_, true) => Mode::FirstCalls,
            _ => Mode::Compare,
        };
        Self {
            lens: given.remove_many("sizes").into_iter().flatten().collect(),
            only: given.remove_many("only").into_iter().flatten().collect(),
            peers: given.remove_one("peers"),
            csv: given.remove_one("csv"),
            mode,
        }
    }
}

struct Run {
    options: Options,
    stopwatch: Stopwatch,
    peers: Option<Peers>,
    csv: String,
    differences: Vec<String>,
}

impl Run {
    fn add<T: Item>(&mut self, task: Task<T>) -> Result<()> {
        if !self.options.only.iter().any(|start| task.name.starts_with(start)) {
            return Ok(());
        }
        // Each contender has its own copies, and the host compares them.
        // Values that are wider than their keys count twice, so that all the copies of a sort still fit an 80 GB card.
        let item_bytes =
            if task.value_bytes > size_of::<T>() { 2 * task.value_bytes } else { size_of::<T>() };
        let max_len = 1 << (MAX_BYTES / item_bytes).ilog2().min(31);
        let mut lens: Vec<_> = self.options.lens.iter().map(|&len| len.min(max_len)).collect();
        lens.dedup();
        for len in lens {
            match self.options.mode {
                Mode::Compare => self.compare(&task, len)?,
                Mode::FirstCalls => first_call(&task.name, len)?,
                Mode::OneFirstCall => {
                    let mut work = Work::new(&self.stopwatch.stream, &task, len, None)?;
                    let time = self.wall_clock(true, || work.run(Contender::Upthrust))?;
                    print!("first call {:.0} ms", time.as_secs_f64() * 1e3);
                }
            }
        }
        Ok(())
    }

    fn compare<T: Item>(&mut self, task: &Task<T>, len: usize) -> Result<()> {
        let (peers, name) = (self.peers.as_ref().ok_or("the peers are not loaded")?, &task.name);
        let size = size_name(len);
        let mut work = Work::new(&self.stopwatch.stream, task, len, Some(peers))?;
        if work.peers().is_empty() {
            println!("{name} is left out, since it has no peer with CUB {}", peers.version()?);
            return Ok(());
        }
        let ours = work.outcome(Contender::Upthrust)?;
        for peer in work.peers() {
            if !work.outcome(peer)?.equals(&ours)? {
                self.differences.push(format!("{name} at {size}: the output differs from {peer:?}'s"));
            }
        }

        let times = self.median_times(&mut work, task.shape, if len <= 1 << 24 { 101 } else { 11 })?;
        let [ours, cub32, cub64, thrust, plain_thrust, copy] = times;
        let cub = cub32.map(|narrow| narrow.min(cub64.unwrap_or(narrow)));
        let our_scratch = work.our_scratch_bytes()?;
        let cub_scratch = if cub.is_some() { work.cub_scratch_bytes()?.to_string() } else { String::new() };

        let ratio = |theirs: Option<f64>| {
            theirs.zip(ours).map_or("-".into(), |(theirs, ours)| format!("{:.2}x", theirs / ours))
        };
        let time = |time: Option<f64>| time.map_or(String::new(), |time| format!("{time:.1}"));
        let percent = 100.0 * our_scratch as f64 / work.data_bytes() as f64;
        println!(
            "{name:<26} {size:<8} {:>9} us | CUB {:>9} {:>6} | Thrust {:>9} {:>6} {:>6} | copy {:>7} | scratch {percent:.2}%",
            time(ours),
            time(cub),
            ratio(cub),
            time(thrust),
            ratio(thrust),
            ratio(plain_thrust),
            time(copy),
        );
        let (device, times) = (self.stopwatch.stream.device(), times.map(time).join(","));
        let (version, data_bytes) = (peers.version()?, work.data_bytes());
        Ok(writeln!(
            self.csv,
            "{device},{version},{name},{len},{times},{data_bytes},{our_scratch},{cub_scratch}"
        )?)
    }

    /// Each contender's median time in microseconds. The contenders take turns, so that a drift in the clocks touches all alike.
    fn median_times<T: Item>(
        &self,
        work: &mut Work<T>,
        shape: Shape,
        rounds: usize,
    ) -> Result<[Option<f64>; 6]> {
        let present = [work.peers(), vec![Contender::Upthrust, Contender::Copy]].concat();
        let mut times = CONTENDERS.map(|_| Vec::new());
        for _ in 0..rounds {
            for (contender, times) in
                CONTENDERS.into_iter().zip(&mut times).filter(|(each, _)| present.contains(each))
            {
                if times.len() >= 3 && times.iter().sum::<Duration>() > ENOUGH_TIME {
                    continue;
                }
                // Only the second run counts, so that none inherits the cache as another contender left it.
                let mut time = Duration::ZERO;
                for _ in 0..2 {
                    work.reset()?;
                    time = match shape {
                        Shape::ToHost => {
                            self.wall_clock(contender == Contender::Copy, || work.run(contender))?
                        }
                        _ => self.stopwatch.time(|| work.run(contender))?,
                    };
                }
                times.push(time);
            }
        }
        Ok(times.map(|mut times| {
            times.sort();
            times.get(times.len() / 2).map(|median| median.as_secs_f64() * 1e6)
        }))
    }

    /// Times `work` on the host: until the stream is idle with `then_wait`, and otherwise until `work` returns.
    fn wall_clock(&self, then_wait: bool, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let stream = &self.stopwatch.stream;
        stream.synchronize()?;
        let start = Instant::now();
        work()?;
        if then_wait {
            stream.synchronize()?;
        }
        Ok(start.elapsed())
    }
}

fn size_name(len: usize) -> String {
    if len.is_power_of_two() { format!("2^{}", len.ilog2()) } else { len.to_string() }
}

fn first_call(name: &str, len: usize) -> Result<()> {
    let (mut child, size) = (Command::new(env::current_exe()?), size_name(len));
    child
        .args(["--one-first-call", "--only", name, "--sizes", &size.replace("2^", "")])
        .env("CUDA_CACHE_DISABLE", "1");
    let output = child.output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    println!("{name:<20} {size:<8} {}", String::from_utf8_lossy(&output.stdout));
    Ok(())
}

fn run() -> Result<()> {
    let options = Options::parse();
    if options.mode == Mode::OneFirstCall {
        let context = cudarc::driver::CudaContext::new(0)?;
        let start = Instant::now();
        Device::cuda(context.ordinal())?;
        print!("opening the device {:.0} ms, ", start.elapsed().as_secs_f64() * 1e3);
    }
    let stopwatch = Stopwatch::new()?;
    let peers =
        options.peers.as_deref().filter(|_| options.mode == Mode::Compare).map(Peers::load).transpose()?;
    if let Some(peers) = &peers {
        println!("{}, CUB {}; ratios are their time / ours", stopwatch.stream.device(), peers.version()?);
    }

    let mut run = Run { options, stopwatch, peers, csv: format!("{HEADER}\n"), differences: Vec::new() };
    let lists = [
        catalog::built_ins,
        skews::spreads,
        skews::real_keys,
        skews::wide_values,
        catalog::pipelines,
        verbs::searches,
        verbs::moves,
        groups::at_offsets,
        groups::by_key,
        ordering::partitions,
        ordering::merges,
        ordering::selections,
        ordering::histograms,
        ordering::random,
        queries::stages,
        queries::bins,
        queries::by_key,
        queries::joins,
    ];
    lists.into_iter().try_for_each(|list| list(&mut run))?;
    if !run.differences.is_empty() {
        return Err(run.differences.join("\n").into());
    }
    if let Some(path) = run.options.csv.filter(|_| run.options.mode == Mode::Compare) {
        fs::write(&path, run.csv)?;
        println!("all outputs were equal; the figures are in {}", path.display());
    }
    Ok(())
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
