//! Qwen Code: `qwen --output-format stream-json`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::cli::{Cli, Launch, write_beside_report};
use super::environment::{self, set, value_of};
use super::fault::Cause;
use super::needs::Survey;
use super::stream::{Event, Failure, content, text, usage_including_cached};
use super::{Agent, Payer, Preflight, Request, hooks, json, mcp};
use crate::process::Env;

const DEFAULTS: &str = "QWEN_CODE_SYSTEM_DEFAULTS_PATH";
const OVERRIDES: &str = "QWEN_CODE_SYSTEM_SETTINGS_PATH";
/// These would move the work out of the workspace, or to after the end of the attempt.
const UNFIT_TOOLS: &str = "enter_worktree,cron_create,loop_wakeup";
/// The auth type, key variable, URL variable and default hosts of each kind of API.
#[rustfmt::skip]
const APIS: &[(&str, &str, &str, &[&str])] = &[
    ("openai", "OPENAI_API_KEY", "OPENAI_BASE_URL", &["dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com"]),
    ("anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", &["api.anthropic.com"]),
    ("gemini", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", &["generativelanguage.googleapis.com"]),
    ("vertex-ai", "GOOGLE_API_KEY", "GOOGLE_VERTEX_BASE_URL", &[]),
];

#[derive(Debug)]
pub(super) struct Qwen;

impl Cli for Qwen {
    fn name(&self) -> &'static str {
        "qwen"
    }

    fn install_command(&self) -> &'static str {
        "npm install -g @qwen-code/qwen-code"
    }

    fn login_help(&self) -> &'static str {
        "run `qwen` and enter /auth, or set a valid OPENAI_API_KEY with OPENAI_BASE_URL and OPENAI_MODEL"
    }

    fn session_variables(&self) -> &'static [&'static str] {
        &[
            "QWEN_CODE",
            "QWEN_CODE_AGENT_ID",
            "QWEN_CODE_CLI",
            "QWEN_CODE_LAUNCHER_*",
            "QWEN_CODE_MESSAGING_*",
            "QWEN_CODE_MODEL*",
            "QWEN_CODE_NO_RELAUNCH",
            "QWEN_CODE_PROJECT_DIR",
            "QWEN_CODE_PROMPT_ID",
            "QWEN_CODE_SESSION_ID",
        ]
    }

    fn login(&self, _: &str) -> Option<Preflight> {
        let env = Env::new();
        let has_key = |kind: &str| {
            APIS.iter()
                .any(|(name, key, ..)| *name == kind && value_of(key, &env).is_some())
        };
        Some(Preflight::from(match auth_type(&env)?.as_str() {
            "qwen-oauth" => Payer::Subscription,
            kind if has_key(kind) => Payer::ApiKey,
            _ => Payer::Unknown,
        }))
    }

    /// It has no status command, and may find a key in an `.env` file.
    fn may_work_without_login(&self) -> bool {
        true
    }

    fn launch(&self, request: &Request, model: Option<&str>) -> Result<Launch> {
        let mut launch = Launch::default();
        launch.add(["--output-format", "stream-json"]);
        launch.add(model.into_iter().flat_map(|model| ["--model", model]));
        launch.env.extend([
            set("QWEN_SANDBOX", "false"),
            set("QWEN_CODE_SUPPRESS_YOLO_WARNING", "1"),
        ]);
        if value_of(DEFAULTS, &request.env).is_none()
            && !std::path::Path::new("/etc/qwen-code/system-defaults.json").exists()
        {
            // It would retry for many minutes in silence, and call the model again after its answer.
            let defaults = json!({
                "model": {"generationConfig": {"maxRetries": 0}},
                "memory": {"enableManagedAutoMemory": false},
            });
            let file = write_beside_report(request, "qwen.json", &defaults.to_string())?;
            launch.env.push(set(DEFAULTS, file));
        }
        if request.role.is_read_only() {
            // With nobody to ask, the default mode has no tool that writes. Safe mode keeps out the
            // instructions, permissions and hooks of the work under review.
            launch.add(["--approval-mode", "default", "--safe-mode"]);
        } else {
            launch.add(["--approval-mode", "yolo", "--exclude-tools", UNFIT_TOOLS]);
            let servers = mcp::servers(&request.dir).into_iter();
            let servers: Value = servers
                .map(|(name, server)| (name, server_entry(server.expanded(&request.env))))
                .collect();
            if servers != json!({}) {
                let config = json!({ "mcpServers": servers }).to_string();
                let file = write_beside_report(request, "mcp.json", &config)?;
                launch.add(["--mcp-config".as_ref(), file.as_os_str()]);
            }
        }
        launch.point_at_images(request, Some("--include-directories"));
        Ok(launch)
    }

    fn contain(&self, launch: &mut Launch, request: &Request, agent: &Agent) -> Result<()> {
        // A reader has no shell.
        let Some(hook) = agent.hook.as_ref().filter(|_| !request.role.is_read_only()) else {
            return Ok(());
        };
        hooks::refuse_arguments(launch, &["--bare", "--safe-mode"])?;
        let managed = value_of(OVERRIDES, &request.env);
        let managed = managed.as_deref().unwrap_or("/etc/qwen-code/settings.json");
        let mut settings = json::read(managed.as_ref());
        hooks::add(&mut settings, "PreToolUse", hook, hook.timeout.as_millis());
        settings["disableAllHooks"] = false.into();
        let file = write_beside_report(request, "qwen-system.json", &settings.to_string())?;
        launch.env.push(set(OVERRIDES, file));
        // Set, so that no `.env` file can.
        launch
            .env
            .extend(["QWEN_CODE_SIMPLE", "QWEN_CODE_SAFE_MODE"].map(|it| set(it, "0")));
        Ok(())
    }

    /// Its format follows Claude Code's, but for errors and for how tokens are counted.
    fn is_own(&self, line: &Value) -> bool {
        line["uuid"].is_string()
            && (line["message"]["id"] == line["uuid"]
                || line["usage"]["total_tokens"].is_u64()
                || line["error"]["message"].is_string())
    }

    fn events(&self, line: &Value) -> Option<Vec<Event>> {
        Some(match text(&line["type"]) {
            "assistant" => assistant(&line["message"]),
            "result" => result(line),
            "system" if line["subtype"] == "retry" => vec![Event::Trouble(Failure {
                cause: Some(Cause::Transient),
                words: "the API request failed, and is tried again".into(),
            })],
            _ => Vec::new(),
        })
    }

    fn quotes_tools(&self) -> bool {
        true
    }

    fn survey(&self, survey: &mut Survey) {
        let (home, settings) = (home(&survey.env), settings(&survey.env));
        survey.adopt_variables(&environment::read_file(&home.join(".env")));
        survey.adopt_variables(&settings["env"]);
        let protected = [
            ".env",
            "QWEN.md",
            "agents",
            "commands",
            "extensions",
            "hooks",
            "settings.json",
            "skills",
            "trustedFolders.json",
        ];
        survey.home("QWEN_HOME", home, &["oauth_creds.json"], &protected);
        survey
            .needs
            .state
            .extend(survey.variable("QWEN_RUNTIME_DIR").map(PathBuf::from));
        let kind = auth_type(&survey.env).unwrap_or("openai".into());
        match kind.as_str() {
            "qwen-oauth" => survey.hosts(&["chat.qwen.ai", "portal.qwen.ai"]),
            "vertex-ai" => survey.vertex("GOOGLE_CLOUD_LOCATION", "global"),
            _ => {}
        }
        for (_, key, url, hosts) in APIS.iter().filter(|(name, ..)| kind.starts_with(name)) {
            survey.tokens(&[key]);
            survey.urls_in(&[url]);
            survey.hosts(hosts);
        }
        survey.providers("", &settings["modelProviders"]);
        survey.providers("", &settings["security"]["auth"]);
    }
}

