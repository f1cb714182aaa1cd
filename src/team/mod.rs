//! What a run does on GitHub: it takes issues, opens pull requests, and asks for help.
//!
//! Nothing here keeps a record of its own. Each step compares git with GitHub and does what is
//! missing, so the next run completes whatever a crash or an outage has left.

mod closing;
mod escalation;
mod issue_text;
mod issues;
mod landed;
mod pulls;
mod receipt;
mod vouching;

use std::cell::OnceCell;

use anyhow::{Context, Result, ensure};

pub use issues::Selection;

use crate::git::{Oid, Repo};
use crate::github::{Client, Remote, Repository, Slug};
use crate::scan;

pub struct Team {
    repo: Repo,
    client: Client,
    remote: Option<Remote>,
    /// Where issues are.
    tracker: Site,
    /// Where pull requests go. It is another repository if the issues are kept apart from the code.
    code: Site,
    /// Says what was done, and what was left out.
    tell: Box<dyn Fn(&str)>,
}

struct Site {
    slug: Slug,
    facts: OnceCell<Repository>,
}

impl Site {
    fn new(slug: Slug) -> Site {
        let facts = OnceCell::new();
        Site { slug, facts }
    }

    fn path(&self, rest: &str) -> String {
        format!("/repos/{}{rest}", self.slug)
    }

    fn facts(&self, client: &Client) -> Result<&Repository> {
        if let Some(facts) = self.facts.get() {
            return Ok(facts);
        }
        let facts = client.get(&self.path(""))?.with_context(|| {
            format!(
                "{} has no repository {} that your token may see\nhelp: check the name and the token's access; GH_HOST selects GitHub Enterprise",
                client.account().host,
                self.slug
            )
        })?;
        Ok(self.facts.get_or_init(|| facts))
    }
}

impl Team {
    /// `named` is the repository of the issues, if the user has named one.
    pub fn new(
        repo: Repo,
        client: Client,
        named: Option<&Slug>,
        tell: Box<dyn Fn(&str)>,
    ) -> Result<Team> {
        let remote = Remote::find(&repo, named)?;
        let host = client.account().host;
        let is_elsewhere = |remote: &&Remote| {
            let is_stated = std::env::var_os("GITHUB_API_URL").is_some();
            !is_stated && remote.https_host.as_ref().is_some_and(|own| *own != host)
        };
        let from_remote = remote.as_ref().filter(|it| !is_elsewhere(it));
        let from_remote = from_remote.and_then(|remote| remote.slug.clone());
        let stated = || {
            let mut names = ["GH_REPO", "GITHUB_REPOSITORY"].into_iter();
            names.find_map(|name| std::env::var(name).ok()?.parse().ok())
        };
        let code = from_remote.or(named.cloned()).or_else(stated).with_context(|| {
            format!("no git remote names a repository on {host}\nhelp: add one with `git remote add origin URL`, or set GH_REPO to owner/repo; GH_HOST selects GitHub Enterprise")
        })?;
        Ok(Team {
            repo,
            client,
            remote,
            tracker: Site::new(named.unwrap_or(&code).clone()),
            code: Site::new(code),
            tell,
        })
    }

    /// Finds a wrong token or a missing remote before anything is spent.
    pub fn check_access(&self, pushes: bool) -> Result<()> {
        ensure!(
            !pushes || self.remote.is_some(),
            "there is no git remote to push to\nhelp: add one with `git remote add origin URL`"
        );
        self.tracker.facts(&self.client).map(drop)
    }

    /// Learns what the remote has now.
    pub fn fetch(&self) -> Result<()> {
        let remote = self.remote.as_ref();
        remote.map_or(Ok(()), |remote| remote.fetch(&self.repo, &self.client))
    }

    /// What comes before an issue's number in a commit or a pull request.
    fn issue_prefix(&self) -> String {
        match self.tracker.slug.is(&self.code.slug) {
            true => "#".into(),
            false => format!("{}#", self.tracker.slug),
        }
    }

    /// Whether `tip` is here, and has `commit`.
    fn holds(&self, tip: &Oid, commit: &Oid) -> Result<bool> {
        Ok(self.repo.commit(tip.as_str())?.is_some()
            && (self.repo.merge_base(tip, commit)?).is_some_and(|fork| fork.id == *commit))
    }

    /// `text` without secrets, fit for others to read.
    fn masked(&self, text: &str) -> String {
        let text = self.client.account().mask(text);
        scan::hide(&text).into()
    }
}
