use std::path::Path;
use std::time::Duration;

use ralph::project::Config;

use super::{Sample, write};

fn load(text: &str) -> Result<Config, String> {
    let dir = tempfile::tempdir().unwrap();
    write(dir.path(), &[(Config::PATH, text)]);
    let prefix = format!("{}/", dir.path().display());
    let loaded = Config::load(dir.path()).map(Option::unwrap);
    loaded.map_err(|error| format!("{error:#}").replace(&prefix, ""))
}

#[test]
fn a_missing_or_empty_file_means_the_defaults() {
    let dir = tempfile::tempdir().unwrap();
    assert_eq!(Config::load(dir.path()).unwrap(), None);
    for text in [
        "",
        "// nothing yet\n",
        "{}",
        r#"{"engine": {"model": null}}"#,
        r#"{"engine": {"name": "", "model": " ", "timeout": "3600", "idle_timeout": 900.0}}"#,
    ] {
        assert_eq!(load(text).unwrap(), Config::default());
    }
    let Config {
        engine,
        verification,
        ..
    } = Config::default();
    let limits = [engine.timeout, engine.idle_timeout, verification.timeout];
    assert_eq!(limits, [60, 15, 20].map(Duration::from_mins));
    assert!(verification.review);
}

#[test]
fn a_file_reads_as_people_save_it() {
    let text = "\u{feff}{\r\n  \"$schema\": \"x\", // ours\r\n  /* slow */\r\n\
        \"engine\": {\"timeout\": \"1h 30m\", \"idle_timeout\": 90,},\r\n\
        \"verification\": {\"skip_gates\": [1, \"Tests\", \"5\", \"docs\", \"build (web)\"],\r\n\
        \"custom_gates\": [{\"name\": \"docs\", \"command\": \"make docs\"}]},\r\n\
        \"workspace\": {\"copy\": [\"./.env.test\", \"data/\"]},\r\n}";
    let Config {
        engine,
        verification,
        workspace,
        ..
    } = load(text).unwrap();
    assert_eq!(engine.timeout, Duration::from_mins(90));
    assert_eq!(engine.idle_timeout, Duration::from_secs(90));
    assert_eq!(
        verification.skip_gates,
        ["lint", "test", "visual", "docs", "build (web)"]
    );
    assert!(verification.skips("test (api)") && verification.skips("build (web)"));
    assert!(!verification.skips("types") && !verification.skips("build (api)"));
    assert_eq!(workspace.copy, [".env.test", "data"]);
}

#[test]
fn bytes_that_are_not_utf8_are_refused_in_a_value_and_harmless_in_a_comment() {
    let sample = Sample::new(&[(Config::PATH, "")]);
    let load = |bytes: &[u8]| {
        std::fs::write(sample.workspace.join(Config::PATH), bytes).unwrap();
        Config::load(&sample.workspace).map_err(|error| error.to_string())
    };
    assert_eq!(load(b"{} // caf\xe9"), Ok(Some(Config::default())));
    let error = load(b"{\"workspace\":\n{\"copy\": [\"caf\xe9\"]}}").unwrap_err();
    assert!(error.contains(":2: this text is not UTF-8"), "{error}");
}

#[test]
fn words_may_be_in_any_case() {
    let config = |mode, time| {
        load(&format!(
            r#"{{"security": {{"mode": "{mode}", "approval_timeout": "{time}"}}}}"#
        ))
        .unwrap()
    };
    assert_eq!(config("Sandbox", "30M"), config("sandbox", "30m"));
    assert_eq!(config("STANDARD", "2 Hours"), config("standard", "2h"));
}

#[test]
fn a_huge_or_binary_file_gets_a_short_refusal() {
    let with_key = |length| load(&format!("{{\"{}\": 1}}", "k".repeat(length))).unwrap_err();
    assert!(with_key(200_000).len() < 500);
    assert!(with_key(300_000).contains("larger than 256 kB"));
    assert!(load("{\0}\0").unwrap_err().contains("UTF-16"));
}

#[test]
fn a_misspelt_key_is_an_error_with_its_line_and_the_right_key() {
    assert_eq!(
        load("{\n  \"verification\": {\n    \"skipGates\": []\n  }\n}").unwrap_err(),
        ".ralph/config.json:3: unknown key `skipGates`\nhelp: did you mean `skip_gates`?"
    );
}

