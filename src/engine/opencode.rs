//! OpenCode: `opencode run --format json`.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::{Value, json};

use super::cli::{Cli, Launch, write_beside_report, write_private};
use super::environment::{self, set, value_of};
use super::fault::Cause;
use super::mcp::{self, Server};
use super::needs::Survey;
use super::stream::{Event, Failure, count, text, tool_call};
use super::{Agent, Payer, Preflight, Request, Usage, hooks, json};
use crate::process::Env;

const INLINE_CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const PLUGIN: &str = include_str!("../../assets/opencode-hook.js");
/// The variables that name the parents of its folders. A sandbox has a cache folder of its own.
const FOLDERS: [(&str, &str); 3] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
];
/// OpenCode's own `plan` agent can still write through the shell.
const READER: &str = "ralph-reader";
const CONFIG_FILES: &[&str] = &["config.json", "opencode.json", "opencode.jsonc"];
/// The id, key variable and hosts of the providers that need no settings.
#[rustfmt::skip]
const PROVIDERS: &[(&str, &str, &[&str])] = &[
    ("anthropic", "ANTHROPIC_API_KEY", &["api.anthropic.com"]),
    ("cerebras", "CEREBRAS_API_KEY", &["api.cerebras.ai"]),
    ("deepseek", "DEEPSEEK_API_KEY", &["api.deepseek.com"]),
    ("fireworks-ai", "FIREWORKS_API_KEY", &["api.fireworks.ai"]),
    ("google", "GEMINI_API_KEY", &["generativelanguage.googleapis.com"]),
    ("google", "GOOGLE_GENERATIVE_AI_API_KEY", &["generativelanguage.googleapis.com"]),
    ("groq", "GROQ_API_KEY", &["api.groq.com"]),
    ("mistral", "MISTRAL_API_KEY", &["api.mistral.ai"]),
    ("moonshotai", "MOONSHOT_API_KEY", &["api.moonshot.ai"]),
    ("openai", "OPENAI_API_KEY", &["api.openai.com", "auth.openai.com", "chatgpt.com"]),
    ("openrouter", "OPENROUTER_API_KEY", &["openrouter.ai"]),
    ("togetherai", "TOGETHER_API_KEY", &["api.together.xyz"]),
    ("xai", "XAI_API_KEY", &["api.x.ai"]),
    ("zai", "ZHIPU_API_KEY", &["api.z.ai"]),
    ("zai-coding-plan", "ZHIPU_API_KEY", &["api.z.ai"]),
];

#[derive(Debug)]
pub(super) struct OpenCode;

