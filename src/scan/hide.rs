//! Masks secrets, those of Ralph's own environment included, in what Ralph stores and shows.

use std::borrow::Cow;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::mask::{Mask, Masking};
use crate::process::Log;

const SMALL_FILE: u64 = 1 << 16;

static MASK: LazyLock<Mask> = LazyLock::new(|| Mask::of_environment(std::env::vars_os()));

pub fn hide(text: &str) -> Cow<'_, str> {
    MASK.text(text)
}

/// A log that is masked as it is written.
pub fn hiding(file: File) -> Log {
    Box::new(Masking::new(&MASK, file))
}

/// Output that Ralph has to read as it was printed. On Linux it has no name on the disk, so no crash
/// leaves it there.
pub struct Unmasked {
    #[cfg(target_os = "linux")]
    file: File,
    #[cfg(not(target_os = "linux"))]
    file: NamedTempFile,
    log: PathBuf,
}

impl Unmasked {
    /// `log` is where it is to be kept.
    pub fn new(log: &Path) -> Result<Unmasked> {
        let create = || {
            let folder = log.parent().context("it has no folder")?;
            std::fs::create_dir_all(folder)?;
            #[cfg(target_os = "linux")]
            let file = tempfile::tempfile_in(folder)?;
            #[cfg(not(target_os = "linux"))]
            let file = NamedTempFile::new()?;
            let log = log.into();
            anyhow::Ok(Unmasked { file, log })
        };
        create().with_context(|| format!("cannot write the log {}", log.display()))
    }

    pub fn path(&self) -> PathBuf {
        #[cfg(target_os = "linux")]
        return format!(
            "/proc/self/fd/{}",
            std::os::fd::AsRawFd::as_raw_fd(&self.file)
        )
        .into();
        #[cfg(not(target_os = "linux"))]
        return self.file.path().into();
    }

    /// Writes the masked log, and returns its path.
    pub fn keep(self) -> Result<PathBuf> {
        File::create(&self.log)
            .and_then(|log| MASK.copy(&self.file, log))
            .with_context(|| format!("cannot write the log {}", self.log.display()))?;
        Ok(self.log)
    }
}

/// Rewrites a file that nothing writes to any more.
pub fn hide_in_file(path: &Path) -> Result<()> {
    let rewrite = || {
        let size = path.metadata().map_or(0, |file| file.len());
        // Most are small and hold no secret, and a look costs less than a new file.
        if size == 0 || size < SMALL_FILE && is_free_of_secrets(&std::fs::read(path)?)? {
            return anyhow::Ok(());
        }
        let copy = NamedTempFile::new_in(path.parent().context("it has no folder")?)?;
        MASK.copy(File::open(path)?, copy.as_file())?;
        copy.persist(path)?;
        Ok(())
    };
    rewrite().with_context(|| format!("cannot mask the secrets in {}", path.display()))
}

fn is_free_of_secrets(content: &[u8]) -> Result<bool> {
    let mut masked = Vec::new();
    MASK.copy(content, &mut masked)?;
    Ok(masked == content)
}
