use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::support::world::{World, story};

const MARKUP: &str = r#"<script>x()</script> "><img src=x> [link](x) **bold** | ``` {{ 7 * 7 }}"#;

/// A is fixed at its second attempt, B is blocked, and C waits. Every text holds markup.
fn after_a_mixed_run() -> World {
    let stories = json!([
        {"id": "A", "title": MARKUP, "description": MARKUP, "passes": false,
         "acceptanceCriteria": ["Has `a` file.", "Was never answered", MARKUP]},
        story("B\"><img src=x>", &[]),
        story("C", &["B\"><img src=x>"]),
    ]);
    let world = World::with_tasks(stories, "! cat bad.txt");
    let review = json!({"verdict": "pass", "summary": MARKUP, "criteria": [
        {"criterion": MARKUP, "met": true, "evidence": format!("one\n\n# {MARKUP}")},
        {"criterion": "Something else", "met": true, "evidence": "elsewhere"},
        {"criterion": "has a file", "met": true, "evidence": "a.txt:1"},
    ]});
    let result = json!({"type": "result", "subtype": "success", "is_error": false, "result": "ok",
        "total_cost_usd": 0.25, "usage": {"input_tokens": 10, "output_tokens": 5}});
    for (name, content) in [
        ("review", review.to_string()),
        ("summary", json!({"summary": MARKUP}).to_string()),
        ("result", format!("{result}\n")),
        ("bad", format!("```\n</pre>{MARKUP}\x1b[2J\n")),
    ] {
        std::fs::write(world.shared().join(name), content).unwrap();
    }
    let agent = r#"
        cat "$SHARED/result"
        if [ "$RALPH_ROLE" = review ]; then cat "$SHARED/review" > "$RALPH_REPORT"; exit; fi
        cat "$SHARED/summary" > "$RALPH_REPORT"
        if [ "$RALPH_TASK_ID$RALPH_ATTEMPT" = A2 ]; then rm bad.txt; echo a > a.txt; else cat "$SHARED/bad" > bad.txt; fi"#;
    world
        .ralph(&["run", "--max-retries", "1", "--agent-cmd", agent])
        .exits(1);
    world
}

fn model(world: &World) -> Value {
    serde_json::from_str(&world.ralph(&["report", "--json"]).exits(0).stdout).unwrap()
}

#[test]
fn the_model_has_each_tasks_evidence_and_what_needs_a_person() {
    let world = after_a_mixed_run();
    let report = model(&world);
    let task = &report["tasks"][0];
    let column = |list: &Value, key: &str| -> Value {
        list.as_array()
            .unwrap()
            .iter()
            .map(|item| item[key].clone())
            .collect()
    };
    assert_eq!(
        column(&task["criteria"], "met"),
        json!([true, null, true, true])
    );
    assert_eq!(task["criteria"][0]["evidence"], "a.txt:1");
    assert_eq!(task["criteria"][3]["evidence"], "elsewhere");
    assert_eq!(task["evidence"]["checks"][0]["grade"], "passed");
    assert_eq!(
        column(&task["attempts"], "has_landed"),
        json!([false, true])
    );
    assert!(
        task["attempts"][0]["failure"]["evidence"]
            .as_str()
            .unwrap()
            .contains(MARKUP)
    );
    assert_eq!(task["attempts"][1]["usage"]["cost_usd"], 0.5);
    assert_eq!(task["usage"]["cost_usd"], 0.75);
    assert_eq!(report["usage"]["cost_usd"], 1.25);

    assert_eq!(column(&report["attention"], "is_blocking"), json!([true]));
    let approve = shlex::split(report["attention"][0]["commands"][2].as_str().unwrap()).unwrap();
    world.ralph(&[&approve[1], &approve[2]]).exits(0);
    let concern = &model(&world)["attention"][0];
    assert_eq!(concern["is_blocking"], false);
    assert!(concern["text"].as_str().unwrap().contains("override"));

    world.run("rm bad.txt", &["--task", "C"]).exits(0);
    for view in [&["status"][..], &["report"], &["report", "--html"]] {
        world
            .ralph(view)
            .exits(0)
            .says("$1.25, and 1 task of unknown cost");
    }
}

#[test]
fn text_from_tasks_and_agents_is_never_markup() {
    let world = after_a_mixed_run();
    let markdown = world.ralph(&["report"]).exits(0).says("$1.25").stdout;
    let (mut text, mut headings) = (String::new(), 0);
    for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Text(part) => text += &part,
            Event::Start(Tag::Heading { level, .. }) => headings += usize::from(level as u8 == 1),
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. }) => {
                panic!("{event:?} in:\n{markdown}")
            }
            _ => {}
        }
    }
    assert_eq!(headings, 1, "{markdown}");
    assert!(text.contains(&format!("A: {MARKUP}done")), "{markdown}");

    let html = world
        .ralph(&["report", "--html"])
        .exits(0)
        .says("&lt;script&gt;x()")
        .stdout;
    assert!(
        !html.contains("<script") && !html.contains("<img"),
        "{html}"
    );
    assert_eq!(
        html.matches("<pre>").count(),
        html.matches("</pre>").count()
    );
    for document in [markdown, html] {
        assert!(!document.contains('\x1b'));
        assert!(document.find("ralph approve").unwrap() < document.find("a.txt:1").unwrap());
    }
}

#[test]
fn screenshots_are_inside_the_page_or_named() {
    let world = World::with_tasks(json!([story("A", &[])]), "true");
    world.write(
        "index.html",
        "<!doctype html><title>Shop</title><h1>Shop</h1>",
    );
    world.commit("Add a page");
    world.run("echo '<p>Open</p>' >> index.html", &[]).exits(0);
    world
        .ralph(&["report", "-o", "out.HTML"])
        .exits(0)
        .says("out.HTML");
    let images = |html: &str| {
        html.matches("<img src=\"data:image/png;base64,iVBOR")
            .count()
    };
    assert_eq!(images(&world.read("out.HTML")), 2);
    assert!(!world.read("out.HTML").contains("$0.00"));
    world
        .ralph(&["report"])
        .exits(0)
        .says("-phone.png](/")
        .says("cost unknown");

    let report = model(&world);
    std::fs::remove_file(
        report["tasks"][0]["evidence"]["screenshots"][0]
            .as_str()
            .unwrap(),
    )
    .unwrap();
    let html = world
        .ralph(&["report", "--html"])
        .exits(0)
        .says("Not included");
    assert_eq!(images(&html.stdout), 1);
}

#[test]
fn a_report_works_before_any_run_and_refuses_a_bad_output() {
    let world = World::with_tasks(json!([story("A", &[])]), "true");
    for format in [&["report"][..], &["report", "--html"]] {
        world
            .ralph(format)
            .exits(0)
            .says("No run has worked")
            .says("Task A");
    }
    world
        .ralph(&["report", "-o", "no/such.md"])
        .exits(2)
        .says("cannot write no/such.md");
    world
        .ralph(&["report", "-o", "prd.json"])
        .exits(2)
        .says("the task file");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_task_that_its_own_command_proves_does_not_read_as_unanswered() {
    let task = json!({"id": "A", "title": "Write a", "acceptanceCriteria": ["It exists"], "verify": "test -f a"});
    let world = World::with_tasks(json!([task]), "true");
    world.run("touch a", &[]).exits(0);
    for view in [&["report"][..], &["report", "--html"]] {
        let report = world.ralph(view).exits(0).says("It exists");
        let report = report.says(" command passed").stdout;
        assert!(!report.to_lowercase().contains("no answer"), "{report}");
    }
}
