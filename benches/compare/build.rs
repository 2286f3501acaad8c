use upthrust_build::{Builder, Error, check_toolchain};

fn main() -> Result<(), Error> {
    // The fallback lets the workspace build with Rust alone. The benchmark then says what is missing.
    Builder::module("gpu/mod.rs").dependency("bytemuck").emulator_only(check_toolchain().is_err()).build()
}
