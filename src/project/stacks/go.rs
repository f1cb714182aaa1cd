//! Go. It fetches dependencies as it builds, so only `sandbox` mode needs a set-up.

use super::Stack;
use crate::project::files::Dir;
use crate::project::{GateKind, Place};

const GOLANGCI: &str = ".golangci.yml .golangci.yaml .golangci.toml .golangci.json";

pub(super) fn detect(dir: &Dir, place: &Place) -> Option<Stack> {
    let module = dir.ancestors().find(|dir| dir.has("go.mod"))?;
    let has_code = || dir.may_hold(|path| path.ends_with(".go"));
    // A run may be for one folder of a module, but such a folder is not a sub-project.
    if module.path != dir.path && !(dir.path == place.package && has_code()) {
        return None;
    }
    let mut stack = Stack::new("go", &module, "go.mod");
    stack.dir = dir.path.clone();
    stack.inputs.extend(module.existing("go.sum"));
    if has_code() {
        let lint = match dir.ancestors().find_map(|dir| dir.first(GOLANGCI)) {
            Some(_) => "golangci-lint run",
            None => "go vet ./...",
        };
        stack.gate(GateKind::Lint, lint);
        stack.gate(GateKind::Test, "go test -v ./...");
        // Without `-o`, a lone main package leaves its binary in the tree.
        stack.gate(GateKind::Build, "go build -o /dev/null ./...");
    }
    Some(stack)
}
