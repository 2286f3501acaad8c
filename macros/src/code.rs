//! How the host finds what the builder has compiled.
//!
//! The builder names a folder in `UPTHRUST_DEVICE_CODE`. For each function it holds `KEY.rs`, a table of modules.
//! `builder/src/module/output.rs` writes it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs};

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Ident;
use syn::ext::IdentExt;

/// One function's code.
pub struct Code<'a> {
    name: &'a Ident,
    /// Its path from the package's folder. `None` in an editor, which does not say where a macro is.
    file: Option<String>,
}

impl<'a> Code<'a> {
    pub fn of(name: &'a Ident) -> Self {
        let file = proc_macro::Span::call_site().local_file().and_then(|file| file.canonicalize().ok());
        // In the device build, the manifest is the builder's own.
        let package = env::var_os("UPTHRUST_PACKAGE_DIR").or_else(|| env::var_os("CARGO_MANIFEST_DIR"));
        let package = package.and_then(|folder| Path::new(&folder).canonicalize().ok()).unwrap_or_default();
        Self {
            name,
            file: file
                .map(|file| file.strip_prefix(package).unwrap_or(&file).to_string_lossy().replace('\\', "/")),
        }
    }

    /// The two sides may have different compilers, so the hash is not std's.
    fn key(&self) -> String {
        let text = format!("{}:{}", self.file.as_deref().unwrap_or_default(), self.name.unraw());
        let hash = text
            .bytes()
            .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        format!("{hash:016x}")
    }

    /// The name of an entry point. The line tells apart functions of one name in one file.
    pub fn symbol(&self, instance: usize) -> TokenStream {
        let name = self.name.unraw().to_string().replace(|letter: char| !letter.is_ascii(), "_");
        let (start, end) = (format!("upthrust_entry_{}_", self.key()), format!("_{instance}_{name}"));
        quote!(::core::concat!(#start, ::core::line!(), #end))
    }

    /// An expression for the table.
    pub fn table(&self) -> TokenStream {
        let folder = env::var_os("UPTHRUST_DEVICE_CODE").map(PathBuf::from);
        let in_folder =
            |name: &str| folder.as_ref().map(|folder| folder.join(name)).filter(|file| file.exists());
        if let Some(table) = in_folder(&format!("{}.rs", self.key())) {
            let table = table.to_string_lossy();
            return quote!(::core::include!(#table));
        }
        if let Some(failure) = in_folder("failure") {
            return self.deferred_failure(&fs::read_to_string(failure).unwrap_or_default());
        }
        match &self.file {
            Some(file) if in_folder("emulator-only").is_none() => self.not_built(file),
            _ => quote!(&[]),
        }
    }

    /// Most errors of the device build are in the host's too, where rustc shows them best. This fails only once
    /// all else has compiled, so no error is shown twice.
    fn deferred_failure(&self, messages: &str) -> TokenStream {
        static IS_REPORTED: AtomicBool = AtomicBool::new(false);
        if IS_REPORTED.swap(true, Ordering::Relaxed) {
            return quote!(&[]);
        }
        let panic = quote_spanned!(self.name.span()=> const { ::core::panic!("{}", #messages) });
        quote!({
            fn device_build<T>() {
                #panic
            }
            #[used]
            static FAILURE: fn() = device_build::<()>;
            &[]
        })
    }

    fn not_built(&self, file: &str) -> TokenStream {
        let message = format!(
            "`{}` has not been compiled for the GPU. Add `upthrust-build` to `[build-dependencies]`, and in build.rs call \
             `upthrust_build::Builder::module(\"{file}\").build()`. The function must be in a module's file, not in \
             main.rs or lib.rs, and not under `cfg(test)`",
            self.name
        );
        syn::Error::new_spanned(self.name, message).into_compile_error()
    }
}
