//! Cursor: `cursor-agent -p --output-format stream-json`.

use anyhow::Result;
use serde_json::Value;

use super::cli::{Cli, Launch};
use super::environment::{self, value_of};
use super::needs::Survey;
use super::stream::{Event, Failure, content, count, text, tool_call};
use super::{Payer, Preflight, Request, Usage};
use crate::process::Env;

#[derive(Debug)]
pub(super) struct Cursor;

impl Cli for Cursor {
    fn name(&self) -> &'static str {
        "cursor"
    }

    fn programs(&self) -> Vec<&'static str> {
        vec!["cursor-agent", "agent"]
    }

    fn install_command(&self) -> &'static str {
        "curl https://cursor.com/install -fsS | bash"
    }

    fn login_help(&self) -> &'static str {
        "run `cursor-agent login` (or `agent login`), or set a valid CURSOR_API_KEY"
    }

    fn session_variables(&self) -> &'static [&'static str] {
        &["CURSOR_AGENT"]
    }

    fn status_arguments(&self) -> &'static [&'static str] {
        &["status"]
    }

    fn login(&self, status: &str) -> Option<Preflight> {
        let status = status.to_lowercase();
        if value_of("CURSOR_API_KEY", &Env::new()).is_some() {
            Some(Payer::ApiKey.into())
        } else if status.contains("not logged in") || status.contains("not authenticated") {
            None
        } else if status.contains("logged in") {
            Some(Payer::Subscription.into())
        } else {
            Some(Payer::Unknown.into())
        }
    }

    fn launch(&self, request: &Request, model: Option<&str>) -> Result<Launch> {
        let mut launch = Launch::default();
        launch.add(["-p", "--output-format", "stream-json", "--trust"]);
        launch.add(model.into_iter().flat_map(|model| ["--model", model]));
        if request.role.is_read_only() {
            launch.add(["--mode", "ask"]);
        } else {
            launch.add(["--force", "--sandbox", "disabled", "--approve-mcps"]);
        }
        launch.point_at_images(request, None);
        Ok(launch)
    }

    /// Its hooks are read only from the user's home folder and the project.
    fn takes_hook(&self) -> bool {
        false
    }

    /// Its other events read the same as Claude Code's.
    fn is_own(&self, line: &Value) -> bool {
        match text(&line["type"]) {
            "tool_call" | "thinking" => line["session_id"].is_string(),
            "result" => {
                line["duration_api_ms"].is_u64()
                    && line["num_turns"].is_null()
                    && line["total_cost_usd"].is_null()
            }
            _ => false,
        }
    }

    fn events(&self, line: &Value) -> Option<Vec<Event>> {
        Some(match text(&line["type"]) {
            // Some versions send a message in pieces.
            "assistant" => content(&line["message"])
                .into_iter()
                .map(|event| match event {
                    Event::Said(words) => Event::Piece(words),
                    other => other,
                })
                .collect(),
            "tool_call" if line["subtype"] == "started" => {
                Vec::from_iter(started(&line["tool_call"]))
            }
            "result" => result(line),
            _ => Vec::new(),
        })
    }

    fn survey(&self, survey: &mut Survey) {
        survey.hosts(&["*.cursor.sh"]);
        survey.urls_in(&["CURSOR_API_ENDPOINT"]);
        survey.tokens(&["CURSOR_API_KEY", "CURSOR_AUTH_TOKEN"]);
        let protected = [
            "agents",
            "cli-config.json",
            "commands",
            "extensions",
            "hooks",
            "hooks.json",
            "mcp.json",
            "rules",
            "skills",
        ];
        let own = environment::path("CURSOR_CONFIG_DIR", ".cursor", &survey.env);
        let shared = environment::path("XDG_CONFIG_HOME", ".config", &survey.env).join("cursor");
        survey.needs.keychain = true;
        survey.home("CURSOR_CONFIG_DIR", own, &[], &protected);
        survey.folder(shared, &["auth.json"], &["cli-config.json"]);
    }
}

/// `{"readToolCall": {"args": …}}`, or `{"function": {"name": …}}` for other tools.
fn started(call: &Value) -> Option<Event> {
    if let Some(name) = call["function"]["name"].as_str() {
        return tool_call(name, &Value::Null);
    }
    let mut entries = call.as_object()?.iter();
    entries.find_map(|(key, call)| tool_call(key.strip_suffix("ToolCall")?, &call["args"]))
}

fn result(line: &Value) -> Vec<Event> {
    let tokens = |key| count(&line["usage"][key]);
    let total = Event::Total {
        session: None,
        usage: Usage {
            input_tokens: tokens("inputTokens").saturating_add(tokens("cacheWriteTokens")),
            cached_tokens: tokens("cacheReadTokens"),
            output_tokens: tokens("outputTokens"),
            cost_usd: None,
            api_ms: line["duration_api_ms"].as_u64(),
        },
    };
    let words = text(&line["result"]);
    match line["is_error"] == true {
        true => vec![total, Event::Failed(Failure::from_words(words))],
        false => vec![total, Event::Recap(words.into()), Event::Completed(None)],
    }
}
