//! just.

use super::Targets;
use crate::project::files::Dir;

pub(super) fn targets(dir: &Dir) -> Option<Targets> {
    let file = dir.first("justfile Justfile .justfile")?;
    Some(Targets::parse("just", file, dir, |head| {
        let mut words = head.trim_start_matches('@').split_whitespace();
        let name = words.next();
        let optional = |parameter: &str| parameter.starts_with('*') || parameter.contains('=');
        name.filter(|_| words.all(optional)).into_iter().collect()
    }))
}