impl Cli for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn install_command(&self) -> &'static str {
        "npm install -g opencode-ai"
    }

    fn login_help(&self) -> &'static str {
        "run `opencode auth login`, or set a valid key for the model's provider"
    }

    fn session_variables(&self) -> &'static [&'static str] {
        &["AGENT", "OPENCODE", "OPENCODE_PID"]
    }

    fn status_arguments(&self) -> &'static [&'static str] {
        &["auth", "list"]
    }

    fn login(&self, status: &str) -> Option<Preflight> {
        let lists = |kind| status.lines().any(|line| line.trim_end().ends_with(kind));
        let has_key = lists(" api") || status.contains("environment variable");
        let has_own_provider = || {
            configs(&Env::new())
                .iter()
                .any(|config| config["provider"].is_object())
        };
        Some(Preflight::from(match (has_key, lists(" oauth")) {
            (true, false) => Payer::ApiKey,
            (false, true) => Payer::Subscription,
            (false, false) if status.contains(" 0 credentials") && !has_own_provider() => {
                return None;
            }
            _ => Payer::Unknown,
        }))
    }

    /// It has free models.
    fn may_work_without_login(&self) -> bool {
        true
    }

    fn launch(&self, request: &Request, model: Option<&str>) -> Result<Launch> {
        let mut launch = Launch::default();
        // Without a title, it pays a model to write one.
        launch.add(["run", "--format", "json", "--title", "Ralph"]);
        // It waits out a limit in silence, and says so only in its log.
        launch.add(["--print-logs", "--log-level", "INFO"]);
        launch.add(model.into_iter().flat_map(|model| ["--model", model]));
        let mut config = inline_config(&request.env);
        config["autoupdate"] = false.into();
        config["snapshot"] = false.into();
        if request.role.is_read_only() {
            launch.add(["--agent", READER]);
            let permission = json!({
                "*": "deny", "external_directory": "allow", "glob": "allow", "grep": "allow", "read": "allow",
            });
            *hooks::at(&mut config, &["agent", READER]) =
                json!({"mode": "primary", "permission": permission});
            // The work under review must not give its reviewer instructions, permissions or plugins.
            launch.env.push(set("OPENCODE_DISABLE_PROJECT_CONFIG", "1"));
        } else {
            launch.add(["--auto"]);
            for (name, server) in mcp::servers(&request.dir) {
                *hooks::at(&mut config, &["mcp", &name]) =
                    server_entry(server.expanded(&request.env));
            }
        }
        launch.env.push(set(INLINE_CONFIG, config.to_string()));
        for image in &request.images {
            launch.add(["--file".as_ref(), image.as_os_str()]);
        }
        Ok(launch)
    }

    fn contain(&self, launch: &mut Launch, request: &Request, agent: &Agent) -> Result<()> {
        if request.confinement.is_some() {
            let homes = FOLDERS.iter().zip(folders(&request.env));
            let stand_ins =
                homes.map(|((variable, _), home)| launch.stand_in(request, agent, variable, &home));
            let config = &stand_ins.collect::<Result<Vec<_>>>()?[0];
            // Or it would install its kit for plugins at every start, and wait for that.
            let lock = json!({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}});
            std::fs::create_dir_all(config.join("node_modules"))?;
            write_private(config.join("package-lock.json"), &lock.to_string())?;
        }
        // A reader has no shell.
        if agent.hook.is_some() && !request.role.is_read_only() {
            hooks::refuse_arguments(launch, &["--pure"])?;
            let plugin = write_beside_report(request, "hook.js", PLUGIN)?;
            let mut config = inline_config(&launch.env);
            let mut plugins = config["plugin"].as_array().cloned().unwrap_or_default();
            plugins.push(plugin.to_string_lossy().into());
            config["plugin"] = plugins.into();
            launch.env.push(set(INLINE_CONFIG, config.to_string()));
            launch.env.push(("OPENCODE_PURE".into(), None));
        }
        Ok(())
    }

    fn is_own(&self, line: &Value) -> bool {
        line["sessionID"].is_string()
    }

    fn events(&self, line: &Value) -> Option<Vec<Event>> {
        let part = &line["part"];
        Some(match text(&line["type"]) {
            "step_start" => vec![Event::Answering],
            "text" if part["synthetic"] == true => vec![Event::Answering],
            "text" => vec![Event::Said(text(&part["text"]).into())],
            "tool_use" => Vec::from_iter(tool_call(text(&part["tool"]), &part["state"]["input"])),
            "step_finish" => step_finish(part),
            "error" => error(&line["error"]),
            _ => Vec::new(),
        })
    }

    fn log_events(&self, line: &str) -> Option<Vec<Event>> {
        static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
            let entry = r#"^timestamp=\S+ level=\w+ run=\S+ message=(stream|failed|"stream error") (.*?)(?:error=("(?:[^"\\]|\\.)*"|\S+)|$)"#;
            Regex::new(entry).expect("it is valid")
        });
        let Some(entry) = ENTRY.captures(line) else {
            return line.starts_with("timestamp=").then(Vec::new);
        };
        // The small model only writes titles, and the work goes on without them.
        let Some(words) = entry.get(3).filter(|_| !entry[2].contains("small=true")) else {
            let compacts = entry[2].contains("agent=compaction");
            return Some(Vec::from_iter(compacts.then_some(Event::Compacting)));
        };
        let words = serde_json::from_str(words.as_str()).unwrap_or(words.as_str().to_owned());
        let failure = Failure::from_words(words.trim_start_matches("AI_APICallError: "));
        let is_final = matches!(failure.cause, Some(Cause::Limit(_) | Cause::NoCredit));
        let end = is_final.then(|| Event::Failed(failure.clone()));
        Some([Event::Trouble(failure)].into_iter().chain(end).collect())
    }

    fn survey(&self, survey: &mut Survey) {
        let env = survey.env.clone();
        let [config, data, state] = folders(&env);
        let logins = json::read(&data.join("auth.json"));
        let code = [
            "AGENTS.md",
            "agent",
            "agents",
            "command",
            "commands",
            "node_modules",
            "plugin",
            "plugins",
            "skill",
            "skills",
            "tool",
            "tools",
        ];
        survey.files(&config, &[], &[CONFIG_FILES, &code].concat());
        survey.files(&data, &["auth.json", "mcp-auth.json"], &[]);
        // It holds the model that was last used.
        survey.files(&state, &[], &["model.json"]);
        survey
            .needs
            .settings
            .extend(survey.variable("OPENCODE_CONFIG").map(PathBuf::from));

        let configs = configs(&env);
        let configured = configs
            .iter()
            .rev()
            .find_map(|config| config["model"].as_str());
        let chosen = survey
            .model
            .or(configured)
            .and_then(|model| Some(model.split_once('/')?.0));
        // Without a model, it may pick any provider that it can log in to.
        let uses = |id: &str, has_key: bool| match chosen {
            Some(chosen) => chosen == id,
            None => {
                has_key
                    || logins[id].is_object()
                    || configs
                        .iter()
                        .any(|config| config["provider"][id].is_object())
            }
        };
        for (id, key, hosts) in PROVIDERS {
            if uses(id, survey.variable(key).is_some()) {
                survey.hosts(hosts);
                survey.tokens(&[key]);
                survey.urls_in(&[&key.replace("API_KEY", "BASE_URL")]);
            }
        }
        if uses("github-copilot", false) {
            survey.hosts(&["*.githubcopilot.com", "api.github.com"]);
        }
        if uses("amazon-bedrock", false) {
            survey.bedrock();
        }
        if uses("google-vertex", false) || uses("google-vertex-anthropic", false) {
            survey.vertex("VERTEX_LOCATION", "global");
        }
        if uses("azure", false)
            && let Some(resource) = survey.variable("AZURE_RESOURCE_NAME")
        {
            survey.url(&format!("https://{resource}.openai.azure.com"));
            survey.tokens(&["AZURE_API_KEY"]);
        }
        survey.hosts(&["opencode.ai", "models.opencode.ai"]);
        survey.tokens(&["OPENCODE_API_KEY", INLINE_CONFIG]);
        for config in &configs {
            survey.providers("", &config["provider"]);
        }
    }
}

