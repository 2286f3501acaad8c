//! One suite for whichever device `Device::auto` picks. The emulator runs in checking mode.
//!
//! Tests that need a GPU are ignored; `cargo test -- --include-ignored` runs them too.

#[macro_use]
mod support;

mod compact;
mod device_lengths;
mod huge;
mod memory;
mod process;
mod reduce;
mod scan;
mod sort;
mod streams;
mod vec;
