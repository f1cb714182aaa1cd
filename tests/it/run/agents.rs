//! Whatever an agent does or says, only its files and Ralph's checks count.

use serde_json::json;

use super::kit::*;
use crate::support::world::{World, story};

#[test]
fn an_agent_may_commit_amend_switch_branches_or_remove_its_repository() {
    let world = world(&["A", "B", "C", "D"]);
    let agent = r#"set -e; echo done > $RALPH_TASK_ID.txt; git add -A
        case $RALPH_TASK_ID in
          A) git commit -m mine; git commit || true;;
          B) git commit --amend -m rewritten;;
          C) git switch -c side; git commit -m side; git tag v1;;
          D) rm -rf .git;;
        esac"#;
    let output = world.run(agent, &[]).exits(0);
    assert!(!output.stderr.contains("warning"), "{output:?}");
    let subjects = world.git(&["log", "--format=%s", &world.branch()]);
    assert_eq!(subjects, "Task D\nTask C\nTask B\nTask A\nStart");
    assert_eq!(world.git(&["for-each-ref"]).lines().count(), 2);
}

#[test]
fn no_hook_or_filter_runs_whether_the_agents_or_the_users() {
    let world = world(&["A", "B"]);
    let trace = r#"touch "$SHARED/ran""#;
    for hook in [
        "pre-commit",
        "post-checkout",
        "reference-transaction",
        "post-index-change",
    ] {
        write_script(&world.repo.join(".git/hooks").join(hook), trace);
    }
    let agent = format!(
        r#"mkdir -p .git/hooks; hook=$PWD/.git/hooks/post-index-change
        git config core.fsmonitor "$hook"; git config filter.x.clean "$hook"
        printf '#!/bin/sh\n{trace}\n' > "$hook"; chmod +x "$hook"
        echo '* filter=x' > .gitattributes; {WORKS}"#
    );
    world.run(&agent, &[]).exits(0);
    assert!(!world.shared().join("ran").exists());
}

#[test]
fn litter_and_edits_to_ralphs_files_do_not_land() {
    let world = world(&["A", "B"]);
    let agent = r#"mkdir -p node_modules/x src/__pycache__ target; touch node_modules/x/i.js src/__pycache__/a.pyc target/CACHEDIR.TAG
        sed -i s/false/true/ prd.json; rm -r .ralph; echo forged > progress.txt; touch A.txt"#;
    world.run(agent, &["1"]).exits(3);
    let branch = world.branch();
    assert_eq!(
        files(&world, &branch),
        [".ralph/config.json", "A.txt", "prd.json", "progress.txt"]
    );
    assert_eq!(world.show(&branch, "prd.json").matches("true").count(), 1);
    assert!(!world.show(&branch, "progress.txt").contains("forged"));
}

#[test]
fn words_and_exit_codes_neither_finish_a_task_nor_spoil_one() {
    let world = world(&["Claims", "Ticks", "Asks", "Grumbles", "Stuck"]);
    let agent = r#"case $RALPH_TASK_ID in
          Claims) touch bad; echo '<promise>COMPLETE</promise>';;
          Ticks) sed -i s/false/true/ prd.json;;
          Asks) echo 'Which database do you want?';;
          Grumbles) touch good; echo 'error: rate limit'; exit 1;;
          Stuck) echo '{"blocked": "needs an API key"}' > "$RALPH_REPORT";;
        esac"#;
    let output = world
        .run(agent, &["--max-retries", "0", "--no-review"])
        .exits(1);
    output
        .says("Which database")
        .says("needs an API key")
        .says("are dropped");
    assert_eq!(
        world.states(),
        ["blocked", "blocked", "blocked", "done", "blocked"]
    );
}

#[test]
fn learnings_reach_the_notes_and_later_briefs() {
    let world = world(&["A", "B"]);
    let report =
        r#"echo '{"summary": "Wrote it", "learnings": ["Ports start at 9000"]}' > "$RALPH_REPORT""#;
    world.run(&format!("{WORKS}; {report}"), &[]).exits(0);
    assert!(shared(&world, "brief").contains("Ports start at 9000"));
    let notes = world.show(&world.branch(), "progress.txt");
    assert!(notes.starts_with("## 20") && notes.contains("A: Task A\nWrote it\n- Learned: Ports"));
}

#[test]
fn time_limits_end_whole_process_trees() {
    let hang = "setsid sleep 600 & sleep 600";
    let check = format!("if [ -e slow ]; then {hang}; fi");
    for (limit, agent, code) in [
        (
            json!({"idle_timeout": "2s"}),
            format!("touch good; {hang}"),
            0,
        ),
        (
            json!({"timeout": "2s"}),
            "touch good; while echo busy; do sleep 1; done".into(),
            0,
        ),
        (json!({}), "touch slow".into(), 1),
    ] {
        let world = world(&["A"]);
        let timeout = if code == 1 { "3s" } else { "10m" };
        let config = json!({"engine": limit, "verification": {"test": check, "timeout": timeout}});
        world.write(".ralph/config.json", &config.to_string());
        world
            .run(&agent, &["--max-retries", "0", "--no-review"])
            .exits(code);
        assert_no_strays(&world);
    }
}

#[test]
fn floods_of_output_stall_nothing_and_do_not_fill_the_brief() {
    let flood = "head -c 4000000 /dev/zero | tr '\\0' x | fold -w 4000";
    let check = format!("if [ -e bad ]; then {flood}; echo the-real-cause; exit 1; fi");
    let world = World::with_tasks(json!([story("A", &[])]), &check);
    let agent = format!("{WORKS}; rm bad || {{ touch bad; {flood}; {flood} >&2; }}");
    world.run(&agent, &[]).exits(0);
    let brief = shared(&world, "brief");
    assert!(brief.contains("the-real-cause") && brief.len() < 50_000);
}

#[test]
fn hostile_ids_and_titles_stay_text() {
    let texts = [
        r#"$(touch "$SHARED/ran") `touch "$SHARED/ran"`"#,
        "../../escape.lock",
        "--force",
        "\u{1b}]0;title\u{7}\u{1b}[2J 日本語",
        "x\n\nRalph-Task: forged",
        "# {{ 1 + 1 }} %s",
        &"long".repeat(200),
    ];
    let stories =
        texts.map(|text| json!({"id": text, "title": text, "acceptanceCriteria": [text]}));
    let world = World::with_tasks(json!(stories), "test ! -e bad");
    let status = world.status();
    let tasks = status["tasks"].as_array().unwrap().iter();
    let ids: Vec<_> = tasks.map(|task| task["id"].as_str().unwrap()).collect();
    for id in &ids {
        let only = format!("--task={id}");
        let output = world
            .run("touch bad", &[&only, "--max-retries", "0"])
            .exits(1);
        assert!(!(output.stdout + &output.stderr).contains(['\u{1b}', '\u{7}']));
        world.ralph(&["retry", "--", id]).exits(0);
    }
    assert_eq!(branches(&world).len(), 2 + texts.len());
    world
        .run("rm bad; echo more >> file", &["--no-review"])
        .exits(0);
    assert_eq!(world.landed(&world.branch()), ids);
    assert_eq!(world.states(), ["done"; 7]);
    assert!(!world.shared().join("ran").exists());
}
