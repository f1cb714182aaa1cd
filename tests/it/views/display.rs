use std::io::{Read, Write};
use std::process::{Child, Stdio};

use serde_json::json;

use crate::support::world::{Finished, PASSING_REVIEWER, World, story};

/// `ralph run` in a pseudo-terminal.
pub struct Terminal {
    child: Child,
    screen: vt100::Parser,
}

impl Terminal {
    pub fn run(world: &World, agent: &str, options: &str, (rows, columns): (u16, u16)) -> Terminal {
        let line = format!(
            r#"stty rows {rows} cols {columns}; exec "$RALPH" run {options} --agent-cmd "$(cat "$SHARED/agent")""#
        );
        std::fs::write(
            world.shared().join("agent"),
            format!("{PASSING_REVIEWER}\n{agent}"),
        )
        .unwrap();
        let child = (world.command("script"))
            .args(["--quiet", "--return", "--command", &line, "/dev/null"])
            .env("RALPH", env!("CARGO_BIN_EXE_ralph"))
            .env("TERM", "xterm")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Terminal {
            child,
            screen: vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0),
        }
    }

    /// False at the end of the output.
    fn read(&mut self) -> bool {
        let mut bytes = [0; 4096];
        let count = self
            .child
            .stdout
            .as_mut()
            .unwrap()
            .read(&mut bytes)
            .unwrap();
        self.screen.process(&bytes[..count]);
        count > 0
    }

    pub fn type_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    fn text(&self) -> String {
        self.screen.screen().contents()
    }

    pub fn wait_until(&mut self, is_there: impl Fn(&str) -> bool) -> String {
        while !is_there(&self.text()) {
            assert!(self.read(), "the run ended with:\n{}", self.text());
        }
        self.text()
    }

    /// The exit code, and what stays on the screen.
    pub fn finish(mut self) -> (Option<i32>, String) {
        while self.read() {}
        (self.child.wait().unwrap().code(), self.text())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn is_live(line: &str) -> bool {
    line.starts_with(|c| ('\u{2800}'..='\u{28ff}').contains(&c))
}

#[test]
fn a_narrow_terminal_has_one_line_per_worker_and_ctrl_c_leaves_none() {
    let title = "長いタイトル that is far too long for the line that it has to fit";
    let stories =
        ["A", "B", "C", "D", "E"].map(|id| json!({"id": id, "title": title, "passes": false}));
    let world = World::with_tasks(json!(stories), "true");
    let agent = r#"printf 'busy \033[2J with a step that is too long as well\n'; sleep 600"#;
    let mut terminal = Terminal::run(&world, agent, "-j 4", (60, 40));
    let screen = terminal
        .wait_until(|text| text.matches("  busy").count() == 4 && text.contains("4 running"));
    let panel: Vec<_> = screen.lines().skip_while(|line| !is_live(line)).collect();
    assert_eq!(panel.len(), 5, "{screen}");
    let fits = |line: &&str| is_live(line) && console::measure_text_width(line) < 40;
    assert!(panel.iter().all(fits), "{screen}");

    terminal
        .child
        .stdin
        .as_mut()
        .unwrap()
        .write_all(b"\x03")
        .unwrap();
    let (code, screen) = terminal.finish();
    assert_eq!(code, Some(130), "{screen}");
    assert!(screen.starts_with("5 tasks, 4 workers"), "{screen}");
    assert!(screen.contains("stopped: interrupted"), "{screen}");
    assert!(!screen.lines().any(is_live), "{screen}");
}

#[test]
fn a_terminal_keeps_only_results_and_a_pipe_gets_plain_lines() {
    let world = || World::with_tasks(json!([story("A", &[]), story("B", &[])]), "true");
    let agent = r#"echo working; echo done > "$RALPH_TASK_ID.txt""#;
    let (code, screen) = Terminal::run(&world(), agent, "", (40, 100)).finish();
    assert_eq!(code, Some(0), "{screen}");
    assert!(
        screen.contains("[A] landed") && screen.contains("[B] landed"),
        "{screen}"
    );
    assert!(
        !screen.contains("attempt 1") && !screen.lines().any(is_live),
        "{screen}"
    );

    let piped = world().run(agent, &[]).exits(0).says("[B] attempt 1");
    assert!(!piped.stdout.contains(['\x1b', '\r']), "{}", piped.stdout);
}

#[test]
fn the_summary_offers_each_command_that_leads_somewhere() {
    let stories = json!([story("A", &[]), story("B", &[]), story("C", &["B"])]);
    let world = World::with_tasks(stories, "! test -e B.txt");
    let agent = r#"echo done > "$RALPH_TASK_ID.txt""#;
    let first = world.run(agent, &["--task", "A"]).exits(0);
    first.says("`ralph run` takes up the other tasks");
    let ended = (world.run(agent, &["--max-retries", "0"]).exits(1))
        .says("C: Task C (waits for B)")
        .says("`ralph logs B`")
        .says("`ralph merge`");
    assert!(
        !ended.stdout.contains("goes on from here"),
        "{}",
        ended.stdout
    );
    world.ralph(&["status"]).exits(0).says("`ralph logs B`");

    let aside = json!({"id": "A", "title": "Later", "status": "deferred"});
    let world = World::with_tasks(json!([aside, story("B", &["A"])]), "true");
    let ended = world.run(agent, &[]).exits(1).says("sets aside");
    assert!(
        !ended.stdout.contains("goes on from here"),
        "{}",
        ended.stdout
    );
}

#[test]
fn a_usage_limit_is_counted_down_and_logged_in_local_time() {
    let world = World::with_tasks(json!([story("A", &[])]), "true");
    let resets = jiff::Timestamp::now().as_second() + 1800;
    let limit = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": resets}});
    let result = json!({"type": "result", "subtype": "success", "is_error": true, "result": "You have hit your limit"});
    let agent = format!("echo '{limit}'; echo '{result}'; exit 1");
    let mut terminal = Terminal::run(&world, &agent, "", (40, 100));
    terminal.wait_until(|text| text.contains("resumes in 2"));
    terminal
        .child
        .stdin
        .as_mut()
        .unwrap()
        .write_all(b"\x03")
        .unwrap();
    assert_eq!(terminal.finish().0, Some(130));
    let log = Finished::of(world.ralph_command(&["logs"]).env("TZ", "XYZ-3"));
    log.exits(0).says("paused until").says(" XYZ");
}

#[test]
fn status_says_when_runs_are_off() {
    let world = World::with_tasks(json!([story("A", &[])]), "true");
    assert_eq!(world.status()["enabled"], true);
    world.ralph(&["off"]).exits(0);
    assert_eq!(world.status()["enabled"], false);
    world
        .ralph(&["status"])
        .exits(0)
        .says("turned off")
        .says("`ralph on`");
}
