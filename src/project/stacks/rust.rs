//! Cargo. It fetches dependencies as it builds, so there is no set-up.

use super::{Stack, lookup, read_toml};
use crate::project::files::Dir;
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
