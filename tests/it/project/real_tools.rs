use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use ralph::project::Site;
use rustix::process::{Pid, Signal, kill_process_group};

use super::{Sample, snapshot, tools, write};

/// A sample whose `node_modules` is the pinned one.
fn with_node_tools(files: super::Tree) -> Sample {
    let sample = Sample::new(files);
    symlink(
        tools::root().join("node_modules"),
        sample.workspace.join("node_modules"),
    )
    .unwrap();
    sample
}

#[test]
fn node_set_up_installs_what_the_lock_file_lacks_and_writes_no_lock_file() {
    for (manager, lock) in [
        ("npm", true),
        ("npm", false),
        ("pnpm", true),
        ("pnpm", false),
    ] {
        let manifest = |more: &str| {
            format!(
                r#"{{"scripts": {{"test": "node --test"}},
                    "dependencies": {{"old": "file:libs/old"{more}}}}}"#
            )
        };
        let marker = if manager == "pnpm" {
            "pnpm-workspace.yaml"
        } else {
            ".npmrc"
        };
        let sample = Sample::new(&[
            ("package.json", &manifest("")),
            (marker, ""),
            (
                "a.test.js",
                "require('old'); require('new'); require('node:test')('loads', () => {})",
            ),
            (
                "libs/old/package.json",
                r#"{"name": "old", "version": "1.0.0"}"#,
            ),
            ("libs/old/index.js", ""),
            (
                "libs/new/package.json",
                r#"{"name": "new", "version": "1.0.0"}"#,
            ),
            ("libs/new/index.js", ""),
        ]);
        if lock {
            sample.as_user(&format!("{manager} install && cp *-lock.* ../sl*/"));
        }
        sample.set_up();
        sample
            .gate("test")
            .expect(false, &["Cannot find module 'new'"]);
        write(
            &sample.workspace,
            &[("package.json", &manifest(r#", "new": "file:libs/new""#))],
        );
        sample.set_up();
        sample.gate("test").expect(true, &["loads"]);
    }
}

#[test]
fn an_npm_workspace_package_sees_the_workspaces_copy_of_its_sibling() {
    let web = r#"{"name": "web", "dependencies": {"core": "*"}}"#;
    let sample = Sample::new(&[
        ("package.json", r#"{"workspaces": ["packages/*"]}"#),
        (
            "packages/core/package.json",
            r#"{"name": "core", "version": "1.0.0"}"#,
        ),
        ("packages/core/index.js", "throw 'the checkout'"),
        ("packages/web/package.json", web),
        (
            "packages/web/a.test.js",
            "require('core'); require('node:test')('loads', () => {})",
        ),
    ]);
    let sample = sample.in_package("packages/web");
    write(&sample.workspace, &[("packages/core/index.js", "")]);
    sample.set_up();
    sample.gate("test").expect(true, &["loads"]);
}

#[test]
fn jest_and_vitest_name_every_test_and_exit() {
    for script in ["jest", "jest --watchAll", "vitest --globals"] {
        let sample = with_node_tools(&[
            (
                "package.json",
                &format!(r#"{{"scripts": {{"test": "{script}"}}}}"#),
            ),
            ("a.test.js", "test('breaks', () => { throw 1 })"),
            ("b.test.js", "test('holds', () => {})"),
        ]);
        sample.gate("test").expect(false, &["breaks", "holds"]);
    }
}

#[test]
fn eslint_and_tsc_report_without_writing() {
    let sample = with_node_tools(&[
        (
            "package.json",
            r#"{"scripts": {"lint": "eslint . --fix"}, "devDependencies": {"typescript": "5"}}"#,
        ),
        (
            "eslint.config.js",
            "module.exports = [{rules: {'no-var': 'error'}}]",
        ),
        (
            "tsconfig.json",
            r#"{"compilerOptions": {"types": [], "lib": ["es5"]}}"#,
        ),
        ("a.js", "function f() { var a = 1; return a }"),
        ("b.ts", "const b: number = ''"),
    ]);
    let before = snapshot(&sample.workspace, &[]);
    sample.gate("lint").expect(false, &["no-var"]);
    sample.gate("types").expect(false, &["TS2322"]);
    assert_eq!(snapshot(&sample.workspace, &[]), before);
}

#[test]
fn vite_listens_on_the_given_port() {
    let manifest = r#"{"scripts": {"dev": "vite --mode test --port 1"}}"#;
    let sample = with_node_tools(&[("package.json", manifest), ("index.html", "")]);
    let Some(Site::Served { command, .. }) = sample.recipe().site else {
        panic!("not served")
    };
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let mut shell = sample.shell(&sample.workspace, &command);
    shell.env("PORT", port.to_string()).env("NO_COLOR", "1");
    let mut server = shell
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .process_group(0)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let address = lines.find(|line| line.contains("http://"));
    kill_process_group(Pid::from_child(&server), Signal::KILL).unwrap();
    server.wait().unwrap();
    assert!(
        address
            .as_ref()
            .unwrap()
            .contains(&format!("127.0.0.1:{port}/")),
        "{address:?}"
    );
}

#[test]
fn cargo_runs_every_test_target_in_its_own_build_folder() {
    let mut sample = Sample::new(&[
        (
            "Cargo.toml",
            "[package]\nname = 'a'\nedition = '2021'\n[lints.clippy]\n",
        ),
        (
            "src/lib.rs",
            "pub fn f() -> u8 { return 1; }\n#[test] fn breaks() { panic!() }",
        ),
        ("tests/b.rs", "#[test] fn holds() {}"),
    ]);
    let shared = sample.scratch.path().join("shared");
    sample
        .variables
        .insert("CARGO_TARGET_DIR", shared.clone().into());
    sample.gate("lint").expect(false, &["needless_return"]);
    sample
        .gate("test")
        .expect(false, &["breaks ... FAILED", "holds ... ok"]);
    sample.gate("build").expect(true, &[]);
    assert!(!shared.exists());
}

#[test]
fn cargo_does_not_reuse_the_checkouts_build_from_a_folder_in_the_users_settings() {
    let mut sample = Sample::new(&[
        ("Cargo.toml", "[package]\nname = 'a'\nedition = '2021'\n"),
        ("src/lib.rs", "#[test] fn of_the_checkout() {}"),
    ]);
    let home = sample.scratch.path().join("cargo");
    write(
        &home,
        &[("config.toml", "[build]\ntarget-dir = 'shared'\n")],
    );
    sample.variables.insert("CARGO_HOME", home.into());
    let changed = ("src/lib.rs", "#[test] fn of_the_workspace() {}");
    write(&sample.workspace, &[changed]);
    sample.as_user("unset CARGO_TARGET_DIR; cargo test --lib");
    sample.gate("test").expect(true, &["of_the_workspace"]);
}

#[test]
fn go_names_every_test_and_leaves_no_binary() {
    let tests = "package main\nimport \"testing\"\n\
                 func TestBreaks(t *testing.T) { t.Fail() }\nfunc TestHolds(t *testing.T) {}\n";
    let sample = Sample::new(&[
        ("go.mod", "module a\ngo 1.19\n"),
        ("main.go", "package main\nfunc main() {}\n"),
        ("main_test.go", tests),
    ]);
    let before = snapshot(&sample.workspace, &[]);
    sample.gate("lint").expect(true, &[]);
    sample
        .gate("test")
        .expect(false, &["FAIL: TestBreaks", "PASS: TestHolds"]);
    sample.gate("build").expect(true, &[]);
    assert_eq!(snapshot(&sample.workspace, &[]), before);
    write(&sample.workspace, &[("b/b.go", "package b\n")]);
    sample.gate("build").expect(true, &[]);
}

#[test]
fn make_runs_its_target() {
    let sample = Sample::new(&[("Makefile", "check:\n\t@echo checked; test -f a.c\n")]);
    sample.gate("test").expect(false, &["checked"]);
    write(&sample.workspace, &[("a.c", "")]);
    sample.gate("test").expect(true, &["checked"]);
}
