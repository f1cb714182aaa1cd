use ralph::backlog::Mark::{Done, Open, Skipped};

use super::{ids, marks, parse, waits};

#[test]
fn outermost_boxes_outside_code_and_comments_are_tasks() {
    let backlog = parse(
        "PRD.md",
        "# Shop\n\nSells tea.\n\n- [ ] One\n  - [x] Part that\n    wraps\n  - A hint\n* [X] Two\n1. [-] Three\n\
         - [P] no box\n- [x](https://example.com)\n- Group\n    + [ ] Four\n\n```\n- [ ] Code\n```\n\n\
         <!--\n\n- [ ] Comment\n-->\n",
    );
    assert_eq!(ids(&backlog), ["one", "two", "three", "four"]);
    assert_eq!(marks(&backlog), [Open, Done, Skipped, Open]);
    assert_eq!(backlog.tasks[0].criteria, ["Part that wraps"]);
    assert_eq!(backlog.tasks[0].description, "- A hint");
    assert_eq!(backlog.tasks[1].line, 9);
    assert_eq!(backlog.context, "# Shop\n\nSells tea.");
}

#[test]
fn a_leading_id_is_told_from_a_name() {
    let text = "- [ ] US-7 One\n- [ ] **API-2: Two**\n- [ ] [DB-001] Three\n- [ ] UTF-8 support\n- [ ] S3 upload\n";
    let backlog = parse("PRD.md", text);
    assert_eq!(
        ids(&backlog),
        ["US-7", "API-2", "DB-001", "utf-8-support", "s3-upload"]
    );
    assert_eq!(backlog.tasks[1].title, "Two");
}

#[test]
fn verify_lines_are_told_from_prose() {
    for (lines, command) in [
        ("- verify: ./check.sh *.txt", Some("./check.sh *.txt")),
        ("verify: `test -f a_b_c`", Some("test -f a_b_c")),
        ("- verify: echo `date` **", Some("echo `date` **")),
        ("- **Verify:** `tox` passes", Some("tox")),
        ("- Verify: npm test", Some("npm test")),
        (
            "- verify: a || b\n  - verify: c",
            Some("( a || b ) && ( c )"),
        ),
        ("verify:\n  ```sh\n  a &&\n    b\n  ```", Some("a &&\n  b")),
        (
            "- verify: `a`, `b` and `c`",
            Some("( a ) && ( b ) && ( c )"),
        ),
        ("- verify: `a` prints `ok`", Some("a")),
        (
            "- verify:\n    - a\n    - `b`\n  - A hint",
            Some("( a ) && ( b )"),
        ),
        ("verify:\n  - a\n  - Priority: high", Some("a")),
        ("- Verify:\n    - `tox`\n    - the page loads", None),
        ("- verify:\n  - A hint", None),
        ("- Verify: the page loads", None),
        ("- Verify: `user` is null", None),
        ("- [ ] Verify: npm test passes", None),
    ] {
        let backlog = parse("PRD.md", &format!("- [ ] A\n  {lines}\n"));
        assert_eq!(backlog.tasks[0].verify.as_deref(), command, "{lines}");
    }
}

#[test]
fn story_headings_outrank_boxes() {
    let backlog = parse(
        "PRD.md",
        "# PRD-01: Shop\nbranchName: `ralph/shop`\n\n- [ ] Stray\n\n## US-1: Menu\nLists tea.\n**Priority:** high\n\
         - [x] Sorted\n#### AC-1: More\n- [x] Priced\n\n## **US-2 — Cart**\n**Depends on:** US-1 (the menu)\n- [x] Sums\n- [ ] Empties\n\n\
         ## US-3 Pay\nDependencies:\n- US-1\n- US-2\n\n**Acceptance Criteria:**\n- Takes cards\n\n## Release\n- [ ] Stray\n\n## R-1: A risk\nText\n",
    );
    assert_eq!(ids(&backlog), ["US-1", "US-2", "US-3"]);
    assert_eq!(marks(&backlog), [Done, Open, Open]);
    assert_eq!(backlog.branch_name.as_deref(), Some("ralph/shop"));
    let [menu, cart, pay] = &backlog.tasks[..] else {
        unreachable!()
    };
    assert_eq!(menu.criteria, ["Sorted", "Priced"]);
    assert_eq!(menu.priority, Some(1.0));
    assert_eq!(cart.title, "Cart");
    assert_eq!(cart.depends_on, ["US-1"]);
    assert_eq!(pay.depends_on, ["US-1", "US-2"]);
    assert_eq!(pay.criteria, ["Takes cards"]);
}

#[test]
fn a_numbered_title_is_no_story() {
    assert_eq!(
        ids(&parse(
            "PRD.md",
            "# SHOP-12: Checkout\n\n- [ ] A\n- [ ] B\n"
        )),
        ["a", "b"]
    );
    assert_eq!(
        ids(&parse("PRD.md", "## BUG-1: A\n- [ ] x\n## BUG-2: B\n")),
        ["BUG-1", "BUG-2"]
    );
}

#[test]
fn a_dependency_line_that_names_no_task_warns() {
    let backlog = parse(
        "PRD.md",
        "- [ ] A\n  - Dependencies: None\n- [ ] B\n  - Depends on: A, React\n",
    );
    assert_eq!(backlog.tasks[1].depends_on, ["a"]);
    assert_eq!(backlog.warnings.len(), 1);
    assert!(backlog.warnings[0].starts_with("PRD.md:4: `b` depends on `React`"));
}

