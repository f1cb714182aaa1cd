//! Gemini CLI: `gemini --output-format stream-json`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::cli::{Cli, Launch, write_beside_report, write_private};
use super::environment::{self, set, value_of};
use super::fault::Cause;
use super::needs::Survey;
use super::stream::{Event, Failure, text, tool_call, usage_including_cached};
use super::{Agent, Payer, Preflight, Request, hooks, json};
use crate::process::Env;

const READER_POLICY: &str = include_str!("../../assets/gemini-reader.toml");
/// The variable that implies each auth type, where the settings select none.
const AUTH_VARIABLES: &[(&str, &str)] = &[
    ("GOOGLE_GENAI_USE_GCA", "oauth-personal"),
    ("GOOGLE_GENAI_USE_VERTEXAI", "vertex-ai"),
    ("GEMINI_API_KEY", "gemini-api-key"),
];

#[derive(Debug)]
pub(super) struct Gemini;

impl Cli for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn install_command(&self) -> &'static str {
        "npm install -g @google/gemini-cli"
    }

    fn login_help(&self) -> &'static str {
        "run `gemini` and sign in, or set a valid GEMINI_API_KEY"
    }

    fn session_variables(&self) -> &'static [&'static str] {
        &["GEMINI_CLI", "GEMINI_CLI_NO_RELAUNCH"]
    }

    fn login(&self, _: &str) -> Option<Preflight> {
        Some(Preflight::from(match auth_type(&Env::new())?.as_str() {
            "oauth-personal" => Payer::Subscription,
            "gemini-api-key" => Payer::ApiKey,
            _ => Payer::Unknown,
        }))
    }

    /// It has no status command, and may find a key in an `.env` file.
    fn may_work_without_login(&self) -> bool {
        true
    }

    fn launch(&self, request: &Request, model: Option<&str>) -> Result<Launch> {
        let mut launch = Launch::default();
        launch.add(["--output-format", "stream-json", "--skip-trust"]);
        launch.add(model.into_iter().flat_map(|model| ["--model", model]));
        if request.role.is_read_only() {
            let policy = write_beside_report(request, "policy.toml", READER_POLICY)?;
            launch.add(["--approval-mode", "default"]);
            launch.add(["--admin-policy".as_ref(), policy.as_os_str()]);
        } else {
            launch.add(["--approval-mode", "yolo"]);
        }
        launch.env.extend([
            set("GEMINI_SANDBOX", "false"),
            // Without it, a new Node ignores HTTPS_PROXY.
            set("NODE_USE_ENV_PROXY", "1"),
        ]);
        launch.point_at_images(request, Some("--include-directories"));
        launch.escapes_at_signs = true;
        Ok(launch)
    }

    fn contain(&self, launch: &mut Launch, request: &Request, agent: &Agent) -> Result<()> {
        if agent.hook.is_none() && request.confinement.is_none() {
            return Ok(());
        }
        // `--skip-trust` comes too late for the project's own settings to be read.
        if request.confinement.is_some() && !request.role.is_read_only() {
            launch.env.push(set("GEMINI_CLI_TRUST_WORKSPACE", "true"));
        }
        let home = home(&request.env);
        let folder = launch.stand_in(request, agent, "GEMINI_CLI_HOME", &home)?;
        let Some(hook) = &agent.hook else {
            return Ok(());
        };
        let mut settings = json::read(&home.join("settings.json"));
        *hooks::at(&mut settings, &["hooksConfig", "enabled"]) = true.into();
        // Only a file of root's outranks the project's.
        let own = json::read(&request.dir.join(".gemini/settings.json"));
        let switch = own["hooksConfig"].get("enabled");
        ensure!(
            request.role.is_read_only() || switch.is_none_or(|it| it == true),
            ".gemini/settings.json turns off the hook that enforces the command policy\n\
                 help: remove hooksConfig.enabled from it, or use another engine"
        );
        hooks::add(&mut settings, "BeforeTool", hook, hook.timeout.as_millis());
        write_private(folder.join("settings.json"), &settings.to_string()).map(drop)
    }

    fn is_own(&self, line: &Value) -> bool {
        line["timestamp"].is_string() && line["uuid"].is_null()
    }

    fn events(&self, line: &Value) -> Option<Vec<Event>> {
        Some(match text(&line["type"]) {
            "message" if line["role"] == "assistant" => {
                vec![Event::Piece(text(&line["content"]).into())]
            }
            "tool_use" => Vec::from_iter(tool_call(text(&line["tool_name"]), &line["parameters"])),
            "error" => vec![Event::Trouble(failure(text(&line["message"])))],
            "result" => result(line),
            "init" | "message" | "tool_result" => Vec::new(),
            _ => return None,
        })
    }

    fn log_events(&self, line: &str) -> Option<Vec<Event>> {
        let last_error = line.strip_prefix("Error when talking to Gemini API");
        let failure = if line.starts_with("Attempt ") && line.contains(" failed") {
            // It is still trying, whatever the error says of quotas.
            Failure {
                cause: Some(Cause::Transient),
                words: line.into(),
            }
        } else if let Some(rest) = last_error {
            failure(rest.split_once(".json ").map_or(rest, |(_, error)| error))
        } else if line.starts_with("TerminalQuotaError") {
            failure(line)
        } else {
            let routine = ["    at ", "YOLO mode", "Warning: ", "Ripgrep is not"];
            return routine
                .iter()
                .any(|start| line.starts_with(start))
                .then(Vec::new);
        };
        Some(vec![Event::Trouble(failure)])
    }

    fn quotes_tools(&self) -> bool {
        true
    }

    fn cause_of_exit(&self, code: i32) -> Option<Cause> {
        match code {
            41 => Some(Cause::Login),
            53 => Some(Cause::Exhausted),
            // The last byte of the API's status.
            _ => [401, 429, 500, 503, 529]
                .into_iter()
                .find(|status| status % 256 == code as u64)
                .and_then(Cause::of_status),
        }
    }

    fn survey(&self, survey: &mut Survey) {
        let home = home(&survey.env);
        survey.adopt_variables(&environment::read_file(&home.join(".env")));
        let logins = ["oauth_creds.json", "gemini-credentials.json"];
        let protected = [
            ".env",
            "GEMINI.md",
            "agents",
            "commands",
            "extensions",
            "hooks",
            "policies",
            "settings.json",
            "skills",
            "trustedFolders.json",
            "trusted_hooks.json",
        ];
        survey.files(&home, &logins, &protected);
        survey.tokens(&[
            "GEMINI_API_KEY",
            "GOOGLE_API_KEY",
            "GOOGLE_CLOUD_ACCESS_TOKEN",
        ]);
        survey.urls_in(&[
            "GOOGLE_GEMINI_BASE_URL",
            "GOOGLE_VERTEX_BASE_URL",
            "CODE_ASSIST_ENDPOINT",
        ]);
        match auth_type(&survey.env).as_deref() {
            Some("vertex-ai") => survey.vertex("GOOGLE_CLOUD_LOCATION", "global"),
            Some("gemini-api-key") | None => survey.hosts(&["generativelanguage.googleapis.com"]),
            _ => survey.hosts(&[
                "cloudcode-pa.googleapis.com",
                "oauth2.googleapis.com",
                "www.googleapis.com",
            ]),
        }
    }
}

