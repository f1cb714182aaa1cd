//! Pushing, and pull requests.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde_json::{Value, json};

use super::hub::{Fault, Hub};
use super::{WORKS, launches};
use crate::support::world::{Running, story};

/// The text of `markdown` in which GitHub looks for mentions: all but code.
pub fn prose(markdown: &str) -> String {
    let mut is_code = false;
    let words = Parser::new(markdown).filter_map(|event| {
        match event {
            Event::Start(Tag::CodeBlock(_)) | Event::End(TagEnd::CodeBlock) => is_code = !is_code,
            Event::Text(words) | Event::Html(words) if !is_code => return Some(words.to_string()),
            _ => {}
        }
        None
    });
    words.collect()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

#[test]
fn a_kill_between_push_and_pull_request_leaves_no_duplicate() {
    let (hub, options) = (Hub::new(&[]), "--github o/r --draft-pr");
    hub.state().add_issue("One", "- [ ] Tell `@owner`", &[]);
    let agent = format!(
        r#"{WORKS}; printf %s '{{"summary": "```\n@owner <!-- ralph:end -->"}}' > "$RALPH_REPORT""#
    );
    let (sender, held) = std::sync::mpsc::channel();
    hub.state().faults.push(("POST", Fault::Hold(sender)));
    let mut run = Running::start(&mut hub.command(&agent, options));
    run.wait_for("run_ended");
    let _request = held.recv().unwrap();
    drop(run);
    let branch = hub.world.branch();
    assert!(hub.state().tip(&branch).is_some() && hub.state().pulls.is_empty());

    hub.state().faults.push(("POST", Fault::LoseAnswer));
    hub.run(&agent, options).exits(0).says("o/r/pull/2");
    let pull = hub.state().pulls[0].clone();
    assert_eq!(
        (&pull["draft"], &pull["base"]["ref"]),
        (&json!(true), &json!("main"))
    );
    let body = text(&pull["body"]);
    assert!(
        body.contains("**Check:** `test passed") && body.contains("@owner"),
        "{body}"
    );
    assert!(
        prose(&body).contains("Closes #1") && !prose(&body).contains('@'),
        "{body}"
    );

    let writes = hub.state().writes();
    hub.run(&agent, options).exits(0).says("Up to date");
    hub.run(&agent, "--github o/r").exits(0);
    assert_eq!(
        hub.state().writes(),
        writes,
        "the merge is to close the issue"
    );

    hub.state().pulls[0]["body"] = json!(format!("Looks good.\r\n{body}\r\nThanks."));
    hub.state().add_issue("Two", "", &[]);
    hub.run(&agent, options).exits(0).says("Updated");
    let state = hub.state();
    let body = text(&state.pulls[0]["body"]);
    assert!(body.starts_with("Looks good.") && body.ends_with("Thanks."));
    assert!(body.matches("Closes #1").count() == 1 && body.contains("Closes #3"));
    assert_eq!(
        state.tip(&branch),
        Some(hub.world.git(&["rev-parse", &branch]))
    );
    assert_eq!((state.pulls.len(), launches(&hub.world).len()), (1, 2));
}

#[test]
fn an_outage_loses_nothing_and_a_colleagues_commit_is_never_overwritten() {
    let hub = Hub::new(&[("PRD.md", "- [ ] One\n- [ ] Two\n")]);
    hub.state().faults = Vec::from_iter((0..4).map(|_| ("POST", Fault::Refuse(500, &[], ""))));
    hub.run(WORKS, "1 --create-pr")
        .exits(2)
        .says("nothing is lost");
    hub.run(WORKS, "--task one --create-pr")
        .exits(0)
        .says("Opened");

    let branch = hub.world.branch();
    hub.colleague(&["switch", &branch]);
    hub.colleague(&["commit", "--allow-empty", "-m", "Theirs"]);
    hub.colleague(&["push"]);
    let theirs = hub.state().tip(&branch);
    hub.run(WORKS, "--create-pr")
        .exits(2)
        .says("never pushes by force");
    assert_eq!(hub.state().tip(&branch), theirs);

    hub.world.git(&["switch", &branch]);
    hub.world.git(&["pull", "--no-rebase", "origin", &branch]);
    hub.world.git(&["switch", "-"]);
    hub.run(WORKS, "--create-pr").exits(0).says("Updated");

    hub.state().pulls[0]["state"] = json!("closed");
    hub.run(WORKS, "--create-pr").exits(0);
    assert_eq!(hub.state().pulls.len(), 1);
    assert_eq!(launches(&hub.world), ["one", "two"]);
}

#[test]
fn dependants_are_stacked_and_move_to_the_base_after_a_merge() {
    let stories = json!({"userStories": [story("A", &[]), story("B", &["A"]), story("C", &[])]});
    let hub = Hub::new(&[("prd.json", &format!("{stories:#}\n"))]);
    hub.run(WORKS, "--create-pr --parallel").exits(0);
    let pull = |title: &str| {
        let state = hub.state();
        state
            .pulls
            .iter()
            .position(|it| it["title"] == title)
            .unwrap()
    };
    let (a, b, c) = (pull("Task A"), pull("Task B"), pull("Task C"));
    let base = |pull: usize| text(&hub.state().pulls[pull]["base"]["ref"]);
    assert_eq!([a, b, c].map(base), ["main", "ralph/a-task-a", "main"]);
    let body = text(&hub.state().pulls[b]["body"]);
    assert!(body.contains(&format!("Builds on #{}", a + 1)) && !body.contains("Task A"));

    hub.colleague(&["merge", "--squash", "origin/ralph/a-task-a"]);
    hub.colleague(&["commit", "-m", "Squashed"]);
    hub.colleague(&["push"]);
    hub.state().pulls[a]["state"] = json!("closed");
    hub.run(WORKS, "--create-pr --parallel").exits(0);
    assert_eq!((base(b), hub.state().pulls.len()), ("main".into(), 3));
    hub.colleague(&["merge", "origin/ralph/c-task-c"]);
    hub.colleague(&["merge", "origin/ralph/b-task-b"]);
    assert!(!hub.colleague(&["show", "HEAD:prd.json"]).contains("false"));
}

/// Ticks on neighbouring lines, notes at the end of one file, and a list that every branch adds.
#[test]
fn independent_pull_requests_merge_in_any_order() {
    let list = "- [ ] One\n- [ ] Two\n\n- [ ] Three\n";
    for is_committed in [true, false] {
        let files = [("progress.txt", "Old notes\n"), ("PRD.md", list)];
        let hub = Hub::new(&files[..1 + usize::from(is_committed)]);
        hub.world.write("PRD.md", list);
        hub.run(WORKS, "--create-pr --branch-per-task").exits(0);
        assert_eq!(hub.state().pulls.len(), 3);
        let branches = ["one", "two", "three"].map(|name| format!("origin/ralph/{name}"));
        for order in [
            [0, 1, 2],
            [0, 2, 1],
            [1, 0, 2],
            [1, 2, 0],
            [2, 0, 1],
            [2, 1, 0],
        ] {
            hub.colleague(&["reset", "--hard", "origin/main"]);
            for branch in order {
                let how = if branch == order[1] {
                    "--squash"
                } else {
                    "--no-ff"
                };
                hub.colleague(&["merge", how, "--no-commit", &branches[branch]]);
                hub.colleague(&["commit", "-m", "Merge"]);
            }
        }
        hub.colleague(&["push"]);

        // With no journal and no branches, the files alone say what is done.
        let world = &hub.world;
        world.git(&["stash", "--include-untracked"]);
        world.git(&["pull", "origin", "main"]);
        world.git(&["branch", "-D", "ralph/one", "ralph/two", "ralph/three"]);
        std::fs::remove_dir_all(world.repo.join(".git/ralph")).unwrap();
        assert_eq!(world.states(), ["done"; 3]);
        assert_eq!(world.read("PRD.md").contains("[x] Three"), is_committed);

        world.write("PRD.md", &(world.read("PRD.md") + "- [ ] Four\n"));
        hub.run(WORKS, "").exits(0);
        assert!(!world.show(&world.branch(), "PRD.md").contains("[ ]"));
        assert_eq!(launches(world), ["one", "two", "three", "four"]);
    }
}
