//! Notifications on the desktop, in Slack and through a command.

use std::sync::mpsc::{self, Receiver};

use ralph::journal::{Event, Record};
use ralph::notify::Watcher;
use serde_json::{Value, json};
use tiny_http::Response;

use super::{Loopback, WORKS, configure, shared};
use crate::support::world::{Finished, Running, World};
use crate::support::write_script;

fn world(config: Value) -> World {
    let world = World::new();
    world.write("PRD.md", "- [ ] One\n");
    configure(&world, config);
    world
}

/// Answers with `statuses` in turn, then with 200, and hands over each text that it takes.
fn slack(statuses: &'static [u16]) -> (Loopback, Receiver<String>) {
    let ((sender, texts), mut statuses) = (mpsc::channel(), statuses.iter());
    let server = Loopback::serve(move |mut request| {
        let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
        let status = *statuses.next().unwrap_or(&200);
        if status == 200 {
            sender.send(body["text"].as_str().unwrap().into()).unwrap();
        }
        request.respond(Response::empty(status)).unwrap();
    });
    (server, texts)
}

fn notices(world: &World) -> Vec<Value> {
    let lines = shared(world, "notices");
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn a_blocked_task_and_the_end_reach_every_channel_as_mere_text() {
    let world = world(json!({"notify": {"command": r#"cat >> "$SHARED/notices""#}}));
    let desktop = world.outside.join("notify-send");
    write_script(&desktop, r#"printf '%s\n' "$@" >> "$SHARED/desktop""#);
    let (server, texts) = slack(&[429]);
    let agent = r#"printf '```\n<!channel> <@U1> @here\n' > bad"#;
    let run = |options: &[&str]| {
        let mut command = world.run_command(agent, options);
        command.env(
            "PATH",
            format!("{}:{}", world.outside.display(), env!("PATH")),
        );
        Finished::of(command.env("SLACK_WEBHOOK_URL", &server.url))
    };
    run(&[]).exits(2).says("notify.command").says("--yes");
    run(&["--yes", "--max-retries", "0"]).exits(1);

    let [blocked, ended] = &notices(&world)[..] else {
        panic!("{:?}", notices(&world));
    };
    assert_eq!(blocked["type"], "task_blocked");
    assert_eq!(blocked["branch"], "ralph/blocked/one");
    assert_eq!(blocked["commands"][1], "ralph retry one");
    assert!(blocked["evidence"].as_str().unwrap().contains("<!channel>"));
    assert_eq!(
        (&ended["type"], &ended["outcome"]),
        (&json!("run_ended"), &json!("blocked"))
    );

    let texts: Vec<_> = texts.try_iter().collect();
    let text = &texts[0];
    assert!(
        text.contains("&lt;!channel&gt;") && text.contains("ralph/blocked/one"),
        "{text}"
    );
    assert!(!text.contains('<') && !text.contains("@here"));
    assert_eq!((text.matches("```").count(), texts.len()), (4, 2));
    let shown = shared(&world, "desktop");
    assert!(shown.contains("Task one is blocked") && shown.contains("The run has ended"));
}

#[test]
fn a_needed_approval_is_announced() {
    let world = world(json!({"notify": {"command": r#"cat >> "$SHARED/notices""#}}));
    let mut run =
        Running::start(&mut world.run_command(WORKS, &["--security", "sandbox", "--yes"]));
    run.wait_for("approval_needed");
    world.ralph(&["approve", "one"]).exits(0);
    assert_eq!(run.finish(), Some(0));
    let notice = &notices(&world)[0];
    assert_eq!(notice["type"], "approval_needed");
    assert_eq!(notice["commands"][0], "ralph approve one");
    assert!(notice["evidence"].as_str().unwrap().contains("test passed"));
}

#[test]
fn a_failed_notification_fails_no_run_and_shows_no_webhook() {
    let world = world(json!({"notify": {"command": "echo broken; exit 7"}}));
    world.write("PRD.md", "- [ ] One\n- [ ] Two\n");
    let (server, _texts) = slack(&[404, 404]);
    let webhook = format!("{}/services/private", server.url);
    for (limit, code) in [("1", 3), ("2", 0)] {
        let run = world
            .run(WORKS, &[limit, "--yes", "-s", &webhook])
            .exits(code);
        let run = run
            .says("cannot notify Slack")
            .says("exited with 7: broken");
        assert!(!(run.stdout + &run.stderr).contains("services/private"));
    }
}

#[test]
fn only_a_long_pause_is_announced_and_only_once() {
    let mut watcher = Watcher::new("app".into(), String::new());
    let mut pause = |minutes| {
        let event = Event::EnginePaused {
            engine: "claude".into(),
            until: Some(jiff::Timestamp::now() + std::time::Duration::from_mins(minutes)),
            reason: "a usage limit".into(),
        };
        watcher.see(&Record::now(None, event))
    };
    assert!(pause(1).is_none());
    assert!(
        pause(90)
            .unwrap()
            .evidence
            .contains("claude is paused until")
    );
    assert!(pause(90).is_none());
}
