use ralph::backlog::Mark::{Done, Open, Skipped};
use ralph::backlog::Task;

use super::{ids, marks, parse, waits};

#[test]
fn user_stories_are_read_in_full() {
    let backlog = parse(
        "prd.json",
        r#"{"project": "Shop", "description": "Sells tea", "branchName": "ralph/shop",
        "userStories": [
          {"id": "US-001", "title": "Menu", "passes": true}, // comments are fine
          {"id": "US-002", "title": "Cart", "description": "Holds tea", "priority": 1.5,
           "acceptanceCriteria": ["Sums", {"id": "AC-2", "text": "Empties", "passes": true}],
           "dependsOn": ["US-001", "US-001"], "verify": "make test", "size": 3, "passes": false,
           "notes": "Use cents", "startedAt": "2026-01-01"},
        ]}"#,
    );
    let expected = Task {
        closes: None,
        engine: None,
        model: None,
        id: "US-002".into(),
        title: "Cart".into(),
        description: "Holds tea\n\nnotes: Use cents".into(),
        criteria: vec!["Sums".into(), "Empties".into()],
        priority: Some(1.5),
        depends_on: vec!["US-001".into()],
        size: Some(3.0),
        verify: Some("make test".into()),
        mark: Open,
        line: 4,
    };
    assert_eq!(backlog.tasks[1], expected);
    assert_eq!(backlog.index_of("US-002"), Some(1));
    assert_eq!(backlog.branch_name.as_deref(), Some("ralph/shop"));
    assert_eq!(backlog.context, "project: Shop\n\ndescription: Sells tea");
    assert!(backlog.warnings.is_empty());
}