fn home(env: &Env) -> PathBuf {
    environment::path("QWEN_HOME", ".qwen", env)
}

fn settings(env: &Env) -> Value {
    json::read(&home(env).join("settings.json"))
}

/// What the settings select, or else the first API that has both a key and a model.
fn auth_type(env: &Env) -> Option<String> {
    let is_set = |name: &str| value_of(name, env).is_some();
    let implied = APIS.iter().find(|(kind, key, ..)| {
        is_set(key)
            && (is_set(&key.replace("API_KEY", "MODEL"))
                || *kind == "openai" && is_set("QWEN_MODEL"))
    });
    let settings = settings(env);
    let selected = settings["security"]["auth"]["selectedType"].as_str();
    selected.or(implied.map(|api| api.0)).map(Into::into)
}

fn server_entry(server: mcp::Server) -> Value {
    match server {
        mcp::Server::Remote {
            transport,
            url,
            headers,
        } if transport == "http" => json!({"httpUrl": url, "headers": headers}),
        other => json!(other),
    }
}

fn assistant(message: &Value) -> Vec<Event> {
    let mut events = content(message);
    // It reports an API error as if the model had said it, and again in its result.
    events.retain(|event| !matches!(event, Event::Said(words) if words.starts_with("[API Error:")));
    events.push(Event::Reply {
        id: text(&message["id"]).into(),
        usage: usage_including_cached(&message["usage"], "cache_read_input_tokens"),
    });
    events
}

fn result(line: &Value) -> Vec<Event> {
    let total = Event::Total {
        session: line["session_id"].as_str().map(Into::into),
        usage: usage_including_cached(&line["usage"], "cache_read_input_tokens"),
    };
    if line["is_error"] != true {
        return vec![
            total,
            Event::Completed(line["result"].as_str().map(Into::into)),
        ];
    }
    let subtype = text(&line["subtype"]);
    let mut failure = Failure::from_words(line["error"]["message"].as_str().unwrap_or(subtype));
    if subtype == "error_max_turns" {
        failure.cause = Some(Cause::Exhausted);
    }
    vec![total, Event::Failed(failure)]
}
