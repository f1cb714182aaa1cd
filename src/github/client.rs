//! Requests, with the waits and retries that GitHub's docs ask for.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use http::{HeaderMap, Method, Request};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Account;
use crate::process::{Cancel, Cancelled};
use crate::text;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const BODY_LIMIT: u64 = 64 << 20;
const PAGE_LIMIT: usize = 500;
/// Tries during an outage, the first wait between them, and waits for one request's rate limit.
const TRIES: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LIMIT_WAITS: u32 = 5;
/// Writes that follow each other faster set off the secondary limit.
const WRITE_GAP: Duration = Duration::from_secs(1);
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// GitHub cannot serve now, and may later.
#[derive(Debug, thiserror::Error)]
#[error("{0}\nhelp: nothing is lost; run the same command again later")]
pub struct Outage(String);

/// A request got no clear answer, so it may or may not have taken effect.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Unanswered(String);

pub struct Client {
    account: RefCell<Account>,
    agent: ureq::Agent,
    max_wait: Duration,
    pub cancel: Cancel,
    /// Tells the user of a wait.
    announce: fn(&str),
    last_write: Cell<Option<Instant>>,
}

struct Answer {
    status: u16,
    headers: HeaderMap,
    body: Value,
}

impl Client {
    pub fn new(account: Account, max_wait: Duration, cancel: &Cancel, announce: fn(&str)) -> Self {
        Client {
            agent: crate::http::agent(&account.api, TIME_LIMIT, 0),
            account: RefCell::new(account),
            max_wait,
            cancel: cancel.clone(),
            announce,
            last_write: Cell::new(None),
        }
    }

    pub fn account(&self) -> Account {
        self.account.borrow().clone()
    }

    pub fn encoded(part: &str) -> String {
        utf8_percent_encode(part, IN_QUERY).to_string()
    }

    /// `None` if there is no such thing, or the token may not see it.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let url = self.url(path);
        let answer = self.persist(|| self.send(Method::GET, &url, None))?;
        match answer.status {
            404 | 410 => Ok(None),
            _ => self.read(path, answer).map(Some),
        }
    }

    /// Every page of a list.
    pub fn list<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<Vec<T>> {
        let pair = |(key, value): &(&str, &str)| format!("&{key}={}", Client::encoded(value));
        let query: String = query.iter().map(pair).collect();
        let (mut url, mut items) = (self.url(path) + "?per_page=100" + &query, Vec::new());
        for _ in 0..PAGE_LIMIT {
            let answer = self.persist(|| self.send(Method::GET, &url, None))?;
            let next = answer.next_page();
            items.extend(self.read::<Vec<T>>(path, answer)?);
            match next {
                Some(next) => url = next,
                None => return Ok(items),
            }
        }
        bail!("{path} has more than {PAGE_LIMIT} pages\nhelp: narrow it with --github-label")
    }

    pub fn update(&self, path: &str, body: &Value) -> Result<()> {
        let answer = self.persist(|| self.write(Method::PATCH, path, body))?;
        self.read::<Value>(path, answer).map(drop)
    }

    /// A request that fails may still have gone through, so `find` looks before each new try.
    pub fn create_once<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &Value,
        mut find: impl FnMut() -> Result<Option<T>>,
    ) -> Result<T> {
        let mut is_retry = false;
        self.persist(|| {
            if std::mem::replace(&mut is_retry, true)
                && let Some(found) = find()?
            {
                return Ok(found);
            }
            self.read(path, self.write(Method::POST, path, body)?)
        })
    }

    /// The `data` of a GraphQL query, which is null where the server has no GraphQL.
    pub fn query(&self, query: &str, variables: Value) -> Result<Value> {
        let api = self.url("");
        let url = format!("{}/graphql", api.strip_suffix("/v3").unwrap_or(&api));
        let body = json!({"query": query, "variables": variables});
        let answer = self.persist(|| self.send(Method::POST, &url, Some(&body)))?;
        if answer.status == 404 {
            return Ok(Value::Null);
        }
        let mut body: Value = self.read("/graphql", answer)?;
        ensure!(
            body["errors"].is_null(),
            "GitHub refused a query: {}",
            text::headline(&body["errors"].to_string(), 300)
        );
        Ok(body["data"].take())
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.account.borrow().api)
    }

    fn sleep(&self, time: Duration) -> Result<()> {
        ensure!(self.cancel.sleep(time), Cancelled);
        Ok(())
    }

    fn persist<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let mut tries = 0;
        loop {
            tries += 1;
            match attempt() {
                Err(error) if error.is::<Unanswered>() && tries == TRIES => {
                    return Err(Outage(format!("{error}, on each of {TRIES} tries")).into());
                }
                Err(error) if error.is::<Unanswered>() => {
                    self.sleep(FIRST_WAIT * (1 << (tries - 1)))?
                }
                result => return result,
            }
        }
    }

    fn write(&self, method: Method, path: &str, body: &Value) -> Result<Answer> {
        let since = self.last_write.get().map_or(WRITE_GAP, |at| at.elapsed());
        self.sleep(WRITE_GAP.saturating_sub(since))?;
        let answer = self.send(method, &self.url(path), Some(body));
        self.last_write.set(Some(Instant::now()));
        answer
    }

    /// Sits out rate limits, follows a repository that has moved, and renews the token.
    fn send(&self, method: Method, url: &str, body: Option<&Value>) -> Result<Answer> {
        let (mut url, mut waits, mut detours) = (url.to_owned(), 0, 0);
        loop {
            let answer = self.exchange(&method, &url, body)?;
            if let Some(wait) = answer.rate_limit(waits, Timestamp::now()) {
                let time = humantime::format_duration(wait);
                if waits == LIMIT_WAITS || wait > self.max_wait {
                    bail!(Outage(format!("GitHub's rate limit holds for {time} more")));
                }
                (self.announce)(&format!("waiting {time} for GitHub's rate limit"));
                self.sleep(wait)?;
                waits += 1;
                continue;
            }
            detours += 1;
            match (answer.status, answer.header("location")) {
                (301 | 302 | 307 | 308, Some(moved)) if detours < TRIES => url = moved.into(),
                (401, _) if detours < TRIES && self.account.borrow_mut().renew() => {}
                (status @ 500.., _) => bail!(Unanswered(format!("GitHub answered {status}"))),
                _ => return Ok(answer),
            }
        }
    }

    fn exchange(&self, method: &Method, url: &str, body: Option<&Value>) -> Result<Answer> {
        self.sleep(Duration::ZERO)?;
        let account = self.account();
        let origin = |url: &str| {
            let uri = url.parse::<http::Uri>().ok()?;
            Some((uri.scheme()?.clone(), uri.authority()?.clone()))
        };
        ensure!(
            origin(url) == origin(&account.api),
            "{} sends Ralph on to another host, which must not get your token\nhelp: set GITHUB_API_URL to the API's own address",
            account.api
        );
        let request = Request::builder()
            .method(method)
            .uri(url)
            .header("Accept", "application/vnd.github+json")
            .header("X-GitHub-Api-Version", "2022-11-28")
            .header("Authorization", format!("Bearer {}", account.token));
        let response = match body {
            None => self.agent.run(request.body(())?),
            Some(body) => {
                let request = request.header("Content-Type", "application/json");
                self.agent.run(request.body(body.to_string())?)
            }
        };
        let unanswered = |error| Unanswered(format!("no answer from {}: {error}", account.api));
        let (head, mut content) = response.map_err(unanswered)?.into_parts();
        let bytes = content.with_config().limit(BODY_LIMIT).read_to_vec();
        Ok(Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            body: serde_json::from_slice(&bytes.map_err(unanswered)?).unwrap_or_default(),
        })
    }

    fn read<T: DeserializeOwned>(&self, path: &str, answer: Answer) -> Result<T> {
        if !(200..300).contains(&answer.status) {
            return Err(self.refusal(path, &answer));
        }
        serde_json::from_value(answer.body).with_context(|| {
            format!("cannot read GitHub's answer for {path}\nhelp: see that GITHUB_API_URL and GH_HOST name a GitHub")
        })
    }

    fn refusal(&self, path: &str, answer: &Answer) -> Error {
        let (account, status) = (self.account(), answer.status);
        let details = answer.body["errors"].as_array().into_iter().flatten();
        let words = [&answer.body].into_iter().chain(details);
        let words: Vec<_> = words.filter_map(|it| it["message"].as_str()).collect();
        let words = text::headline(&account.mask(&words.join(": ")), 400);
        let source = account.source;
        let help = match status {
            401 => format!("the token from {source} is wrong or has expired; renew it"),
            403 | 404 => format!(
                "see that the token from {source} may write the repository's contents, issues and pull requests"
            ),
            _ => "put that right".into(),
        };
        anyhow!("GitHub answered {status} for {path}: {words}\nhelp: {help}, and run again")
    }
}

