//! upthrust from a path, a git URL and its packaged crates, on both editions, and under clippy.

use std::fs;
use std::process::Command;

use crate::project::{Project, checkout, run, scratch, target};

const CRATES: [&str; 6] = [
    "upthrust",
    "upthrust-build",
    "upthrust-emulator",
    "upthrust-kernels",
    "upthrust-macros",
    "upthrust-ptx",
];

const NUMBERS_DEPENDENCIES: &str = r#"bytemuck = "1"
clap = { version = "4.5", default-features = false, features = ["std", "help"] }
csv = "1.3"
encoding_rs = "0.8"
fastrand = "2"
npyz = { version = "0.9", features = ["half"] }
"#;

/// Makes the project a copy of `examples/pipelines`, which uses glam.
fn example(project: &Project, edition: &str, upthrust: &str, builder: &str, rest: &str) {
    project.manifest(
        edition,
        upthrust,
        builder,
        &format!("glam = {{ version = \"0.34\", features = [\"bytemuck\"] }}\n{NUMBERS_DEPENDENCIES}{rest}"),
    );
    project.builder("upthrust_build::Builder::module(\"src/gpu.rs\").dependency(\"glam\")");
    for file in ["src/gpu.rs", "src/main.rs"] {
        project.write(file, &fs::read_to_string(checkout().join("examples/pipelines").join(file)).unwrap());
    }
}

/// Makes a repository of the working tree, committed or not, and returns it as a manifest names it.
pub fn repository() -> String {
    let repository = scratch().join("upthrust.git");
    let _ = fs::remove_dir_all(&repository);
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.env("GIT_DIR", &repository).env("GIT_WORK_TREE", checkout()).current_dir(checkout());
        run(git.args(["-c", "user.name=test", "-c", "user.email=test@localhost"]).args(arguments))
            .expect_success()
    };
    git(&["init", "--quiet"]);
    git(&["add", "--", "*.rs", "*.toml", "*.md", "ptx", "examples"]);
    git(&["commit", "--quiet", "--message", "The working tree"]);
    format!("git = \"file://{}\"", repository.display())
}

/// Runs the project, and then `examples/numbers` in its place.
fn run_both(project: &Project) {
    assert!(project.run_with_device_code().contains("a dot product of 11"));
    for file in ["main.rs", "job.rs", "input/mod.rs", "input/text.rs"] {
        let source = fs::read_to_string(checkout().join("examples/numbers").join(file)).unwrap();
        project.write(&format!("src/{file}"), &source);
    }
    project.write("numbers.txt", "8\n0\n13\n5\n");
    let printed = project.cargo(&["run", "--", "numbers.txt"]).expect_success();
    assert!(
        printed.contains("3 are neither zero") && printed.contains("All four agree with std"),
        "{printed}"
    );
}

#[test]
#[ignore = "slow, and needs rust-src"]
fn from_a_path_and_under_clippy() {
    let project = Project::new("from-path");
    for edition in ["2021", "2024"] {
        example(
            &project,
            edition,
            &format!("path = {:?}", checkout()),
            &format!("path = {:?}", checkout().join("builder")),
            "",
        );
        project.cargo(&["clippy", "--", "--deny=warnings"]).expect_success();
        assert!(project.run_with_device_code().contains("a dot product of 11"));
    }
}

#[test]
#[ignore = "slow, and needs rust-src"]
fn from_a_git_url() {
    let (project, url) = (Project::new("from-git"), repository());
    example(&project, "2024", &url, &url, "");
    run(project.command(&["fetch"]).env_remove("CARGO_NET_OFFLINE")).expect_success();
    run_both(&project);

    // The library takes upthrust from the repository too, and its types must be those of the program's device code.
    project.manifest("2024", &url, &url, "statistics = { path = \"statistics\" }\n");
    project.write(
        "statistics/Cargo.toml",
        &format!(
            "[package]\nname = \"statistics\"\nedition = \"2024\"\n[dependencies]\nupthrust = {{ {url} }}\n"
        ),
    );
    project.builder("upthrust_build::Builder::module(\"src/gpu.rs\").dependency(\"statistics\")");
    for file in ["src/gpu.rs", "src/main.rs", "statistics/src/lib.rs"] {
        project.write(file, &fs::read_to_string(checkout().join("examples/library").join(file)).unwrap());
    }
    assert!(project.run_with_device_code().contains("greatest: 21.5"));
}

#[test]
#[ignore = "slow, and needs rust-src"]
fn from_the_packaged_crates() {
    const MAX_UPLOAD_BYTES: u64 = 10 << 20;
    let project = Project::new("from-packages");
    let mut package = project.command(&["package", "--no-verify", "--allow-dirty", "--exclude-lockfile"]);
    run(package.current_dir(checkout()).args(CRATES.map(|name| format!("--package={name}"))))
        .expect_success();

    let (unpacked, mut patches) = (scratch().join("unpacked"), "[patch.crates-io]\n".to_owned());
    let _ = fs::remove_dir_all(&unpacked);
    fs::create_dir_all(&unpacked).unwrap();
    // Without this, cargo would take the crates for members of the checkout's workspace.
    fs::write(unpacked.join("Cargo.toml"), "[workspace]\nmembers = [\"upthrust*\"]\nresolver = \"3\"\n")
        .unwrap();
    for name in CRATES {
        let archive = target().join(format!("package/{name}-0.1.0.crate"));
        assert!(fs::metadata(&archive).unwrap().len() < MAX_UPLOAD_BYTES, "{name} is too large to publish");
        run(Command::new("tar").arg("-xmf").arg(archive).current_dir(&unpacked)).expect_success();
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            assert!(unpacked.join(format!("{name}-0.1.0/{file}")).is_file(), "{name} lacks {file}");
        }
        patches += &format!("{name} = {{ path = {:?} }}\n", unpacked.join(format!("{name}-0.1.0")));
    }
    example(&project, "2021", "version = \"0.1\"", "version = \"0.1\"", &patches);
    run_both(&project);
}
