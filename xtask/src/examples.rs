//! Checks that the API reference has an example of every public item.

use std::fs;
use std::path::Path;

use crate::Result;

/// Where a page stops being about its own item.
const BORROWED_SECTIONS: [&str; 5] =
    ["deref-methods", "trait-implementations", "synthetic-implementations", "foreign-impls", "implementors"];

/// `folders` are what rustdoc has written for some crates.
pub fn check(folders: &[impl AsRef<Path>]) -> Result<()> {
    let mut lacking = Vec::new();
    let pages = folders
        .iter()
        .map(|folder| check_module(folder.as_ref(), "", &mut lacking))
        .sum::<Result<usize>>()?;
    if !lacking.is_empty() {
        return Err(format!(
            "no example on their page or their module's uses these:\n{}",
            lacking.join("\n")
        )
        .into());
    }
    println!("every item on {pages} pages is in an example");
    Ok(())
}

/// Returns how many pages it has read. `outer` is the code of the examples of the modules around this one.
fn check_module(folder: &Path, outer: &str, lacking: &mut Vec<String>) -> Result<usize> {
    // The folder of a private module holds only redirections.
    let Ok(index) = fs::read_to_string(folder.join("index.html")) else { return Ok(0) };
    let (around, mut pages) = (format!("{outer} {}", example_code(&index)), 1);
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        if path.is_dir() {
            pages += check_module(&path, &around, lacking)?;
        } else if let [_kind, item, "html"] = file.split('.').collect::<Vec<_>>()[..] {
            let names = unused_names(item, &fs::read_to_string(&path)?, &around).join(" ");
            lacking.extend((!names.is_empty()).then(|| format!("{}: {names}", path.display())));
            pages += 1;
        }
    }
    Ok(pages)
}

/// The item, unless it has an example, and those of its methods that no example names.
fn unused_names(item: &str, page: &str, around: &str) -> Vec<String> {
    let ends = BORROWED_SECTIONS.iter().filter_map(|section| page.find(&format!(" id=\"{section}")));
    let page = &page[..ends.min().unwrap_or(page.len())];
    let own = example_code(page);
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

fn example_code(page: &str) -> String {
    let examples =
        page.split("rust-example-rendered\">").skip(1).filter_map(|rest| rest.split("</pre>").next());
    let pieces = examples.flat_map(|html| html.split('<').filter_map(|piece| Some(piece.split_once('>')?.1)));
    pieces.collect::<Vec<_>>().join(" ")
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
