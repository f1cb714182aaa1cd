//! Which issues have a commit of Ralph's.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;

use super::Team;
use crate::git::{Logged, Oid, text_fields};
use crate::run::Landing;

pub struct Landed {
    pub landing: Landing,
    pub time: Timestamp,
}

impl Team {
    /// Each issue's newest commit among `revisions`.
    pub(super) fn landed_in(&self, revisions: &[&str]) -> Result<BTreeMap<u64, Landed>> {
        let prefix = self.issue_prefix();
        let git = self
            .repo
            .git(&["log", "--no-show-signature", "--ignore-missing"]);
        let output = git
            .args(["--format=%H %ct %B%x00", "--reverse", "--encoding=UTF-8"])
            .args(["--fixed-strings", "--grep", &format!("Closes {prefix}")])
            .args(revisions)
            .args(["--"])
            .bytes()?;
        let read = |entry: String| {
            let (id, rest) = entry.trim_start().split_once(' ')?;
            let (time, message) = rest.split_once(' ')?;
            let landing = Landing::read(&Logged {
                id: Oid::new(id),
                message: message.into(),
            })?;
            let number = landing.identity.id.parse().ok()?;
            let time = Timestamp::from_second(time.parse().ok()?).ok()?;
            (landing.closes == Some(format!("{prefix}{number}")))
                .then_some((number, Landed { landing, time }))
        };
        Ok(text_fields(&output).filter_map(read).collect())
    }
}
