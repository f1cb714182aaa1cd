//! Cargo. It fetches dependencies as it builds, so only `sandbox` mode needs a set-up.

use std::ffi::OsString;
use std::path::PathBuf;

use super::{Stack, lookup, read_toml};
use crate::project::files::{Dir, Folder, Tree};
use crate::project::{GateKind, Place};

pub(super) fn detect(dir: &Dir, _: &Place) -> Option<Stack> {
    let mut stack = Stack::new("rust", dir, dir.first("Cargo.toml")?);
    stack.inputs.extend(dir.existing("Cargo.lock"));
    // Cargo rejects a manifest that has no targets yet.
    if !dir.may_hold(|path| path.ends_with(".rs")) {
        return Some(stack);
    }
    let is_workspace = read_toml(dir, "Cargo.toml").get("workspace").is_some();
    let scope = if is_workspace { " --workspace" } else { "" };
    if dir.ancestors().any(|dir| uses_clippy(&dir)) {
        let lint = format!("cargo clippy{scope} --all-targets --keep-going -- -D warnings");
        stack.gate(GateKind::Lint, lint);
    }
    stack.gate(GateKind::Test, format!("cargo test{scope} --no-fail-fast"));
    stack.gate(GateKind::Build, format!("cargo build{scope}"));
    Some(stack)
}

fn uses_clippy(dir: &Dir) -> bool {
    let manifest = read_toml(dir, "Cargo.toml");
    let in_workflow = |workflows: Dir| {
        let mut files = workflows.files();
        files.any(|file| workflows.text(file).contains("clippy"))
    };
    dir.first("clippy.toml .clippy.toml").is_some()
        || lookup(&manifest, "lints.clippy").is_some()
        || lookup(&manifest, "workspace.lints.clippy").is_some()
        || dir.text("rust-toolchain.toml").contains("clippy")
        || dir.child(".github/workflows").is_some_and(in_workflow)
}

/// Whether the user's own Cargo settings send every project's builds to one folder.
pub(in crate::project) fn shares_builds(variable: &dyn Fn(&str) -> Option<OsString>) -> bool {
    let usual = || Some(PathBuf::from(variable("HOME")?).join(".cargo"));
    let Some(home) = variable("CARGO_HOME").map(PathBuf::from).or_else(usual) else {
        return false;
    };
    let folder = Folder(home);
    let tree = Tree::new(&folder);
    let home = tree.dir("");
    let settings = read_toml(&home, home.first("config config.toml").unwrap_or_default());
    let keys = ["build.target-dir", "build.build-dir"];
    keys.iter().any(|key| lookup(&settings, key).is_some())
}