fn home(env: &Env) -> PathBuf {
    environment::path("GEMINI_CLI_HOME", "", env).join(".gemini")
}

fn auth_type(env: &Env) -> Option<String> {
    let settings = json::read(&home(env).join("settings.json"));
    let selected = settings["security"]["auth"]["selectedType"].as_str();
    let is_on = |name| value_of(name, env).is_some_and(|value| value != "false");
    let implied = AUTH_VARIABLES.iter().find(|(name, _)| is_on(name));
    selected.or(implied.map(|(_, kind)| *kind)).map(Into::into)
}

fn failure(words: &str) -> Failure {
    let mut failure = Failure::from_words(words.trim());
    // Google words its daily quota as OpenAI words an empty account.
    if words.contains("exceeded your current quota") {
        failure.cause = Some(Cause::Limit(None));
    }
    failure
}

fn result(line: &Value) -> Vec<Event> {
    let total = Event::Total {
        session: None,
        usage: usage_including_cached(&line["stats"], "cached"),
    };
    if line["status"] == "success" {
        return vec![total, Event::Completed(None)];
    }
    let mut failure = failure(
        line["error"]["message"]
            .as_str()
            .unwrap_or("it gave no reason"),
    );
    failure.cause = match text(&line["error"]["type"]) {
        "TerminalQuotaError" => Some(Cause::Limit(None)),
        "FatalAuthenticationError" => Some(Cause::Login),
        "FatalTurnLimitedError" => Some(Cause::Exhausted),
        _ => failure.cause,
    };
    vec![total, Event::Failed(failure)]
}
