//! The page, in real Chromium. Any uncaught error in it fails the test.

use serde_json::json;

use super::browser::Browser;
use super::served::{HOLD, Served, release};
use crate::support::world::{Running, World, story};

const RESULT: &str = r#"echo '{"type":"result","subtype":"success","is_error":false,"result":"ok","total_cost_usd":0.25,"usage":{"input_tokens":900,"output_tokens":100}}'"#;

#[test]
fn it_follows_a_parallel_run_from_before_its_start_to_its_end() {
    let stories = json!([story("A", &[]), story("B", &[]), story("C", &["A"])]);
    let world = World::with_tasks(stories, "echo all is well");
    let served = Served::start(&world);
    let mut page = Browser::open(&served.link);
    page.sees(".stat", "Not started");
    assert_eq!(page.evaluate("location.hash"), "#/overview");

    let agent = format!(
        r#"gate=$RALPH_TASK_ID; echo "thinking about $gate"; {HOLD}
        echo "went on with $gate"; echo 'return "ok"' > $gate.py; gate=end; {HOLD}; {RESULT}"#
    );
    let run = Running::start(&mut world.run_command(&agent, &["-j", "2"]));
    page.sees(".stat", "Working");
    page.sees(".flight", "thinking about A");
    page.sees(".flight", "thinking about B");
    page.counts(".lane:has(.span.agent)", 2);

    page.press("3");
    page.counts(".node.running", 2);
    page.counts(".node.critical", 2);
    page.sees(".node.critical.pending", "Task C");

    page.visit(&format!("http://127.0.0.1:{}/#/task/A", served.port));
    page.sees(".pane", "thinking about A");
    page.click(".tabs button", "Transcript");
    page.sees("pre.pane", "thinking about A");
    release(&world, "A");
    page.sees("pre.pane", "went on with A");

    for gate in ["B", "C", "end"] {
        release(&world, gate);
    }
    assert_eq!(run.finish(), Some(0));
    page.sees(".dossier .badge", "Done");
    page.click(".tabs button", "Diff");
    page.sees(".diff .added .keyword", "return");
    page.click(".tabs button", "Checks");
    page.click("li:has(code) button", "Log");
    page.sees(".log .pane", "all is well");

    page.press("1");
    page.sees(".stat", "Finished");
    page.sees(".stat", "$0.75");
    page.sees("h2", "3 of 3 tasks done");
    page.press("4");
    page.counts(".tall .span.agent", 3);
    page.press("5");
    page.counts("table.costs tbody tr", 3);
    page.sees(".stat", "2.7K");
    page.press("6");
    page.sees(".empty", "No findings");
    page.press("7");
    page.sees(".audit li", "Task C");
}

#[test]
fn tasks_are_approved_retried_and_added_from_the_page() {
    let world = World::with_tasks(json!([story("A", &[]), story("B", &[])]), "test ! -e bad");
    let agent = r#"echo "$RALPH_TASK_ID" > bad"#;
    world.run(agent, &["--max-retries", "0"]).exits(1);
    let served = Served::start(&world);
    let mut page = Browser::open(&served.link);
    page.until("document.title === '(2) app · Ralph'");

    page.click(".concern[data-key=A] button", "Approve");
    page.click("dialog button", "Approve");
    page.sees(".toast", "A is on ralph/");
    page.sees("h2", "1 of 2 tasks done");
    assert_eq!(world.landed(&world.branch()), ["A"]);

    page.click(".concern[data-key=B] button", "Retry");
    page.types("Leave that file alone");
    page.click("dialog button", "Retry");
    page.sees(".toast", "B is open again");
    world
        .ralph(&["logs", "B"])
        .says("your note: Leave that file alone");

    page.press("n");
    page.types("Print a receipt");
    page.evaluate("document.querySelector('[name=depends_on]').value = 'nothing'");
    page.press("Enter");
    page.sees("dialog .problem", "nothing");
    page.evaluate("document.querySelector('[name=depends_on]').value = 'B'");
    page.click("dialog button", "Add");
    page.sees("h2", "1 of 3 tasks done");
    assert_eq!(world.status()["tasks"][2]["depends_on"], json!(["B"]));

    page.counts("dialog", 0);
    page.press("/");
    page.types("receipt");
    page.counts("table.tasks tbody tr", 1);
}

#[test]
fn work_that_awaits_approval_is_shown_with_its_evidence_and_lands_on_a_click() {
    let task = json!({"id": "A", "title": "Show prices", "acceptanceCriteria": ["They show"], "passes": false});
    let world = World::with_tasks(json!([task]), "true");
    world.write("index.html", "<!doctype html><h1>Shop</h1>\n");
    world.commit("A page");
    let agent = r#"case $RALPH_ROLE in
        review) echo '{"verdict": "pass", "criteria": [{"criterion": "They show", "met": true, "evidence": "in a paragraph"}]}' > "$RALPH_REPORT";;
        *) echo '<p>Prices</p>' >> index.html;;
    esac"#;
    let served = Served::start(&world);
    let mut run = Running::start(&mut world.ralph_command(&[
        "run",
        "--agent-cmd",
        agent,
        "--security",
        "sandbox",
    ]));
    run.wait_for("approval_needed");
    let mut page = Browser::open(&served.link);
    page.sees(".concern", "lands when you approve it");
    page.click(".concern a", "Show prices");
    page.sees(".rows li:has(.done)", "in a paragraph");
    page.click(".tabs button", "Screenshots");
    page.until("document.querySelector('.shots img')?.naturalWidth > 0");
    page.click(".dossier button", "Approve");
    page.sees("dialog", "has passed");
    page.click("dialog button", "Approve");
    page.sees(".dossier .badge", "Done");
    run.finish();
    assert_eq!(world.landed(&world.branch()), ["A"]);
}

