//! The MCP servers that a project declares in `.mcp.json`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use super::{environment, json};
use crate::process::Env;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Server {
    Local {
        command: String,
        #[serde(default)]
        args: Vec<String>,
        #[serde(default)]
        env: BTreeMap<String, String>,
    },
    Remote {
        #[serde(rename = "type", default = "http")]
        transport: String,
        url: String,
        #[serde(default)]
        headers: BTreeMap<String, String>,
    },
}

impl Server {
    /// With its variables filled in, for a CLI that has another syntax for them.
    pub fn expanded(mut self, changes: &Env) -> Server {
        let texts: Vec<&mut String> = match &mut self {
            Server::Local { command, args, env } => args
                .iter_mut()
                .chain(env.values_mut())
                .chain([command])
                .collect(),
            Server::Remote { url, headers, .. } => headers.values_mut().chain([url]).collect(),
        };
        for text in texts {
            *text = expand(text, changes);
        }
        self
    }
}

fn http() -> String {
    "http".into()
}

/// The servers of the nearest `.mcp.json` from `dir` up to the root of its repository.
///
/// What cannot be read is left out: an agent may have broken the file, and the agent that is to
/// repair it must still start.
pub fn servers(dir: &Path) -> BTreeMap<String, Server> {
    let levels = dir
        .ancestors()
        .position(|folder| folder.join(".git").exists());
    let mut folders = dir.ancestors().take(levels.unwrap_or(0) + 1);
    let file = folders.find_map(|folder| json::read_text(&folder.join(".mcp.json")));
    let config = file.and_then(|text| json::parse(&text)).unwrap_or_default();
    let entries = config["mcpServers"].as_object().into_iter().flatten();
    entries
        .filter(|(name, entry)| !name.is_empty() && entry["disabled"] != true)
        .filter(|(_, entry)| !entry.to_string().contains("\\u0000"))
        .filter_map(|(name, entry)| Some((plain_name(name), Server::deserialize(entry).ok()?)))
        .collect()
}

/// A name that every CLI accepts.
fn plain_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Fills in `${NAME}` and `${NAME:-default}`, as Claude Code does by itself.
pub fn expand(text: &str, changes: &Env) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{([A-Za-z0-9_]+)(?::-([^}]*))?\}").expect("it is valid"));
    let fill = |found: &Captures| {
        let default = found.get(2).map_or(&found[0], |default| default.as_str());
        environment::value_of(&found[1], changes).unwrap_or_else(|| default.into())
    };
    VARIABLE.replace_all(text, fill).into_owned()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_package_gets_the_usable_servers_of_its_repository() {
        let outer = tempfile::tempdir().unwrap();
        let (root, package) = (outer.path().join("repo"), outer.path().join("repo/web"));
        fs::create_dir_all(root.join(".git")).unwrap();
        fs::create_dir_all(&package).unwrap();
        let config = "\u{feff}{\"mcpServers\": { // ours\r\n\"a.b\": {\"command\": \"x\"}, \"docs\": {\"url\": \"u\"}, \"bad\": {\"args\": 1},}}";
        fs::write(outer.path().join(".mcp.json"), config).unwrap();
        assert!(servers(&package).is_empty());
        fs::write(root.join(".mcp.json"), config).unwrap();
        assert_eq!(
            servers(&package).keys().collect::<Vec<_>>(),
            ["a_b", "docs"]
        );
        fs::write(root.join(".mcp.json"), "{\"mcpServers\": {").unwrap();
        assert!(servers(&package).is_empty());
    }

    #[test]
    fn variables_are_filled_in() {
        let env = vec![environment::set("A", "1"), ("B".into(), None)];
        assert_eq!(expand("${A} ${B:-2} ${B} $A", &env), "1 2 ${B} $A");
    }
}