#[test]
fn every_mistake_names_its_line_and_a_next_step() {
    for (member, expected) in [
        (r#""verfication": {}"#, "did you mean `verification`?"),
        (
            r#""test": "x""#,
            "did you mean `test`, inside `verification`?",
        ),
        (r#""colour": true"#, "the keys here are deploy, engine"),
        (
            r#""engine": "codex""#,
            "any of these keys: fallback, idle_timeout, last_fix_model, model",
        ),
        (
            r#""engine": {"timeout": "soon"}"#,
            "\"soon\" is not a time limit",
        ),
        (r#""engine": {"timeout": 0}"#, "0 is not a time limit"),
        (
            r#""engine": {"timeout": "9999999years"}"#,
            "is not a time limit",
        ),
        (r#""engine": {}, "engine": {}"#, "duplicate field `engine`"),
        (r#""engine" {}"#, "Expected colon"),
        (
            r#""verification": {"review": "no"}"#,
            "`review` must be true or false",
        ),
        (
            r#""engine": {"fallback": "codex"}"#,
            "`fallback` must be a list",
        ),
        (
            r#""engine": {"fallback": [1]}"#,
            "each item of `fallback` must be a text",
        ),
        (
            r#""verification": {"test": ["a", "b"]}"#,
            "join commands with &&",
        ),
        (r#""security": {"host_ports": ["5432"]}"#, "from 1 to 65535"),
        (r#""security": {"host_ports": [70000]}"#, "from 1 to 65535"),
        (
            r#""deploy": {"command": "x"}"#,
            r#""staging": { "command": … }"#,
        ),
        (r#""engine.name": "x""#, r#"write "engine": { "name": … }"#),
        (r#""engine": {"name": “codex”}"#, "curly quotes"),
        (r#""verification": {"review": False}"#, "in lower case"),
        (r#""\u001b[2J": 1"#, r"unknown key `\u{1b}[2J`"),
        (r#""verification": {"tests": "x"}"#, "did you mean `test`?"),
        (
            r#""verification": {"test": " "}"#,
            "the test command is empty",
        ),
        (
            r#""verification": {"skip_gates": ["lnit"]}"#,
            "did you mean `lint`?",
        ),
        (r#""verification": {"skip_gates": [9]}"#, "unknown gate `9`"),
        (
            r#""verification": {"custom_gates": [{"name": "a", "comand": "b"}]}"#,
            "`command`?",
        ),
        (
            r#""verification": {"custom_gates": [{"name": "a"}]}"#,
            "missing field `command`",
        ),
        (
            r#""verification": {"custom_gates": [{"name": "tests", "command": "b"}]}"#,
            "already",
        ),
        (
            r#""workspace": {"copy": ["../.env"]}"#,
            "cannot copy \"../.env\"",
        ),
        (r#""workspace": {"copy": ["/tmp/x"]}"#, "cannot copy"),
        (r#""workspace": {"copy": [".git/config"]}"#, "cannot copy"),
        (r#""workspace": {"copy": ["."]}"#, "cannot copy"),
    ] {
        let error = load(&format!("{{\n{member}\n}}")).unwrap_err();
        assert!(error.starts_with(".ralph/config.json:2: "), "{error}");
        assert!(error.contains(expected), "{error}");
        assert!(
            error.lines().last().unwrap().starts_with("help: "),
            "{error}"
        );
    }
}

#[test]
fn config_comes_before_documents_and_detection() {
    let config = r#"{
        "verification": {"test": "./check", "skip_gates": ["lint"],
                         "custom_gates": [{"name": "docs", "command": "make docs"}]},
        "workspace": {"setup": "sh ./bin/setup.sh"}
    }"#;
    let sample = Sample::new(&[
        (Config::PATH, config),
        (
            "CLAUDE.md",
            "## Commands\n- `go test ./...`\n- `golangci-lint run`\n",
        ),
        ("go.mod", ""),
        ("main.go", ""),
        ("bin/setup.sh", ""),
    ]);
    let recipe = sample.recipe();
    let origins: Vec<_> = recipe
        .gates
        .iter()
        .map(|it| (&*it.name, &*it.origin))
        .collect();
    let expected = [
        ("lint", "CLAUDE.md"),
        ("test", "config"),
        ("build", "go.mod"),
        ("docs", "config"),
    ];
    assert_eq!(origins, expected);
    assert_eq!(recipe.setup[0].command, "sh ./bin/setup.sh");
    assert_eq!(recipe.setup[0].inputs, ["bin/setup.sh", "go.mod"]);
}

#[test]
fn the_published_schema_matches_the_code() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let path = root.join("schema/config.schema.json");
    let schema = Config::schema();
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(&path, format!("{schema:#}\n")).unwrap();
    }
    let published: serde_json::Value =
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!(
        published, schema,
        "run `UPDATE_SCHEMA=1 cargo test published_schema`"
    );
}
