//! The last touches to rustc's PTX.

use crate::Error;

/// What a kernel leaves in its body, followed by its threads and its resident blocks.
const BOUNDS_MARK: &str = "// upthrust-bounds ";

/// Gives each entry its launch bounds, which rustc cannot express, and drops comments and indentation.
pub fn finish(raw: &str) -> Result<String, Error> {
    let mut lines: Vec<String> = Vec::new();
    let mut body_start = 0;
    for line in raw.lines() {
        if line.starts_with(".extern .func") {
            let signature = line.rsplit(')').next().unwrap_or(line);
            let name = signature.split_whitespace().last().unwrap_or(line).trim_end_matches('(');
            return Err(Error::UnresolvedCall { name: name.to_owned() });
        }
        if line == "{" {
            body_start = lines.len();
        }
        if let Some((threads, blocks)) =
            line.trim().strip_prefix(BOUNDS_MARK).and_then(|rest| rest.split_once(' '))
        {
            lines[body_start] = format!(".maxntid {threads}, 1, 1\n.minnctapersm {blocks}\n{{");
        }
        let code = line.split("//").next().unwrap_or(line).split_whitespace().collect::<Vec<_>>().join(" ");
        if !code.is_empty() {
            lines.push(code);
        }
    }
    Ok(lines.join("\n") + "\n")
}

/// Cuts finished PTX into one module for each entry, with the entry's name.
///
/// A module gets the declarations that precede the first entry, and no other function.
pub fn split(ptx: &str) -> Vec<(String, String)> {
    const ENTRY: &str = ".visible .entry ";
    let mut parts = ptx.split(ENTRY);
    let header = parts.next().unwrap_or_default();
    parts
        .map(|entry| {
            let name = entry.split('(').next().unwrap_or_default().to_owned();
            (name, format!("{header}{ENTRY}{}", renumber_labels(entry)))
        })
        .collect()
}

/// Labels hold their function's number, so a new kernel would otherwise change all the later modules.
fn renumber_labels(entry: &str) -> String {
    let mut pieces = entry.split("$L__BB");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| text + "$L" + piece.trim_start_matches(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const RAW: &str = "// made by LLVM\n.version 6.3\n\n.visible .entry a(\n\t.param .b8 p[8]\n)\n{\n\
        \t// upthrust-bounds 256 3\n$L__BB0_1: // loop\n\tbra \t$L__BB0_1;\n}\n\
        .visible .entry b()\n{\n\t{\n\t}\n\t// upthrust-bounds 64 1\n\tbra $L__BB1_2;\n}\n";

    #[test]
    fn each_entry_gets_its_own_bounds_and_labels() {
        let a = ".version 6.3\n.visible .entry a(\n.param .b8 p[8]\n)\n.maxntid 256, 1, 1\n.minnctapersm 3\n\
            {\n$L_1:\nbra $L_1;\n}\n";
        let b =
            ".version 6.3\n.visible .entry b()\n.maxntid 64, 1, 1\n.minnctapersm 1\n{\n{\n}\nbra $L_2;\n}\n";
        assert_eq!(split(&finish(RAW).unwrap()), [("a".into(), a.into()), ("b".into(), b.into())]);
    }

    #[test]
    fn an_unresolved_call_is_named() {
        for declaration in
            [".extern .func  (.param .b32 func_retval0) memcmp\n(\n", ".extern .func memcmp\n(\n"]
        {
            assert!(matches!(finish(declaration), Err(Error::UnresolvedCall { name }) if name == "memcmp"));
        }
    }
}
