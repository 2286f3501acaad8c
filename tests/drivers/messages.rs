//! Each way in which opening a GPU fails names its cause and its cure.

#![cfg(target_os = "linux")]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use upthrust::Device;

/// What `Device::auto` gives, in a process with these variables that finds `library` as the driver.
fn opened(library: &[u8], variables: &[(&str, &str)]) -> String {
    let test = std::thread::current().name().unwrap().to_owned();
    if env::var_os("IS_CHILD").is_some() {
        print!("<{}>", Device::auto().map_or_else(|error| error.to_string(), |device| device.to_string()));
        std::io::Write::flush(&mut std::io::stdout()).unwrap();
        std::process::exit(0);
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("drivers").join(&test);
    fs::create_dir_all(&folder).unwrap();
    ["libcuda.so", "libcuda.so.1"].iter().for_each(|name| fs::write(folder.join(name), library).unwrap());
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([&test, "--exact", "--nocapture", "--include-ignored"]).env("IS_CHILD", "1");
    child.env("LD_LIBRARY_PATH", folder).env_remove("UPTHRUST_DEVICE").envs(variables.iter().copied());
    let output = child.output().unwrap();
    assert_eq!((output.status.code(), String::from_utf8(output.stderr).unwrap()), (Some(0), String::new()));
    String::from_utf8(output.stdout).unwrap().split(['<', '>']).nth(1).unwrap().to_owned()
}

fn fake() -> Vec<u8> {
    fs::read(env::current_exe().unwrap().with_file_name("libfake_driver.so")).unwrap()
}

#[track_caller]
fn assert_says(message: &str, cause: &str, cure: &str) {
    assert!(message.contains(cause) && message.contains(cure), "{message}");
}

const FORCED: (&str, &str) = ("UPTHRUST_DEVICE", "cuda");

/// A library that cannot be loaded hides the machine's own.
#[test]
fn no_driver() {
    assert_says(&opened(&[], &[FORCED]), "no NVIDIA driver was found", "install the driver");
    assert_eq!(opened(&[], &[]), "emulator");
}

#[test]
#[ignore = "needs the toolkit's stub in $CUDA_LIBRARY_PATH/lib64"]
fn the_toolkits_stub() {
    let stub =
        fs::read(PathBuf::from(env::var_os("CUDA_LIBRARY_PATH").unwrap()).join("lib64/libcuda.so")).unwrap();
    assert_says(&opened(&stub, &[FORCED]), "the CUDA toolkit's stub", "out of LD_LIBRARY_PATH");
    assert_eq!(opened(&stub, &[]), "emulator");
}

#[test]
fn a_driver_that_is_too_old_does_not_turn_into_the_emulator() {
    assert_says(&opened(&fake(), &[("FAKE_VERSION", "11080")]), "supports CUDA 11.8", "update it to 525");
}

#[test]
fn a_driver_that_cannot_start_does_not_turn_into_the_emulator() {
    for (status, cure) in [("803", "restart the machine"), ("802", "Fabric Manager"), ("804", "cuda-compat")]
    {
        let cause = format!("cuInit failed with CUDA_ERROR_FAKE ({status})");
        assert_says(&opened(&fake(), &[("FAKE_STATUS", status)]), &cause, cure);
    }
}

#[test]
fn no_such_device() {
    let message = opened(&fake(), &[("UPTHRUST_DEVICE", "cuda:1")]);
    assert_says(&message, "no GPU number 1: the driver sees 1", "numbered from 0");
    let none = ("FAKE_STATUS", "100");
    assert_says(&opened(&fake(), &[none, FORCED]), "the driver sees 0", "CUDA_VISIBLE_DEVICES");
    assert_eq!(opened(&fake(), &[none]), "emulator");
}

#[test]
fn a_gpu_that_is_too_old() {
    assert_says(&opened(&fake(), &[]), "Tesla V100 has compute capability 7.0", "UPTHRUST_DEVICE");
}

#[test]
fn bad_variables() {
    let message = opened(&fake(), &[("UPTHRUST_DEVICE", "gpu")]);
    assert_says(&message, "UPTHRUST_DEVICE is \"gpu\"", "`emulator`, `cuda` or `cuda:N`");
    assert_says(
        &opened(&fake(), &[("UPTHRUST_BASELINE", "yes")]),
        "UPTHRUST_BASELINE is \"yes\"",
        "`0` or `1`",
    );
}
