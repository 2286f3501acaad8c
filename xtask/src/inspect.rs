//! Checks of the generated code, for the faults that the emulator cannot see.

use std::fs;
use std::path::Path;
use std::process::Command;

use upthrust_build::bundle::Module;

use crate::Result;

/// The GPUs to assemble for. Each gets the newest module that it can run, as it would from the library.
const GPUS: [u32; 2] = [75, 90];

/// What the source of a family of kernels says that its code must hold.
struct Family {
    prefixes: &'static [&'static str],
    /// Block barriers. One more in the code means that the compiler has copied one into a branch.
    barriers: usize,
    /// Whether its input must be read 16 bytes at a time.
    wide_loads: bool,
}

/// The first match counts.
const FAMILIES: &[Family] = &[
    Family {
        prefixes: &["bounds-", "contains_each-", "fill_sequence-", "gather-", "reverse-", "scatter-"],
        barriers: 0,
        wide_loads: false,
    },
    Family { prefixes: &["differences-", "replace-", "swap-"], barriers: 0, wide_loads: true },
    Family { prefixes: &["partition_point-"], barriers: 1, wide_loads: false },
    Family {
        prefixes: &["dedup", "equals-", "is_sorted-", "mismatch-", "position", "sorted_len-"],
        barriers: 3,
        wide_loads: true,
    },
    Family { prefixes: &["sum_", "count_", "extreme_"], barriers: 3, wide_loads: true },
    Family { prefixes: &["filter_by_mask_any", "filter_by_mask_u8"], barriers: 3, wide_loads: false },
    Family { prefixes: &["scan_", "filter_"], barriers: 3, wide_loads: true },
    Family { prefixes: &["sort_histogram_"], barriers: 7, wide_loads: true },
    Family { prefixes: &["sort_one_block_"], barriers: 5, wide_loads: false },
    Family { prefixes: &["sort_"], barriers: 6, wide_loads: false },
    Family { prefixes: &["copy_16"], barriers: 0, wide_loads: true },
    Family { prefixes: &["copy_", "fill_", "permute_", "indices", "length"], barriers: 0, wide_loads: false },
];

/// Inspects and assembles every module, and fails with all that is wrong. Leaves its files in `folder`.
pub fn all(modules: &[Module], folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let mut faults = Vec::new();
    for module in modules {
        faults.extend(
            text_faults(module)
                .into_iter()
                .map(|fault| format!("{} (sm_{}): {fault}", module.name, module.sm)),
        );
    }
    std::thread::scope(|scope| {
        for assembly in GPUS.map(|gpu| scope.spawn(move || assemble_all(modules, gpu, folder))) {
            faults.extend(assembly.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
    });
    if !faults.is_empty() {
        return Err(faults.join("\n").into());
    }
    println!("ptx/ is current; {} modules inspected and assembled for sm {GPUS:?}", modules.len());
    Ok(())
}

fn count(ptx: &str, opcode: &str) -> usize {
    ptx.split_whitespace().filter(|word| word.starts_with(opcode)).count()
}

pub fn barriers(ptx: &str) -> usize {
    count(ptx, "bar.sync") + count(ptx, "barrier.sync")
}

fn text_faults(module: &Module) -> Vec<String> {
    let Some(family) =
        FAMILIES.iter().find(|family| family.prefixes.iter().any(|p| module.name.starts_with(p)))
    else {
        return vec!["belongs to no family in xtask/src/inspect.rs".to_owned()];
    };
    let (count, barriers) = (|opcode| count(&module.ptx, opcode), barriers(&module.ptx));
    let checks = [
        (count(".local") > 0, "uses local memory".to_owned()),
        (count("call") + count(".func") > 0, "calls a function".to_owned()),
        // A pipeline traps if the two sides disagree, and any real panic calls a function.
        (count("trap") > 0 && !Module::is_pipeline(&module.name), "can panic".to_owned()),
        (count(".reqntid") != 1, "has no launch bounds".to_owned()),
        (
            barriers != family.barriers,
            format!("has {barriers} barriers where the source has {}", family.barriers),
        ),
        (
            family.wide_loads && count("ld.global.v4.b32") + count("cp.async.cg") == 0,
            "has no 16-byte load".to_owned(),
        ),
    ];
    checks.into_iter().filter_map(|(failed, fault)| failed.then_some(fault)).collect()
}

fn assemble_all(modules: &[Module], gpu: u32, folder: &Path) -> Vec<String> {
    let variants = modules.chunk_by(|a, b| a.name == b.name);
    let chosen = variants.filter_map(|variants| variants.iter().rfind(|module| module.sm <= gpu));
    let fault = |module: &Module| {
        let lean = assemble(module, gpu, folder)
            .and_then(|report| if is_lean(&report) { Ok(()) } else { Err(report.into()) });
        Some(format!("{} for sm_{gpu}: {}", module.name, lean.err()?))
    };
    chosen.filter_map(fault).collect()
}

/// Returns what ptxas reports.
pub fn assemble(module: &Module, gpu: u32, folder: &Path) -> Result<String> {
    let stem = folder.join(format!("{}-sm_{gpu}", module.name));
    let source = stem.with_extension("ptx");
    fs::write(&source, &module.ptx)?;
    let mut ptxas = Command::new("ptxas");
    ptxas.args(["--verbose", &format!("--gpu-name=sm_{gpu}"), "--output-file"]);
    let output = ptxas.arg(stem.with_extension("cubin")).arg(source).output();
    let output = output.map_err(|error| format!("cannot run ptxas from PATH: {error}"))?;
    let report = String::from_utf8_lossy(&output.stderr);
    fs::write(stem.with_extension("txt"), report.as_bytes())?;
    if output.status.success() { Ok(report.trim().into()) } else { Err(report.trim().into()) }
}

pub fn is_lean(report: &str) -> bool {
    // There is a line for each function.
    let mut lines = report.lines().filter(|line| line.contains("stack frame")).peekable();
    lines.peek().is_some()
        && lines.all(|line| line.contains(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOUND: &str =
        ".reqntid 512, 1, 1\nld.global.v4.b32 {a, b, c, d}, [p];\nbar.sync 0;\nbar.sync 0;\nbar.sync 0;\n";

    fn faults(name: &str, ptx: &str) -> Vec<String> {
        text_faults(&Module { name: name.into(), sm: 75, ptx: ptx.into() })
    }

    #[test]
    fn each_check_fires_on_its_own_fault() {
        assert_eq!(faults("sum_u32", SOUND), [""; 0]);
        for (ptx, fault) in [
            (format!("{SOUND}.local .align 4 .b8 depot[8];"), "uses local memory"),
            (format!("{SOUND}call.uni helper;"), "calls a function"),
            (format!("{SOUND}trap;"), "can panic"),
            (format!("{SOUND}bar.sync 0;"), "has 4 barriers where the source has 3"),
            (SOUND.replace(".v4", ""), "has no 16-byte load"),
            (SOUND.replace(".reqntid", ""), "has no launch bounds"),
        ] {
            assert_eq!(faults("sum_u32", &ptx), [fault]);
        }
        assert_eq!(faults("mystery", SOUND).len(), 1);
    }

    #[test]
    fn a_spill_or_a_stack_frame_is_not_lean() {
        assert!(is_lean("    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"));
        assert!(!is_lean("    40 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"));
        assert!(!is_lean("    8 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads"));
    }
}
