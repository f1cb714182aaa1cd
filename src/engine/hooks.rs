//! What the CLIs' settings for hooks have in common.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::cli::Launch;
use crate::sandbox::Hook;

/// Has `hook` run at `event` for every tool, beside the hooks that `settings` has. `timeout` is
/// in the CLI's own unit.
pub fn add(settings: &mut Value, event: &str, hook: &Hook, timeout: u128) {
    let entry = json!({
        "matcher": ".*",
        "hooks": [{"type": "command", "command": hook.command, "timeout": timeout}],
    });
    let list = at(settings, &["hooks", event]);
    let mut entries = list.as_array().cloned().unwrap_or_default();
    entries.push(entry);
    *list = entries.into();
}

/// The value at `path`. Whatever is no object on the way there becomes one.
pub fn at<'a>(settings: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(settings, |value, key| {
        if !value.is_object() {
            *value = json!({});
        }
        &mut value[key]
    })
}

/// Fails if the user's arguments hold one of `switches`, whose words may also be joined by `=`.
pub fn refuse_arguments(launch: &Launch, switches: &[&str]) -> Result<()> {
    let words = launch.arguments.iter().map(|word| word.to_string_lossy());
    let line = format!(" {} ", words.collect::<Vec<_>>().join(" ")).replace('=', " ");
    let is_given = |switch: &&&str| line.contains(&format!(" {} ", switch.replace('=', " ")));
    match switches.iter().find(is_given) {
        Some(switch) => bail!(
            "`{switch}` would turn off the hook that enforces the command policy\nhelp: leave it out of the engine's arguments"
        ),
        None => Ok(()),
    }
}
