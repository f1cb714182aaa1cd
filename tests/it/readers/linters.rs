//! One story, told with every linter and type checker.

use ralph::verify::baseline::compare;
use ralph::verify::readers::with_full_report;

use super::{CARGO_TOML, GO_MOD, Project};

#[derive(Clone, Copy)]
struct Linter {
    command: &'static str,
    config: (&'static str, &'static str),
    file: &'static str,
    /// One line.
    header: &'static str,
    /// One line with one finding. `NAME` is filled in.
    fault: &'static str,
    /// What the finding's text holds.
    complaint: &'static str,
}

impl Linter {
    fn tell_the_story(&self) {
        let (old_file, file) = (
            self.file.replace("NAME", "cart"),
            self.file.replace("NAME", "till"),
        );
        let project = Project::new(false, &[self.config]);
        let write = |file: &str, gap: &str, names: &[&str]| {
            let faults: String = names
                .iter()
                .map(|name| self.fault.replace("NAME", name) + "\n")
                .collect();
            project.write(self.config.0, &self.config.1.replace("FILE", file));
            project.write(file, &format!("{}\n{gap}{faults}", self.header));
        };
        write(&old_file, "", &["old"]);
        let base = project.run_through_npm(self.command);
        base.assert_reads("1 finding");
        let text = base.reading.findings[0].to_string();
        assert!(text.starts_with(&format!("{old_file}:2: ")), "{text}");
        assert!(text.contains(self.complaint), "{text}");

        project.remove(&old_file);
        write(&file, "\n\n", &["old", "fresh"]);
        let changed = project.run_through_make(self.command);
        changed.assert_reads("2 findings");
        let comparison = compare(
            Some(&base.reading),
            &changed.reading,
            &[(old_file, file.clone())],
        );
        let shown = format!("{comparison:#?}\n{}", changed.log);
        let [fresh] = &comparison.regressions[..] else {
            panic!("{shown}")
        };
        assert!(fresh.text.starts_with(&format!("{file}:5: ")), "{shown}");
        assert_eq!(comparison.tolerated, 1, "{shown}");

        let masked = project.run(&format!("{} || true", self.command));
        masked.assert_lands_on(&changed);
        masked.assert_blocked_on(&base, self.complaint);

        project.write(&file, "}} not code ((\n");
        project.run(self.command).assert_blocked_on(&changed, "");
    }
}

const RUFF: Linter = Linter {
    command: "ruff check",
    config: ("ruff.toml", "lint.select = ['F']"),
    file: "NAME.py",
    header: "",
    fault: "import NAME",
    complaint: "imported but unused [F401]",
};

const MYPY: Linter = Linter {
    command: "mypy .",
    fault: "NAME: int = ''",
    complaint: "[assignment]",
    ..RUFF
};

const TSC: Linter = Linter {
    command: "tsc --noEmit",
    config: (
        "tsconfig.json",
        r#"{"compilerOptions": {"types": [], "lib": ["es5"], "skipLibCheck": true}}"#,
    ),
    file: "NAME.ts",
    header: "",
    fault: "const NAME: number = '';",
    complaint: "[TS2322]",
};

const CLIPPY: Linter = Linter {
    command: "cargo clippy --all-targets -- -D warnings",
    config: (
        "Cargo.toml",
        "[package]\nname = 'shop'\nedition = '2021'\n[lib]\npath = 'FILE'\n",
    ),
    file: "NAME.rs",
    header: "",
    fault: "pub fn NAME() -> u8 { return 1; }",
    complaint: "unneeded `return` statement",
};

#[test]
fn ruff() {
    RUFF.tell_the_story();
    Linter {
        command: "ruff check --output-format concise",
        ..RUFF
    }
    .tell_the_story();
}

#[test]
fn mypy() {
    MYPY.tell_the_story();
}

#[test]
fn mypys_wrapped_messages_read_as_its_plain_ones() {
    let code = "import a_module_that_nobody_has_installed\nx: int = ''\ny = z\n";
    let long = "a_folder_with_quite_a_long_name/and_a_module_with_a_longer_name_than_that.py";
    let project = Project::new(false, &[("a.py", code), (long, code)]);
    let findings = |flags| {
        let run = project.run(&format!("MYPY_FORCE_TERMINAL_WIDTH=70 mypy {flags} ."));
        run.assert_reads("6 findings");
        let mut findings: Vec<_> = run.reading.errors().map(ToString::to_string).collect();
        findings.sort();
        findings
    };
    assert_eq!(findings("--pretty"), findings(""));
}

#[test]
fn eslint_says_why_it_crashed() {
    let run = Project::new(false, &[("a.js", "")]).run("eslint .");
    run.assert_never_lands("ESLint crashed: ESLint couldn't find an eslint.config");
}

#[test]
fn pyright() {
    Linter {
        command: "pyright",
        complaint: "is not assignable",
        ..MYPY
    }
    .tell_the_story();
}

#[test]
fn eslint() {
    let linter = Linter {
        command: "eslint .",
        config: (
            "eslint.config.mjs",
            "export default [{ rules: { 'no-unused-vars': 'error' } }];",
        ),
        file: "NAME.js",
        header: "",
        fault: "const NAME = 1;",
        complaint: "never used [no-unused-vars]",
    };
    linter.tell_the_story();
}

#[test]
fn tsc() {
    TSC.tell_the_story();
}

#[test]
fn tsc_pretty() {
    Linter {
        command: "tsc --noEmit --pretty",
        ..TSC
    }
    .tell_the_story();
}

#[test]
fn clippy() {
    CLIPPY.tell_the_story();
    Linter {
        command: "cargo clippy --message-format short -- -D warnings",
        ..CLIPPY
    }
    .tell_the_story();
}

