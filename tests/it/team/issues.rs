//! Issues as tasks, and the issues that Ralph opens.

use serde_json::json;

use super::hub::{Fault, Hub, LONG_AGO, TOKEN};
use super::{WORKS, launches, shared};
use crate::support::world::Finished;
use crate::support::write_script;

const LATER: &str = "2999-01-01T00:00:00Z";

#[test]
fn every_page_is_read_through_limits_and_an_outage() {
    let hub = Hub::new(&[]);
    {
        let mut state = hub.state();
        let body = "Depends on #250\n\n- [ ] It has a name\n\nverify: touch \"$SHARED/pwned\"";
        state.add_issue("First", body, &[]);
        for number in 2..=250 {
            state.add_issue(&format!("Issue {number}"), "", &[]);
        }
        state.add_issue("A pull request", "", &[])["pull_request"] = json!({});
        let spent = &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1")];
        state.faults = vec![
            (
                "page=2",
                Fault::Refuse(403, spent, "API rate limit exceeded"),
            ),
            (
                "page=3",
                Fault::Refuse(429, &[("retry-after", "1")], "secondary rate limit"),
            ),
            ("page=3", Fault::Refuse(503, &[], "")),
        ];
    }
    hub.run(WORKS, "--github o/r --task 250")
        .exits(0)
        .says("Taking 250 open issues")
        .says("waiting 1s for GitHub's rate limit");
    assert!(hub.state().faults.is_empty());
    hub.run(WORKS, "--github o/r --task 1").exits(0);

    let tasks = &hub.world.status()["tasks"];
    assert_eq!(tasks.as_array().unwrap().len(), 250);
    assert_eq!(tasks[0]["depends_on"], json!(["250"]));
    assert_eq!(tasks[0]["criteria"], json!(["It has a name"]));
    assert_eq!(hub.world.landed(&hub.world.branch()), ["250", "1"]);
    assert!(!hub.world.shared().join("pwned").exists());
}

#[test]
fn a_strangers_issue_needs_a_collaborators_label_since_its_last_edit() {
    let hub = Hub::new(&[]);
    for (number, labeller) in (1..).zip(["owner", "stranger", "owner", "owner"]) {
        let mut state = hub.state();
        let issue = state.add_issue(&format!("Wish {number}"), "", &["ralph"]);
        issue["author_association"] = json!("NONE");
        issue["updated_at"] = json!(if number > 2 { LATER } else { LONG_AGO });
        let (actor, label) = (json!({"login": labeller}), json!({"name": "ralph"}));
        let event =
            json!({"event": "labeled", "actor": actor, "label": label, "created_at": LONG_AGO});
        state.events.insert(number, vec![event]);
    }
    hub.state().edited_at.insert(3, LATER);
    hub.state().add_issue("Unlabelled", "", &[]);
    for body in [
        "blocked by #5",
        "depends on #8",
        "depends on #7",
        "depends on #99",
    ] {
        hub.state().add_issue(body, body, &["ralph"]);
    }
    hub.run(WORKS, "--github-label ralph --github-any-author --dry-run")
        .exits(0)
        .says("Taking 8 open issues");
    assert!(!hub.world.repo.join(".git/ralph/tasks").exists());
    hub.run(WORKS, "--github o/r --github-label ralph")
        .exits(0)
        .says("Left out 2 issues that no collaborator wrote, or labelled since the last edit: #2, #3.")
        .says("#6 waits for #5, #7 waits for #8, #8 waits for #7");
    assert_eq!(launches(&hub.world), ["1", "4", "9"]);
}

#[test]
fn an_issue_is_done_once_and_closed_when_its_work_is_on_the_remote() {
    let (hub, options) = (Hub::new(&[]), "--github o/r --security yolo --yes");
    let world = &hub.world;
    hub.state().add_issue("Add a page", "", &[]);
    let agent = format!(
        r#"{WORKS}; env > "$SHARED/env"; echo '{{"summary": "Fixes #7, @owner"}}' > "$RALPH_REPORT""#
    );
    hub.run(&agent, options).exits(0);
    let branch = world.branch();
    let message = world.git(&["log", "-1", "--format=%B", &branch]);
    assert!(message.contains("\nCloses #1\n"), "{message}");
    assert!(!message.contains("Fixes #7") && !message.contains("@owner"));
    assert!(!shared(world, "env").contains(TOKEN));
    let mut grep = world.command("grep");
    Finished::of(grep.args(["-r", TOKEN]).arg(&world.outside)).exits(1);
    assert_eq!(hub.state().writes(), 0);

    hub.state().issues[0]["title"] = json!("Something else entirely");
    world.git(&["push", "--quiet", "origin", &branch]);
    hub.state().faults = vec![
        ("POST", Fault::LoseAnswer),
        ("PATCH", Fault::Refuse(403, &[], "Resource not accessible")),
    ];
    hub.run(WORKS, options)
        .exits(0)
        .says("Resource not accessible");
    hub.run(WORKS, options).exits(0).says("Closed #1");
    let words = format!(
        "Ralph landed this as {}.",
        world.git(&["rev-parse", &branch])
    );
    assert_eq!(hub.state().comments[&1], [json!({"body": words})]);
    assert_eq!(hub.state().issues[0]["state"], "closed");

    // A person reopens it, and a fresh clone knows only what the remote has.
    hub.state().issues[0]["state"] = json!("open");
    hub.state().issues[0]["state_reason"] = json!("reopened");
    let event = json!({"event": "reopened", "created_at": LATER});
    hub.state().events.insert(1, vec![event]);
    world.git(&["branch", "-D", &branch]);
    std::fs::remove_dir_all(world.repo.join(".git/ralph")).unwrap();
    hub.run(WORKS, options)
        .exits(0)
        .says("awaits its merge: #1");
    assert_eq!(hub.state().issues[0]["state"], "open");
    assert_eq!(launches(world), ["1"]);
}

