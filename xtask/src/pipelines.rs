//! Checks of the code that the workspace's own pipelines and kernels compile to.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cargo_metadata::Message;
use upthrust_ptx::Module;
use upthrust_ptx::retarget::BASELINE_SM;

use crate::inspect::{assemble, check_stack};
use crate::{Result, cargo_messages};

/// Every package with a `Builder::module`.
const PACKAGES: [&str; 5] = [
    "example-library",
    "example-pipelines",
    "example-programs",
    "upthrust-compare",
    "upthrust-pipeline-tests",
];

/// The package whose kernels are timed. They may use only a few bytes of stack.
const TIMED: &str = "upthrust-compare";
const MAX_TIMED_STACK: usize = 16;

/// These have a top-k or a reduction by key among their stages, and may spill as the built-ins of those do.
const SPILLING: [(&str, usize); 3] =
    [("top_of_lower_half", 288), ("sums_by_bin", 48), ("sums_of_kept_runs", 48)];

/// The functions of that package that only make the input start with this.
const NOT_TIMED: &str = "draw_";

/// This function sums totals of 40 bytes into bins, which must stay in registers.
const WIDE_TOTALS: &str = "pricing_summary";

/// The block barriers in the source of these functions. Any other function has three or none.
const BARRIERS: [(&str, usize); 22] = [
    ("first_misplaced position_below", 1),
    ("histogram merge_fractions normalise_rows pricing_summary residues merge_by_lies", 2),
    ("nth_point fickle_nth panicky_nth sum_tiles", 4),
    ("by_station compositions_by_any_key counts_by_long_key mixed_keys sum_duplicates", 4),
    ("compositions_by_bin compositions_of_kept_runs longest_run odd_beside_even running_counts", 6),
    ("mixed_bins next_level step sum_of_odd_below sums_by_bin sums_of_kept_runs", 6),
    ("low_totals round_totals rows_and_matches", 9),
    ("count_of_pairs", 15),
    ("panicky_stages", 20),
    ("unmatched_fractions unite_by_lies sort_tiles_by_lies", 5),
    ("scan_tiles", 6),
    ("merge_sort_wide", 10),
    ("merge_sort merge_sort_pairs panicky_merge_sort sort_by_lies sort_fractions sort_groups_by_lies", 13),
    ("sort_padded sort_by_text", 13),
    ("sort_rows fickle_sort", 16),
    // A top-k's stages depend on its groups and its key, so these counts are those of its compiled code.
    ("nearest", 53),
    ("fickle_group_top", 58),
    ("highest", 62),
    ("fickle_top", 72),
    ("greatest_odd top_of_lower_half", 75),
    ("best_sellers", 76),
    ("shipping_priority", 46),
];

/// Builds the [`PACKAGES`] for the GPU, and inspects and assembles each module. The output is left in `folder`.
pub fn check(workspace: &Path, folder: &Path) -> Result<()> {
    upthrust_build::check_toolchain()?;
    fs::create_dir_all(folder)?;
    let mut modules = Vec::new();
    for (package, code) in build(workspace)? {
        let files = fs::read_dir(&code)?.map(|file| Ok(file?.path())).collect::<Result<Vec<_>>>()?;
        let files: Vec<_> = files
            .iter()
            .filter(|file| file.extension().is_some_and(|extension| extension == "ptx"))
            .collect();
        if files.is_empty() {
            return Err(format!("{package} has no code for the GPU in {}", code.display()).into());
        }
        for file in files {
            let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            modules.push((package, Module { name, ptx: fs::read_to_string(file)? }));
        }
    }

    let faults: Vec<_> = std::thread::scope(|scope| {
        let check_all = |part: &[(&str, Module)]| -> Vec<_> {
            let fault = |(package, module): &(&str, Module)| {
                Some(format!("{}: {}", module.name, check_one(package, module, folder).err()?))
            };
            part.iter().filter_map(fault).collect()
        };
        let halves: Vec<_> = modules
            .chunks(modules.len().div_ceil(2))
            .map(|half| scope.spawn(move || check_all(half)))
            .collect();
        halves
            .into_iter()
            .flat_map(|half| half.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    if !faults.is_empty() {
        return Err(faults.join("\n").into());
    }
    println!("{} pipelines and kernels inspected and assembled", modules.len());
    Ok(())
}

/// Builds the workspace, and returns each package with the folder of its modules.
fn build(workspace: &Path) -> Result<Vec<(&'static str, PathBuf)>> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(workspace).args(["check", "--quiet", "--locked", "--workspace", "--all-targets"]);
    let messages = cargo_messages(&mut cargo)?;
    let folder_of = |package: &'static str| {
        let out_dir = messages.iter().find_map(|message| match message {
            Message::BuildScriptExecuted(script)
                if script.package_id.repr.contains(&format!("#{package}@")) =>
            {
                Some(&script.out_dir)
            }
            _ => None,
        });
        Ok((package, out_dir.ok_or(format!("{package} has no build script"))?.join("device-code").into()))
    };
    PACKAGES.into_iter().map(folder_of).collect()
}

fn check_one(package: &str, module: &Module, folder: &Path) -> Result<()> {
    let (found, function) =
        (upthrust_ptx::barriers(&module.ptx), module.name.split('-').next().unwrap_or_default());
    let expected = BARRIERS
        .iter()
        .find(|(names, _)| names.split(' ').any(|name| name == function))
        .map(|&(_, barriers)| barriers);
    if expected.map_or(!matches!(found, 0 | 3), |expected| found != expected) {
        return Err(format!("has {found} barriers, which its source does not").into());
    }
    if function == WIDE_TOTALS {
        check_stack(&assemble(module, 90, folder)?, 0)?;
    }
    let report = assemble(module, if package == TIMED { 90 } else { BASELINE_SM }, folder)?;
    if package == TIMED && !function.starts_with(NOT_TIMED) {
        let allowed = SPILLING.iter().find(|&&(name, _)| name == function);
        check_stack(&report, allowed.map_or(MAX_TIMED_STACK, |&(_, bytes)| bytes))
    } else {
        Ok(())
    }
}
