use super::{parse, refusal};

#[track_caller]
fn assert_refused(name: &str, text: &str, parts: &[&str]) {
    let error = refusal(name, text);
    assert!(error.len() < 1_500, "{error}");
    for part in parts {
        assert!(error.contains(part), "no {part:?} in:\n{error}");
    }
}

#[test]
fn an_unknown_dependency_is_shown_in_place() {
    let text = "[{\"id\": \"US-001\"},\n {\"id\": \"pay\", \"dependsOn\": [\"US-01\"]}]";
    assert_eq!(
        refusal("prd.json", text),
        r#"unknown dependency: `pay` depends on `US-01`, which is not in this file
 --> prd.json:2:30
  |
2 |  {"id": "pay", "dependsOn": ["US-01"]}]
  |                              ^^^^^^^
help: correct or remove it; the nearest id is `US-001`"#
    );
    assert_refused(
        "PRD.md",
        "## US-1: A\nDepends on: US-9\n",
        &["PRD.md:2:", "`US-9`"],
    );
}

#[test]
fn a_cycle_names_its_tasks_only() {
    let text = "- {id: x, deps: [a]}\n- {id: a, deps: [b]}\n- {id: b, deps: [a]}\n";
    assert_refused("t.yaml", text, &["cycle: `a` -> `b` -> `a`\n", "t.yaml:2:"]);
    assert_refused("t.yaml", "- {id: a, deps: [a]}", &["cycle: `a` -> `a`"]);
    let text = "- {id: a, deps: [b]}\n- {id: b, parallel_group: 1}\n";
    assert_refused("t.yaml", text, &["cycle", "parallel_group"]);
    let ring = (0..5_000).map(|n| format!("- {{id: {n}, deps: {}}}\n", (n + 1) % 5_000));
    assert_refused("t.yaml", &ring.collect::<String>(), &["4988 more"]);
}

#[test]
fn a_dependency_on_a_duplicate_is_refused() {
    assert_refused(
        "t.yaml",
        "- id: a\n- id: a\n- {id: b, deps: a}\n",
        &["duplicate", "lines 1 and 2"],
    );
}

#[test]
fn syntax_errors_point_at_their_line() {
    assert_refused(
        "p.json",
        "[\n{\"title\": \"A\"}\n{\"title\": \"B\"}]",
        &["p.json:3:1", "expected `,`"],
    );
    assert_refused(
        "p.json",
        "[{\"title\": \"A\"},\n",
        &["p.json:1:1", "never closed"],
    );
    assert_refused("p.json", "[{\"title\": \"é\u{1}\"}]", &["p.json:1:14"]);
    assert_refused(
        "t.yaml",
        "tasks:\n  - title: é\n   - title: B\n",
        &["t.yaml:3:", "invalid YAML"],
    );
    assert_refused(
        "plan.md",
        "- [ ] A\n\n```json\n[{\"passes\" false}]\n```\n",
        &["plan.md:4:"],
    );
    assert_refused(
        "p.json",
        &format!("[{}oops]", "{\"title\": \"é\"},".repeat(5_000)),
        &["oops"],
    );
}

#[test]
fn a_file_without_tasks_is_refused() {
    for (name, text) in [
        ("p.json", r#"{"stories": []}"#),
        ("p.json", ""),
        ("t.yaml", "tasks:\n"),
        ("P.md", "\n# Prose\n"),
    ] {
        assert_refused(name, text, &["no tasks"]);
    }
}

#[test]
fn what_cannot_be_run_or_ticked_is_refused() {
    assert_refused(
        "t.yaml",
        "tasks:\n- title: A\n- just text\n",
        &["t.yaml:3:", "no title"],
    );
    assert_refused(
        "t.yaml",
        "- {title: A, parallel_group: late}",
        &["whole number"],
    );
    assert_refused(
        "t.yaml",
        "- {title: A, verify: {run: x}}",
        &["shell command"],
    );
    assert_refused(
        "t.yaml",
        "- &a\n  title: A\n- <<: *a\n  title: B\n",
        &["anchor"],
    );
    assert_refused(
        "t.json",
        r#"{"x": {"tasks": []}, "y": {"tasks": []}}"#,
        &["`x`, `y`"],
    );
}

#[test]
fn limits_are_enforced() {
    assert_refused("p.json", &" ".repeat(16 * 1024 * 1024 + 1), &["16 MB"]);
    for mark in ["[", "*a", "a\n"] {
        assert_refused("p.md", &mark.repeat(4_000_001), &["4 million"]);
    }
    assert_refused(
        "p.json",
        &format!("[{}]", "{},".repeat(50_001)),
        &["50,000"],
    );
    assert_refused("P.md", &"- [ ] a\n".repeat(50_001), &["50,000"]);

    let nested = |depth: usize| {
        format!(
            r#"[{{"title": "A", "x": {}{}}}]"#,
            "[".repeat(depth - 2),
            "]".repeat(depth - 2)
        )
    };
    for name in ["p.json", "t.yaml"] {
        assert_eq!(parse(name, &nested(128)).tasks.len(), 1);
        assert_refused(name, &nested(129), &["128 levels"]);
        assert_refused(name, &nested(50_000), &["128 levels"]);
    }
    let steps = (0..129).map(|depth| format!("{}- [ ] a\n", "  ".repeat(depth)));
    assert_refused("P.md", &steps.collect::<String>(), &["128 levels"]);

    let doubling = (1..60).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    assert_refused(
        "t.yaml",
        &format!("a0: &a0 x\n{}", doubling.collect::<String>()),
        &["aliases"],
    );
}

#[test]
fn yaml_cannot_grow_through_merges_keys_or_blanks() {
    let merges = format!(
        "- title: A\n  x: {}{{a: 1}}{}",
        "{<<: ".repeat(120),
        "}".repeat(120)
    );
    assert_eq!(parse("t.yaml", &merges).tasks[0].description, "x: a: 1");

    let doubling = (1..14).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let doubling: String = doubling.collect();
    for first in [
        format!("\n  ? {}\n  : 1", "K".repeat(100_000)),
        format!(" \"\\t{}\"", " ".repeat(100_000)),
    ] {
        assert_refused(
            "t.yaml",
            &format!("a0: &a0{first}\n{doubling}"),
            &["aliases"],
        );
    }
}
