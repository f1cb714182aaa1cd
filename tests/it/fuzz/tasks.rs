//! A damaged task file is refused, or it can be ticked and extended without harm.

use std::path::Path;

use fastrand::Rng;
use ralph::backlog::{Backlog, NewTask, TaskFile, advise};

use super::{Sample, assert_helpful, fuzz};
use crate::backlog::ticking::{assert_only_marks_differ, samples};

#[test]
fn a_task_file_is_refused_or_ticks_cleanly() {
    let demo = (
        "prd.json",
        include_str!("../../../assets/demo/project/prd.json").into(),
    );
    let texts = samples().into_iter().chain([demo]);
    let more = texts.map(|(name, text)| Sample::new(name, &text)).collect();
    let folder = tempfile::tempdir().unwrap();
    fuzz("tasks", 2_000, more, |sample, rng| {
        let path = folder.path().join(&sample.name);
        match Backlog::parse(&path, sample.bytes.clone()) {
            Ok(backlog) => {
                advise(&backlog);
                tick(&backlog, rng);
                if rng.u8(..4) == 0 {
                    extend(&path, &backlog);
                }
            }
            Err(error) => assert_helpful(&error),
        }
    });
}

fn tick(before: &Backlog, rng: &mut Rng) {
    let count = before.tasks.len();
    let chosen: Vec<_> = (0..count).filter(|_| rng.bool()).collect();
    let after = Backlog::parse(&before.path, before.ticked(chosen.clone())).unwrap();
    assert_only_marks_differ(before, &after, &chosen);
    assert!(after.ticked(chosen) == after.bytes());

    // One tick stays on the lines of its task.
    let task = rng.usize(..count);
    let (old, new) = (before.bytes(), before.ticked([task]));
    let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
    let end = old.len() - ends.take_while(|(a, b)| a == b).count();
    let line_of = |at: usize| {
        let text = encoding_rs::UTF_8.decode(&old[..at]).0;
        text.replace("\r\n", "\n").split(['\n', '\r']).count()
    };
    let next = before.tasks.get(task + 1).map_or(usize::MAX, |it| it.line);
    assert!(old == new || line_of(start) >= before.tasks[task].line);
    assert!(start == end || line_of(end) <= next);
}

/// Each change reads itself back, so what is left to find is a panic or a poor refusal.
fn extend(path: &Path, backlog: &Backlog) {
    std::fs::write(path, backlog.bytes()).unwrap();
    let mut file = TaskFile::open(path).unwrap();
    let (first, last) = (&backlog.tasks[0], backlog.tasks.last().unwrap());
    let task = NewTask {
        title: "One more".into(),
        criteria: vec!["It is there".into()],
        depends_on: vec![first.id.clone()],
        ..NewTask::default()
    };
    let added = file.add(&task).map(drop);
    let linked = file.set_dependencies(&[(last.id.clone(), vec![first.id.clone()])]);
    for error in [added, linked].into_iter().filter_map(Result::err) {
        assert_helpful(&error);
    }
}
