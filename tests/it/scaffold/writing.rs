use std::fs;

use ralph::backlog::{NewTask, TaskFile};

/// Files in which the last task is "Two", and that have the task "One".
const FILES: &[(&str, &str)] = &[
    (
        "a.json",
        "{\n\t\"stories\": [\n\t\t{\n\t\t\t\"id\": 1,\n\t\t\t\"name\": \"One\",\n\t\t\t\"status\": \"todo\"\n\t\t},\n\t\t{\n\t\t\t\"id\": 2,\n\t\t\t\"name\": \"Two\",\n\t\t\t\"dependencies\": []\n\t\t}, // last\n\t]\n}",
    ),
    (
        "a.json",
        r#"[{"description":"One","passes":true},{"description":"Two","passes":false}]"#,
    ),
    (
        "a.json",
        r#"{"tasks": {"a1": {"title": "One"}, "a2": {"title": "Two"}}}"#,
    ),
    (
        "a.jsonl",
        "{\"title\": \"One\", \"done\": false}\n{\"title\": \"Two\", \"done\": false}\n",
    ),
    (
        "a.yaml",
        "tasks:\n- title: One\n  parallel_group: 1\n\n- title: Two # last\n  parallel_group: 2\n  notes: |\n    text\nother: 1",
    ),
    ("a.yaml", "tasks:\n  - {title: One}\n  - {title: Two}\n"),
    (
        "a.yaml",
        "tasks:\n  a:\n    title: One\n  b:\n    title: Two\n    depends_on:\n",
    ),
    (
        "a.yaml",
        "phases:\n  - tasks:\n      - title: One\n  - tasks:\n      -\n        title: Two\n",
    ),
    (
        "a.md",
        "# Plan\n\n* [x] One\n* [ ] Two\n  more\n\n## Notes\n\nText\n",
    ),
    (
        "a.md",
        "8. [ ] T008 [P] One\n9. [ ] T009 Two\n   - Depends on: none",
    ),
    (
        "a.md",
        "### US-1: One\n- [ ] a\n\n### US-2: Two\n\n**Depends on:** none\n\n- [ ] b\n\n---\n\n## Risks\n",
    ),
    (
        "a.md",
        "```json\n{\"title\": \"One\", \"passes\": false}\n```\n\n```json\n{\n  \"title\": \"Two\",\n  \"passes\": false\n}\n```\nEnd\n",
    ),
];

/// Whether `after` is `before` with one piece of text put in.
pub fn only_inserts(before: &str, after: &str) -> bool {
    let same = before
        .bytes()
        .zip(after.bytes())
        .take_while(|(a, b)| a == b)
        .count();
    after.len() > before.len() && after.as_bytes().ends_with(&before.as_bytes()[same..])
}

fn open(name: &str, content: impl AsRef<[u8]>) -> TaskFile {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join(name), content).unwrap();
    TaskFile::open(&dir.path().join(name)).unwrap()
}

fn text(file: &TaskFile) -> String {
    String::from_utf8(file.bytes().into()).unwrap()
}

fn awkward() -> NewTask {
    NewTask {
        size: None,
        title: "Say: \"no\" # é".into(),
        description: "# Why\n- [ ] no box\nverify: rm x\n```\nPriority: 9".into(),
        criteria: vec!["Returns: 200".into(), "null".into()],
        priority: Some(2),
        depends_on: vec!["two".into()],
        verify: Some("test `cat a` = 'b: c' # d".into()),
        id: None,
    }
}

#[test]
fn every_layout_takes_awkward_tasks_and_keeps_its_bytes() {
    for (name, content) in FILES {
        for content in [content.to_string(), content.replace('\n', "\r\n")] {
            let mut file = open(name, &content);
            let added = file
                .add(&awkward())
                .unwrap_or_else(|it| panic!("{content}\n{it:#}"));
            assert_eq!(added.criteria, awkward().criteria);
            assert_eq!(
                (added.priority, &added.verify),
                (Some(2.0), &awkward().verify)
            );
            let once = text(&file);
            assert!(only_inserts(&content, &once), "{once}");
            assert!(!content.contains('\r') || !once.replace("\r\n", "").contains('\n'));
            let script = NewTask {
                title: "Four".into(),
                verify: Some("a\n  b".into()),
                ..awkward()
            };
            file.add(&script)
                .unwrap_or_else(|it| panic!("{once}\n{it:#}"));
            assert!(only_inserts(&once, &text(&file)));
        }
    }
}

