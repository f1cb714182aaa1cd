use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::world::{Finished, Running, World, story};

#[test]
fn one_tasks_log_has_its_steps_evidence_and_files() {
    let world = World::with_tasks(
        json!([story("A", &[]), story("B", &[])]),
        "! grep -s broken B.txt",
    );
    world
        .ralph(&["logs", "-f"])
        .exits(0)
        .says("no run has worked");
    assert!(!world.repo.join(".git/ralph/journal.db").exists());
    let agent = r#"
        echo "step of $RALPH_TASK_ID"
        if [ "$RALPH_TASK_ID$RALPH_ATTEMPT" = B1 ]; then printf 'broken \033[2J\n'; else echo good; fi > "$RALPH_TASK_ID.txt""#;
    world.run(agent, &[]).exits(0);

    let all = world
        .ralph(&["logs"])
        .exits(0)
        .says("The run finished")
        .stdout;
    let timed = regex::Regex::new(r"(?m)^\d\d:\d\d:\d\d  \[A\] landed").unwrap();
    assert!(timed.is_match(&all) && !all.contains("step of"), "{all}");

    let one = world
        .ralph(&["logs", "b"])
        .exits(0)
        .says("step of B")
        .says("| broken")
        .stdout;
    assert!(!one.contains("[A]") && !one.contains('\x1b'), "{one}");
    for (label, content) in [
        ("brief: ", "Task B"),
        ("transcript: ", "step of B"),
        ("test log: ", "broken"),
    ] {
        let path = one.lines().find_map(|line| line.trim().strip_prefix(label));
        assert!(
            std::fs::read_to_string(path.unwrap())
                .unwrap()
                .contains(content)
        );
    }

    let events = world.ralph(&["logs", "B", "--json"]).exits(0).stdout;
    let events: Vec<Value> = events
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(events.iter().all(|event| event["task"] == "B"));
    assert_eq!(events.last().unwrap()["type"], "task_landed");
    world
        .ralph(&["logs", "BB"])
        .exits(2)
        .says("the nearest id is B");

    std::fs::remove_dir_all(world.repo.join(".git/ralph/logs")).unwrap();
    world
        .ralph(&["logs", "B"])
        .exits(0)
        .says("brief: removed")
        .says("| broken");
}

#[test]
fn a_long_log_is_whole_and_follows_a_task_through_an_edit() {
    let world = World::with_tasks(json!([]), "true");
    let list = |title| format!("- [ ] {title}\n- [ ] Something else\n");
    world.write("list.md", &list("Add a sign-up page for new custmers"));
    let agent = r#"seq 1200; echo done > "$RALPH_TASK_ID.txt""#;
    world.run(agent, &["--prd", "list.md"]).exits(0);
    world.write("list.md", &list("Add a sign-up page for new customers"));

    let log = world
        .ralph(&["logs", "add-a-sign-up-page-for-new-customers"])
        .exits(0);
    let steps = log
        .stdout
        .lines()
        .filter_map(|line| line.rsplit_once("] ")?.1.parse().ok());
    assert_eq!(steps.collect::<Vec<u32>>(), Vec::from_iter(1..=1200));
}

#[test]
fn a_task_that_was_done_twice_has_the_steps_of_both_times_and_no_others() {
    let world = World::with_tasks(json!([story("A", &[]), story("B", &[])]), "true");
    let agent = r#"echo "step of $RALPH_TASK_ID"; echo more >> "$RALPH_TASK_ID.txt""#;
    world.run(agent, &[]).exits(0);
    world.ralph(&["retry", "A"]).exits(0);
    world.run(agent, &[]).exits(0);
    let log = world.ralph(&["logs", "A"]).exits(0).stdout;
    assert_eq!(log.matches("step of A").count(), 2, "{log}");
    assert!(!log.contains("[B]"), "{log}");
}

#[test]
fn following_ends_with_the_run_even_if_it_is_killed() {
    let agent =
        r#"echo waiting; until [ -e "$SHARED/go" ]; do sleep 0.05; done; echo done > A.txt"#;
    for is_killed in [false, true] {
        let world = World::with_tasks(json!([story("A", &[])]), "true");
        let mut run = Running::start(&mut world.run_command(agent, &[]));
        run.wait_for("step");
        let mut follower = world
            .ralph_command(&["logs", "-f"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut output = BufReader::new(follower.stdout.take().unwrap());
        assert!(
            (&mut output)
                .lines()
                .any(|line| line.unwrap().contains("attempt 1"))
        );
        match is_killed {
            true => run.child.kill().unwrap(),
            false => std::fs::write(world.shared().join("go"), "").unwrap(),
        }
        run.finish();
        let mut rest = String::new();
        output.read_to_string(&mut rest).unwrap();
        assert!(follower.wait().unwrap().success());
        assert_eq!(rest.contains("[A] landed"), !is_killed, "{rest}");
        assert_eq!(rest.contains("The run finished"), !is_killed, "{rest}");
        if is_killed {
            world.ralph(&["report"]).exits(0).says("was killed");
        }
    }
}

#[test]
fn a_journal_larger_than_the_memory_allowed_is_printed() {
    let world = World::with_tasks(json!([story("A", &[])]), "true");
    world.run("echo step; echo done > A.txt", &[]).exits(0);
    let journal = rusqlite::Connection::open(world.repo.join(".git/ralph/journal.db")).unwrap();
    let copies = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
        INSERT INTO events (source, branch, record)
        SELECT source, branch, json_set(record, '$.step.text', hex(zeroblob(2000)))
        FROM n, events WHERE type = 'step'";
    assert_eq!(journal.execute(copies, []).unwrap(), 10_000);
    journal
        .execute(
            "UPDATE events SET number = 99999 WHERE type = 'run_ended'",
            [],
        )
        .unwrap();
    let mut limited = world.command("sh");
    limited.args([
        "-c",
        r#"ulimit -d 30000; "$0" logs"#,
        env!("CARGO_BIN_EXE_ralph"),
    ]);
    Finished::of(&mut limited).exits(0).says("The run finished");
}
