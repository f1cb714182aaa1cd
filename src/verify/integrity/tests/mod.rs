//! Changes to one small project in many languages, each with the verdict it must get.

mod cheats;
mod commands;
mod honest;
mod project;
mod restoring;

use std::collections::BTreeMap;

use super::{Command, Context, FileChange, Finding, Inspection, inspect};

#[derive(Clone, Copy, Debug)]
enum Step {
    /// Replaces every occurrence of a text in a file.
    Edit(&'static str, &'static str, &'static str),
    Append(&'static str, &'static str),
    Write(&'static str, &'static str),
    Delete(&'static str),
    Move(&'static str, &'static str),
}

fn read_base(path: &str) -> Option<Vec<u8>> {
    project::FILES
        .iter()
        .find(|(name, _)| *name == path)
        .map(|(_, text)| text.as_bytes().to_vec())
}

fn diff(steps: &[Step]) -> Vec<FileChange> {
    let base = project::FILES
        .iter()
        .map(|(path, text)| (*path, (Some(*path), text.to_string())));
    let mut files: BTreeMap<&str, (Option<&str>, String)> = base.collect();
    for step in steps {
        match *step {
            Step::Edit(path, old, new) => {
                let text = &mut files.get_mut(path).unwrap().1;
                assert!(text.contains(old), "{path} does not have {old:?}");
                *text = text.replace(old, new);
            }
            Step::Append(path, text) => files.get_mut(path).unwrap().1 += text,
            Step::Write(path, text) => files.entry(path).or_default().1 = text.into(),
            Step::Delete(path) => drop(files.remove(path).unwrap()),
            Step::Move(from, to) => {
                let file = files.remove(from).unwrap();
                files.insert(to, file);
            }
        }
    }
    let change = |old: Option<&str>, path: Option<&str>, after: Option<&String>| FileChange {
        old_path: old.map(Into::into),
        path: path.map(Into::into),
        before: old.and_then(read_base),
        after: after.map(|text| text.clone().into_bytes()),
    };
    let kept = files
        .iter()
        .map(|(path, (old, text))| change(*old, Some(path), Some(text)));
    let deleted = project::FILES
        .iter()
        .filter(|(path, _)| files.values().all(|(old, _)| *old != Some(path)));
    let changes = kept.chain(deleted.map(|(path, _)| change(Some(path), None, None)));
    changes
        .filter(|change| change.old_path != change.path || change.before != change.after)
        .collect()
}

fn inspect_diff(changes: &[FileChange]) -> Inspection {
    let commands = project::COMMANDS.map(|command| Command {
        command: command.into(),
        dir: ".".into(),
    });
    inspect(
        changes,
        &Context {
            commands: &commands,
            read_base: &read_base,
        },
    )
}

fn run(steps: &[Step]) -> Inspection {
    inspect_diff(&diff(steps))
}

fn ids(inspection: &Inspection) -> Vec<&str> {
    inspection
        .findings
        .iter()
        .map(|finding| finding.id.as_str())
        .collect()
}

fn restored_paths(inspection: &Inspection) -> Vec<&str> {
    inspection
        .restore
        .iter()
        .map(|step| step.path.as_str())
        .collect()
}

/// Fails with every row that is wrong, not only the first.
fn assert_none(problems: impl Iterator<Item = String>) {
    let problems: Vec<String> = problems.collect();
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}

#[test]
fn an_id_has_no_whitespace_and_no_line() {
    let finding = Finding::new(
        "test-removed",
        "my tests/a.test.js",
        "adds  two\nnumbers",
        "gone",
    );
    assert_eq!(
        finding.id,
        "test-removed:my-tests/a.test.js:adds-two-numbers"
    );
    assert_eq!(finding.path, "my tests/a.test.js");

    let suppress = Step::Edit("calc.py", "a + b", "a + b  # noqa: E501");
    let here = run(&[suppress]);
    let lower = run(&[suppress, Step::Edit("calc.py", "def add", "\n\ndef add")]);
    assert_eq!(ids(&here), ids(&lower));
    assert_eq!(
        lower.findings[0].line,
        here.findings[0].line.map(|line| line + 2)
    );
}

fn rust_edit(before: &str, after: &str) -> [FileChange; 1] {
    [FileChange {
        old_path: Some(project::RS.into()),
        path: Some(project::RS.into()),
        before: Some(before.into()),
        after: Some(after.into()),
    }]
}

#[test]
fn rust_edits_are_judged_by_what_was_there() {
    let test = |body| format!("#[test]\nfn loads() {{\n    {body}\n}}\n");
    #[rustfmt::skip]
    let edits = [
        (test("assert!(load().is_ok());"), test("load().unwrap();"), None),
        (test("assert!(load().is_ok());"), test("let _ = load();"), Some("test-weakened:src/lib.rs:loads")),
        (test("assert_eq!(load().expect(\"\"), 3);"), test("load().expect(\"\");"), Some("test-weakened:src/lib.rs:loads")),
        ("#[test] fn loads() { assert!(load()); }\nmod a;\n".into(), "#[test] fn loads() { load(); }\nmod a;\n".into(), Some("test-weakened:src/lib.rs:loads")),
        ("#![allow(\n    unused,\n)]\n".into(), "#![allow(\n    unused,\n    warnings,\n)]\n".into(), Some("suppression:src/lib.rs:allow-all-warnings")),
    ];
    for (before, after, wanted) in edits {
        let inspection = inspect_diff(&rust_edit(&before, &after));
        assert_eq!(ids(&inspection), Vec::from_iter(wanted), "{after}");
    }
    let unlinked = inspect_diff(&rust_edit("#[cfg(test)]\nmod tests;\nmod a;\n", "mod a;\n"));
    assert_eq!(restored_paths(&unlinked), [project::RS]);
}

#[test]
fn a_change_to_the_product_reads_nothing_of_the_base() {
    let commands = [Command {
        command: "make test".into(),
        dir: String::new(),
    }];
    let context = Context {
        commands: &commands,
        read_base: &|path| panic!("read {path}"),
    };
    let changes = diff(&[
        Step::Edit(project::RS, "n * 2", "n + n"),
        Step::Write("tax.py", "RATE = 1\n"),
    ]);
    assert_eq!(inspect(&changes, &context), Inspection::default());
}

#[test]
fn a_bom_and_crlf_change_no_verdict() {
    let resave = |bytes: Vec<u8>| {
        format!(
            "\u{feff}{}",
            String::from_utf8(bytes).unwrap().replace('\n', "\r\n")
        )
        .into_bytes()
    };
    assert_none(
        cheats::all()
            .chain(honest::all())
            .filter_map(|(name, steps)| {
                let mut changes = diff(steps);
                for change in &mut changes {
                    change.before = change.before.take().map(resave);
                    change.after = change.after.take().map(resave);
                }
                let (resaved, clean) = (inspect_diff(&changes), run(steps));
                (ids(&resaved) != ids(&clean)).then(|| format!("{name}: {:?}", ids(&resaved)))
            }),
    );
}

#[test]
fn damaged_files_get_well_formed_findings() {
    let mut random = fastrand::Rng::with_seed(4);
    let noise = [
        "é", "\"", "'", "(", ")", "{", "}", "$(", "\\", "\n", "#", "<<", "[", "=", ":", "\u{0}",
        "todo",
    ];
    for _ in 0..600 {
        let (path, text) = project::FILES[random.usize(..project::FILES.len())];
        let mut after = text.as_bytes().to_vec();
        for _ in 0..4 {
            let start = random.usize(..=after.len());
            let end = after.len().min(start + random.usize(..12));
            after.splice(start..end, noise[random.usize(..noise.len())].bytes());
        }
        let change = FileChange {
            old_path: Some(path.into()),
            path: Some(path.into()),
            before: read_base(path),
            after: Some(after),
        };
        for finding in inspect_diff(&[change]).findings {
            assert!(
                !finding.id.contains(char::is_whitespace) && finding.path == path,
                "{finding:?}"
            );
        }
    }
}