fn folders(env: &Env) -> [PathBuf; 3] {
    FOLDERS.map(|(variable, default)| environment::path(variable, default, env).join("opencode"))
}

fn inline_config(env: &Env) -> Value {
    let config = value_of(INLINE_CONFIG, env).and_then(|text| json::parse(&text));
    config.filter(Value::is_object).unwrap_or_default()
}

/// The user's own settings. A later one overrides an earlier one.
fn configs(env: &Env) -> Vec<Value> {
    let [folder, ..] = folders(env);
    let files = CONFIG_FILES.iter().map(|name| folder.join(name));
    let files = files.chain(value_of("OPENCODE_CONFIG", env).map(PathBuf::from));
    files
        .map(|file| json::read(&file))
        .chain([inline_config(env)])
        .collect()
}

fn server_entry(server: Server) -> Value {
    match server {
        Server::Local { command, args, env } => {
            let command = [vec![command], args].concat();
            json!({"type": "local", "command": command, "environment": env})
        }
        Server::Remote { url, headers, .. } => {
            json!({"type": "remote", "url": url, "headers": headers})
        }
    }
}

/// There is no end event. The last step is the one that calls no tool.
fn step_finish(part: &Value) -> Vec<Event> {
    let tokens = &part["tokens"];
    let usage = Usage {
        input_tokens: count(&tokens["input"]).saturating_add(count(&tokens["cache"]["write"])),
        cached_tokens: count(&tokens["cache"]["read"]),
        output_tokens: count(&tokens["output"]).saturating_add(count(&tokens["reasoning"])),
        // It gives zero for a model whose price it does not know.
        cost_usd: part["cost"].as_f64().filter(|cost| *cost > 0.0),
        api_ms: None,
    };
    let mut events = vec![Event::Total {
        session: None,
        usage,
    }];
    if ["stop", "length", "content-filter"].contains(&text(&part["reason"])) {
        events.push(Event::Completed(None));
    }
    events
}

fn error(error: &Value) -> Vec<Event> {
    let (name, data) = (text(&error["name"]), &error["data"]);
    let message = data["message"].as_str().unwrap_or(name);
    let mut failure = Failure::from_words(&match data["statusCode"].as_u64() {
        Some(status) => format!("API Error: {status} {message}"),
        None => message.into(),
    });
    failure.cause = match name {
        "ProviderAuthError" => Some(Cause::Login),
        "MessageOutputLengthError" => Some(Cause::Exhausted),
        "ContextOverflowError" => {
            failure.cause = Some(Cause::Overflow);
            return vec![Event::Compacting, Event::Trouble(failure)];
        }
        _ => failure
            .cause
            .or((data["isRetryable"] == true).then_some(Cause::Transient)),
    };
    vec![Event::Failed(failure)]
}
