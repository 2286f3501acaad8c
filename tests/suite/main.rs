//! One suite for whichever device `Device::auto` picks. The emulator runs in checking mode.
//!
//! Tests that need a GPU are ignored; `cargo test -- --include-ignored` runs them too.

#[macro_use]
mod support;

mod compact;
mod device_lengths;
mod foreign;
mod graphs;
mod huge;
mod memory;
mod moves;
mod process;
mod reduce;
mod resources;
mod scan;
mod search;
mod sort;
mod streams;
mod to_host;
mod vec;
