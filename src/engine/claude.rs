//! Claude Code: `claude -p --output-format stream-json`.

use std::path::{self, Path};

use anyhow::{Context, Result};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::cli::{Cli, Launch, write_beside_report};
use super::fault::Cause;
use super::needs::Survey;
use super::stream::{Event, Failure, content, count, text};
use super::{Agent, Payer, Preflight, Request, Usage, environment, hooks, json, mcp};
use crate::process::Env;
use crate::sandbox::LoginSaving;

/// What root is allowed, since Claude Code does not let root skip its permission checks.
const WORKING_TOOLS: &str =
    "Bash,Edit,Write,NotebookEdit,Read,Grep,Glob,WebFetch,WebSearch,Task,Skill";
/// These would move the work out of the workspace, or to after the end of the attempt.
const UNFIT_TOOLS: &str = "EnterWorktree,CronCreate,ScheduleWakeup";
/// In `dontAsk` mode, Bash runs only the commands that Claude Code knows to be read-only.
const READING_TOOLS: &str = "Read,Grep,Glob,Bash";
/// Moves only its login and the locks for it. Its entry in the Keychain is named after this folder.
const LOGIN_FOLDER: &str = "CLAUDE_SECURESTORAGE_CONFIG_DIR";
const LOGIN_LOCKS: [&str; 2] = [".oauth_refresh.lock", ".storage-write.lock"];
const HOOKLESS_MODES: &[&str] = &["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"];
const MANAGED_SETTINGS: &str = "/etc/claude-code/managed-settings.json";

#[derive(Debug)]
pub(super) struct Claude;

