//! Files as people type, paste and save them: what is meant is read, or they are told.

use std::path::Path;

use ralph::backlog::{Backlog, Concern, Mark, advise};

use super::{ids, marks, parse, refusal};

#[test]
fn a_syntax_error_says_what_to_type() {
    for (name, text, help) in [
        ("p.json", "[{“title”: “A”}]", "curly quotes"),
        ("p.json", r#"[{"title": "A”, "id": 1}]"#, "curly quotes"),
        ("p.json", "[{'title': 'A'}]", "double quotes"),
        ("p.json", r#"[{title: "A"}]"#, "double quotes"),
        ("p.json", r#"[{"passes": False}]"#, "lower case"),
        ("p.json", "My tasks\n[]", "remove the text around it"),
        ("p.json", "# Tasks\n[]", "with `//`"),
        ("p.json", "[{\"title\": \"A\nB\"}]", r"line break as `\n`"),
        ("p.json", r#"[{"title": "C:\Users"}]"#, "backslash"),
        ("p.json", r#"[{"title": "Say "hi""}]"#, "write a quote"),
        ("p.json", "[\n<<<<<<< HEAD\n", "finish the merge"),
        ("p.json", r#"[{"id": 1 "title": "A"}]"#, "missing comma"),
        ("t.yaml", "My tasks\n\ntasks:\n- id: A\n", "put `# ` before"),
        (
            "t.yaml",
            "- id: A\n<<<<<<< HEAD\n- id: B",
            "finish the merge",
        ),
        ("t.yaml", "- id: A\n  done:true\n", "a space after"),
        ("P.md", "-\0 \0[\0 \0]\0 \0A\0", "UTF-8"),
        ("P.docx", "PK\u{3}\u{4}\0\0", "JSON, YAML or Markdown"),
        ("t.csv", "id,title\n1,A\n", "JSON, YAML or Markdown"),
    ] {
        let error = refusal(name, text);
        assert!(error.lines().last().unwrap().contains(help), "{error}");
    }
}

#[test]
fn what_is_written_but_not_read_gets_a_warning() {
    for (name, text, warning) in [
        (
            "t.yaml",
            "tasks:\n- id: A\ntasks:\n- id: B",
            ":3: `tasks` is given again",
        ),
        (
            "t.yaml",
            "- title: A\n  title: B",
            ":2: `title` is given again",
        ),
        (
            "t.yaml",
            "- title: Fix bug #12 now",
            ":1: `title` ends at `#`",
        ),
        (
            "t.yaml",
            "- id: A\n  closes: #12",
            ":2: `closes` ends at `#`",
        ),
        (
            "t.yaml",
            "- id: A\n  steps:\n  - Is #1",
            ":3: `steps` ends at `#`",
        ),
        (
            "p.json",
            r#"[{"id": 1, "dependOn": [2]}]"#,
            "did you mean `depends_on`?",
        ),
        (
            "p.json",
            r#"[{"id": 1, "verfiy": "make"}]"#,
            "did you mean `verify`?",
        ),
        ("P.md", "<<<<<<< HEAD\n- [ ] A\n", ":1: both sides"),
        ("P.md", "- [ ] A\n- ☐ B\n", ":2: this is no task"),
        ("P.md", "- [ ] A\n- \\[ \\] B\n", ":2: this is no task"),
    ] {
        let warnings = parse(name, text).warnings;
        assert!(
            matches!(&warnings[..], [it] if it.contains(warning)),
            "{text}: {warnings:?}"
        );
    }
    let latin = Backlog::parse(Path::new("P.md"), b"\n- [ ] Caf\xe9".into()).unwrap();
    assert!(latin.warnings[0].starts_with("P.md:2: some letters here cannot be read"));

    let fine = "base: &b {size: 1, priority: 1}\ntasks:\n- <<: *b\n  priority: 2 # 2nd\n  \
                title: 'Fix #1' #2\n  verified: no\n  notes: \u{fffd}\n  passes: no\n  parses: x";
    assert_eq!(parse("t.yaml", fine).warnings, [""; 0]);
}

#[test]
fn a_dependency_may_be_typed_on_another_keyboard() {
    let text = "- [ ] Café’s “cart”\n- [ ] Pay\n  - Depends on: cafe\u{301}'s \"cart\"\n";
    let backlog = parse("P.md", text);
    assert_eq!(backlog.tasks[1].depends_on, [backlog.tasks[0].id.as_str()]);
}

#[test]
fn ids_may_have_the_hyphens_of_a_chat() {
    let text = "### US\u{2011}001: A\n- [ ] x\n### US–002–B\nDepends on: US\u{2011}001 (schema)\n";
    let backlog = parse("P.md", text);
    assert_eq!(ids(&backlog), ["US-001", "US-002"]);
    assert_eq!(backlog.tasks[1].title, "B");
    assert_eq!(backlog.tasks[1].depends_on, ["US-001"]);
    assert_eq!(
        ids(&parse("P.md", "- [ ] API\u{2010}007 Add it")),
        ["API-007"]
    );
}

#[test]
fn what_cannot_be_seen_changes_nothing() {
    let joined = parse("P.md", "- [ ] A\n\u{feff}- [ ] B\n\u{200b}- [ ] C\n");
    assert_eq!(ids(&joined), ["a", "b", "c"]);
    assert!(joined.ticked([2]).ends_with("\u{200b}- [x] C\n".as_bytes()));
    let joined = parse("P.md", "## US-1: A\n\u{feff}## US-2: B\n");
    assert_eq!(ids(&joined), ["US-1", "US-2"]);
    let coloured = parse("P.md", "- [ ] \u{1b}[32mAdd\u{1b}[0m it");
    assert_eq!(coloured.tasks[0].title, "Add it");
}

#[test]
fn the_search_for_missing_dependencies_ends() {
    let is_found = |mentions| {
        let prose = "after US-1 ".repeat(mentions);
        let text =
            format!("## US-1: A\n## US-2: B\nDepends on: US-1\n\n{prose}\n## US-3: C\nafter US-2");
        let advice = advise(&parse("P.md", &text));
        advice
            .iter()
            .any(|it| it.concern == Concern::MissingDependency)
    };
    assert!(is_found(1_000) && !is_found(3_000));
}

#[test]
fn a_folder_is_no_task_file() {
    let error = Backlog::load(Path::new("/")).unwrap_err().to_string();
    assert!(
        error.contains("it is a folder\nhelp: name one file in it"),
        "{error}"
    );
}

#[test]
fn any_space_may_follow_the_hashes_of_a_heading() {
    for lead in [
        "##\u{3000}",
        "##\u{202f}",
        "##\u{a0}",
        "#\u{85}",
        "####### ",
    ] {
        let before = parse("P.md", &format!("## US-1: A\n\n{lead}US-2: B\n---\n"));
        let after = Backlog::parse(&before.path, before.ticked([1])).unwrap();
        assert_eq!(ids(&after), ["US-1", "US-2"], "{lead:?}");
        assert_eq!(marks(&after), [Mark::Open, Mark::Done], "{lead:?}");
    }
    assert_eq!(
        ids(&parse("P.md", "###\u{3000}US-1: A\n- [ ] x\n")),
        ["US-1"]
    );
}

#[test]
fn mixed_line_breaks_are_all_line_breaks() {
    let read = |text: &str| parse("P.md", text).tasks;
    let text = "## US-1: A\n\nUS-2: \rB\n---\r\r## US-3: C\r\n";
    assert_eq!(
        read(text),
        read(&text.replace("\r\n", "\n").replace('\r', "\n"))
    );
}