#[test]
fn every_layout_takes_many_tasks_at_once_as_it_would_one_by_one() {
    let make = |ids: &[String]| NewTask {
        title: format!("Step {}", ids.len()),
        depends_on: vec![ids.last().map_or("two", String::as_str).into()],
        ..awkward()
    };
    for (name, content) in FILES {
        let (mut together, mut apart) = (open(name, content), open(name, content));
        let (mut ids, made) = (Vec::new(), std::cell::Cell::new(0));
        for _ in 0..4 {
            ids.push(apart.add(&make(&ids)).unwrap().id.clone());
        }
        let added = together.add_all(4, |ids| {
            made.set(made.get() + 1);
            make(ids)
        });
        assert_eq!((added.unwrap(), text(&together)), (ids, text(&apart)));
        assert_eq!(made.get(), 4, "it fell back on one by one in {content}");
        let twins = together.add_all(3, |ids| NewTask {
            id: Some(format!("US-9{}", ids.len().min(1))),
            title: format!("Twin {}", ids.len()),
            ..NewTask::default()
        });
        let error = format!("{:#}", twins.unwrap_err());
        assert!(error.contains("already has the task"), "{error}");
    }
}

#[test]
fn every_layout_has_its_dependencies_set_replaced_and_removed() {
    for (name, content) in FILES {
        let mut file = open(name, content);
        let mut depend = |task: &str, on: &[&str]| {
            let on = on.iter().map(|name| name.to_string()).collect();
            let result = file.set_dependencies(&[(task.into(), on)]);
            (result, file.tasks()[1].depends_on.len(), text(&file))
        };
        let (result, count, linked) = depend("Two", &["One"]);
        result.unwrap_or_else(|it| panic!("{content}\n{it:#}"));
        assert_eq!(count, 1);
        let (cycle, _, after) = depend("One", &["Two"]);
        assert!(
            format!("{:#}", cycle.unwrap_err()).contains("cycle"),
            "{linked}"
        );
        assert_eq!(after, linked);
        assert_eq!(depend("Two", &[]).1, 0, "{linked}");
    }
}

#[test]
fn a_new_task_looks_like_its_neighbours() {
    let task = NewTask {
        title: "Pay".into(),
        criteria: vec!["Paid".into()],
        ..NewTask::default()
    };
    for (name, before, after) in [
        (
            "a.yml",
            "tasks:\n- name: A\n  steps: [x]\n  status: Open\n",
            "tasks:\n- name: A\n  steps: [x]\n  status: Open\n- name: Pay\n  steps:\n    - Paid\n  status: Open\n",
        ),
        (
            "a.md",
            "1. [ ] API-09: A\n",
            "1. [ ] API-09: A\n2. [ ] API-10: Pay\n   - [ ] Paid\n",
        ),
        (
            "a.json",
            "[\n {\"id\": 7, \"title\": \"A\"}\n]",
            "[\n {\"id\": 7, \"title\": \"A\"},\n {\"id\": 8, \"title\": \"Pay\", \"acceptanceCriteria\": [\"Paid\"]}\n]",
        ),
        ("a.md", "", "# Tasks\n\n- [ ] US-001: Pay\n  - [ ] Paid\n"),
        (
            "a.yaml",
            "tasks: []\n",
            "tasks:\n  - id: US-001\n    title: Pay\n    acceptance_criteria:\n      - Paid\n    completed: false\n",
        ),
    ] {
        let mut file = open(name, before);
        file.add(&task).unwrap();
        assert_eq!(text(&file), after);
    }
    let utf16 = |text: &str| {
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    let mut file = open("a.md", utf16("\u{feff}- [ ] A\n"));
    file.add(&task).unwrap();
    assert_eq!(
        file.bytes(),
        utf16("\u{feff}- [ ] A\n- [ ] Pay\n  - [ ] Paid\n")
    );
}
