//! Transcripts, logs, diffs and screenshots. The page names an entry of the journal and never a
//! path, so it can read only what a run recorded.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde_json::json;

use super::Site;
use super::http::{Query, Reply, json, reply};
use crate::journal::Event;
use crate::{run, scan, text};

const PAGE: u64 = 64 << 10;
const DIFF_LIMIT: usize = 400 << 10;
const GONE: &str = "this file is not there: its agent is only starting, or it was removed with the files of old runs";

/// The bytes `start..end` of a file of `size` bytes.
#[derive(Default, Serialize)]
struct Page {
    start: u64,
    end: u64,
    size: u64,
    text: String,
    /// How many such files the entry has. An agent that is cut off leaves a transcript too.
    parts: usize,
}

fn event(site: &Site, query: &Query) -> Result<Event> {
    let number = query.required("entry")?;
    let entry = site.journal()?.map(|journal| journal.entry(number));
    let entry = entry.transpose()?.flatten();
    let entry = entry.with_context(|| format!("the journal has no entry {number}"))?;
    Ok(entry.record.event)
}

pub fn file(site: &Site, query: &Query) -> Result<Reply> {
    let kind: String = query.required("kind")?;
    let paths: Vec<Option<PathBuf>> = match (event(site, query)?, kind.as_str()) {
        (Event::AttemptStarted { folder, .. } | Event::ReviewStarted { folder }, "brief") => {
            vec![Some(folder.join("brief.md"))]
        }
        (Event::AttemptStarted { folder, .. } | Event::ReviewStarted { folder }, "transcript") => {
            run::transcripts(&folder).map(Some).collect()
        }
        (Event::Checked(evidence), "log") => evidence.checks.into_iter().map(|it| it.log).collect(),
        _ => bail!("that entry has no {kind}"),
    };
    let part = query.optional("part")?;
    let path = paths.get(part.unwrap_or(paths.len().saturating_sub(1)));
    let path = path.and_then(Option::as_ref).filter(|path| path.is_file());
    json(&Page {
        parts: paths.len(),
        ..page(path.context(GONE)?, query)?
    })
}

pub fn audit_log(site: &Site, query: &Query) -> Result<Reply> {
    let path = site.repo.root.join(run::AUDIT_LOG);
    // A cloned repository could have a link here.
    match path.symlink_metadata().is_ok_and(|it| it.is_file()) {
        true => json(&page(&path, query)?),
        false => json(&Page::default()),
    }
}

/// The page that begins at `from`, or else ends at `before`, or else is the last.
fn page(path: &Path, query: &Query) -> Result<Page> {
    let mut file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let size = file.metadata()?.len();
    let from = query.optional::<u64>("from")?.map(|from| from.min(size));
    let end = match from {
        Some(from) => from + PAGE,
        None => query.optional("before")?.unwrap_or(size),
    };
    let mut start = from.unwrap_or(end.min(size).saturating_sub(PAGE));
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start))?;
    file.take(end.min(size) - start).read_to_end(&mut bytes)?;
    // The loose end moves to the edge of a line, or of a character if the line fills the page.
    let begins_character = |byte: &u8| byte & 0xc0 != 0x80;
    if from.is_none() && start > 0 {
        let line = memchr::memchr(b'\n', &bytes).map(|at| at + 1);
        let cut = (line.filter(|&at| at < bytes.len()))
            .or_else(|| bytes.iter().position(begins_character));
        start += bytes.drain(..cut.unwrap_or(0)).count() as u64;
    } else if from.is_some() && end < size {
        let line = memchr::memrchr(b'\n', &bytes).map(|at| at + 1);
        let cut = line.or_else(|| bytes.iter().rposition(begins_character));
        bytes.truncate(cut.filter(|&at| at > 0).unwrap_or(bytes.len()));
    }
    Ok(Page {
        start,
        end: start + bytes.len() as u64,
        size,
        text: shown(&String::from_utf8_lossy(&bytes)),
        parts: 1,
    })
}

pub fn diff(site: &Site, query: &Query) -> Result<Reply> {
    let Event::AgentFinished { work, .. } = event(site, query)? else {
        bail!("that entry has no diff");
    };
    let patch = (site.repo.patch(&work.base.tree, &work.tree, &[]))
        .context("cannot show this work; git may have pruned it")?;
    let start = &patch[..patch.floor_char_boundary(DIFF_LIMIT)];
    json(&json!({
        "text": shown(start),
        "is_cut": start.len() < patch.len(),
        "command": format!("git diff {} {}", work.base.tree.short(), work.tree.short()),
    }))
}

pub fn screenshot(site: &Site, query: &Query) -> Result<Reply> {
    let Event::Checked(evidence) = event(site, query)? else {
        bail!("that entry has no screenshots");
    };
    let path = evidence.screenshots.get(query.required::<usize>("part")?);
    let bytes = path.and_then(|path| std::fs::read(path).ok());
    Ok(reply("image/png", bytes.context(GONE)?))
}

fn shown(text: &str) -> String {
    scan::hide(&text::plain(text)).into()
}
