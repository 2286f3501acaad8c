//! The root of the device's crate.

use std::path::Path;

/// Declares the module in `file` at the path that it has on the host, so that `crate::` paths into it and its own
/// `mod` items mean the same.
pub fn source(package: &Path, file: &Path) -> String {
    let module = if file.ends_with("mod.rs") { file.with_file_name("") } else { file.with_extension("") };
    let sources = package.join("src");
    let base =
        if module.starts_with(&sources) { sources.as_path() } else { module.parent().unwrap_or(package) };
    let names = module.strip_prefix(base).unwrap_or(&module).iter().map(|name| name.to_string_lossy());

    let mut names = names.rev();
    let innermost = names.next().unwrap_or_default();
    // A file that is no module's own, such as `my-kernels.rs`, is reached by `#[path]` on the host too.
    let innermost = match innermost.contains(|letter: char| !letter.is_alphanumeric() && letter != '_') {
        true => format!("#[path = {:?}] pub mod module;", file.to_string_lossy()),
        false => format!("pub mod r#{innermost};"),
    };
    let modules = names.fold(innermost, |inner, name| {
        format!("#[path = {name:?}] pub mod r#{} {{ {inner} }}", name.replace('-', "_"))
    });
    format!(
        "#![no_std]\nextern crate upthrust;\n#[path = {:?}]\nmod package {{ {modules} }}\nuse package::*;\n",
        base.to_string_lossy()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_keeps_its_path() {
        let declares = |file: &str, base: &str, modules: &str| {
            let text = source(Path::new("/app"), Path::new(file));
            assert!(text.contains(&format!("#[path = \"{base}\"]\nmod package {{ {modules} }}")), "{text}");
        };
        declares("/app/src/gpu.rs", "/app/src", "pub mod r#gpu;");
        declares(
            "/app/src/draw/gpu/mod.rs",
            "/app/src",
            "#[path = \"draw\"] pub mod r#draw { pub mod r#gpu; }",
        );
        declares("/app/benches/gpu.rs", "/app/benches", "pub mod r#gpu;");
        declares("/app/src/my-gpu.rs", "/app/src", "#[path = \"/app/src/my-gpu.rs\"] pub mod module;");
    }
}
