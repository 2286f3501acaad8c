//! What the environment says about which device to use, and how.

use crate::{Error, Result};

pub enum Choice {
    Any,
    Cuda(usize),
    Emulator,
}

impl Choice {
    pub fn from_environment() -> Result<Self> {
        parse_variable("UPTHRUST_DEVICE", "`emulator`, `cuda` or `cuda:N`", |value| match value {
            "" => Some(Self::Any),
            "emulator" => Some(Self::Emulator),
            "cuda" => Some(Self::Cuda(0)),
            _ => value.strip_prefix("cuda:")?.parse().ok().map(Self::Cuda),
        })
    }
}

/// Whether to run only what the oldest supported GPU could.
pub fn wants_baseline() -> Result<bool> {
    parse_variable("UPTHRUST_BASELINE", "`0` or `1`", |value| match value {
        "" | "0" => Some(false),
        "1" => Some(true),
        _ => None,
    })
}

/// A variable that is not set counts as empty.
fn parse_variable<T>(
    name: &'static str,
    expected: &'static str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<T> {
    let value = std::env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
    parse(&value.trim().to_ascii_lowercase()).ok_or(Error::BadVariable { name, value, expected })
}
