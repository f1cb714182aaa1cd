use ralph::backlog::Identity;

use super::parse;

/// Where the tasks of the old YAML list are in the new one.
fn recognise(old: &str, new: &str) -> Vec<Option<usize>> {
    let known: Vec<_> = parse("t.yaml", old)
        .tasks
        .iter()
        .map(|task| task.identity())
        .collect();
    parse("t.yaml", new).recognise(&known)
}

/// Whether a retitled task is recognised, which must not depend on its having an id.
fn survives(old: &str, new: &str) -> bool {
    let results = [
        "",
        "id: US-001, ",
        "id: US-001, steps: [Typecheck passes], ",
        "steps: [Shows a form], ",
    ]
    .map(|fields| {
        let list = |title: &str| format!("- {{{fields}title: '{title}'}}");
        recognise(&list(old), &list(new)) == [Some(0)]
    });
    assert_eq!(results, [results[0]; 4], "{old} -> {new}");
    results[0]
}

#[test]
fn a_fixed_typo_is_the_same_task() {
    for (old, new) in [
        ("Add lgin page", "Add login page"),
        ("Ad teh greeting", "Add the greeting"),
        ("Add gretting", "Add greeting"),
        ("Seperate the modules", "Separate the modules"),
        ("Implment page 2", "Implement page 2"),
        ("Add logim", "Add login"),
        ("add log in page.", "Add login page"),
        ("Fix the the parser", "Fix the parser"),
        ("Open the cafe\u{301}", "Open the café"),
    ] {
        assert!(survives(old, new), "{old} -> {new}");
    }
}

#[test]
fn a_sibling_is_another_task() {
    for (old, new) in [
        ("Add page 1", "Add page 2"),
        ("Add page 1", "Add page 11"),
        ("Support 1.10", "Support 11.0"),
        ("Add login", "Add logout"),
        ("Add cart", "Add chart"),
        ("Add getter", "Add setter"),
        ("Add encoder", "Add decoder"),
        ("Add GET /order", "Add GET /orders"),
        ("Write module A", "Write module B"),
        ("Write featureA", "Write featureB"),
        ("Write part II", "Write part III"),
        ("Support C++", "Support C#"),
        ("Add sync client", "Add async client"),
        ("添加登录", "添加登出"),
    ] {
        assert!(!survives(old, new) && !survives(new, old), "{old} / {new}");
    }
}

#[test]
fn a_reused_id_is_a_new_task() {
    let old = "- {id: US-001, title: Add a menu, steps: [Lists all teas, Typecheck passes]}";
    let new =
        "- {id: US-001, title: Send receipts by mail, steps: [Mails a PDF, Typecheck passes]}";
    assert_eq!(recognise(old, new), [None]);
    let routine = |title: &str| format!("- {{id: US-001, title: {title}, steps: [Tests pass]}}");
    assert_eq!(
        recognise(&routine("Add a menu"), &routine("Send receipts")),
        [None]
    );
}

#[test]
fn edits_that_leave_evidence_keep_the_task() {
    let old = "- {id: US-001, title: Add a menu, steps: [Lists all taes]}";
    for new in [
        "- {id: US-001, title: Add a menu, description: New, steps: [Lists all teas, Sorted]}",
        "- {id: US-001, title: Show what we sell, steps: [Lists all teas]}",
        "- {id: US-002, title: Add a menu, steps: [Lists all teas]}",
    ] {
        assert_eq!(recognise(old, new), [Some(0)], "{new}");
    }
    assert_eq!(
        recognise("- title: A\n- title: B", "- title: B\n- title: A"),
        [Some(1), Some(0)]
    );
}

#[test]
fn namesakes_are_kept_apart() {
    let one = "- {title: Write tests, description: For the menu}\n";
    let two = "- {title: Write tests, description: For the cart}\n";
    assert_eq!(recognise(&format!("{one}{two}"), two), [None, Some(0)]);
    assert_eq!(
        recognise(&format!("{one}{two}"), &format!("{two}{one}")),
        [Some(1), Some(0)]
    );
    let (one, two) = (
        one.replace("description", "steps"),
        two.replace("description", "steps"),
    );
    assert_eq!(recognise(&one, &format!("{two}{one}")), [Some(1)]);
    assert_eq!(recognise(&one, &two), [None]);
}

#[test]
fn identities_from_commit_messages_may_be_rewrapped_or_repeated() {
    let backlog = parse("t.yaml", "- {title: Add a menu, steps: [Lists all teas]}");
    let identity = |id: &str, title: &str| Identity {
        id: id.into(),
        title: title.into(),
        criteria: vec!["Lists  all\n teas ".into()],
    };
    let known = [
        identity(" add-a-menu", "Add a\nmenu"),
        identity("add-a-mneu", "Add a mneu"),
    ];
    assert_eq!(backlog.recognise(&known), [Some(0), Some(0)]);
}
