//! Make.

use super::Targets;
use crate::project::files::Dir;

pub(super) fn targets(dir: &Dir) -> Option<Targets> {
    let file = dir.first("GNUmakefile makefile Makefile")?;
    Some(Targets::parse("make", file, dir, |head| {
        // The colon was in a variable's value.
        if head.contains('=') {
            return Vec::new();
        }
        head.split_whitespace().collect()
    }))
}
