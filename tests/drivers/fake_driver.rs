//! As much of `libcuda` as opening a device needs before it can refuse. Variables say what it answers.
//!
//! A call of anything else panics, as it would if an old driver lacked the function.

#![allow(non_snake_case)]

use std::ffi::c_char;

fn setting(name: &str, default: i32) -> i32 {
    std::env::var(name).ok().and_then(|value| value.parse().ok()).unwrap_or(default)
}

fn answer<T>(place: &mut T, value: T) -> i32 {
    *place = value;
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: u32) -> i32 {
    setting("FAKE_STATUS", 0)
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(_status: i32, name: &mut *const c_char) -> i32 {
    answer(name, c"CUDA_ERROR_FAKE".as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: &mut i32) -> i32 {
    answer(version, setting("FAKE_VERSION", 12_000))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: &mut i32) -> i32 {
    answer(count, 1)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: &mut i32, ordinal: i32) -> i32 {
    answer(device, ordinal)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetName(name: &mut [u8; 11], _len: i32, _device: i32) -> i32 {
    answer(name, *b"Tesla V100\0")
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: &mut i32, attribute: i32, _device: i32) -> i32 {
    const COMPUTE_CAPABILITY_MAJOR: i32 = 75;
    answer(value, if attribute == COMPUTE_CAPABILITY_MAJOR { 7 } else { 0 })
}
