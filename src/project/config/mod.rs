//! `.ralph/config.json`. The doc comments on its fields become the published schema.

mod mistakes;
mod scan;
mod security;
mod skills;
mod team;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Component, Path};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::GateKind;
use crate::text::mistyped;

pub use scan::{SarifScanner, ScanConfig};
pub use security::{HostPattern, SecurityConfig, SecurityMode};
pub use skills::SkillsConfig;
pub use team::{DeployConfig, NotifyConfig};

const MAX_BYTES: usize = 256 * 1024;

/// Settings for Ralph. Every key is optional, and command-line flags override them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, title = "Ralph configuration")]
pub struct Config {
    /// The coding agent.
    pub engine: EngineConfig,
    /// The checks that work must pass to land.
    pub verification: Verification,
    /// What agents, set-up commands and checks may reach.
    pub security: SecurityConfig,
    /// How the copies of the project that agents and checks use are prepared.
    pub workspace: WorkspaceConfig,
    /// How you hear of what needs you.
    pub notify: NotifyConfig,
    /// What `ralph deploy` runs, for each environment.
    pub deploy: BTreeMap<String, DeployConfig>,
    /// Which skills can be run, and are offered to agents.
    pub skills: SkillsConfig,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct EngineConfig {
    /// The agent CLI, such as "claude" or "codex".
    #[serde(deserialize_with = "unless_blank")]
    pub name: Option<String>,
    /// The model, as that CLI names it.
    #[serde(deserialize_with = "unless_blank")]
    pub model: Option<String>,
    /// The model for a task's last fix, if it is to be a stronger one.
    pub last_fix_model: Option<String>,
    /// Agent CLIs that take over, in this order, during a limit or after a failed login.
    pub fallback: Vec<String>,
    /// The longest that one attempt may take.
    #[serde(deserialize_with = "time_limit")]
    #[schemars(with = "TimeLimit", extend("default" = "60m"))]
    pub timeout: Duration,
    /// The longest that an agent may go without output.
    #[serde(deserialize_with = "time_limit")]
    #[schemars(with = "TimeLimit", extend("default" = "15m"))]
    pub idle_timeout: Duration,
}

impl Default for EngineConfig {
    fn default() -> Self {
        EngineConfig {
            name: None,
            model: None,
            last_fix_model: None,
            fallback: Vec::new(),
            timeout: Duration::from_mins(60),
            idle_timeout: Duration::from_mins(15),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct Verification {
    /// The command for gate 1.
    pub lint: Option<String>,
    /// The command for gate 2.
    pub types: Option<String>,
    /// The command for gate 3.
    pub test: Option<String>,
    /// The command that builds the project.
    pub build: Option<String>,
    /// Whether a second agent reviews work that passed its gates.
    pub review: bool,
    /// The reviewer's agent CLI.
    #[serde(deserialize_with = "unless_blank")]
    pub review_engine: Option<String>,
    /// The reviewer's model.
    #[serde(deserialize_with = "unless_blank")]
    pub review_model: Option<String>,
    /// The longest that one check or set-up command may take.
    #[serde(deserialize_with = "time_limit")]
    #[schemars(with = "TimeLimit", extend("default" = "20m"))]
    pub timeout: Duration,
    /// Gates not to run: lint (1), types (2), test (3), visual (5), build, or a custom gate's name.
    #[serde(deserialize_with = "gate_names")]
    #[schemars(with = "Vec<GateName>")]
    pub skip_gates: Vec<String>,
    /// Whether a monorepo's checks run only for the packages that a change can affect.
    pub affected_only: bool,
    /// More commands that must pass.
    pub custom_gates: Vec<CustomGate>,
    /// Gate 5, which loads the project's pages in a browser.
    pub visual: VisualConfig,
}

impl Default for Verification {
    fn default() -> Self {
        Verification {
            lint: None,
            types: None,
            test: None,
            build: None,
            review: true,
            review_engine: None,
            review_model: None,
            timeout: Duration::from_mins(20),
            skip_gates: Vec::new(),
            affected_only: true,
            custom_gates: Vec::new(),
            visual: VisualConfig::default(),
        }
    }
}

impl Verification {
    /// Whether the gate is skipped. Skipping `test` also skips `test (web)`.
    pub fn skips(&self, gate_name: &str) -> bool {
        let names = |skipped: &String| skipped == gate_name || skipped == family(gate_name);
        self.skip_gates.iter().any(names)
    }

    pub(super) fn command(&self, kind: GateKind) -> Option<&str> {
        match kind {
            GateKind::Lint => self.lint.as_deref(),
            GateKind::Types => self.types.as_deref(),
            GateKind::Test => self.test.as_deref(),
            GateKind::Build => self.build.as_deref(),
            GateKind::Custom => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct CustomGate {
    /// The name in reports and in skip_gates.
    pub name: String,
    /// A shell command that passes by exiting with 0.
    pub command: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct VisualConfig {
    /// A shell command that starts the app on $PORT.
    #[serde(deserialize_with = "unless_blank")]
    pub serve: Option<String>,
    /// The address of the app.
    #[serde(deserialize_with = "unless_blank")]
    pub url: Option<String>,
    /// The paths to load, such as "/" and "/settings".
    pub pages: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct WorkspaceConfig {
    /// A shell command that installs dependencies, in place of the detected one; "" for none.
    pub setup: Option<String>,
    /// Files that git ignores and checks need, as relative paths inside the project.
    #[serde(deserialize_with = "inner_paths")]
    pub copy: Vec<String>,
}

impl Config {
    /// Where the file is, from the folder that it configures.
    pub const PATH: &str = ".ralph/config.json";

    /// Reads the config of `dir`, if it has one.
    pub fn load(dir: &Path) -> Result<Option<Config>> {
        let path = dir.join(Config::PATH);
        let (name, mut bytes) = (path.display(), Vec::new());
        let read = |file: File| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
        match File::open(&path).and_then(read) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => {
                bail!("cannot read {name}: {error}\nhelp: make it a file that you can read")
            }
            Ok(length) => ensure!(
                length <= MAX_BYTES,
                "{name} is larger than 256 kB, the limit for a config\nhelp: move long commands to scripts"
            ),
        }
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        ensure!(
            !mistyped::is_binary(&text),
            "{name} {}\nhelp: save it in UTF-8",
            mistyped::NOT_TEXT
        );
        let config = mistakes::parse(&text).map_err(|mistake| mistake.report(&path, &text))?;
        Ok(Some(config))
    }

    /// The JSON Schema of the file.
    pub fn schema() -> Value {
        let settings = SchemaSettings::draft07().with(|it| it.inline_subschemas = true);
        let schema = settings.into_generator().into_root_schema_for::<Config>();
        let mut schema = schema.to_value();
        schema["properties"]["$schema"] = serde_json::json!({
            "description": "Where editors find this schema.",
            "type": "string",
        });
        schema
    }
}

/// The name of the built-in gate that a person means by a number or a word such as `tests`.
fn built_in_gate(word: &str) -> Option<&'static str> {
    match word.trim().to_lowercase().as_str() {
        "1" | "lint" => Some("lint"),
        "2" | "types" | "typecheck" => Some("types"),
        "3" | "test" | "tests" => Some("test"),
        "5" | "visual" => Some("visual"),
        "build" => Some("build"),
        _ => None,
    }
}

/// The name that stands for a gate and its like: `test` for `test (web)`, and for `tests` or `3`.
pub fn family(gate_name: &str) -> &str {
    let prefix = gate_name.split(" (").next().unwrap_or(gate_name);
    built_in_gate(prefix).unwrap_or(prefix)
}

/// Templates leave `""` where they mean the default.
fn unless_blank<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let text = Option::<String>::deserialize(input)?;
    Ok(text
        .map(|it| it.trim().to_owned())
        .filter(|it| !it.is_empty()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a time such as \"90s\" or \"20m\"")]
enum TimeLimit {
    /// A number with a unit, such as "90s", "20m" or "1h 30m".
    Text(String),
    /// Seconds.
    Seconds(f64),
}

fn time_limit<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let value = Value::deserialize(input)?;
    let in_seconds = |seconds| Duration::try_from_secs_f64(seconds).ok();
    let limit = match TimeLimit::deserialize(&value) {
        Ok(TimeLimit::Text(text)) => {
            // `30M` would be months.
            let text = text.trim().to_lowercase();
            (text.parse().ok()).map_or_else(|| humantime::parse_duration(&text).ok(), in_seconds)
        }
        Ok(TimeLimit::Seconds(seconds)) => in_seconds(seconds),
        Err(_) => None,
    };
    // The upper bound keeps deadlines from overflowing.
    let usable = |limit: &Duration| !limit.is_zero() && limit.as_secs() <= u32::MAX.into();
    limit.filter(usable).ok_or_else(|| {
        D::Error::custom(format!(
            "{value} is not a time limit\nhelp: write a time above zero, such as \"90s\" or \"20m\""
        ))
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a gate's name or number")]
enum GateName {
    Name(String),
    Number(u8),
}

fn gate_names<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let normalise = |gate| {
        let word = match gate {
            GateName::Name(name) => name,
            GateName::Number(number) => number.to_string(),
        };
        built_in_gate(&word).map_or(word, str::to_owned)
    };
    let gates = Vec::deserialize(input)?;
    Ok(gates.into_iter().map(normalise).collect())
}

/// Drops `./` and a trailing slash, which other code would have to allow for.
fn inner_paths<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let normalise = |path: String| {
        let parts = Path::new(&path).components();
        let parts = parts.filter(|part| *part != Component::CurDir);
        let names: Option<Vec<&str>> = parts
            .map(|part| match part {
                Component::Normal(name) if !name.eq_ignore_ascii_case(".git") => name.to_str(),
                _ => None,
            })
            .collect();
        match names {
            Some(names) if names.first().is_some_and(|name| *name != "~") => Ok(names.join("/")),
            _ => Err(D::Error::custom(format!(
                "cannot copy {path:?} into workspaces\n\
                 help: use a relative path inside the project, with no `..` or `.git`"
            ))),
        }
    };
    Vec::deserialize(input)?
        .into_iter()
        .map(normalise)
        .collect()
}
