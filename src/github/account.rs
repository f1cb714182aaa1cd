//! Which GitHub to talk to, and with which token.

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::project::HostPattern;

const PUBLIC_HOST: &str = "github.com";
/// A locked keyring makes `gh` wait for a person.
const GH_TIME_LIMIT: Duration = Duration::from_secs(20);

/// It has no `Debug`, so that the token cannot be printed by accident.
#[derive(Clone)]
pub struct Account {
    /// Without a final slash.
    pub api: String,
    /// Where the repositories are.
    pub host: String,
    pub(super) token: String,
    /// The variable or the command that gave the token.
    pub(super) source: &'static str,
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?.trim().to_owned();
    (!value.is_empty()).then_some(value)
}

impl Account {
    pub fn find() -> Result<Account> {
        let api = variable("GITHUB_API_URL")
            .unwrap_or_else(|| api_of(variable("GH_HOST").as_deref().unwrap_or(PUBLIC_HOST)));
        let host = HostPattern::of_url(&api).filter(|_| crate::project::is_url(&api));
        let host = host.with_context(|| {
            format!("{api:?} is not the address of an API\nhelp: set GITHUB_API_URL to one such as https://HOST/api/v3, or GH_HOST to the host alone")
        })?;
        let host = host.to_string();
        let host = host.strip_prefix("api.").unwrap_or(&host).to_owned();

        let names = ["GH_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];
        let mut names = names.into_iter().skip(usize::from(host == PUBLIC_HOST));
        let (source, token) = (names.find_map(|name| Some((name, variable(name)?))))
            .or_else(|| Some(("`gh auth token`", ask_gh(&host)?)))
            .with_context(|| {
                format!("found no token for {host}\nhelp: set GH_TOKEN, or run `gh auth login`")
            })?;
        ensure!(
            token.bytes().all(|byte| byte.is_ascii_graphic()),
            "what {source} holds is not a token\nhelp: a token is one word, with no spaces"
        );
        Ok(Account {
            api: api.trim_end_matches('/').into(),
            host,
            token,
            source,
        })
    }

    /// Takes up a token that `gh` has renewed, and says whether there was one.
    pub(super) fn renew(&mut self) -> bool {
        let fresh = Account::find().ok().filter(|it| it.token != self.token);
        fresh.map(|fresh| *self = fresh).is_some()
    }

    pub fn mask(&self, text: &str) -> String {
        crate::scan::Mask::new([&self.token]).text(text).into()
    }
}

fn api_of(host: &str) -> String {
    match host == PUBLIC_HOST || host.ends_with(".ghe.com") {
        true => format!("https://api.{host}"),
        false => format!("https://{host}/api/v3"),
    }
}

/// Not a supervised job, because a job's output goes to a log.
fn ask_gh(host: &str) -> Option<String> {
    let mut gh = Command::new("gh")
        .args(["auth", "token", "--hostname", host])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let (mut output, (sender, receiver)) = (gh.stdout.take()?, mpsc::channel());
    std::thread::spawn(move || {
        let mut token = String::new();
        let _ = output.read_to_string(&mut token);
        sender.send(token.trim().to_owned())
    });
    let token = receiver.recv_timeout(GH_TIME_LIMIT);
    let _ = gh.kill();
    let _ = gh.wait();
    token.ok().filter(|token| !token.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_host_has_its_api() {
        assert_eq!(api_of("github.com"), "https://api.github.com");
        assert_eq!(api_of("acme.ghe.com"), "https://api.acme.ghe.com");
        assert_eq!(api_of("git.example"), "https://git.example/api/v3");
    }
}