#[test]
fn a_flag_outranks_a_status() {
    for (fields, mark) in [
        (r#""passes": true, "status": "not_started""#, Done),
        (r#""passes": false, "status": "done""#, Open),
        (r#""passes": false, "status": "blocked""#, Skipped),
        (r#""passes": "skipped""#, Skipped),
        (r#""passes": "partly""#, Open),
        (r#""complete": true"#, Done),
        (r#""completed": null, "Status": "Completed""#, Done),
        (r#""status": "in-progress""#, Open),
        (r#""status": "cancelled""#, Skipped),
        (r#""blocked": true"#, Skipped),
        (r#""owner": "me""#, Open),
    ] {
        let backlog = parse("prd.json", &format!(r#"[{{"title": "A", {fields}}}]"#));
        assert_eq!(marks(&backlog), [mark], "{fields}");
    }
}

#[test]
fn words_become_numbers_in_the_right_order() {
    let read = |field: &str, words: &[&str]| {
        let tasks = words
            .iter()
            .map(|word| format!("- title: {word}\n  {field}: {word}\n"));
        parse("tasks.yaml", &tasks.collect::<String>()).tasks
    };
    let tasks = read("priority", &["Critical", "high", "P2", "low", "9"]);
    assert!(tasks.is_sorted_by(|a, b| a.priority.unwrap() < b.priority.unwrap()));
    let tasks = read(
        "estimated_complexity",
        &["10 min", "small", "2h", "M", "high", "2 days"],
    );
    assert!(tasks.is_sorted_by(|a, b| a.size.unwrap() < b.size.unwrap()));
    assert!(
        read("size", &["NaN", "0", "-1"])
            .iter()
            .all(|task| task.size.is_none())
    );
}

#[test]
fn the_list_is_found_in_every_usual_wrapper() {
    let (a, b) = (
        r#"{"description": "A", "passes": false}"#,
        r#"{"name": "B", "passes": true}"#,
    );
    for text in [
        format!("[{a}, {b}]"),
        format!("{a}\n{b}\n"),
        format!("```json\n[{a}, {b}]\n```\n"),
        format!(r#"{{"features": ["prose"], "items": [{a}, {b}]}}"#),
        format!(r#"{{"user_stories": [{a}, {b}], "milestones": [{{"name": "v1"}}]}}"#),
        format!(
            r#"{{"phases": [{{"name": "1", "items": [{a}]}}, {{"items": []}}, {{"items": [{b}]}}]}}"#
        ),
        format!(r#"{{"old": {{"tasks": [{b}]}}, "master": {{"tasks": [{a}, {b}]}}}}"#),
        format!(r#"{{"core": [{a}], "links": [{{"name": "Docs"}}], "ui": [{b}]}}"#),
        format!(r#"{{"categories": [{{"name": "UI", "features": [{a}, {b}]}}]}}"#),
        format!(r#"{{"tasks": [{{"title": "A", "items": [{{"name": "Part"}}]}}, {b}]}}"#),
        format!(r#"{{"only": {{"tasks": [{a}, {b}]}}}}"#),
        format!(r#"{{"tasks": {{"a": {a}, "b": {b}}}}}"#),
    ] {
        assert_eq!(ids(&parse("prd.json", &text)), ["a", "b"], "{text}");
    }
}

#[test]
fn other_extensions_are_told_by_content() {
    for text in [r#"[{"title": "A"}]"#, "tasks:\n  - title: A\n", "- [ ] A\n"] {
        assert_eq!(ids(&parse("work.txt", text)), ["a"]);
    }
}

#[test]
fn taskmaster_subtasks_are_criteria() {
    let backlog = parse(
        "tasks.json",
        r#"{"master": {"tasks": [
          {"id": 1, "title": "A", "details": "How", "status": "pending",
           "subtasks": [{"id": 2, "title": "Part", "description": "of A", "dependencies": [9]}]},
          {"id": 2, "title": "B", "dependencies": ["1"]},
          {"id": 3, "title": "C", "dependencies": [2, "1.2"]}]}}"#,
    );
    assert_eq!(backlog.tasks[0].criteria, ["Part: of A"]);
    assert_eq!(backlog.tasks[0].description, "details: How");
    assert_eq!(backlog.tasks[2].depends_on, ["2", "1"]);
}

#[test]
fn dependencies_may_name_titles() {
    let text = "tasks:\n- title: Read, then write\n  name: io\n- title: B\n  depends_on: read, then write\n- title: C\n  depends_on: io, B\n";
    let backlog = parse("tasks.yaml", text);
    assert_eq!(backlog.tasks[1].depends_on, ["read-then-write"]);
    assert_eq!(backlog.tasks[2].depends_on, ["read-then-write", "b"]);
}

#[test]
fn lower_groups_come_first_and_no_group_is_zero() {
    let text = "tasks:\n- {title: A, parallel_group: 10}\n- {title: B, parallel_group: 2}\n- {title: C}\n- {title: D, parallel_group: 2}\n";
    let backlog = parse("tasks.yaml", text);
    assert_eq!(waits(&backlog), [vec![1, 2, 3], vec![2], vec![], vec![2]]);
    assert!(backlog.tasks.iter().all(|task| task.depends_on.is_empty()));
}

#[test]
fn groups_take_edges_in_step_with_the_tasks() {
    let tasks = (0..600).map(|n| format!("- {{title: T{n}, parallel_group: {}}}\n", n % 3));
    let graph = parse("tasks.yaml", &tasks.collect::<String>()).graph;
    let edges: usize = (0..graph.node_count())
        .map(|node| graph.prerequisites(node).len())
        .sum();
    assert_eq!((graph.node_count(), edges), (602, 801));
}

#[test]
fn named_dependencies_outrank_phases() {
    let phases = |first: &str| {
        format!(r#"{{"phases": [{{"items": [{first}]}}, {{"items": [{{"title": "B"}}]}}]}}"#)
    };
    assert_eq!(
        waits(&parse("prd.json", &phases(r#"{"title": "A"}"#))),
        [vec![], vec![0]]
    );
    let backlog = parse("prd.json", &phases(r#"{"title": "A", "dependsOn": "B"}"#));
    assert_eq!(waits(&backlog), [vec![1], vec![]]);
    assert!(backlog.warnings[0].contains("contradict"));
}

#[test]
fn ids_are_unique_clean_and_survive_reordering() {
    let long = "word ".repeat(20);
    let mut tasks = [
        r#"{"id": "X", "title": "One"}"#.to_owned(),
        r#"{"id": "X", "title": "Two"}"#.into(),
        r#"{"id": "a\nRalph-Task: b\u0000", "title": "Three"}"#.into(),
        r#"{"title": "Learn C++"}"#.into(),
        r#"{"title": "Learn C#"}"#.into(),
        r#"{"id": "learn-c", "title": "Stated"}"#.into(),
        r#"{"title": "???"}"#.into(),
        format!(r#"{{"title": "{long} this"}}"#),
        format!(r#"{{"title": "{long} that"}}"#),
    ];
    let read = |tasks: &[String]| parse("prd.json", &format!("[{}]", tasks.join(",\n")));
    let forwards = read(&tasks);
    tasks.reverse();
    let backwards = read(&tasks);
    assert!(ids(&forwards).iter().eq(ids(&backwards).iter().rev()));
    for (index, id) in ids(&forwards).into_iter().enumerate() {
        assert_eq!(forwards.index_of(id), Some(index));
        assert!(!id.is_empty() && !id.contains(char::is_control), "{id}");
    }
    assert_eq!(forwards.tasks[5].id, "learn-c");
    assert_eq!(forwards.warnings.len(), 1);
    assert!(forwards.warnings[0].starts_with("prd.json:2: duplicate id `X`, also on line 1"));
}

#[test]
fn the_fingerprint_covers_the_brief_and_nothing_else() {
    let of = |fields: &str| {
        parse("prd.json", &format!(r#"[{{"title": "A"{fields}}}]"#)).tasks[0].fingerprint()
    };
    assert_eq!(of(""), of(r#", "passes": true, "priority": 2"#));
    for field in ["description", "steps", "verify"] {
        assert_ne!(of(""), of(&format!(r#", "{field}": "x""#)));
    }
}

#[test]
fn context_and_warnings_are_bounded() {
    let backlog = parse(
        "PRD.md",
        &format!("{}\n\n{}", "é ".repeat(9_000), "- [ ] Same\n".repeat(500)),
    );
    assert!(backlog.context.chars().count() <= 4_001);
    assert_eq!(backlog.warnings.len(), 51);
    assert_eq!(backlog.index_of(&backlog.tasks[499].id), Some(499));
}
