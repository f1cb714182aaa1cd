//! Takes the secrets out of work that is kept on a branch.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Kind, Scan, Scope, files, mask};
use crate::git::Oid;
use crate::process::Cancel;

impl Scan<'_> {
    /// The candidate with `[REDACTED]` in place of each secret that would block it.
    pub fn redact(&self) -> Result<Oid> {
        let scope = Scope {
            files: &self.repo.changes(self.base, self.candidate)?,
            is_trusted: false,
            only_secrets: true,
        };
        // Work is also saved after Ctrl-C, so this cannot be cancelled.
        let report = self.look(&scope, &Cancel::default())?;
        let secrets: Vec<_> = report
            .findings
            .iter()
            .filter(|it| it.kind == Kind::Secret)
            .collect();
        let mut spans: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for new in secrets
            .iter()
            .filter(|it| it.blocks() && !it.spans.is_empty())
        {
            spans
                .entry(&new.path)
                .or_default()
                .extend(new.spans.iter().cloned());
        }
        let mut edits = Vec::new();
        for (path, mut spans) in spans {
            let content = files::read_at(self.repo, self.candidate, path);
            spans.extend(repeats(&content, &spans));
            let blob = self.repo.write("blob", &mask::cover(&content, spans))?;
            edits.push(self.repo.file_edit(self.candidate, path, blob)?);
        }
        self.repo.edit(self.candidate, &edits)
    }
}

/// A password is recognised by the name beside it, and may stand elsewhere without one.
fn repeats(content: &[u8], spans: &[std::ops::Range<usize>]) -> Vec<std::ops::Range<usize>> {
    let values = spans.iter().map(|span| &content[span.clone()]);
    mask::Mask::new(values).known_spans(content).collect()
}
