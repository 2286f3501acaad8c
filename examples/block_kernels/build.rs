fn main() -> Result<(), upthrust_build::Error> {
    if cfg!(feature = "cust") {
        let ptx = upthrust_build::Builder::krate("kernels").build()?;
        println!("cargo::rustc-env=KERNELS_PTX={}", ptx.display());
    }
    Ok(())
}
