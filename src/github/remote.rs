//! The git remote that work is pushed to.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::{Client, Slug};
use crate::git::{Oid, Repo};
use crate::process::{Cancelled, Ending, GIT_LOCATION_VARIABLES, Job};
use crate::project::HostPattern;
use crate::text;

const TIME_LIMIT: Duration = Duration::from_mins(15);
/// Hands git the token from its environment, so that it is in no file and no command line.
const HELPER: &str = r#"!f() { echo username=x-access-token; echo "password=$GH_TOKEN"; }; f"#;

pub struct Remote {
    pub name: String,
    /// The repository that its address names, unless it is a folder.
    pub slug: Option<Slug>,
    /// `None` also for an SSH address, whose host may be an alias.
    pub https_host: Option<String>,
}

impl Remote {
    /// Ralph's copy of the remote's branches. The user's remote-tracking branches stay theirs.
    pub const COPY: &str = "refs/ralph/remote/";

    /// The remote of `wanted`, or else `origin`, or else the first.
    pub fn find(repo: &Repo, wanted: Option<&Slug>) -> Result<Option<Remote>> {
        let pattern = r"^remote\..*\.url$";
        let settings = repo.git(&["config", "--get-regexp", pattern]).optional()?;
        let remotes = settings
            .iter()
            .flat_map(|it| it.lines())
            .filter_map(|line| {
                let (name, url) = line.strip_prefix("remote.")?.split_once(".url ")?;
                let host = HostPattern::of_url(url).filter(|_| url.starts_with("https://"));
                Some(Remote {
                    name: name.into(),
                    slug: slug_in(url),
                    https_host: host.map(|host| host.to_string()),
                })
            });
        Ok(remotes.min_by_key(|remote| {
            let both = remote.slug.as_ref().zip(wanted);
            (!both.is_some_and(|(a, b)| a.is(b)), remote.name != "origin")
        }))
    }

    pub fn fetch(&self, repo: &Repo, client: &Client) -> Result<()> {
        let refspec = format!("+refs/heads/*:{}*", Remote::COPY);
        let options = "fetch --quiet --prune --no-prune-tags --no-tags --no-write-fetch-head \
                       --no-recurse-submodules --no-auto-maintenance --refmap=";
        self.git(repo, client, options, &refspec)
    }

    /// Where `branch` was at the last fetch.
    pub fn tip(&self, repo: &Repo, branch: &str) -> Result<Option<Oid>> {
        let commit = repo.commit(&format!("{}{branch}", Remote::COPY))?;
        Ok(commit.map(|commit| commit.id))
    }

    /// The branches that held `commit` at the last fetch.
    pub fn branches_with(&self, repo: &Repo, commit: &Oid) -> Result<Vec<String>> {
        let git = repo.git(&["for-each-ref", "--format=%(refname:lstrip=3)", "--contains"]);
        let names = git.args([commit.as_str(), Remote::COPY]).text()?;
        Ok(names.lines().map(Into::into).collect())
    }

    /// Never by force.
    pub fn push(&self, repo: &Repo, client: &Client, commit: &Oid, branch: &str) -> Result<()> {
        let options = "push --quiet --no-follow-tags --recurse-submodules=no";
        self.git(
            repo,
            client,
            options,
            &format!("{commit}:refs/heads/{branch}"),
        )
    }

    fn git(&self, repo: &Repo, client: &Client, options: &str, refspec: &str) -> Result<()> {
        let (account, log) = (client.account(), tempfile::NamedTempFile::new()?);
        let helper = format!("credential.https://{}.helper", account.host);
        let settings = [
            "core.hooksPath=/dev/null".into(),
            // Else a helper of the user's would store the token.
            format!("{helper}="),
            format!("{helper}={HELPER}"),
        ];
        let settings = settings.iter().flat_map(|setting| ["-c", setting]);
        let words = (["git"].into_iter().chain(settings))
            .chain(options.split_whitespace())
            .chain(["--", &self.name, refspec]);
        let mut job = Job::shell("", &repo.root, log.path(), TIME_LIMIT);
        job.argv = words.map(Into::into).collect();
        job.env = Vec::from_iter(GIT_LOCATION_VARIABLES.iter().map(|it| (it.into(), None)));
        job.env.extend([
            ("GIT_TERMINAL_PROMPT".into(), Some("0".into())),
            ("GH_TOKEN".into(), Some(account.token.clone().into())),
        ]);
        let ending = job.run(&client.cancel)?;
        ensure!(ending != Ending::Cancelled, Cancelled);
        let output = String::from_utf8_lossy(&std::fs::read(log.path())?).into_owned();
        let (verb, name) = (options.split(' ').next().unwrap_or_default(), &self.name);
        ensure!(
            ending.is_success(),
            "git {verb} {name} {ending}: {}\nhelp: nothing is lost; run again when `git {verb} {name}` works",
            text::headline(&account.mask(&output), 600)
        );
        Ok(())
    }
}

fn slug_in(url: &str) -> Option<Slug> {
    let path = match url.split_once("://") {
        Some(("file", _)) => return None,
        Some((_, rest)) => rest.split_once('/')?.1,
        None => url.split_once(':').filter(|it| !it.0.contains('/'))?.1,
    };
    let path = path.trim_matches('/');
    path.strip_suffix(".git").unwrap_or(path).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_name_their_repository_and_folders_none() {
        let name = |url| slug_in(url).map(|slug| slug.to_string());
        for url in [
            "git@host:o/r.git",
            "https://u:p@host/o/r/",
            "ssh://git@host:22/o/r.git",
        ] {
            assert_eq!(name(url).as_deref(), Some("o/r"), "{url}");
        }
        for url in ["/o/r.git", "../a:o/r", "file:///o/r.git"] {
            assert_eq!(name(url), None, "{url}");
        }
    }
}