#[test]
fn spec_kit_marks_and_phases_order_the_tasks() {
    let backlog = parse(
        "tasks.md",
        "## Phase 1: Setup\n- [ ] T001 A\n- [ ] T002 [P] B\n- [ ] T003 [P] [US1] C\n\
         ## Phase 2: Core\n- [ ] T004 [P] D\n- [ ] T005 [P] E (depends on T004, T099)\n- [ ] T005a [P] F\n",
    );
    assert_eq!(
        ids(&backlog),
        ["T001", "T002", "T003", "T004", "T005", "T005a"]
    );
    assert_eq!(backlog.tasks[2].title, "[US1] C");
    let expected = [
        vec![],
        vec![0],
        vec![0],
        vec![0, 1, 2],
        vec![0, 1, 2, 3],
        vec![0, 1, 2],
    ];
    assert_eq!(waits(&backlog), expected);
    assert!(backlog.tasks.iter().all(|task| task.depends_on.is_empty()));
}

#[test]
fn spec_kit_story_headings_are_no_tasks() {
    let text = "## Phase 3\n### US1 Tests\n- [ ] T001 A\n### US1 Code\n- [ ] T002 B\n";
    assert_eq!(ids(&parse("tasks.md", text)), ["T001", "T002"]);
    assert_eq!(ids(&parse("PRD.md", "### US1 Menu\n- [ ] A\n")), ["US1"]);
}

#[test]
fn a_parallel_mark_is_read_where_people_put_it() {
    for (text, is_mark) in [
        ("[P] T002 B", true),
        ("**T002** **[P]** B", true),
        ("T002 [US1][P] B", true),
        ("T002 B [P]", true),
        ("T002 Bind the [P] key", false),
    ] {
        let backlog = parse("tasks.md", &format!("- [ ] T001 [P] A\n- [ ] {text}\n"));
        assert_eq!(ids(&backlog), ["T001", "T002"]);
        assert_eq!(waits(&backlog)[1].is_empty(), is_mark, "{text}");
        assert_eq!(backlog.tasks[1].title.contains("[P]"), !is_mark, "{text}");
    }
}

#[test]
fn a_story_id_may_follow_a_number_or_the_word_story() {
    let text = "## 3.1 US-1: A\n## User Story US-2: B\n## Story: US-3 C\n## Notes on US-1\n";
    assert_eq!(ids(&parse("PRD.md", text)), ["US-1", "US-2", "US-3"]);
}

#[test]
fn a_heading_that_groups_stories_is_none() {
    let text = "## SHOP-1: All\n### US-1: Group\n#### US-1.1: A\n### US-2: B\n#### US-20: C\n";
    assert_eq!(ids(&parse("PRD.md", text)), ["US-1.1", "US-2", "US-20"]);
}

#[test]
fn only_phase_headings_order_a_plain_checklist() {
    let list = |name: &str| {
        parse(
            "PRD.md",
            &format!("## {name} 1\n- [ ] A\n- [ ] B\n## {name} 2\n- [ ] C\n"),
        )
    };
    assert_eq!(waits(&list("Phase")), [vec![], vec![], vec![0, 1]]);
    assert!(waits(&list("Area")).iter().all(Vec::is_empty));
}

#[test]
fn task_fences_are_joined_and_outrank_boxes() {
    let backlog = parse(
        "plan.md",
        r#"<!-- {"description": "Decoy", "passes": false} -->
- [ ] Stray

```json
{"description": "A", "passes": true}
{"description": "B", "passes": false},
```

```json
{"port": 80, ...}
```

~~~
[{"description": "C", "passes": false}]
~~~

## Task format

```json
{"description": "Template", "passes": false}
```
"#,
    );
    assert_eq!(ids(&backlog), ["a", "b", "c"]);
    assert_eq!(backlog.tasks[1].line, 6);
}

#[test]
fn sample_data_is_not_taken_for_tasks() {
    let fence = "```json\n[{\"id\": 1, \"title\": \"Buy milk\", \"completed\": false}]\n```\n";
    let with_box = |heading: &str| {
        parse(
            "plan.md",
            &format!("## {heading}\n{fence}\n- [ ] Serve it\n"),
        )
    };
    assert_eq!(ids(&with_box("GET /todos")), ["serve-it"]);
    assert_eq!(ids(&with_box("Task list")), ["1"]);
    assert_eq!(ids(&parse("plan.md", fence)), ["1"]);
}

#[test]
fn an_unclosed_fence_that_hides_boxes_warns() {
    let backlog = parse("PRD.md", "- [ ] A\n\n```sh\nmake\n\n- [ ] B\n");
    assert!(backlog.warnings[0].starts_with("PRD.md:3: this code fence is never closed"));
}

#[test]
fn a_box_that_is_no_task_warns() {
    for (line, warns) in [
        ("[ ] B", true),
        ("> - [ ] B", true),
        ("\u{1b}[32m- [x] B", true),
        ("- [!] B", true),
        ("- [P] B", false),
        ("- `[ ]` means open", false),
    ] {
        let backlog = parse("PRD.md", &format!("- [ ] A\n\n{line}\n"));
        assert_eq!(ids(&backlog), ["a"]);
        assert_eq!(backlog.warnings.len(), usize::from(warns), "{line}");
    }
}

#[test]
fn a_rule_under_a_storys_text_makes_no_heading() {
    let backlog = parse("PRD.md", "### US-1: A\nLists tea.\n---\n### US-2: B\n");
    assert_eq!(backlog.tasks[0].description, "Lists tea.");
}

#[test]
fn other_line_breaks_and_spaces_read_the_same() {
    let text = "## US-1: A\n- [ ] x\n\n```\n## US-2: Code\n```\n";
    for (from, to) in [("\n", "\r\n"), ("\n", "\r"), ("# ", "#\u{a0}")] {
        assert_eq!(ids(&parse("PRD.md", &text.replace(from, to))), ["US-1"]);
    }
}
