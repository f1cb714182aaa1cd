//! What each CLI needs of a sandbox, by the user's settings and environment.

use std::path::PathBuf;
use std::{env, fs};

use ralph::engine::{self, Agent};
use ralph::process::Env;
use ralph::sandbox::EngineNeeds;
use tempfile::TempDir;

/// The needs in a home folder that holds only `files`, with no variables but `variables`.
fn survey(
    agent: &Agent,
    variables: &[(&str, &str)],
    files: &[(&str, &str)],
) -> (EngineNeeds, PathBuf) {
    let home = TempDir::new().unwrap();
    for (name, text) in files {
        let path = home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let mut changes: Env = env::vars_os().map(|(name, _)| (name, None)).collect();
    changes.push(("HOME".into(), Some(home.path().into())));
    changes.extend(
        variables
            .iter()
            .map(|(name, value)| (name.into(), Some(value.into()))),
    );
    (agent.needs(&changes), home.path().into())
}

fn named(name: &str) -> Agent {
    Agent::named(name).unwrap()
}

fn has(list: &[String], item: &str) -> bool {
    list.iter().any(|entry| entry == item)
}

#[test]
fn every_cli_names_its_hosts_tokens_login_and_settings() {
    for name in engine::names() {
        let (needs, home) = survey(&named(name), &[], &[]);
        assert!(
            !needs.hosts.is_empty() && !needs.variables.is_empty(),
            "{name}"
        );
        for paths in [&needs.logins, &needs.settings] {
            assert!(
                !paths.is_empty() && paths.iter().all(|path| path.starts_with(&home)),
                "{name}"
            );
        }
    }
    assert!(survey(&Agent::command("true"), &[], &[]).0.hosts.is_empty());
}

#[test]
fn the_api_is_wherever_the_settings_point() {
    for (name, file, text, host, token) in [
        (
            "claude",
            ".claude/settings.json",
            r#"{"env": {"ANTHROPIC_BASE_URL": "https://me:pw@Gate.example:8443/v1"}}"#,
            "https://gate.example:8443",
            "ANTHROPIC_AUTH_TOKEN",
        ),
        (
            "claude",
            ".claude/settings.json",
            r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": 1, "AWS_REGION": "eu-west-1"}}"#,
            "https://bedrock-runtime.eu-west-1.amazonaws.com:443",
            "AWS_SESSION_TOKEN",
        ),
        (
            "codex",
            ".codex/config.toml",
            "[model_providers.own]\nbase_url = 'http://[::1]:11434/v1'\nenv_key = 'OWN_KEY'",
            "http://[::1]:11434",
            "OWN_KEY",
        ),
        (
            "opencode",
            ".config/opencode/opencode.jsonc",
            r#"{"provider": {"own": {"options": {"baseURL": "http://localhost/v1", "apiKey": "{env:OWN_KEY}"}}},}"#,
            "http://localhost:80",
            "OWN_KEY",
        ),
        (
            "opencode",
            ".local/share/opencode/auth.json",
            r#"{"groq": {"type": "api"}}"#,
            "api.groq.com",
            "GROQ_API_KEY",
        ),
        (
            "qwen",
            ".qwen/settings.json",
            r#"{"modelProviders": {"openai": [{"baseUrl": "https://own.example/v1", "envKey": "OWN_KEY"}]}}"#,
            "https://own.example:443",
            "OWN_KEY",
        ),
        (
            "gemini",
            ".gemini/.env",
            "GOOGLE_GENAI_USE_VERTEXAI=true\nexport GOOGLE_CLOUD_LOCATION='asia-east1' # near",
            "https://asia-east1-aiplatform.googleapis.com:443",
            "GOOGLE_API_KEY",
        ),
    ] {
        let (needs, _) = survey(&named(name), &[], &[(file, text)]);
        assert!(
            has(&needs.hosts, host) && has(&needs.variables, token),
            "{text}: {needs:?}"
        );
    }
}

#[test]
fn variables_and_arguments_move_the_api_and_the_login() {
    let codex = named("codex").with_arguments(vec![
        "-c".into(),
        r#"openai_base_url="http://127.0.0.1:81/v1""#.into(),
    ]);
    let (needs, _) = survey(
        &codex,
        &[("CODEX_HOME", "/elsewhere"), ("OPENAI_BASE_URL", "no url")],
        &[],
    );
    assert_eq!(
        needs.hosts,
        [
            "api.openai.com",
            "auth.openai.com",
            "chatgpt.com",
            "http://127.0.0.1:81"
        ]
    );
    assert_eq!(needs.logins, [PathBuf::from("/elsewhere/auth.json")]);
    assert!(needs.settings.contains(&"/elsewhere/config.toml".into()));

    let moved = [("CLAUDE_SECURESTORAGE_CONFIG_DIR", "/vault")];
    let (needs, _) = survey(&named("claude"), &moved, &[]);
    assert_eq!(needs.logins, [PathBuf::from("/vault/.credentials.json")]);
}

#[test]
fn opencode_gets_only_the_key_of_its_models_provider() {
    let agent = named("opencode").with_model(Some("xai/grok".into()));
    let (needs, _) = survey(
        &agent,
        &[("XAI_API_KEY", "a"), ("OPENAI_API_KEY", "b")],
        &[],
    );
    assert!(has(&needs.variables, "XAI_API_KEY") && !has(&needs.variables, "OPENAI_API_KEY"));
}
