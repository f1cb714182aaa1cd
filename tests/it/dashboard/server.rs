//! Who gets in, and what the server answers.

use std::fs::{self, File};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::served::{HOLD, Served, Started, eventually, release};
use crate::support::world::{Running, World, story};
use crate::support::write_script;

fn world() -> World {
    World::with_tasks(json!([story("A", &[])]), "test ! -e bad")
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

#[test]
fn only_its_own_page_with_this_starts_token_gets_in() {
    let world = world();
    let (served, other) = (Served::start(&world), Served::start(&world));
    let port = served.port;
    let (host, token) = (
        format!("Host: 127.0.0.1:{port}"),
        format!("Authorization: Bearer {}", served.secret),
    );
    let off = |headers: &[&str]| served.send("POST /api/action", headers, r#"{"type": "off"}"#);

    off(&[&host]).fails(401, "open the link");
    for secret in ["", &served.secret[1..], &other.secret] {
        for path in [
            "board",
            "pulse?after=0",
            "audit",
            "file?entry=1&kind=brief",
            "findings",
        ] {
            assert_eq!(
                served
                    .send_with(secret, &format!("GET /api/{path}"), "")
                    .status,
                401
            );
        }
        assert_eq!(served.send_with(secret, "POST /api/token", "").status, 401);
    }
    for name in [
        format!("example.test:{port}"),
        format!("localhost.example.test:{port}"),
        "127.0.0.1".into(),
    ] {
        let host = format!("Host: {name}");
        off(&[&host, &token]).fails(403, "its own address");
        assert_eq!(served.send("GET /", &[&host], "").status, 403);
    }
    off(&[&token]).fails(403, "its own address");
    for origin in [
        "null",
        "http://example.test",
        &format!("http://127.0.0.1:{}", other.port),
    ] {
        off(&[&host, &token, &format!("Origin: {origin}")]).fails(403, "its own page");
    }
    for path in ["/../Cargo.toml", "/tsconfig.json", "/api/action"] {
        assert_eq!(
            served
                .send(&format!("GET {path}"), &[&host, &token], "")
                .status,
            404
        );
    }
    assert_eq!(world.status()["enabled"], true);

    let page = served.send("GET /", &[&host], "");
    assert!(page.head.contains("default-src 'none'") && !page.body.contains(&served.secret));
    off(&[&host, &token, &format!("Origin: http://127.0.0.1:{port}")]).json(200);
    assert_eq!(world.status()["enabled"], false);
    served.act(json!({"type": "on"})).json(200);
    assert_eq!(world.status()["enabled"], true);

    served
        .act(json!({"type": "retry", "task": "Z"}))
        .fails(400, "has no task");
    served
        .act(json!({"type": "merge"}))
        .fails(400, "cannot read the request");
    served
        .try_get("run?number=x")
        .fails(400, "no value for `number`");
    let taken = world.ralph(&["dashboard", "--no-open", "--port", &port.to_string()]);
    taken.exits(2).says("give --port another");
}

#[test]
fn a_file_or_a_command_line_gets_only_a_link_that_works_once() {
    let world = world();
    let (opener, output) = (world.outside.join("opener"), world.outside.join("output"));
    write_script(&opener, r#"echo "$@" > "$SHARED/opened""#);
    let mut command = world.ralph_command(&["dashboard"]);
    command
        .env("BROWSER", opener)
        .stdout(File::create(&output).unwrap());
    let process = Started(command.spawn().unwrap());
    let first_line = |path| {
        eventually(|| {
            Some(
                fs::read_to_string(&path)
                    .ok()?
                    .split_once('\n')?
                    .0
                    .to_owned(),
            )
        })
        .unwrap()
    };
    let mut served = Served::announced(process, &first_line(output));
    let opened = first_line(world.shared().join("opened"));

    for ticket in [&served.secret, opened.split_once("#ticket=").unwrap().1] {
        assert_eq!(served.send_with(ticket, "GET /api/board", "").status, 401);
        let token = served.send_with(ticket, "POST /api/token", "").json(200);
        let token = token.as_str().unwrap();
        served.send_with(token, "GET /api/board", "").json(200);
        served
            .send_with(ticket, "POST /api/token", "")
            .fails(401, "was used");
        for entry in walkdir::WalkDir::new(&world.outside) {
            let bytes = fs::read(entry.unwrap().path()).unwrap_or_default();
            assert!(!String::from_utf8_lossy(&bytes).contains(token));
        }
    }
    kill_process(Pid::from_child(&served.process.0), Signal::INT).unwrap();
    assert_eq!(served.process.0.wait().unwrap().code(), Some(0));
}

#[test]
fn a_sandboxed_agent_cannot_use_it_even_with_the_token() {
    let world = world();
    let served = Served::start(&world);
    let script = format!(
        r#"import urllib.request as web
for opener in web.build_opener(), web.build_opener(web.ProxyHandler({{}})):
    request = web.Request("http://127.0.0.1:{}/api/board", headers={{"Authorization": "Bearer {}"}})
    try:
        print("answered", opener.open(request).status)
    except OSError:
        print("refused")"#,
        served.port, served.secret
    );
    let agent = format!(r#"python3 -c '{script}' > "$SHARED/said"; touch a"#);
    let said = || fs::read_to_string(world.shared().join("said")).unwrap();
    world.run(&agent, &[]).exits(0);
    assert_eq!(said(), "refused\nrefused\n");
    world.command("sh").args(["-c", &agent]).status().unwrap();
    assert_eq!(said(), "answered 200\nanswered 200\n");
}

#[test]
fn it_goes_on_answering_while_an_approval_runs_its_checks() {
    let check =
        format!(r#"test ! -e bad || {{ gate=checks; touch "$SHARED/began"; {HOLD}; false; }}"#);
    let world = World::with_tasks(json!([story("A", &[])]), &check);
    release(&world, "checks");
    world.run("touch bad", &["--max-retries", "0"]).exits(1);
    for name in ["go-checks", "began"] {
        fs::remove_file(world.shared().join(name)).unwrap();
    }
    // A result is cached by its command.
    let config = json!({"verification": {"test": format!("true; {check}")}});
    world.write(".ralph/config.json", &config.to_string());
    let served = Served::start(&world);
    std::thread::scope(|scope| {
        let late = served.act(json!({"type": "approve", "task": "A"}));
        assert!(late.json(400).to_string().contains("is blocked now"));
        let approval = scope
            .spawn(|| served.act(json!({"type": "approve", "task": "A", "is_override": true})));
        eventually(|| world.shared().join("began").exists().then_some(())).unwrap();
        let status = served.get("board")["tasks"][0]["status"].take();
        release(&world, "checks");
        assert_eq!(status, "blocked");
        approval.join().unwrap().json(200);
    });
    assert_eq!(served.get("board")["tasks"][0]["status"], "done");
}

#[test]
fn a_run_is_stopped_and_its_work_rejected() {
    let world = world();
    let served = Served::start(&world);
    let agent = format!("touch half; echo begun; gate=never; {HOLD}");
    let mut run = Running::start(&mut world.run_command(&agent, &[]));
    run.wait_for("step");
    assert_eq!(served.get("board")["tasks"][0]["doing"]["stage"], "agent");
    served
        .act(json!({"type": "reject", "task": "A"}))
        .fails(400, "being worked on");
    served.act(json!({"type": "stop", "now": true})).json(200);
    assert_eq!(run.finish(), Some(130));
    assert_eq!(served.get("board")["runs"][0]["outcome"], "interrupted");
    assert!(world.status()["tasks"][0]["kept"].is_string());
    served
        .act(json!({"type": "reject", "task": "A", "note": "no"}))
        .json(200);
    assert!(world.status()["tasks"][0]["kept"].is_null());
}

#[test]
fn a_wait_for_a_limit_is_on_the_timeline_and_a_killed_run_is_over() {
    let world = world();
    let agent = r#"echo "{\"type\":\"rate_limit_event\",\"rate_limit_info\":{\"status\":\"rejected\",\"resetsAt\":$(($(date +%s) + 600))}}"
        echo '{"type":"result","subtype":"success","is_error":true,"result":"You have hit your limit"}'; exit 1"#;
    let mut run = Running::start(&mut world.run_command(agent, &[]));
    run.wait_for("engine_paused");
    let served = Served::start(&world);
    let board = served.get("board");
    assert_eq!(board["limits"][0]["task"], "A");
    let timeline = served.get(&format!("run?number={}", board["runs"][0]["number"]));
    let stages: Vec<_> = items(&timeline["spans"])
        .map(|span| &span["stage"])
        .collect();
    assert_eq!(stages, ["agent", "limit"]);

    drop(run);
    let board =
        eventually(|| Some(served.get("board")).filter(|it| it["is_running"] == false)).unwrap();
    assert_eq!(board["limits"], json!([]));
    assert!(board["attention"][0]["text"].to_string().contains("killed"));
}

#[test]
fn a_huge_transcript_and_its_steps_come_in_pages() {
    let world = world();
    world.run("seq 450; touch a", &[]).exits(0);
    let served = Served::start(&world);
    let entry = served.entry("A", "attempt_started");
    let pulse = served.get("pulse?after=0");
    assert_eq!(items(&pulse["steps"]).count(), 200);
    let (after, stamp) = (&pulse["after"], pulse["stamp"].as_str().unwrap());
    let next = served.get(&format!("pulse?after={after}&stamp={stamp}&wait=false"));
    assert_eq!(
        [&next["is_stale"], &next["steps"]],
        [&json!(false), &json!([])]
    );
    let (mut steps, mut before) = (Vec::new(), i64::MAX);
    while steps.len() < 450 {
        let page = served.get(&format!("steps?entry={entry}&before={before}"));
        before = page["steps"][0]["number"].as_i64().unwrap();
        steps.splice(..0, items(&page["steps"]).map(|step| step["text"].clone()));
        assert_eq!(page["has_earlier"], steps.len() < 450);
    }
    assert_eq!(steps, Vec::from_iter((1..=450).map(|it| it.to_string())));

    let task = served.get("task?id=A");
    let folder = task["dossier"]["attempts"][0]["folder"].as_str().unwrap();
    let path = format!("{folder}/transcript-1.log");
    let page = |place: String| served.get(&format!("file?entry={entry}&kind=transcript&{place}"));
    let lines: String = (0..9000).map(|line| format!("línea {line}\n")).collect();
    let text = format!("{lines}{}\n{lines}", "€".repeat(70_000));
    fs::write(&path, &text).unwrap();
    let (mut forward, mut backward) = (String::new(), String::new());
    while forward.len() < text.len() {
        forward += page(format!("from={}", forward.len()))["text"]
            .as_str()
            .unwrap();
    }
    while backward.len() < text.len() {
        let page = page(format!("before={}", text.len() - backward.len()));
        backward.insert_str(0, page["text"].as_str().unwrap());
    }
    assert!(forward == text && backward == text);

    // It takes no room on the disk, and would not fit in memory.
    let size = 200_u64 << 30;
    File::options()
        .write(true)
        .open(&path)
        .unwrap()
        .set_len(size)
        .unwrap();
    let last = page(String::new());
    assert_eq!([&last["start"], &last["end"]], [size - (64 << 10), size]);
    assert_eq!(page(format!("from={}", u64::MAX))["text"], "");
    fs::remove_file(&path).unwrap();
    served
        .try_get(&format!("file?entry={entry}&kind=transcript"))
        .fails(400, "old runs");
    served
        .try_get(&format!("file?entry={entry}&kind=../x"))
        .fails(400, "has no");
}

#[test]
fn findings_are_new_or_existing_and_secrets_are_masked() {
    let world = world();
    let key = |tail: &str| format!("ghp_{}{tail}", "q8Zr4Lm2Xv7Tb1Nc5Wd9Ks3Hy6Pf0Gj");
    world.write("old.py", &format!("TOKEN = \"{}\"\n", key("Ua4e7")));
    world.commit("An old secret");
    world.write("new.py", &format!("TOKEN = \"{}\"\n", key("Bi2o9")));
    let served = Served::start(&world);
    let answer = served.get("findings");
    let found = items(&answer["report"]["findings"]).map(|it| json!([it["path"], it["status"]]));
    assert_eq!(
        Value::from_iter(found),
        json!([["new.py", "new"], ["old.py", "existing"]])
    );

    assert_eq!(served.get("audit")["size"], 0);
    world.write(".ralph/audit.log", &format!("ran: echo {}\n", key("Bi2o9")));
    let text = served.get("audit")["text"].to_string();
    assert!(
        text.contains("ran: echo") && !text.contains(&key("")),
        "{text}"
    );
}
