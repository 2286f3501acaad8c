//! What must not compile, and what the user is told.

use crate::project::{BUILD, DOT, Project, checkout};

/// The line that the error must point at ends with this.
const HERE: &str = "// here";

/// Checks that `cargo` gives one error, at the marked line of `device` or `host`, which says all of `words`.
fn refuses(project: &Project, cargo: &str, device: &str, host: &str, words: &[&str]) -> String {
    project.device_code(device);
    project.host_code(host);
    let report = project.cargo(&[cargo]);
    let text = report.text;
    assert!(!report.succeeded, "this compiled:\n{device}\n{host}");

    let is_summary = |line: &str| {
        ["could not compile", "failed to run custom build"].iter().any(|words| line.contains(words))
    };
    let is_error = |line: &&str| {
        (line.starts_with("error") || line.starts_with("  error") || line.starts_with("  Error: "))
            && !is_summary(line)
    };
    let errors = text
        .lines()
        .filter(is_error)
        .filter(|line| !line.ends_with("for the GPU failed:") || line.starts_with("error"));
    let errors: Vec<_> = errors.collect();
    // rustc repeats an unmet bound of a terminal operation at the return type.
    let is_repeated_bound =
        matches!(errors[..], [first, second] if first == second && first.contains("E0277"));
    assert!(errors.len() == 1 || is_repeated_bound, "{text}");
    for (file, code) in [("src/gpu.rs", device), ("src/main.rs", host)] {
        if let Some(index) = code.lines().position(|line| line.ends_with(HERE)) {
            assert!(
                text.contains(&format!(" {file}:{}:", index + 2)),
                "not at line {} of {file}:\n{text}",
                index + 2
            );
        }
    }
    assert!(words.iter().all(|word| text.contains(word)), "not all of {words:?} are in:\n{text}");
    text
}

/// A pipeline over `items` whose body is the marked line.
fn body(result: &str, body: &str) -> String {
    format!("#[pipeline]\npub fn job(items: Slice<f32>) -> impl {result} {{\n{body} {HERE}\n}}")
}

#[test]
#[ignore = "slow, and needs rust-src"]
fn an_ordinary_error_is_shown_once_by_the_hosts_compiler() {
    let project = Project::new("ordinary");
    let in_a_helper = format!("{DOT}\npub fn helper() -> u8 {{ 1.5 }} {HERE}");
    for (device, words) in [
        (body("Scalar<f32>", "items.iter().map(|x| { let y: u8 = x; x }).sum()"), "mismatched types"),
        (body("Scalar<f32>", "items.iter().map(|x| x * scale).sum()"), "cannot find value `scale`"),
        (body("Scalar<f32>", "items.iter().map(|x| x.sqroot()).sum()"), "no method named `sqroot`"),
        (body("Scalar<f32>", "items.iter().sum() +"), "expected expression"),
        (in_a_helper, "mismatched types"),
    ] {
        for cargo in ["check", "build"] {
            let device = if words.starts_with("expected") {
                device.replace(&format!(" {HERE}\n}}"), &format!("\n}} {HERE}"))
            } else {
                device.clone()
            };
            assert!(!refuses(&project, cargo, &device, "", &[words]).contains("custom build"));
        }
    }
}

#[test]
#[ignore = "slow, and needs rust-src"]
fn a_bad_signature_says_what_to_write() {
    let project = Project::new("signatures");
    let with = |parameters: &str, result: &str| {
        format!("#[pipeline]\npub fn job{parameters} -> {result} {{ {HERE}\nrange(0..1u8)\n}}")
    };
    let (bytes, unmarked) = ("impl Sequence<u8>", "#[derive(Clone, Copy)]\npub struct Plain(u8);\n");
    for (device, words) in [
        (with("(items: &[f32])", bytes), "take a `Slice<T>`, a `SliceMut<T>`, or a `Copy` value"),
        (with("(items: Vec<f32>)", bytes), "take a `Slice<T>` or a `SliceMut<T>`, and pass a `DeviceVec`"),
        (with("(keeps: impl Fn(u8) -> bool)", bytes), "write it in the pipeline"),
        (with("<T: Number>(items: Slice<T>)", bytes), "for T in [f32, f64]"),
        (with("()", "Vec<u8>"), "returns `impl Scalar<T>`, `impl Sequence<T>` or `impl Effect`"),
        (unmarked.to_owned() + &with("(_items: Slice<Plain>)", bytes), "#[derive(Clone, Copy, Element)]"),
        (format!("#[derive(Clone, Copy, Element)]\npub struct Loose(u8, u32); {HERE}"), "add `#[repr(C)]`"),
        (
            format!("#[derive(Clone, Copy, Element)]\n#[repr(C)]\npub struct Name(&'static str); {HERE}"),
            "cannot be stored on the device",
        ),
        (format!("#[kernel]\npub fn job() {{}} {HERE}"), "threads = 256"),
    ] {
        refuses(&project, "check", &device, "", &[words]);
    }
}

