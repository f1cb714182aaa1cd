//! The `notify` and `deploy` sections.

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::{TimeLimit, time_limit, unless_blank};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct NotifyConfig {
    /// Whether to show notifications on the desktop.
    pub desktop: bool,
    /// A shell command that gets each notification as JSON on standard input.
    #[serde(deserialize_with = "unless_blank")]
    pub command: Option<String>,
}

impl Default for NotifyConfig {
    fn default() -> Self {
        NotifyConfig {
            desktop: true,
            command: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct DeployConfig {
    /// The shell command that deploys.
    #[serde(deserialize_with = "command")]
    pub command: String,
    /// An address that answers with 2xx when the deployment works.
    #[serde(default, deserialize_with = "address")]
    pub health_url: Option<String>,
    /// How long the deployment has to turn healthy.
    #[serde(default = "minutes::<1>", deserialize_with = "time_limit")]
    #[schemars(with = "TimeLimit", extend("default" = "60s"))]
    pub health_timeout: Duration,
    /// The shell command that undoes an unhealthy deployment.
    #[serde(default, deserialize_with = "unless_blank")]
    pub rollback: Option<String>,
    /// The longest that either command may take.
    #[serde(default = "minutes::<30>", deserialize_with = "time_limit")]
    #[schemars(with = "TimeLimit", extend("default" = "30m"))]
    pub timeout: Duration,
}

fn minutes<const N: u64>() -> Duration {
    Duration::from_mins(N)
}

fn command<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let mistake = "the command is empty\nhelp: write the shell command that deploys";
    unless_blank(input)?.ok_or_else(|| D::Error::custom(mistake))
}

fn address<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    match unless_blank(input)? {
        Some(url) if !crate::project::is_url(&url) => Err(D::Error::custom(format!(
            "{url:?} is not a URL\nhelp: start it with http:// or https://"
        ))),
        url => Ok(url),
    }
}