impl Cli for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn install_command(&self) -> &'static str {
        "npm install -g @anthropic-ai/claude-code"
    }

    fn login_help(&self) -> &'static str {
        "run `claude auth login`, or set a valid ANTHROPIC_API_KEY"
    }

    fn session_variables(&self) -> &'static [&'static str] {
        &[
            "AI_AGENT",
            "CLAUDECODE",
            "CLAUDE_EFFORT",
            "CLAUDE_PID",
            "CLAUDE_CODE_CHILD_*",
            "CLAUDE_CODE_ENTRYPOINT",
            "CLAUDE_CODE_EXECPATH",
            "CLAUDE_CODE_MESSAGING_*",
            "CLAUDE_CODE_SESSION_*",
        ]
    }

    fn status_arguments(&self) -> &'static [&'static str] {
        &["auth", "status"]
    }

    fn login(&self, status: &str) -> Option<Preflight> {
        let status = status.replace(' ', "");
        if status.contains(r#""loggedIn":false"#) {
            return None;
        }
        if environment::value_of("ANTHROPIC_API_KEY", &Env::new()).is_some() {
            let note = "ANTHROPIC_API_KEY is set, so claude bills that key and not a subscription; unset it to use your login";
            return Some(Preflight {
                notes: vec![note.into()],
                payer: Payer::ApiKey,
            });
        }
        let uses = |method| status.contains(&format!(r#""authMethod":"{method}"#));
        let has_token = environment::value_of("ANTHROPIC_AUTH_TOKEN", &Env::new()).is_some();
        Some(Preflight::from(
            if has_token || uses("api_key") || status.contains("apiKeySource") {
                Payer::ApiKey
            } else if uses("claude.ai") || uses("oauth_token") {
                Payer::Subscription
            } else {
                Payer::Unknown
            },
        ))
    }

    fn launch(&self, request: &Request, model: Option<&str>) -> Result<Launch> {
        let mut launch = Launch::default();
        launch.add(["-p", "--output-format", "stream-json", "--verbose"]);
        launch.add(model.into_iter().flat_map(|model| ["--model", model]));
        // Otherwise work can go on in the background after the result, where Ralph would end it.
        launch.env.push(environment::set(
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
            "1",
        ));
        if request.role.is_read_only() {
            launch.add(["--permission-mode", "dontAsk", "--tools", READING_TOOLS]);
            // The work under review must not give its reviewer instructions, permissions or hooks.
            launch.add(["--setting-sources", "user", "--strict-mcp-config"]);
        } else {
            allow_work(&mut launch, request)?;
        }
        launch.point_at_images(request, Some("--add-dir"));
        Ok(launch)
    }

    fn contain(&self, launch: &mut Launch, request: &Request, agent: &Agent) -> Result<()> {
        // These outrank the project's settings, which an agent can write.
        let mut settings = take_settings(launch, request)?;
        if request.confinement.is_some() {
            *hooks::at(&mut settings, &["sandbox", "enabled"]) = false.into();
        }
        if let Some(hook) = &agent.hook {
            hooks::refuse_arguments(launch, &["--bare", "--safe-mode"])?;
            hooks::add(
                &mut settings,
                "PreToolUse",
                hook,
                hook.timeout.as_secs().into(),
            );
            settings["disableAllHooks"] = false.into();
            for name in HOOKLESS_MODES {
                *hooks::at(&mut settings, &["env", name]) = "0".into();
                launch.env.push((name.into(), None));
            }
        }
        if settings.is_object() {
            let file = write_beside_report(request, "settings.json", &settings.to_string())?;
            launch.add(["--settings".as_ref(), file.as_os_str()]);
        }
        Ok(())
    }

    fn events(&self, line: &Value) -> Option<Vec<Event>> {
        Some(match text(&line["type"]) {
            "assistant" if line["message"].is_object() => assistant(line),
            "result" => result(line),
            "system" if line["subtype"] == "api_retry" => vec![retry(line)],
            "rate_limit_event" => limit(&line["rate_limit_info"]).into_iter().collect(),
            "system" | "user" | "stream_event" => Vec::new(),
            _ if line["session_id"].is_string() && line["uuid"].is_string() => Vec::new(),
            _ => return None,
        })
    }

    fn log_events(&self, line: &str) -> Option<Vec<Event>> {
        line.starts_with("[claude-code:").then(Vec::new)
    }

    fn survey(&self, survey: &mut Survey) {
        let home = environment::path("CLAUDE_CONFIG_DIR", ".claude", &survey.env);
        // It names MCP servers to start, and may hold a key.
        let account = environment::path("CLAUDE_CONFIG_DIR", "", &survey.env).join(".claude.json");
        for settings in [home.join("settings.json"), MANAGED_SETTINGS.into()] {
            survey.adopt_variables(&json::read(&settings)["env"]);
        }
        let protected = [
            "CLAUDE.md",
            "agents",
            "commands",
            "hooks",
            "local",
            "output-styles",
            "plugins",
            "rules",
            "settings.json",
            "settings.local.json",
            "skills",
        ];
        share_login(survey, &home);
        survey.home("CLAUDE_CONFIG_DIR", home, &[], &protected);
        survey.needs.copied.push(account);
        survey.hosts(&["api.anthropic.com", "platform.claude.com"]);
        survey.tokens(&[
            "ANTHROPIC_API_KEY",
            "ANTHROPIC_AUTH_TOKEN",
            "ANTHROPIC_CUSTOM_HEADERS",
            "CLAUDE_CODE_OAUTH_TOKEN",
        ]);
        survey.urls_in(&[
            "ANTHROPIC_BASE_URL",
            "ANTHROPIC_BEDROCK_BASE_URL",
            "ANTHROPIC_FOUNDRY_BASE_URL",
            "ANTHROPIC_VERTEX_BASE_URL",
        ]);
        if survey.is_on("CLAUDE_CODE_USE_BEDROCK") {
            survey.bedrock();
        }
        if survey.is_on("CLAUDE_CODE_USE_VERTEX") {
            survey.vertex("CLOUD_ML_REGION", "us-east5");
        }
        if survey.is_on("CLAUDE_CODE_USE_FOUNDRY") {
            survey.tokens(&["ANTHROPIC_FOUNDRY_API_KEY"]);
            if let Some(resource) = survey.variable("ANTHROPIC_FOUNDRY_RESOURCE") {
                survey.url(&format!("https://{resource}.services.ai.azure.com"));
            }
        }
    }
}

fn share_login(survey: &mut Survey, home: &Path) {
    let moved = survey.variable(LOGIN_FOLDER);
    let folder = (moved.as_ref().and_then(|it| path::absolute(it).ok())).unwrap_or(home.into());
    survey.files(&folder, &[".credentials.json"], &[]);
    if cfg!(target_os = "macos") {
        let own = moved.or(survey.variable("CLAUDE_CONFIG_DIR"));
        let needs = &mut survey.needs;
        needs
            .env
            .push(environment::set(LOGIN_FOLDER, own.unwrap_or_default()));
        needs.keychain_locks = LOGIN_LOCKS.map(|name| folder.join(name)).into();
    } else {
        survey.needs.saving = Some(LoginSaving::InFolder(LOGIN_FOLDER));
    }
    survey.needs.keychain = true;
}

/// Removes the user's own `--settings`, since only the last counts, and returns what it holds.
fn take_settings(launch: &mut Launch, request: &Request) -> Result<Value> {
    let words = &mut launch.arguments;
    let is_flag = |word: &str| word == "--settings" || word.starts_with("--settings=");
    let Some(place) = (words.iter()).position(|word| word.to_str().is_some_and(is_flag)) else {
        return Ok(Value::Null);
    };
    let given = match words.remove(place).to_string_lossy().split_once('=') {
        Some((_, given)) => given.to_owned(),
        None if place < words.len() => words.remove(place).to_string_lossy().into(),
        None => String::new(),
    };
    // An agent could make a file in its workspace a link to a secret.
    let file = request.dir.join(&given).canonicalize().ok().filter(|file| {
        given.starts_with('/')
            || request
                .dir
                .canonicalize()
                .is_ok_and(|it| file.starts_with(it))
    });
    let settings = json::parse(&given).or_else(|| Some(json::read(&file?)));
    settings.filter(Value::is_object).with_context(|| {
        format!("cannot read claude's --settings {given:?}\nhelp: give a JSON object, or the absolute path of a file that holds one")
    })
}

fn allow_work(launch: &mut Launch, request: &Request) -> Result<()> {
    let servers = mcp::servers(&request.dir);
    if rustix::process::geteuid().is_root() {
        launch.add([
            "--permission-mode",
            "dontAsk",
            "--allowedTools",
            WORKING_TOOLS,
        ]);
        launch.add(servers.keys().map(|name| format!("mcp__{name}")));
    } else {
        launch.add(["--dangerously-skip-permissions"]);
    }
    launch.add(["--disallowedTools", UNFIT_TOOLS]);
    if !servers.is_empty() {
        // A clean copy, because one bad entry in a file that is named keeps the CLI from starting.
        let copy = write_beside_report(
            request,
            "mcp.json",
            &json!({ "mcpServers": servers }).to_string(),
        )?;
        launch.add(["--mcp-config".as_ref(), copy.as_os_str()]);
    }
    Ok(())
}

fn assistant(line: &Value) -> Vec<Event> {
    let message = &line["message"];
    let blocks = message["content"].as_array().into_iter().flatten();
    // The CLI reports an API error as if the model had said it.
    if let Some(error) = line["error"].as_str() {
        let words: String = blocks.map(|block| text(&block["text"])).collect();
        let cause = Cause::of_error(&words).or(cause_of_code(error));
        return vec![Event::Trouble(Failure { cause, words })];
    }
    let reply = Event::Reply {
        id: text(&message["id"]).into(),
        usage: usage(&message["usage"]),
    };
    content(message).into_iter().chain([reply]).collect()
}

fn result(line: &Value) -> Vec<Event> {
    let total = Event::Total {
        session: line["session_id"].as_str().map(Into::into),
        usage: Usage {
            cost_usd: line["total_cost_usd"].as_f64().filter(|cost| *cost >= 0.0),
            ..all_models(&line["modelUsage"]).unwrap_or_else(|| usage(&line["usage"]))
        },
    };
    let message = line["result"]
        .as_str()
        .filter(|message| !message.is_empty());
    let subtype = text(&line["subtype"]);
    // An API failure has the subtype "success".
    if line["is_error"] != true && !subtype.starts_with("error") {
        return vec![total, Event::Completed(message.map(Into::into))];
    }
    let words = message.or(line["errors"][0].as_str()).unwrap_or(subtype);
    let cause = match subtype {
        "error_max_turns" | "error_max_budget_usd" => Some(Cause::Exhausted),
        _ if line["api_error"] == "usage_limit_reached"
            && Cause::of_error(words) != Some(Cause::NoCredit) =>
        {
            Some(Cause::Limit(None))
        }
        _ => Cause::of_error(words).or(Cause::of_status(count(&line["api_error_status"]))),
    };
    let words = words.into();
    vec![total, Event::Failed(Failure { cause, words })]
}

fn retry(line: &Value) -> Event {
    let error = text(&line["error"]);
    let status = line["error_status"].as_u64();
    Event::Trouble(Failure {
        cause: status.and_then(Cause::of_status).or(cause_of_code(error)),
        words: match status {
            Some(status) => format!("API error {status} ({error})"),
            None => format!("no connection to the API ({error})"),
        },
    })
}

fn limit(info: &Value) -> Option<Event> {
    if info["status"] != "rejected" || info["isUsingOverage"] == true {
        return None;
    }
    let reset = info["resetsAt"]
        .as_i64()
        .and_then(|second| Timestamp::from_second(second).ok());
    let words = match reset.map(|reset| reset.to_zoned_datetime(TimeZone::system())) {
        Some(reset) => format!("the usage limit resets at {}", reset.strftime("%F %R %Z")),
        None => "the usage limit is reached".into(),
    };
    let cause = Some(Cause::Limit(reset));
    Some(Event::Trouble(Failure { cause, words }))
}

fn cause_of_code(code: &str) -> Option<Cause> {
    match code {
        "authentication_failed" => Some(Cause::Login),
        "billing_error" => Some(Cause::NoCredit),
        "rate_limit" | "overloaded" | "server_error" => Some(Cause::Transient),
        "model_not_found" => Some(Cause::Unusable),
        "max_output_tokens" => Some(Cause::Exhausted),
        _ => None,
    }
}

fn usage(usage: &Value) -> Usage {
    let keys = [
        "input_tokens",
        "cache_creation_input_tokens",
        "cache_read_input_tokens",
        "output_tokens",
    ];
    tokens(usage, keys)
}

/// Unlike the result's `usage`, this includes subagents.
fn all_models(models: &Value) -> Option<Usage> {
    let keys = [
        "inputTokens",
        "cacheCreationInputTokens",
        "cacheReadInputTokens",
        "outputTokens",
    ];
    let models = models
        .as_object()?
        .values()
        .map(|model| tokens(model, keys));
    models.reduce(|mut sum, model| {
        sum += model;
        sum
    })
}

fn tokens(object: &Value, keys: [&str; 4]) -> Usage {
    let [input, newly_cached, cached_tokens, output_tokens] = keys.map(|key| count(&object[key]));
    Usage {
        input_tokens: input.saturating_add(newly_cached),
        cached_tokens,
        output_tokens,
        ..Usage::default()
    }
}
