//! Cuts one entry point out of a pipeline's module.
//!
//! rustc compiles all the stages into one function, in which each stage first tests a flag that says whether the stage
//! belongs to the entry point. Setting those flags and the launch bounds in the text gives each entry point a module of
//! its own. ptxas then removes the other stages as dead code, and allocates registers for what remains.

use std::collections::BTreeSet;

/// Precedes an entry point's id, its threads per block, its minimum blocks per SM, and the register for a stage's flag.
pub(crate) const MARKER: &str = "// upthrust-entry-point ";

fn parse(line: &str) -> Option<(u32, [&str; 3])> {
    let [id, threads, blocks, flag] = line.strip_prefix(MARKER)?.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    Some((id.parse().ok()?, [threads, blocks, flag]))
}

/// The ids of a module's entry points. A raw kernel's has only the id 0.
pub fn ids(ptx: &str) -> BTreeSet<u32> {
    let ids: BTreeSet<_> = ptx.lines().filter_map(parse).map(|(id, _)| id).collect();
    if ids.is_empty() { [0].into() } else { ids }
}

/// The module with only the stages of the entry point `id`, and with that entry point's launch bounds.
pub fn select(ptx: &str, id: u32) -> String {
    let bounds = ptx.lines().filter_map(parse).find(|&(other, _)| other == id);
    let edit = |line: &str| match (parse(line), bounds) {
        (Some((other, [.., flag])), _) => format!("mov.u32 {flag}, {};\n", u32::from(other == id)),
        (_, Some((_, [threads, ..]))) if line.starts_with(".reqntid") => {
            format!(".reqntid {threads}, 1, 1\n")
        }
        (_, Some((_, [_, blocks, _]))) if line.starts_with(".minnctapersm") => {
            format!(".minnctapersm {blocks}\n")
        }
        _ => [line, "\n"].concat(),
    };
    ptx.lines().map(edit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module([threads, blocks]: [u32; 2], body: &str) -> String {
        format!(".visible .entry a()\n.reqntid {threads}, 1, 1\n.minnctapersm {blocks}\n{{\n{body}}}\n")
    }

    #[test]
    fn each_entry_point_gets_its_own_stages_and_bounds() {
        let ptx =
            module([512, 4], &format!("{MARKER}9 256 3 %r1\n{MARKER}7 512 2 %r2\n{MARKER}9 256 3 %r3\n"));
        let flags =
            |[a, b, c]: [u32; 3]| format!("mov.u32 %r1, {a};\nmov.u32 %r2, {b};\nmov.u32 %r3, {c};\n");
        assert_eq!(ids(&ptx), [7, 9].into());
        assert_eq!(select(&ptx, 9), module([256, 3], &flags([1, 0, 1])));
        assert_eq!(select(&ptx, 7), module([512, 2], &flags([0, 1, 0])));
        assert_eq!(select(&ptx, 8), module([512, 4], &flags([0, 0, 0])));
    }

    #[test]
    fn a_module_without_stages_is_left_alone() {
        let ptx = module([64, 1], "ret;\n");
        assert_eq!((ids(&ptx), select(&ptx, 0)), ([0].into(), ptx));
    }
}
