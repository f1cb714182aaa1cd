//! Masks secrets, those of Ralph's own environment included, in what Ralph stores and shows.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::Mask;

static MASK: LazyLock<Mask> = LazyLock::new(|| Mask::of_environment(std::env::vars_os()));

pub fn hide(text: &str) -> Cow<'_, str> {
    MASK.text(text)
}

/// Rewrites a log or a transcript that nothing writes to any more.
pub fn hide_in_file(path: &Path) -> Result<()> {
    let rewrite = || {
        if path.metadata().map_or(true, |file| file.len() == 0) {
            return anyhow::Ok(());
        }
        let copy = NamedTempFile::new_in(path.parent().context("it has no folder")?)?;
        let mut output = BufWriter::new(copy.as_file());
        MASK.copy(BufReader::new(File::open(path)?), &mut output)?;
        output.flush()?;
        drop(output);
        copy.persist(path)?;
        Ok(())
    };
    rewrite().with_context(|| format!("cannot mask the secrets in {}", path.display()))
}