#[test]
fn a_click_answers_only_the_command_that_was_shown() {
    let world = World::with_tasks(json!([story("A", &[])]), "true");
    let config =
        json!({"verification": {"test": "true"}, "security": {"require_approval": ["^touch"]}});
    world.write(".ralph/config.json", &config.to_string());
    world.commit("Configure");
    let agent = r#"for name in one two three; do
        printf '{"tool_input": {"command": "touch %s"}}' $name | sh -c "$RALPH_HOOK" && touch $name
    done; true"#;
    let run = Running::start(&mut world.run_command(agent, &[]));
    let served = Served::start(&world);
    let mut page = Browser::open(&served.link);
    page.sees(".concern", "touch one");
    page.click(".concern button", "Approve");
    page.sees("dialog pre", "touch one");
    world.ralph(&["reject", "A"]).exits(0);
    page.sees(".concern", "touch two");
    page.click("dialog button", "Approve");
    page.sees(".toast", "no longer waits");
    for (command, verb) in [("touch two", "Approve"), ("touch three", "Reject")] {
        page.sees(".concern", command);
        page.click(".concern button", verb);
        page.sees("dialog[open] pre", command);
        page.click("dialog[open] button", verb);
    }
    assert_eq!(run.finish(), Some(0));
    let made = world.git(&[
        "ls-tree",
        "--name-only",
        &world.branch(),
        "one",
        "two",
        "three",
    ]);
    assert_eq!(made, "two");
}

#[test]
fn hostile_text_stays_text_in_every_view_and_fits_a_phone() {
    let markup = r#"<img src=x onerror="window.hit=1"></title><script>window.hit=1</script>"#;
    let id = "<b>&#/?%";
    let stories = json!([{
        "id": id, "title": format!("\u{202e}{markup}"), "passes": false,
        "description": format!("\u{1b}[31m{markup}{}", "w".repeat(300)), "acceptanceCriteria": [markup],
    }]);
    let world = World::with_tasks(stories, "true");

    let agent = format!("printf '\\033[31m%s\\007\\n' '{markup}' | tee '<i>.txt'; {RESULT}");
    world.run(&agent, &[]).exits(0);
    let served = Served::start(&world);
    let mut page = Browser::open(&served.link);
    let phone = json!({"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": false});
    page.call("Emulation.setDeviceMetricsOverride", phone);
    let is_plain = |page: &mut Browser, selector: &str| {
        page.sees(selector, markup);
        let state = page.evaluate(
            r"[window.hit ?? 0, document.querySelectorAll('main :is(img, script, b, i)').length,
               /[\x07\x1b\u202e]|\[31m/.test(document.body.textContent),
               document.documentElement.scrollWidth > innerWidth]",
        );
        assert_eq!(state, json!([0, 0, false, false]), "{selector}");
    };
    is_plain(&mut page, ".activity");
    for (key, selector) in [
        ("3", ".node"),
        ("5", ".costs"),
        ("7", ".pane"),
        ("2", ".tasks"),
    ] {
        page.press(key);
        is_plain(&mut page, selector);
    }
    page.click(".task-link", id);
    for selector in [".dossier h2", ".description", ".rows", ".diff"] {
        is_plain(&mut page, selector);
    }
    for (tab, selector) in [("Steps", "ol.pane"), ("Transcript", "pre.pane")] {
        page.click(".tabs button", tab);
        is_plain(&mut page, selector);
    }
}

#[test]
fn it_says_what_is_wrong_and_catches_up_after_a_lost_connection() {
    let world = World::new();
    let served = Served::start(&world);
    let port = served.port.to_string();
    let mut page = Browser::open(&format!("http://127.0.0.1:{port}/"));
    page.sees(".empty", "This page needs its link");
    page.visit(&served.link);
    page.sees(".empty", "found no task file");

    world.write(
        ".ralph/config.json",
        r#"{"verification": {"test": "true"}}"#,
    );
    let list = json!({"userStories": [story("A", &[]), story("B", &[])]}).to_string();
    world.write("prd.json", &list);
    world.commit("Start");
    page.sees("h2", "0 of 2 tasks done");
    world.write("prd.json", "{\"userStories\": [");
    page.sees(".banner", "prd.json");
    world.write("prd.json", &list);
    page.counts(".banner", 0);

    let offline = |is: bool| json!({"offline": is, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1});
    page.call("Network.enable", json!({}));
    page.call("Network.emulateNetworkConditions", offline(true));
    world.run("touch a", &["1"]).exits(3);
    page.sees(".banner", "Connection lost");
    page.call("Network.emulateNetworkConditions", offline(false));
    page.sees("h2", "1 of 2 tasks done");
    page.counts(".activity .good", 1);

    drop(served);
    page.sees(".banner", "Connection lost");
    world.run("touch b", &[]).exits(0);
    let served = Served::of(&mut world.ralph_command(&["dashboard", "--no-open", "--port", &port]));
    page.sees(".empty", "This page needs its link");
    page.visit(&served.link);
    page.sees("h2", "2 of 2 tasks done");
    page.counts(".activity .good", 2);
    page.press("4");
    page.counts("table.runs tbody tr", 2);
    page.click("table.runs tr:last-child button", "");
    page.until("document.querySelector('.span.agent').title.startsWith('A:')");
}
