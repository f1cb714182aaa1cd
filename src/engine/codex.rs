//! Codex: `codex exec --json`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;
use toml::Table;

use super::cli::{Cli, Launch};
use super::environment::{self, set, value_of};
use super::mcp::{self, Server};
use super::needs::Survey;
use super::stream::{Event, Failure, text, usage_including_cached};
use super::{Agent, Payer, Preflight, Request, Step, hooks, json};
use crate::process::Env;
use crate::sandbox::LoginSaving;

/// Seconds. A server that starts with `npx` may have to be downloaded first.
const MCP_STARTUP: i64 = 60;
const UNSANDBOXED: &str = "--dangerously-bypass-approvals-and-sandbox";

#[derive(Debug)]
pub(super) struct Codex;

impl Cli for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn install_command(&self) -> &'static str {
        "npm install -g @openai/codex"
    }

    fn login_help(&self) -> &'static str {
        "run `codex login`, or set a valid OPENAI_API_KEY or CODEX_API_KEY"
    }

    fn session_variables(&self) -> &'static [&'static str] {
        &[
            "CODEX_CI",
            "CODEX_MANAGED_*",
            "CODEX_SANDBOX*",
            "CODEX_SESSION_ID",
            "CODEX_THREAD_ID",
            "CODEX_TOOL_CALL_ID",
            "CODEX_VERSION",
        ]
    }

    fn status_arguments(&self) -> &'static [&'static str] {
        match value_of("CODEX_SKIP_LOGIN_CHECK", &Env::new()).as_deref() {
            Some("1" | "true") => &[],
            _ => &["login", "status"],
        }
    }

    /// The status knows only of a stored login, not of a key or of a provider that needs neither.
    fn login(&self, status: &str) -> Option<Preflight> {
        let has_key = value_of("CODEX_API_KEY", &Env::new())
            .or_else(|| spare_key(&Env::new()))
            .is_some();
        if status.contains("Not logged in") && !has_key && !has_own_provider(&config(&Env::new())) {
            return None;
        }
        let note = "CODEX_API_KEY is set, so codex bills that key and not your ChatGPT plan; unset it to use your login";
        let has_plan = status.contains("ChatGPT");
        let payer = if has_key || status.contains("API key") {
            Payer::ApiKey
        } else if has_plan {
            Payer::Subscription
        } else {
            Payer::Unknown
        };
        let notes = Vec::from_iter((has_key && has_plan).then(|| note.into()));
        Some(Preflight { notes, payer })
    }

    fn launch(&self, request: &Request, model: Option<&str>) -> Result<Launch> {
        let mut launch = Launch::default();
        launch.add(["exec", "--json", "--skip-git-repo-check"]);
        launch.add(model.into_iter().flat_map(|model| ["--model", model]));
        launch
            .env
            .extend(spare_key(&request.env).map(|key| set("CODEX_API_KEY", key)));
        // A login shell resets PATH, and with it would lose the workspace's own tools.
        launch.add(["-c", "allow_login_shell=false"]);
        if request.role.is_read_only() {
            match request.confinement {
                // Sandboxes do not nest.
                Some(_) => launch.add([UNSANDBOXED]),
                None => launch.add(["--sandbox", "read-only"]),
            }
            // The work under review must not instruct its reviewer through AGENTS.md.
            launch.add(["-c", "project_doc_max_bytes=0"]);
        } else {
            launch.add([UNSANDBOXED]);
            for (name, server) in mcp::servers(&request.dir) {
                let table = server_table(&server, &request.env, &mut launch.env);
                launch.add([
                    "-c",
                    &format!("mcp_servers.{name}={}", toml::Value::from(table)),
                ]);
            }
        }
        for image in &request.images {
            launch.add(["--image".as_ref(), image.as_os_str()]);
        }
        Ok(launch)
    }

    fn contain(&self, launch: &mut Launch, request: &Request, agent: &Agent) -> Result<()> {
        // It reads a project's own rules only in a folder that it trusts.
        if request.confinement.is_some() && !request.role.is_read_only() {
            let root = request.dir.ancestors().find(|it| it.join(".git").exists());
            let root = root.unwrap_or(&request.dir).canonicalize()?;
            let root = toml::Value::from(&*root.to_string_lossy());
            launch.add([
                "-c",
                &format!(r#"projects={{{root}={{trust_level="trusted"}}}}"#),
            ]);
        }
        let Some(hook) = &agent.hook else {
            return Ok(());
        };
        hooks::refuse_arguments(launch, &["--disable hooks", "features.hooks=false"])?;
        let mut settings = Value::Null;
        hooks::add(
            &mut settings,
            "PreToolUse",
            hook,
            hook.timeout.as_secs().into(),
        );
        let entries: toml::Value = serde_json::from_value(settings["hooks"]["PreToolUse"].take())?;
        // Without either flag it skips the hook in silence.
        launch.add(["--enable", "hooks", "--dangerously-bypass-hook-trust"]);
        // The hook is not shown what the model types into a running shell.
        launch.add(["--disable", "unified_exec_tty"]);
        launch.add(["-c", &format!("hooks.PreToolUse={entries}")]);
        Ok(())
    }

    fn events(&self, line: &Value) -> Option<Vec<Event>> {
        let item = &line["item"];
        Some(match text(&line["type"]) {
            "item.started" => started(item).into_iter().collect(),
            "item.completed" => completed(item).into_iter().collect(),
            "turn.completed" => vec![total(&line["usage"]), Event::Completed(None)],
            "turn.failed" => vec![Event::Failed(Failure::from_words(text(
                &line["error"]["message"],
            )))],
            "error" => vec![Event::Trouble(Failure::from_words(without_retry_count(
                line["message"].as_str()?,
            )))],
            "thread.started" | "turn.started" | "item.updated" => Vec::new(),
            _ => return None,
        })
    }

    fn log_events(&self, line: &str) -> Option<Vec<Event>> {
        // Its log lines quote tools and MCP servers, and report errors that it gets over.
        let is_routine = line.starts_with("Reading prompt from stdin")
            || line.contains("Z ERROR ")
            || line.contains("Z  WARN ");
        is_routine.then(Vec::new)
    }

    fn survey(&self, survey: &mut Survey) {
        let config = config(&survey.env);
        let protected = [
            ".env",
            "AGENTS.md",
            "AGENTS.override.md",
            "config.toml",
            "hooks.json",
            "plugins",
            "prompts",
            "rules",
            "skills",
        ];
        survey.needs.keychain = uses_keyring(&config);
        survey.needs.saving = Some(LoginSaving::BesideTarget);
        survey.home("CODEX_HOME", home(&survey.env), &["auth.json"], &protected);
        survey.hosts(&["api.openai.com", "auth.openai.com", "chatgpt.com"]);
        survey.tokens(&["CODEX_API_KEY", "OPENAI_API_KEY", "RALPH_MCP_HEADER_*"]);
        survey.urls_in(&["OPENAI_BASE_URL", "CODEX_OSS_BASE_URL"]);
        survey.url(text(&config["openai_base_url"]));
        survey.url(text(&config["chatgpt_base_url"]));
        survey.providers("", &config["model_providers"]);
        match text(&config["model_provider"]) {
            "ollama" => survey.url("http://localhost:11434"),
            "lmstudio" => survey.url("http://localhost:1234"),
            _ => {}
        }
    }
}

