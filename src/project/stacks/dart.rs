//! Flutter and plain Dart.

use super::Stack;
use crate::project::command::keeping_lock;
use crate::project::files::Dir;
use crate::project::{GateKind, Place};

pub(super) fn detect(dir: &Dir, _: &Place) -> Option<Stack> {
    let manifest = dir.first("pubspec.yaml")?;
    // Flutter would otherwise resolve packages, and rewrite the lock file, before each command.
    let (tool, flags) = if dir.text(manifest).contains("sdk: flutter") {
        ("flutter", " --no-pub")
    } else {
        ("dart", "")
    };
    let mut stack = Stack::new(tool, dir, manifest);
    let lock = "pubspec.lock";
    stack.inputs.extend(dir.existing(lock));
    stack.set_up(
        dir,
        keeping_lock(lock, dir.has(lock), &format!("{tool} pub get")),
    );
    stack.gate(GateKind::Lint, format!("{tool} analyze{flags}"));
    let has_tests = |tests: Dir| tests.may_hold(|path| path.ends_with("_test.dart"));
    if dir.child("test").is_some_and(has_tests) {
        stack.gate(
            GateKind::Test,
            format!("{tool} test{flags} --reporter expanded"),
        );
    }
    Some(stack)
}
