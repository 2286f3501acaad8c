//! What cargo says about a package of the user's.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::{AtPath, Error};
use crate::tool;
use crate::toolchain::Toolchain;

pub struct Package {
    pub name: String,
    pub edition: String,
    pub folder: PathBuf,
    pub workspace: PathBuf,
    /// Its `[dependencies]`, as `cargo metadata` gives them.
    dependencies: Vec<Value>,
}

/// The strings in a JSON array.
pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

impl Package {
    /// It resolves nothing, so it needs no network and writes no lock file.
    pub fn read(toolchain: &Toolchain, folder: &Path) -> Result<Self, Error> {
        let manifest = std::path::absolute(folder.join("Cargo.toml")).at(folder)?;
        let exact = manifest.canonicalize().at(&manifest)?;
        let mut cargo = toolchain.cargo();
        cargo
            .args(["metadata", "--format-version=1", "--no-deps", "--offline", "--manifest-path"])
            .arg(&manifest);
        let metadata: Value = serde_json::from_str(&tool::run("reading the manifest", &mut cargo)?)
            .map_err(Into::into)
            .at(&manifest)?;

        let path = |value: &Value| PathBuf::from(value.as_str().unwrap_or_default());
        let is_this = |package: &&Value| {
            path(&package["manifest_path"]).canonicalize().is_ok_and(|other| other == exact)
        };
        let package = metadata["packages"].as_array().into_iter().flatten().find(is_this);
        let package =
            package.ok_or_else(|| std::io::Error::other("there is no `[package]` in it")).at(&manifest)?;
        let dependencies = package["dependencies"].as_array().into_iter().flatten();
        Ok(Self {
            name: package["name"].as_str().unwrap_or_default().to_owned(),
            edition: package["edition"].as_str().unwrap_or("2024").to_owned(),
            folder: path(&package["manifest_path"]).with_file_name(""),
            workspace: path(&metadata["workspace_root"]),
            dependencies: dependencies.filter(|dependency| dependency["kind"].is_null()).cloned().collect(),
        })
    }

    /// The dependency that code calls `name`.
    pub fn dependency(&self, name: &str) -> Option<&Value> {
        let is_named = |dependency: &&Value| {
            let key = dependency["rename"].as_str().or(dependency["name"].as_str());
            key.is_some_and(|key| key.replace('-', "_") == name.replace('-', "_"))
        };
        self.dependencies.iter().find(is_named)
    }
}