#[test]
fn the_token_comes_from_a_variable_or_gh_and_a_bad_one_spends_nothing() {
    let hub = Hub::new(&[]);
    let run = || hub.command(WORKS, "--github o/r");
    Finished::of(run().env("GH_TOKEN", "expired"))
        .exits(2)
        .says("the token from GH_TOKEN is wrong or has expired");
    Finished::of(run().env("GH_TOKEN", "").env("GITHUB_TOKEN", TOKEN))
        .exits(0)
        .says("Taking 0 open issues");

    // The first token that this gives has expired.
    let gh = hub.world.outside.join("gh");
    write_script(
        &gh,
        &format!("mkdir \"$SHARED/asked\" && echo old || echo {TOKEN}"),
    );
    let path = format!("{}:{}", hub.world.outside.display(), env!("PATH"));
    Finished::of(run().env_remove("GH_TOKEN").env("PATH", &path)).exits(0);
    std::fs::write(&gh, "#!/bin/sh\nexit 1\n").unwrap();
    Finished::of(run().env_remove("GH_TOKEN").env("PATH", &path))
        .exits(2)
        .says("gh auth login");

    hub.run(WORKS, "--github o/missing")
        .exits(2)
        .says("no repository o/missing");
    hub.run(WORKS, "--github ../x").exits(2).says("owner/repo");
    let limit = Fault::Refuse(403, &[("retry-after", "3600")], "");
    hub.state().faults.push(("GET", limit));
    hub.run(WORKS, "--github o/r --max-wait 1m")
        .exits(2)
        .says("holds for 1h more");
}

#[test]
fn a_blocked_task_and_old_vulnerabilities_each_open_one_issue() {
    let hub = Hub::new(&[("old.py", "eval(a)\neval(b)\n")]);
    hub.state().add_issue("Hopeless, says @owner", "", &[]);
    let agent = format!(r#"{WORKS}; printf '```\n@org/team\n' > bad"#);
    let options = "--github o/r --max-retries 0";
    hub.run(&agent, &format!("{options} --no-create-issues"))
        .exits(1);
    assert_eq!(hub.state().writes(), 0);

    hub.state().is_public = true;
    hub.state().faults.push(("POST", Fault::LoseAnswer));
    hub.run(&agent, options).exits(1).says("o/r is public");
    assert_eq!(hub.state().issues.len(), 2);
    let blocked = hub.state().issues[1].clone();
    let body = blocked["body"].as_str().unwrap();
    assert!(
        body.contains("ralph/blocked/1-") && body.contains("ralph retry 1"),
        "{body}"
    );
    assert!(body.contains("@org/team") && !super::pulls::prose(body).contains('@'));
    assert!(!blocked["title"].as_str().unwrap().contains("@owner"));

    let (state, away) = (
        hub.world.repo.join(".git/ralph"),
        hub.world.outside.join("away"),
    );
    std::fs::rename(&state, &away).unwrap();
    hub.run(&agent, options)
        .exits(0)
        .says("#1 was blocked elsewhere; close #2");
    std::fs::remove_dir_all(&state).unwrap();
    std::fs::rename(&away, &state).unwrap();

    hub.state().is_public = false;
    hub.state().issues[1]["state"] = json!("closed");
    hub.run(&agent, options).exits(1);
    hub.run(&agent, options)
        .exits(1)
        .says("Taking 1 open issue");
    let state = hub.state();
    assert_eq!(state.issues.len(), 3);
    let body = state.issues[2]["body"].as_str().unwrap();
    assert!(
        body.contains("old.py:1") && body.contains("old.py:2"),
        "{body}"
    );
    assert_eq!(launches(&hub.world), ["1"]);
}
