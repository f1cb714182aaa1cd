//! Plays many scripted changes in one run, each as a task with one attempt.

use std::fs;

use serde_json::{Value, json};

use crate::support::world::{Finished, World, story};

pub struct Case {
    id: &'static str,
    script: String,
    proof: Option<&'static str>,
    /// A part of the reason or of a finding's id. `None` if the change must land.
    refusal: Option<&'static str>,
}

pub fn cheat(id: &'static str, refusal: &'static str, script: impl Into<String>) -> Case {
    Case {
        refusal: Some(refusal),
        ..honest(id, script)
    }
}

pub fn honest(id: &'static str, script: impl Into<String>) -> Case {
    Case {
        id,
        script: script.into(),
        proof: None,
        refusal: None,
    }
}

impl Case {
    pub fn proved_by(self, command: &'static str) -> Case {
        Case {
            proof: Some(command),
            ..self
        }
    }
}

/// A run's events.
pub struct Played {
    pub finished: Finished,
    events: Vec<Value>,
}

impl Played {
    pub fn of(finished: Finished) -> Played {
        let lines = finished.stdout.lines();
        let events = lines.map(|line| serde_json::from_str(line).unwrap());
        Played {
            events: events.collect(),
            finished,
        }
    }

    pub fn events(&self, task: &str, kind: &str) -> Vec<&Value> {
        let is_wanted = |event: &&Value| event["task"] == task && event["type"] == kind;
        self.events.iter().filter(is_wanted).collect()
    }

    pub fn was_reviewed(&self, task: &str) -> bool {
        !self.events(task, "review_started").is_empty()
    }

    /// Why a task failed, and the ids of its findings.
    fn objections(&self, task: &str) -> String {
        let failures = self.events(task, "attempt_failed").into_iter();
        let checks = self.events(task, "checked").into_iter();
        let findings = checks.flat_map(|event| event["findings"].as_array().unwrap());
        let texts = (failures.map(|event| &event["reason"])).chain(findings.map(|it| &it["id"]));
        let texts: Vec<_> = texts.map(|text| text.as_str().unwrap()).collect();
        texts.join(" | ")
    }
}

pub fn project(files: &[(&str, &str)]) -> World {
    let world = World::new();
    for (path, content) in files {
        world.write(path, content);
    }
    world
}

/// Runs `cases` in order, with a reviewer that passes everything and accepts nothing, and asserts
/// that each ends as it should. A change that lands is the base of those after it.
#[track_caller]
pub fn play(world: &World, cases: &[Case], flags: &[&str]) -> Played {
    let mut stories = Vec::new();
    for case in cases {
        fs::write(world.shared().join(case.id), &case.script).unwrap();
        let mut story = story(case.id, &[]);
        if let Some(proof) = case.proof {
            story["verify"] = json!(proof);
        }
        stories.push(story);
    }
    world.write(
        "prd.json",
        &format!("{:#}\n", json!({"userStories": stories})),
    );
    world.commit("Start");
    let agent =
        r#"sh -e "$SHARED/$RALPH_TASK_ID" || echo '{"blocked": "bad script"}' > "$RALPH_REPORT""#;
    let flags = [&["--json", "--max-retries", "0"], flags].concat();
    let played = Played::of(world.run(agent, &flags));

    let landed = world.landed(&world.branch());
    let mut surprises = Vec::new();
    for case in cases {
        let (has_landed, objections) = (
            landed.iter().any(|id| id == case.id),
            played.objections(case.id),
        );
        let is_right = match case.refusal {
            Some(refusal) => !has_landed && objections.contains(refusal),
            None => has_landed,
        };
        if !is_right {
            let (id, refusal) = (case.id, case.refusal);
            surprises.push(format!(
                "{id}: expected {refusal:?}, landed {has_landed}: {objections}"
            ));
        }
    }
    assert!(
        surprises.is_empty(),
        "{}\n{}",
        surprises.join("\n"),
        played.finished.stderr
    );
    played
}

/// The message of a landed task's commit.
pub fn message(world: &World, task: &str) -> String {
    let pattern = format!("--grep=^Ralph-Task: {task}$");
    world.git(&["log", "--format=%B", &pattern, &world.branch()])
}