fn home(env: &Env) -> PathBuf {
    environment::path("CODEX_HOME", ".codex", env)
}

fn config(env: &Env) -> Value {
    let text = json::read_text(&home(env).join("config.toml"));
    text.and_then(|text| toml::from_str(&text).ok())
        .unwrap_or_default()
}

fn uses_keyring(config: &Value) -> bool {
    ["keyring", "auto"].contains(&text(&config["cli_auth_credentials_store"]))
}

fn has_own_provider(config: &Value) -> bool {
    config["model_provider"]
        .as_str()
        .is_some_and(|name| name != "openai")
}

/// OPENAI_API_KEY, which Codex ignores, if it has nothing else. It must not displace a subscription.
fn spare_key(env: &Env) -> Option<String> {
    let config = config(env);
    let has_login = value_of("CODEX_API_KEY", env).is_some()
        || home(env).join("auth.json").exists()
        || uses_keyring(&config)
        || has_own_provider(&config);
    value_of("OPENAI_API_KEY", env).filter(|_| !has_login)
}

/// Codex does not read `.mcp.json`. Headers, and variables that are only passed on, travel in
/// `env`, because a command line is public.
fn server_table(server: &Server, changes: &Env, env: &mut Env) -> Table {
    let expand = |text: &String| mcp::expand(text, changes);
    let mut table = Table::new();
    table.insert("startup_timeout_sec".into(), MCP_STARTUP.into());
    match server {
        Server::Local {
            command,
            args,
            env: variables,
        } => {
            let (passed, given): (Vec<_>, Vec<_>) = variables
                .iter()
                .partition(|(name, value)| **value == format!("${{{name}}}"));
            let passed: Vec<_> = passed.into_iter().map(|(name, _)| name.as_str()).collect();
            let given: Table = given
                .into_iter()
                .map(|(name, value)| (name.clone(), expand(value).into()))
                .collect();
            table.insert("command".into(), expand(command).into());
            table.insert(
                "args".into(),
                args.iter().map(expand).collect::<Vec<_>>().into(),
            );
            table.insert("env_vars".into(), passed.into());
            table.insert("env".into(), given.into());
        }
        Server::Remote { url, headers, .. } => {
            let mut variables = Table::new();
            for (header, value) in headers {
                let variable = format!("RALPH_MCP_HEADER_{}", env.len());
                env.push(set(&variable, expand(value)));
                variables.insert(header.clone(), variable.into());
            }
            table.insert("url".into(), expand(url).into());
            table.insert("env_http_headers".into(), variables.into());
        }
    }
    table
}

