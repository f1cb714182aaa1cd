//! The ways in which a notice reaches people.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::Notice;
use crate::process::{Cancel, Job, shell_argv};
use crate::scan;
use crate::text;

const TIME_LIMIT: Duration = Duration::from_secs(10);
const SLACK_TRIES: u32 = 3;
/// The words are arguments, so they are never read as AppleScript.
const APPLESCRIPT: &str =
    "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";

pub enum Channel {
    /// `notify-send` or `osascript`.
    Desktop(PathBuf),
    /// The webhook's address, which is a secret.
    Slack(String),
    Command {
        command: String,
        dir: PathBuf,
    },
}

impl Channel {
    pub fn desktop() -> Option<Channel> {
        let is_mac = cfg!(target_os = "macos");
        let program = which::which(if is_mac { "osascript" } else { "notify-send" });
        program.ok().map(Channel::Desktop)
    }

    pub(super) fn send(&self, notice: &Notice, cancel: &Cancel) -> Result<()> {
        match self {
            Channel::Desktop(program) => {
                // A machine with the program and no desktop is nothing to warn of.
                let _ = run(desktop_argv(program, notice), "/".as_ref(), notice, cancel);
                Ok(())
            }
            Channel::Slack(url) => post(url, notice, cancel)
                .context("cannot notify Slack\nhelp: check --slack-webhook or SLACK_WEBHOOK_URL"),
            Channel::Command { command, dir } => {
                run(shell_argv(command), dir, notice, cancel).context("notify.command failed")
            }
        }
    }
}

/// Slack and desktops both read these three as markup.
fn escaped(words: &str) -> String {
    (words.replace('&', "&amp;").replace('<', "&lt;")).replace('>', "&gt;")
}

fn desktop_argv(program: &Path, notice: &Notice) -> Vec<std::ffi::OsString> {
    let heading = format!("Ralph: {}", notice.project);
    let mut lines = vec![notice.title.clone(), text::headline(&notice.evidence, 200)];
    lines.extend(notice.branch.iter().map(|it| format!("Branch: {it}")));
    lines.extend(notice.commands.iter().cloned());
    lines.retain(|line| !line.is_empty());
    let body = lines.join("\n");
    let arguments = match cfg!(target_os = "macos") {
        true => ["-e".into(), APPLESCRIPT.into(), heading, body],
        // It reads backslash escapes, with which a `<` could be spelt.
        false => {
            let body = escaped(&body).replace('\\', r"\\");
            ["--app-name=Ralph".into(), "--".into(), heading, body]
        }
    };
    let program = [program.into()].into_iter();
    program.chain(arguments.map(Into::into)).collect()
}

fn run(argv: Vec<std::ffi::OsString>, dir: &Path, notice: &Notice, cancel: &Cancel) -> Result<()> {
    let folder = tempfile::TempDir::with_prefix("ralph-notify-")?;
    let (input, log) = (folder.path().join("input"), folder.path().join("log"));
    std::fs::write(&input, serde_json::to_string(notice)? + "\n")?;
    let job = Job {
        argv,
        stdin: Some(input),
        ..Job::shell("", dir, &log, TIME_LIMIT)
    };
    let ending = job.run(cancel)?;
    let output = String::from_utf8_lossy(&std::fs::read(&log)?).into_owned();
    let output = scan::hide(&output);
    ensure!(
        ending.is_success(),
        "it {ending}: {}",
        text::headline(&output, 300)
    );
    Ok(())
}

/// All that is not Ralph's own stands in code, which nothing in it can end.
fn slack_text(notice: &Notice) -> String {
    let inert = |words: &str| escaped(words).replace('`', "ˋ").replace('@', "@\u{2060}");
    let block = |words: &str| format!("```\n{}\n```", inert(words));
    let (project, title) = (inert(&notice.project), inert(&notice.title));
    let mut parts = vec![format!("*Ralph* in `{project}`: `{title}`")];
    parts.extend((!notice.evidence.is_empty()).then(|| block(&notice.evidence)));
    parts.extend(
        notice
            .branch
            .iter()
            .map(|it| format!("Branch: `{}`", inert(it))),
    );
    parts.extend(notice.links.iter().take(20).map(|link| escaped(link)));
    parts.push(block(&notice.commands.join("\n")));
    parts.join("\n")
}

fn post(url: &str, notice: &Notice, cancel: &Cancel) -> Result<()> {
    ensure!(crate::project::is_url(url), "the webhook is not a URL");
    let body = json!({"text": slack_text(notice), "unfurl_links": false, "unfurl_media": false});
    let (agent, mut tries) = (crate::http::agent(url, TIME_LIMIT, 0), 0);
    loop {
        tries += 1;
        let request = agent.post(url).header("Content-Type", "application/json");
        let response = match request.send(body.to_string()) {
            Ok(response) => response,
            Err(error) => bail!("{}", error.to_string().replace(url, "the webhook")),
        };
        let status = response.status();
        let wait = response.headers().get("retry-after");
        let wait = wait.and_then(|wait| wait.to_str().ok()?.parse().ok());
        let wait = Duration::from_secs(wait.unwrap_or(1)).min(TIME_LIMIT);
        let may_pass = status.as_u16() == 429 || status.is_server_error();
        if !(may_pass && tries < SLACK_TRIES && cancel.sleep(wait)) {
            ensure!(status.is_success(), "it answered {status}");
            return Ok(());
        }
    }
}