#[test]
#[ignore = "slow, and needs rust-src"]
fn a_bad_pipeline_says_what_to_write() {
    let project = Project::new("pipelines");
    let mutable = |code: &str| body("Effect", code).replace("Slice<", "SliceMut<");
    for (device, words) in [
        (
            body("Sequence<f32>", "items.iter().flat_map(move |x| items.iter().filter(move |y| *y > x))"),
            "write the `filter` outside",
        ),
        (body("Scalar<[f32; 2]>", "items.iter().map(|x| [x; 2]).sum()"), "use `reduce(|a, b| a + b)`"),
        (
            body(
                "Sequence<f32>",
                "let n = core::cell::Cell::new(0.0); items.iter().map(move |x| n.replace(x))",
            ),
            "cannot be shared between threads",
        ),
        (
            mutable("items.iter_mut().map(|x| *x).pairs().for_each(drop)").replace(HERE, ""),
            "put `.staged()` before it",
        ),
        (mutable("items.sort_by_key(|_| \"text\")"), "add `#[derive(SortKey)]`"),
        (mutable("items.iter_mut().map(|x| *x).write_to(items)"), "use of moved value: `items`"),
    ] {
        refuses(&project, "check", &device, "", &[words]);
    }
}

#[test]
#[ignore = "slow, and needs rust-src"]
fn a_bad_call_says_what_to_write() {
    let project = Project::new("calls");
    let device = "#[pipeline]\npub fn copy(from: Slice<f32>, to: SliceMut<f32>) -> impl Effect { from.iter().write_to(to) }
        #[pipeline(for T in [f64, u8])]\npub fn same<T: Number>(items: Slice<T>) -> impl Sequence<T> { items.iter() }";
    for (host, words) in [
        (
            "gpu::copy(&v, &mut v).run()?;",
            "cannot borrow `v` as mutable because it is also borrowed as immutable",
        ),
        ("gpu::same(&v).to_vec()?;", "add the type to its list"),
        ("v.retain(|x: &f32| *x > 1.0)?;", "only in a `#[pipeline]` function"),
        ("v.filter(|x| x > 1.0).to_vec()?;", "only in a `#[pipeline]` function"),
        ("let _ = v.iter().map(|x| x * 2.0);", "write it in a `#[pipeline]` function"),
        ("v.sort_by_key(|x| *x > 1.0)?;", "write it in a `#[pipeline]` function"),
    ] {
        refuses(&project, "check", device, &format!("{host} {HERE}"), &[words]);
    }
    let in_main =
        format!("use upthrust::gpu::*; #[pipeline] fn few() -> impl Sequence<u8> {{ range(0..3) }} {HERE}");
    refuses(&project, "check", DOT, &in_main, &["must be in a module's file"]);

    project.write("build.rs", "fn main() {}");
    refuses(&project, "check", &DOT.replacen("<f32> {", &format!("<f32> {{ {HERE}"), 1), "", &[BUILD]);
}

#[test]
#[ignore = "slow, and needs rust-src"]
fn what_only_the_gpu_lacks_is_refused_at_its_line() {
    let project = Project::new("lacks");
    let (upthrust, builder) =
        (format!("path = {:?}", checkout()), format!("path = {:?}", checkout().join("builder")));
    project.manifest("2024", &upthrust, &builder, "fastrand = \"2\"\n");
    for (closure, words) in [
        ("|x| std::cmp::max(x as u8, 1) as f32", "has `core` but not `std`"),
        ("|x| { println!(); x }", "cannot allocate or print"),
        ("|x| vec![x][0]", "cannot allocate or print"),
        ("|x| x + fastrand::Rng::with_seed(1).f32()", "add `.dependency(\"fastrand\")`"),
        ("|x| x % 7.0", "write `x.fmod(y)`"),
        ("|x| (x as u128 >> 70) as u8 as f32", "cannot cast a float to a 128-bit integer"),
        ("|x| (u128::from(x.to_bits()) << 70 | 1) as f32", "cannot cast a 128-bit integer to a float"),
        (
            "|x| { use core::sync::atomic::*; static N: AtomicU32 = AtomicU32::new(0); N.fetch_add(1, Ordering::SeqCst) as f32 + x }",
            "loses its ordering",
        ),
    ] {
        refuses(
            &project,
            "check",
            &body("Sequence<f32>", &format!("items.iter().map({closure})")),
            "",
            &[words],
        );
    }

    let foreign = "unsafe extern \"C\" { safe fn erff(x: f32) -> f32; }\n".to_owned()
        + &body("Sequence<f32>", "items.iter().map(|x| erff(x))");
    refuses(
        &project,
        "check",
        &foreign.replace(HERE, ""),
        "",
        &["calls `erff`, which does not exist on the GPU"],
    );
    for path in ["crate::main", "upthrust::Device::auto"] {
        let outside = body("Sequence<f32>", &format!("items.iter().map(|x| {{ let _ = {path}; x }})"));
        refuses(&project, "check", &outside, "", &["sees only its own module"]);
    }
    let host_only = "#[cfg(not(target_arch = \"nvptx64\"))]\nconst SCALE: f32 = 2.0;\n".to_owned()
        + &body("Sequence<f32>", "items.iter().map(|x| x * SCALE)");
    refuses(&project, "build", &format!("{DOT}\n{host_only}"), "", &["cannot find value `SCALE`"]);
    project.builder(&format!("{BUILD}.dependency(\"glam\")"));
    refuses(&project, "check", DOT, "", &["cannot use `glam`: it is not in the package's `[dependencies]`"]);
}