impl Answer {
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn next_page(&self) -> Option<String> {
        let mut links = self.header("link")?.split('<');
        let link = links.find(|link| link.contains(r#"rel="next""#))?;
        Some(link.split_once('>')?.0.into())
    }

    /// How long to wait, if this is a rate limit and `waits` have gone before.
    fn rate_limit(&self, waits: u32, now: Timestamp) -> Option<Duration> {
        let number = |name| self.header(name)?.trim().parse::<u64>().ok();
        let reset = number("x-ratelimit-reset")
            .filter(|_| number("x-ratelimit-remaining") == Some(0))
            .map(|reset| {
                reset
                    .saturating_sub(now.as_second().unsigned_abs())
                    .saturating_add(1)
            });
        let message = self.body["message"].as_str().unwrap_or_default();
        let is_limit = self.status == 429 || message.to_lowercase().contains("rate limit");
        let seconds = (number("retry-after").max(reset)).or(is_limit.then_some(60 << waits));
        seconds
            .filter(|_| matches!(self.status, 403 | 429))
            .map(Duration::from_secs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_limit_gets_the_wait_that_the_docs_give() {
        let wait = |status, headers: &[(&'static str, &str)], message: &str, waits| {
            let header = |&(name, value): &(&'static str, &str)| {
                (http::HeaderName::from_static(name), value.parse().unwrap())
            };
            let answer = Answer {
                status,
                headers: headers.iter().map(header).collect(),
                body: json!({"message": message}),
            };
            let now = Timestamp::from_second(1000).unwrap();
            answer.rate_limit(waits, now).map(|wait| wait.as_secs())
        };
        let spent = [
            ("x-ratelimit-remaining", "0"),
            ("x-ratelimit-reset", "1030"),
        ];
        let left = [
            ("x-ratelimit-remaining", "9"),
            ("x-ratelimit-reset", "1030"),
        ];
        assert_eq!(wait(403, &spent, "", 0), Some(31));
        assert_eq!(wait(200, &spent, "", 0), None);
        assert_eq!(wait(429, &[("retry-after", "7")], "", 0), Some(7));
        assert_eq!(wait(403, &left, "a secondary rate limit", 0), Some(60));
        assert_eq!(wait(403, &left, "a secondary rate limit", 2), Some(240));
        assert_eq!(wait(403, &left, "Resource not accessible", 0), None);
    }
}