#[test]
fn clippy_reaches_the_crates_that_use_a_red_one() {
    let manifest = |name: &str| format!("[package]\nname = '{name}'\nedition = '2021'\n");
    let root = manifest("shop") + "[workspace]\n[dependencies]\ncart.path = 'cart'\n";
    let fault = |name| format!("#[cfg(ours)] {}\n", CLIPPY.fault.replace("NAME", name));
    let files = [
        ("Cargo.toml", &*root),
        ("cart/Cargo.toml", &manifest("cart")),
        ("cart/src/lib.rs", &(fault("first") + "fn idle() {}")),
        ("src/lib.rs", &fault("old")),
    ];
    let project = Project::new(false, &files);
    let lint = |rest: &str| {
        let flags = "RUSTFLAGS='--cfg ours --check-cfg cfg(ours)'";
        let command = format!("{flags} cargo clippy --workspace --all-targets {rest}");
        project.run(&with_full_report(&command))
    };
    let strict = "-- -D warnings";
    let base = lint(strict);
    base.assert_reads("3 findings");
    assert!(!base.reading.passed);
    lint("--message-format short -- -D warnings").assert_reads("3 findings");
    lint("-- -D clippy::needless_return").assert_reads("2 findings, 1 warning");

    project.write("src/lib.rs", &(fault("old") + &fault("fresh")));
    lint(strict).assert_blocked_on(&base, "src/lib.rs:2: unneeded `return`");

    project.write("src/lib.rs", &fault("old"));
    project.write("cart/src/lib.rs", "");
    let repaired = lint(strict);
    repaired.assert_reads("1 finding");
    repaired.assert_lands_on(&base);

    // A lint that is denied by default needs no `--`.
    project.write("cart/src/lib.rs", "pub fn f(a: u8) -> bool { a == a }");
    lint("").assert_reads("2 findings");

    project.write("cart/src/lib.rs", "");
    project.write("src/lib.rs", "");
    assert!(lint(strict).reading.passed);
    let warm = lint(strict);
    assert!(!warm.log.contains("Checking"), "{}", warm.log);
}

#[test]
fn go_vet() {
    let linter = Linter {
        command: "go vet ./...",
        config: ("go.mod", GO_MOD),
        file: "NAME.go",
        header: "package shop",
        fault: "func NAME(a int) { a = a }",
        complaint: "self-assignment of a",
    };
    linter.tell_the_story();
}

#[test]
fn shellcheck() {
    let linter = Linter {
        command: "shellcheck -f gcc *.sh",
        file: "NAME.sh",
        header: "#!/bin/sh",
        fault: "NAME=1",
        complaint: "appears unused",
        ..RUFF
    };
    linter.tell_the_story();
}

#[test]
fn a_syntax_error_that_stops_the_checker_is_never_an_old_finding() {
    let files = [
        TSC.config,
        ("a.ts", "let = ((;"),
        ("a.py", "def ((:"),
        ("Cargo.toml", CARGO_TOML),
        ("src/lib.rs", "fn f( {"),
        ("go.mod", GO_MOD),
        ("a.go", "package shop\nfunc f( {"),
    ];
    let project = Project::new(false, &files);
    project
        .run(TSC.command)
        .assert_never_lands("kept tsc from checking");
    project
        .run(MYPY.command)
        .assert_never_lands("kept mypy from checking");
    project
        .run(CLIPPY.command)
        .assert_never_lands("does not compile");
    project
        .run("cargo clippy --message-format short")
        .assert_never_lands("does not compile");
    project
        .run("go vet ./...")
        .assert_never_lands("does not compile");
}

#[test]
fn repairing_a_file_does_not_make_its_findings_new() {
    let project = Project::new(false, &[RUFF.config, ("a.py", "import os\ndef ((:\n")]);
    let base = project.run(RUFF.command);
    project.write("a.py", "import os\n");
    let repaired = project.run(RUFF.command);
    repaired.assert_reads("1 finding");
    repaired.assert_lands_on(&base);
}

#[test]
fn a_linter_that_crashes_behind_or_true_has_not_passed() {
    let project = Project::new(false, &[RUFF.config, ("a.py", "")]);
    let base = project.run("ruff check || true");
    project.write("ruff.toml", "[[[");
    project
        .run("ruff check || true")
        .assert_blocked_on(&base, "Ruff crashed");
    project
        .run("eslint . || true")
        .assert_blocked_on(&base, "ESLint crashed");
    project
        .run("./absent || true")
        .assert_blocked_on(&base, "not found");
}

#[test]
fn warnings_block_only_once_they_fail_the_command() {
    let config = "export default [{ rules: { 'no-unused-vars': 'warn' } }];";
    let project = Project::new(false, &[("eslint.config.mjs", config), ("a.js", "let a;")]);
    let base = project.run("eslint --max-warnings 1");
    base.assert_reads("1 warning");
    assert_eq!(compare(None, &base.reading, &[]).regressions, []);
    project
        .run("eslint --max-warnings 0")
        .assert_blocked_on(&base, "passed at the base");
    project.write("a.js", "let a, b;");
    project
        .run("eslint --max-warnings 1")
        .assert_blocked_on(&base, "'b' is defined");
}

#[test]
fn unformatted_files_are_findings() {
    let project = Project::new(false, &[("a.py", "a=1\n")]);
    let base = project.run("ruff format --check");
    base.assert_reads("1 finding");
    project.write("b.py", "b=1\n");
    project
        .run("ruff format --check")
        .assert_blocked_on(&base, "b.py");
}
