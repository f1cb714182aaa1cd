//! Runs a deploy command, watches the result, and rolls back if it is unhealthy.

mod suggest;

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

pub use suggest::suggestion;

use crate::git::Oid;
use crate::process::{self, Cancel, Cancelled};
use crate::project::DeployConfig;
use crate::run::AuditLog;
use crate::sandbox::Widening;

const POLL: Duration = Duration::from_millis(500);
const REQUEST_LIMIT: Duration = Duration::from_secs(10);
const REDIRECTS: u32 = 5;

pub struct Deployment<'a> {
    pub name: &'a str,
    pub config: &'a DeployConfig,
    pub dir: PathBuf,
    pub commit: Oid,
    pub audit: AuditLog,
    pub cancel: &'a Cancel,
    pub tell: fn(&str),
}

/// What the user must have accepted, because it acts outside the sandbox.
pub fn widenings(name: &str, config: &DeployConfig) -> Vec<Widening> {
    let settings = [
        ("command", Some(&config.command)),
        ("health_url", config.health_url.as_ref()),
        ("rollback", config.rollback.as_ref()),
    ];
    let widening = |(key, value): (&str, Option<&String>)| {
        let (key, value) = (format!("deploy.{name}.{key}"), value?.clone());
        Some(Widening { key, value })
    };
    settings.into_iter().filter_map(widening).collect()
}

/// `prod`, `production`, `live`, and such as `prod-eu`.
pub fn is_production(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphabetic());
    words.any(|word| matches!(word, "prod" | "production" | "live"))
}

impl Deployment<'_> {
    /// Says whether the new version is up.
    pub fn run(&self) -> Result<bool> {
        let result = self.deploy();
        if result.as_ref().is_err_and(|error| error.is::<Cancelled>()) {
            self.record("interrupted; nothing was rolled back")?;
        }
        result
    }

    /// Writes to the audit log, and tells the user the same.
    pub fn record(&self, what: &str) -> Result<()> {
        (self.tell)(&format!("{}: {what}", self.name));
        let what = format!("{} {what}", self.commit);
        self.audit.write(self.name, "deploy", &what)
    }

    fn deploy(&self) -> Result<bool> {
        let has_succeeded = self.execute("the command", &self.config.command)?;
        // A command that failed may have changed nothing, and a rollback would then undo a good release.
        if self.is_healthy()? {
            self.record(if has_succeeded {
                "deployed"
            } else {
                "not deployed"
            })?;
            return Ok(has_succeeded);
        }
        self.record(match &self.config.rollback {
            None => "failed, and no rollback is configured",
            Some(rollback) if !self.execute("the rollback", rollback)? => {
                "failed, and so did the rollback"
            }
            Some(_) if self.is_healthy()? => "failed, and was rolled back",
            Some(_) => "failed, and is still unhealthy after the rollback",
        })?;
        Ok(false)
    }

    /// Not a supervised job: the command keeps the terminal, and a server that it starts lives on.
    fn execute(&self, role: &str, command: &str) -> Result<bool> {
        self.record(&format!("running {role}: {command}"))?;
        let deadline = Instant::now() + self.config.timeout;
        let mut child = Command::new("/bin/sh")
            .args(["-c", command])
            .current_dir(&self.dir)
            .env("RALPH_DEPLOY_ENV", self.name)
            .env("RALPH_COMMIT", self.commit.as_str())
            .spawn()
            .with_context(|| format!("cannot start {role}"))?;
        let status = loop {
            match child.try_wait()? {
                None if Instant::now() < deadline && self.cancel.sleep(POLL / 10) => {}
                status => break status,
            }
        };
        if status.is_none() {
            let tree = Vec::from_iter(process::descendants().map(|(pid, _)| pid));
            for pid in tree.into_iter().chain([Pid::from_child(&child)]) {
                let _ = kill_process(pid, Signal::TERM);
            }
        }
        ensure!(!self.cancel.is_cancelled(), Cancelled);
        self.record(&match status {
            Some(status) => format!("{role} ended with {status}"),
            None => format!("{role} timed out"),
        })?;
        Ok(status.is_some_and(|status| status.success()))
    }

    /// True also if there is no address to ask.
    fn is_healthy(&self) -> Result<bool> {
        let Some(url) = &self.config.health_url else {
            return Ok(true);
        };
        let patience = self.config.health_timeout;
        let agent = crate::http::agent(url, REQUEST_LIMIT.min(patience), REDIRECTS);
        let deadline = Instant::now() + patience;
        loop {
            let (is_healthy, answer) = match agent.get(url).call().map(|it| it.status()) {
                Ok(status) => (status.is_success(), format!("answered {status}")),
                Err(error) => (false, format!("gave no answer ({error})")),
            };
            if is_healthy || Instant::now() >= deadline {
                let verdict = if is_healthy { "healthy" } else { "unhealthy" };
                self.record(&format!("{verdict}: {url} {answer}"))?;
                return Ok(is_healthy);
            }
            ensure!(self.cancel.sleep(POLL), Cancelled);
        }
    }
}
