use std::fs;

use ralph::backlog::{NoTasks, discover};

const JSON: &str = r#"[{"title": "A"}]"#;
const BOXES: &str = "- [ ] A\n";
const PROSE: &str = "# Ideas\n";

fn found(files: &[(&str, &str)]) -> anyhow::Result<Option<String>> {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let backlog = discover(dir.path())?;
    Ok(backlog.map(|backlog| {
        backlog
            .path
            .strip_prefix(dir.path())
            .unwrap()
            .display()
            .to_string()
    }))
}

#[test]
fn the_file_with_tasks_wins_in_any_usual_place() {
    for (name, text) in [
        ("prd.json", JSON),
        ("Plan.MD", BOXES),
        (".ralphy/tasks.yaml", JSON),
        ("scripts/ralph/prd.json", JSON),
        (".taskmaster/tasks/tasks.json", JSON),
        ("specs/001-shop/tasks.md", BOXES),
        ("tasks/prd-shop.md", BOXES),
    ] {
        let files = [("PRD.md", PROSE), ("README.md", BOXES), (name, text)];
        assert_eq!(found(&files).unwrap().as_deref(), Some(name));
    }
}

#[test]
fn drafts_and_finished_specs_give_way() {
    let files = [
        ("tasks/prd-shop.md", BOXES),
        ("TODO.md", BOXES),
        ("prd.json", JSON),
    ];
    assert_eq!(found(&files).unwrap().unwrap(), "prd.json");
    let files = [
        ("specs/001/tasks.md", BOXES),
        ("specs/002/tasks.md", "- [x] A"),
    ];
    assert_eq!(found(&files).unwrap().unwrap(), "specs/001/tasks.md");
}

#[test]
fn a_tie_lists_the_candidates() {
    let error = found(&[("PRD.md", BOXES), ("prd.json", JSON)])
        .unwrap_err()
        .to_string();
    let end =
        "\n  PRD.md (1 of 1 open)\n  prd.json (1 of 1 open)\nhelp: choose one with `--prd FILE`";
    assert!(error.ends_with(end), "{error}");
}

#[test]
fn a_broken_candidate_is_not_skipped() {
    let error = found(&[("PRD.md", BOXES), ("prd.json", "[{")]).unwrap_err();
    assert!(error.to_string().contains("prd.json:1:2"), "{error}");
}

#[test]
fn no_file_differs_from_no_tasks() {
    assert_eq!(
        found(&[("README.md", BOXES), ("tasks", "a script")]).unwrap(),
        None
    );
    assert!(found(&[("PRD.md", PROSE)]).unwrap_err().is::<NoTasks>());
}

#[test]
fn a_link_does_not_tie_with_its_target() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("tasks.md"), BOXES).unwrap();
    std::os::unix::fs::symlink("tasks.md", dir.path().join("PRD.md")).unwrap();
    assert_eq!(
        discover(dir.path()).unwrap().unwrap().path,
        dir.path().join("tasks.md")
    );
}