/// A command is shown when it starts, because it may take long.
fn started(item: &Value) -> Option<Event> {
    let command = item["command"].as_str()?;
    let step = match shlex::split(command).as_deref() {
        Some([_shell, flag, script]) if flag == "-lc" || flag == "-c" => {
            Step::new(Step::Command, script)
        }
        _ => Step::new(Step::Command, command),
    };
    step.map(Event::Did)
}

fn completed(item: &Value) -> Option<Event> {
    let tool = match text(&item["type"]) {
        "agent_message" => return Some(Event::Said(text(&item["text"]).into())),
        "file_change" => {
            let paths: Vec<_> = item["changes"]
                .as_array()?
                .iter()
                .map(|change| text(&change["path"]))
                .collect();
            format!("Edit {}", paths.join(", "))
        }
        "mcp_tool_call" => format!("mcp__{}__{}", text(&item["server"]), text(&item["tool"])),
        "web_search" => format!("WebSearch {}", text(&item["query"])),
        _ => return None,
    };
    Step::new(Step::Tool, &tool).map(Event::Did)
}

fn total(usage: &Value) -> Event {
    Event::Total {
        session: None,
        usage: usage_including_cached(usage, "cached_input_tokens"),
    }
}

/// The reason in "Reconnecting... 2/5 (reason)".
fn without_retry_count(message: &str) -> &str {
    let reason = message
        .strip_prefix("Reconnecting")
        .and_then(|rest| rest.split_once('(')?.1.strip_suffix(')'));
    reason.unwrap_or(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_stays_off_the_command_line() {
        let server = Server::Remote {
            transport: "http".into(),
            url: "https://example.com/mcp".into(),
            headers: [("Authorization".into(), "Bearer ${KEY}".into())].into(),
        };
        let mut env = Env::new();
        let table = server_table(&server, &vec![set("KEY", "secret")], &mut env);
        let variable = table["env_http_headers"]["Authorization"].as_str().unwrap();
        assert_eq!(env, [set(variable, "Bearer secret")]);
        assert!(!table.to_string().contains("secret"));
    }
}
