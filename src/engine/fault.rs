//! Failures of the engine, which are never the task's fault.

use std::fmt;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use regex::{Regex, RegexSet};
use serde::{Deserialize, Serialize};

use super::cli::Cli;
use super::reset;
use super::step::printable;

/// Each holds the whole message: what happened in the CLI's own words, then a `help:` line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Login(String),
    /// A subscription or a quota is used up for now.
    Limit {
        message: String,
        /// `None` if the CLI gives no time.
        resets: Option<Timestamp>,
    },
    /// A limit that no wait lifts: credit is used up, or an administrator has set a cap.
    NoCredit(String),
    /// Overload, a rate limit, a server error or a dropped stream: worth another try soon.
    Transient(String),
    /// The agent cannot be launched, or refuses its options or its model.
    Unusable(String),
    /// A CLI ended without its end event, for no known reason.
    Crash(String),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Fault::*;
        let (Login(text)
        | Limit { message: text, .. }
        | NoCredit(text)
        | Transient(text)
        | Unusable(text)
        | Crash(text)) = self;
        f.write_str(text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Login,
    /// With the reset, if a field gives it.
    Limit(Option<Timestamp>),
    NoCredit,
    Transient,
    Unusable,
    Overflow,
    /// The agent ran out of output, turns or budget. That is an ordinary end of an attempt.
    Exhausted,
}

/// How CLIs word their errors. The first match wins: a used-up quota is also an HTTP 429.
const WORDINGS: &[(Cause, &str)] = &[
    (
        Cause::NoCredit,
        r"spend cap|out of credits|credit balance is too low|insufficient[ _](balance|credits|quota)|usage allocation has been disabled|quota exceeded\. check your plan|exceeded your current quota",
    ),
    (
        Cause::Limit(None),
        r"(hit|reached) your [^.\n]{0,40}limit|usage[ _]limit[ _]reached|(quota|usage) exceeded|out of extra usage|spendLimitHit|TerminalQuotaError|exhausted your (capacity|daily quota)|quota exhausted|Throttling\.AllocationQuota",
    ),
    (
        Cause::Login,
        r"not logged in|please run /login|invalid api key|oauth token (has expired|revoked)|token could not be refreshed|failed to authenticate|authentication required|(missing|incorrect) api key|api key (is )?(missing|not valid|invalid|expired)|set an auth method|no auth type is selected|oauth free tier was discontinued",
    ),
    (
        Cause::Overflow,
        r"prompt is too long|context window|context_length_exceeded|maximum context length|exceeds the maximum number of tokens|range of input length",
    ),
    (Cause::Exhausted, r"output token maximum"),
    (
        Cause::Transient,
        r"overloaded|high demand|at capacity|no capacity available|resource_exhausted|temporarily limiting|rate limit reached|stream disconnected|connection (error|failed|refused|reset|closed)|unable to connect|error sending request|waiting for network|request timed out",
    ),
];

impl Cause {
    /// Reads an error event or standard error. Never give it an agent's prose or a tool's output.
    pub fn of_error(text: &str) -> Option<Cause> {
        static WORDING: LazyLock<RegexSet> = LazyLock::new(|| {
            RegexSet::new(WORDINGS.iter().map(|(_, words)| format!("(?i){words}")))
                .expect("the wordings are valid")
        });
        static STATUS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:status:? |API Error: |rejected \(|"code": ?)([45][0-9]{2})"#)
                .expect("it is valid")
        });
        let by_wording = WORDING.matches(text).into_iter().next();
        by_wording
            .map(|index| WORDINGS[index].0)
            .or_else(|| Cause::of_status(STATUS.captures(text)?[1].parse().ok()?))
    }

    pub fn of_status(status: u64) -> Option<Cause> {
        match status {
            401 => Some(Cause::Login),
            402 => Some(Cause::NoCredit),
            403 | 404 => Some(Cause::Unusable),
            408 | 409 | 429 | 500..=599 => Some(Cause::Transient),
            _ => None,
        }
    }

    pub fn fault(self, cli: &dyn Cli, words: &str) -> Option<Fault> {
        // A reset is looked for after each lead, which in a whole long text would be quadratic.
        let start = &words[..words.floor_char_boundary(8000)];
        let stated = || reset::read(start, Timestamp::now(), &TimeZone::system());
        let resets = match self {
            Cause::Limit(resets) => resets.or_else(stated),
            Cause::NoCredit => stated(),
            _ => None,
        };
        let (name, words) = (cli.name(), printable(words, 2000));
        Some(match self {
            Cause::Login => Fault::Login(format!(
                "{name} could not log in: {words}\nhelp: {}",
                cli.login_help()
            )),
            Cause::NoCredit if resets.is_none() => Fault::NoCredit(format!(
                "{name} has no credit left: {words}\nhelp: add credit or raise the account's cap, or choose another engine with --engine"
            )),
            Cause::Limit(_) | Cause::NoCredit => Fault::Limit {
                message: format!(
                    "{name} reached a usage limit: {words}\nhelp: run again once the limit is lifted, or choose another engine with --engine"
                ),
                resets,
            },
            Cause::Transient => Fault::Transient(format!(
                "{name} got no answer from its provider: {words}\nhelp: check the network and the provider's status, then run again"
            )),
            Cause::Unusable => Fault::Unusable(format!(
                "{name} cannot work as it is set up: {words}\nhelp: check the model's name, and that `{}` is up to date and works by itself",
                cli.programs()[0]
            )),
            Cause::Overflow | Cause::Exhausted => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Cause::{self, *};

    #[test]
    fn errors_are_read_by_wording_then_status() {
        for (text, cause) in [
            (
                "You’ve hit your usage limit. Try again at 9 PM.",
                Some(Limit(None)),
            ),
            (
                "You've hit your org's monthly usage limit",
                Some(Limit(None)),
            ),
            ("You've hit your limit · resets 5pm", Some(Limit(None))),
            (
                "Claude AI usage limit reached|1800000000",
                Some(Limit(None)),
            ),
            (
                "status 429: Quota exceeded. Check your plan",
                Some(NoCredit),
            ),
            ("You hit your spend cap", Some(NoCredit)),
            ("Your access token could not be refreshed", Some(Login)),
            ("unexpected status 401 Unauthorized", Some(Login)),
            ("exceeded retry limit, last status: 429", Some(Transient)),
            ("API Error: Request rejected (429)", Some(Transient)),
            ("API Error: 500", Some(Transient)),
            ("stream disconnected before completion", Some(Transient)),
            ("unexpected status 404 Not Found", Some(Unusable)),
            ("API Error: 400 Prompt is too long", Some(Overflow)),
            ("panicked at src/main.rs:429:5", None),
        ] {
            assert_eq!(Cause::of_error(text), cause, "{text}");
        }
    }
}
