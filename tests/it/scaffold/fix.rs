use ralph::backlog::{Backlog, Task};
use serde_json::json;

use crate::support::world::{Finished, World};

fn tasks(world: &World, file: &str) -> Vec<Task> {
    Backlog::load(&world.repo.join(file)).unwrap().tasks
}

/// Which tasks' commands pass in the folder `dir` of the checkout.
fn proven(world: &World, dir: &str, tasks: &[Task]) -> Vec<bool> {
    let passes = |task: &Task| {
        let mut shell = world.command("sh");
        shell
            .args(["-c", task.verify.as_ref().unwrap()])
            .current_dir(world.repo.join(dir));
        let finished = Finished::of(shell.env("RALPH_PROGRAM", env!("CARGO_BIN_EXE_ralph")));
        assert!(matches!(finished.code, Some(0 | 1)), "{finished:?}");
        finished.code == Some(0)
    };
    tasks.iter().map(passes).collect()
}

#[test]
fn a_monorepo_is_shown_and_gets_only_what_it_lacks() {
    let world = World::new();
    world.write(
        "web/package.json",
        r#"{"scripts": {"test": "node --test"}}"#,
    );
    world.write("api/go.mod", "module api\n");
    world.write("api/main.go", "package main\n");
    world.write("CLAUDE.md", "Be brief.\n");
    let shown = world.ralph(&["fix"]).exits(0);
    shown
        .says("Stack: Go (api/go.mod), Node (web/package.json)")
        .says("`npm test` in web")
        .says("Wrote AGENTS.md, .ralph/config.json, progress.txt.")
        .says("ralph prd");
    assert_eq!(world.read("CLAUDE.md"), "Be brief.\n");
    assert!(world.read("AGENTS.md").contains("CLAUDE.md"));
    world.commit("Adopt");
    for arguments in [&["fix"][..], &["fix", "--target", "web"]] {
        world.ralph(arguments).exits(0).says("No file is missing");
    }
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn pre_commit_checks_are_offered_and_join_any_config() {
    for config in [
        None,
        Some("{}"),
        Some("{\n  // ours\n  \"engine\": {}\n}"),
        Some(r#"{"verification": {"test": "true"}}"#),
        Some(r#"{"verification": {"custom_gates": [{"name": "docs", "command": "true"}]}}"#),
    ] {
        let world = World::new();
        world.write(".husky/pre-commit", "echo the hook objects; exit 1\n");
        config.inspect(|config| world.write(".ralph/config.json", config));
        world
            .ralph(&["fix"])
            .exits(0)
            .says("ralph fix --pre-commit");
        let before = world.read(".ralph/config.json");
        world.ralph(&["fix", "--pre-commit"]).exits(0);
        assert!(super::writing::only_inserts(
            &before,
            &world.read(".ralph/config.json")
        ));
        world
            .ralph(&["fix", "--pre-commit"])
            .exits(0)
            .says("no pre-commit checks to add");
        world
            .ralph(&["verify", "--gate", "pre-commit"])
            .exits(1)
            .says("the hook objects");
    }
}

#[test]
fn each_repair_is_proved_by_its_own_fix_and_by_no_other() {
    let world = World::new();
    let checks = json!({"lint": "ruff check --no-cache --select F .", "test": "pytest"});
    world.write(
        ".ralph/config.json",
        &json!({"verification": checks}).to_string(),
    );
    let token = format!("ghp_{}", "k3Jd8sLq0Zx7Vb2Nm5Rt9Wy4Hc6Fg1Pa8EuQ");
    let leak = format!("TOKEN = \"{token}\"\n");
    let files = [
        ("keys.py", &*leak, "TOKEN = None\n"),
        (
            "add.py",
            "def add(a, b):\n    return a - b\n",
            "def add(a, b):\n    return a + b\n",
        ),
        (
            "neg.py",
            "def neg(a):\n    return a\n",
            "def neg(a):\n    return -a\n",
        ),
        ("lib/a.py", "import os\n", ""),
        ("web/it's.py", "import sys\n", ""),
        (
            "tax.py",
            "def tax():\n    raise NotImplementedError\n",
            "def tax():\n    return 1\n",
        ),
    ];
    files
        .iter()
        .for_each(|(path, broken, _)| world.write(path, broken));
    world.write(
        "test_add.py",
        "from add import add\ndef test_add():\n    assert add(1, 2) == 3\n",
    );
    world.write(
        "test_neg.py",
        "from neg import neg\ndef test_neg():\n    assert neg(1) == -1\n",
    );
    world.write("PRD.md", "- [x] Start\n");
    world.commit("Start");

    world
        .ralph(&["fix", "--analyze"])
        .exits(0)
        .says("Added 6 tasks");
    let written = world.read("PRD.md");
    assert!(written.starts_with("- [x] Start\n") && !written.contains(&token));
    world
        .ralph(&["fix", "--analyze"])
        .exits(0)
        .says("has a task already");
    assert_eq!(world.read("PRD.md"), written);
    assert_eq!(world.ralph(&["prd", "validate"]).exits(0).stderr, "");

    let tasks = &tasks(&world, "PRD.md")[1..];
    assert_eq!(proven(&world, "", tasks), [false; 6]);
    for index in [0, 1, 3, 5] {
        world.write(files[index].0, files[index].2);
    }
    assert_eq!(
        proven(&world, "", tasks),
        [true, true, false, true, false, true]
    );
    world.write("test_neg.py", "");
    assert_eq!(
        proven(&world, "", &tasks[2..3]),
        [false],
        "a deleted test is no repair"
    );

    world.git(&["checkout", "--", "*.py"]);
    for (index, (path, _, fixed)) in files.iter().enumerate() {
        let script = format!(
            "printf %s {} > {}",
            ralph::text::quoted(fixed),
            ralph::text::quoted(path)
        );
        std::fs::write(world.shared().join(&tasks[index].id), script).unwrap();
    }
    world
        .run(
            r#"sh "$SHARED/$RALPH_TASK_ID""#,
            &["--merge", "--max-retries", "0"],
        )
        .exits(0);
    world
        .ralph(&["fix", "--analyze"])
        .exits(0)
        .says("nothing to repair");
    world.write(files[3].0, files[3].1);
    world
        .ralph(&["fix", "--analyze"])
        .exits(0)
        .says("Round 2: Fix the lint errors in lib/a.py");
}

#[test]
fn in_a_package_a_gate_that_cannot_be_read_is_repaired_first() {
    let world = World::new();
    let config = json!({"verification": {"test": "cat ready"}});
    world.write("shop/.ralph/config.json", &config.to_string());
    world.write(
        "shop/pay.js",
        "function pay() { throw new Error('not implemented') }\n",
    );
    world.write(
        "other/ship.js",
        "function ship() { throw new Error('not implemented') }\n",
    );
    world.commit("Start");
    world
        .ralph(&["fix", "--analyze", "--target", "shop"])
        .exits(0)
        .says("Added 2 tasks");
    let tasks = tasks(&world, "shop/prd.json");
    assert_eq!(tasks[1].depends_on, [&*tasks[0].id]);
    assert_eq!(proven(&world, "shop", &tasks), [false, false]);
    world.write("shop/ready", "");
    world.write("shop/pay.js", "function pay() { return 1 }\n");
    assert_eq!(proven(&world, "shop", &tasks), [true, true]);
}

#[test]
fn files_whose_long_paths_start_alike_get_a_task_each() {
    let world = World::new();
    world.write("PRD.md", "- [ ] Start\n");
    for name in ["a", "b", "c"] {
        let path = format!("services/billing/invoices/exports/formats/{name}.py");
        world.write(&path, "def export():\n    raise NotImplementedError\n");
    }
    world.write(
        ".ralph/config.json",
        r#"{"verification": {"test": "true"}}"#,
    );
    world
        .ralph(&["fix", "--analyze"])
        .exits(0)
        .says("Added 3 tasks");
    assert!(!world.read("PRD.md").contains("Round"));
}

#[test]
fn rust_tests_are_grouped_by_their_file_in_any_crate_of_a_workspace() {
    let world = World::new();
    world.write(
        "Cargo.toml",
        "[workspace]\nmembers = ['crates/*']\nresolver = '2'\n",
    );
    world.write(
        "crates/shop/Cargo.toml",
        "[package]\nname = 'my-shop'\nedition = '2021'\n[lib]\ndoctest = false\n",
    );
    let test = |total| {
        format!("#[cfg(test)] mod tests {{ #[test] fn sums() {{ assert_eq!(1, {total}) }} }}")
    };
    world.write(
        "crates/shop/src/lib.rs",
        &format!("mod cart; mod till; {}", test(2)),
    );
    let files = ["src/cart.rs", "src/till/mod.rs", "tests/whole.rs"];
    files
        .iter()
        .for_each(|file| world.write(&format!("crates/shop/{file}"), &test(2)));
    world.commit("Start");
    world.ralph(&["fix", "--analyze"]).exits(0);
    let tasks = tasks(&world, "prd.json");
    let titles: Vec<_> = tasks.iter().map(|task| task.title.clone()).collect();
    let expected = [files[0], "src/lib.rs", files[1], files[2]];
    assert_eq!(
        titles,
        expected.map(|file| format!("Make the tests in crates/shop/{file} pass"))
    );
    assert!(tasks[0].description.contains("left: 1, right: 2"));
    world.write("crates/shop/src/cart.rs", &test(1));
    assert_eq!(proven(&world, "", &tasks[..2]), [true, false]);
}

#[test]
fn a_check_that_cannot_be_read_says_why_and_its_findings_get_no_second_task() {
    let world = World::new();
    let lint = "ruff check --no-cache --select F .";
    let checks = json!({"lint": lint, "test": format!("{lint} && pytest")});
    world.write(
        ".ralph/config.json",
        &json!({"verification": checks}).to_string(),
    );
    world.write("a.py", "import os\n");
    world.commit("Start");
    world
        .ralph(&["fix", "--analyze"])
        .exits(0)
        .says("the test check has to pass before other work can land: `pytest` did not run")
        .says("Added 1 task")
        .says("Make the test check pass");
    assert!(
        tasks(&world, "prd.json")[0]
            .description
            .contains("`pytest` did not run")
    );
}

#[test]
fn a_missing_toolchain_is_named_with_the_way_to_install_it() {
    let without_poetry = "PATH=/nowhere poetry install";
    for config in [
        json!({"verification": {"test": "true"}, "workspace": {"setup": without_poetry}}),
        json!({"verification": {"test": without_poetry}}),
    ] {
        let world = World::new();
        world.write(".ralph/config.json", &config.to_string());
        world.commit("Start");
        world
            .ralph(&["fix", "--analyze"])
            .exits(2)
            .says("help: run `pipx install poetry`");
    }
}

#[test]
fn generated_files_and_refused_operators_get_no_task() {
    let world = World::new();
    let config = json!({
        "verification": {"lint": "ruff check --no-cache --no-respect-gitignore --select F ."},
        "workspace": {"setup": "echo import os > made.py"},
    });
    world.write(".ralph/config.json", &config.to_string());
    world.write(".gitignore", "made.py\n");
    let frozen = "import sys\nclass Frozen(list):\n    def __setitem__(self, key, value):\n        raise NotImplementedError\n";
    world.write("frozen.py", frozen);
    world.commit("Start");
    world
        .ralph(&["fix", "--analyze"])
        .exits(0)
        .says("finds in made.py gets no task")
        .says("Added 1 task");
    world.write("made.py", "import os\n");
    world.write("frozen.py", &frozen.replace("import sys", ""));
    assert_eq!(proven(&world, "", &tasks(&world, "prd.json")), [true]);
}
