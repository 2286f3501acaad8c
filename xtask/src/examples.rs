//! Checks that the API reference has an example of every public item.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::Result;

/// Where a page stops being about its own item.
const BORROWED_SECTIONS: [&str; 5] =
    ["deref-methods", "trait-implementations", "synthetic-implementations", "foreign-impls", "implementors"];

/// Heads the page of an item from another project, such as `f16`.
const FOREIGN_SOURCE: &str = r#"<span class="sub-heading"><a class="src" href="https://"#;

const EXAMPLE: &str = "rust-example-rendered";

/// What is wrong with each item, by its declaration, since one that is re-exported has several pages.
type Findings = BTreeMap<String, Option<String>>;

/// `folders` are what rustdoc has written for some crates.
pub fn check(folders: &[impl AsRef<Path>]) -> Result<()> {
    let mut findings = Findings::new();
    for folder in folders.iter().map(AsRef::as_ref) {
        if !check_module(folder, "", &mut findings)? {
            return Err(format!("{} has no docs: run `cargo doc` first", folder.display()).into());
        }
    }
    let items = findings.len();
    let lacking: Vec<_> = findings.into_values().flatten().collect();
    if !lacking.is_empty() {
        return Err(format!(
            "no example on their page or their module's uses these:\n{}",
            lacking.join("\n")
        )
        .into());
    }
    println!("each of {items} items is in an example");
    Ok(())
}

/// Returns whether it is a public module. `outer` is the code of the examples of the modules around it.
fn check_module(folder: &Path, outer: &str, findings: &mut Findings) -> Result<bool> {
    // The folder of a private module holds only redirections.
    let Ok(index) = fs::read_to_string(folder.join("index.html")) else { return Ok(false) };
    let around = format!("{outer} {}", code_of(EXAMPLE, &index));
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        if path.is_dir() {
            check_module(&path, &around, findings)?;
        } else if let [_kind, item, "html"] = file.split('.').collect::<Vec<_>>()[..] {
            let page = fs::read_to_string(&path)?;
            if page.contains(FOREIGN_SOURCE) {
                continue;
            }
            let names = unused_names(item, &page, &around).join(" ");
            let fault = (!names.is_empty()).then(|| format!("{}: {names}", path.display()));
            let declaration = format!("{file} {}", code_of("item-decl", &page));
            findings
                .entry(declaration)
                .and_modify(|other| *other = other.take().and(fault.clone()))
                .or_insert(fault);
        }
    }
    Ok(true)
}

/// The item, unless it has an example, and those of its methods that no example names.
fn unused_names(item: &str, page: &str, around: &str) -> Vec<String> {
    let ends = BORROWED_SECTIONS.iter().filter_map(|section| page.find(&format!(" id=\"{section}")));
    let page = &page[..ends.min().unwrap_or(page.len())];
    let own = code_of(EXAMPLE, page);
    let is_used = |name: &str| {
        [&own, around]
            .iter()
            .any(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name))
    };
    let methods = [" id=\"method.", " id=\"tymethod."].into_iter().flat_map(|mark| page.split(mark).skip(1));
    let methods = methods.filter_map(|rest| rest.split(['"', '-']).next());
    own.is_empty()
        .then_some(item)
        .into_iter()
        .chain(methods)
        .filter(|name| !is_used(name))
        .map(String::from)
        .collect()
}

/// The text of the page's blocks of code that have this class.
fn code_of(class: &str, page: &str) -> String {
    let opening = format!("{class}\">");
    let blocks = page.split(&opening).skip(1).filter_map(|rest| rest.split("</pre>").next());
    let pieces = blocks.flat_map(|html| html.split('<').filter_map(|piece| Some(piece.split_once('>')?.1)));
    pieces.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_example_counts_as_a_use() {
        let methods = r#"<a id="method.sort"> sort_in <a id="method.sort_in-1"><a id="trait-implementations"><a id="method.fmt">"#;
        let example = r#"<pre class="rust rust-example-rendered"><code>v.<b>sort</b>()</code></pre>"#;
        assert_eq!(unused_names("Rows", methods, ""), ["Rows", "sort", "sort_in"]);
        assert_eq!(unused_names("Rows", &format!("{example}{methods}"), ""), ["sort_in"]);
        assert_eq!(unused_names("Rows", methods, "Rows::sort_in(sort)"), [""; 0]);
    }
}
