//! The servers in `.mcp.json`, and the edit that switches one's mode.
//!
//! A server that is not live has Ralph's relay as its command, and its own entry under `live`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::engine::McpServer;
use crate::text;
use crate::workspace::write_atomically;

const FILE: &str = ".mcp.json";
const RELAY: &str = "mcp-relay";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Live,
    Record,
    Replay,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Mode::Live => "live",
            Mode::Record => "record",
            Mode::Replay => "replay",
        }
    }
}

pub struct Entries {
    path: PathBuf,
    text: String,
    pub all: Vec<Entry>,
}

pub struct Entry {
    pub name: String,
    pub mode: Mode,
    /// The entry as it is when live.
    live: Value,
    pub tape: PathBuf,
}

impl Entry {
    pub fn is_disabled(&self) -> bool {
        self.live["disabled"] == true
    }

    pub fn server(&self) -> Result<McpServer> {
        (McpServer::deserialize(&self.live).ok())
            .with_context(|| format!("its entry in {FILE} has no valid `command` or `url`"))
    }
}

impl Entries {
    /// Of the nearest file from `dir` up to the root of its repository.
    pub fn find(dir: &Path) -> Result<Option<Entries>> {
        let top = dir.ancestors().position(|it| it.join(".git").exists());
        let mut homes = dir.ancestors().take(top.unwrap_or(0) + 1);
        let Some(home) = homes.find(|it| it.join(FILE).is_file()) else {
            return Ok(None);
        };
        let path = home.join(FILE).canonicalize()?;
        let cannot = || format!("cannot read {}\nhelp: correct the file", path.display());
        let text = fs::read_to_string(&path).with_context(cannot)?;
        let text = text.trim_start_matches('\u{feff}').to_owned();
        let config: Value =
            jsonc_parser::parse_to_serde_value(&text, &Default::default()).with_context(cannot)?;
        let describe = |(name, entry): (&String, &Value)| {
            let is_in = |mode: &Mode| entry["args"][0] == RELAY && entry["args"][1] == mode.name();
            let mode = [Mode::Record, Mode::Replay].into_iter().find(is_in);
            Entry {
                name: name.clone(),
                mode: mode.unwrap_or(Mode::Live),
                live: mode.map_or(entry, |_| &entry["live"]).clone(),
                tape: home.join(format!(".ralph/mcp/{}.jsonl", text::slug(name))),
            }
        };
        let all = config["mcpServers"].as_object().into_iter().flatten();
        let all = all.map(describe).collect();
        Ok(Some(Entries { path, text, all }))
    }

    pub fn get(&self, name: &str) -> Result<&Entry> {
        let names: Vec<_> = self.all.iter().map(|entry| &entry.name).collect();
        (self.all.iter().find(|entry| entry.name == name)).with_context(|| {
            let names = text::some_of(&names, 20);
            format!("{FILE} has no server {name:?}\nhelp: give --arg server=… one of: {names}")
        })
    }

    /// Going back to live gives the entry the very text that it had.
    pub fn switch(&self, entry: &Entry, mode: Mode) -> Result<()> {
        let parsed =
            jsonc_parser::parse_to_ast(&self.text, &Default::default(), &Default::default())?;
        let root = parsed.value.as_ref().and_then(ast::Value::as_object);
        let now = root.and_then(|root| root.get_object("mcpServers")?.get_object(&entry.name));
        let live = now.and_then(|now| match entry.mode {
            Mode::Live => Some(now),
            _ => now.get_object("live"),
        });
        let (now, live) = now.zip(live).with_context(|| {
            format!(
                "{:?} in {FILE} describes no server\nhelp: correct the file",
                entry.name
            )
        })?;
        let live = &self.text[live.start()..live.end()];
        let (arguments, env) = (json!([RELAY, mode, "--", entry.name]), &entry.live["env"]);
        // Some CLIs give a server only the variables that its entry names.
        let env = env.as_object().map(|_| format!(r#", "env": {env}"#));
        let replacement = match (mode, env.unwrap_or_default()) {
            (Mode::Live, _) => live.into(),
            (_, env) => {
                format!(r#"{{"command": "ralph", "args": {arguments}{env}, "live": {live}}}"#)
            }
        };
        let mut text = self.text.clone();
        text.replace_range(now.start()..now.end(), &replacement);
        write_atomically(&self.path, text.as_bytes())
    }
}
