//! Maven. It fetches dependencies as it builds, so there is no set-up.

use super::Stack;
use crate::project::files::Dir;
use crate::project::{GateKind, Place};

pub(super) fn detect(dir: &Dir, _: &Place) -> Option<Stack> {
    let mut stack = Stack::new("maven", dir, dir.first("pom.xml")?);
    let program = super::wrapper(dir, "mvnw").unwrap_or_else(|| "mvn".into());
    let maven = format!("{program} --batch-mode --no-transfer-progress");
    stack.gate(GateKind::Test, format!("{maven} --fail-at-end test"));
    stack.gate(GateKind::Build, format!("{maven} -DskipTests package"));
    Some(stack)
}
