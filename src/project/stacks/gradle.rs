//! Gradle. It fetches dependencies as it builds, so there is no set-up.

use super::Stack;
use crate::project::files::Dir;
use crate::project::{GateKind, Place};

const BUILD_FILES: &str = "build.gradle.kts build.gradle settings.gradle.kts settings.gradle";

pub(super) fn detect(dir: &Dir, _: &Place) -> Option<Stack> {
    let file = dir.first(BUILD_FILES)?;
    // The Android folder of a Flutter or React Native app builds only through that app.
    let is_app = |parent: Dir| parent.first("pubspec.yaml package.json").is_some();
    if dir.name() == "android" && dir.parent().is_some_and(is_app) {
        return None;
    }
    let mut stack = Stack::new("gradle", dir, file);
    let program = super::wrapper(dir, "gradlew").unwrap_or_else(|| "gradle".into());
    // A daemon would be ended with the check that started it, under any other check using it.
    let gradle = format!("{program} --no-daemon --console=plain");
    stack.gate(GateKind::Test, format!("{gradle} --continue test"));
    stack.gate(GateKind::Build, format!("{gradle} assemble"));
    Some(stack)
}
