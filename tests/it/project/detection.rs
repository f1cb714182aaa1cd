use std::cell::Cell;
use std::ffi::OsString;

use ralph::project::{Config, Entry, Files, Site, environment_over, recipe};

use super::{Sample, Tree, write};

const PYTEST: (&str, &str) = ("tests/test_a.py", "def test_a(): pass\n");
const UNITTEST: &str = "import unittest\nclass A(unittest.TestCase): pass\n";

#[track_caller]
fn detects(files: Tree, expected: &[&str]) {
    assert_eq!(Sample::new(files).gates(), expected);
}

#[test]
fn node_scripts_run_through_the_projects_package_manager() {
    let manifest =
        r#"{"scripts": {"lint": "eslint .", "type-check": "tsc", "test": "jest", "build": "x"}}"#;
    for (lock, manager, test) in [
        ("package-lock.json", "npm", "npm test -- --verbose"),
        ("pnpm-lock.yaml", "pnpm", "pnpm test --verbose"),
        ("yarn.lock", "yarn", "yarn test --verbose"),
        ("bun.lock", "bun", "bun run test --verbose"),
    ] {
        let sample = Sample::new(&[
            ("package.json", manifest),
            (lock, ""),
            ("src/a.test.js", ""),
        ]);
        let expected = [
            format!("lint: {manager} run lint"),
            format!("types: {manager} run type-check"),
            format!("test: {test}"),
            format!("build: {manager} run build"),
        ];
        assert_eq!(sample.gates(), expected);
        assert_eq!(sample.recipe().setup, []);
    }
}

#[test]
fn a_test_script_runs_without_the_steps_that_are_other_gates() {
    for (scripts, test) in [
        (
            r#""test": "npm run unit && npm run lint", "unit": "jest""#,
            "npm run unit -- --verbose",
        ),
        (
            r#""pretest": "npm run lint", "test": "jest -i""#,
            "npx --no-install jest -i --verbose",
        ),
        (r#""test": "yarn lint && node --test""#, "node --test"),
        // What is left would not do the same outside the script.
        (
            r#""test": "npm run lint && tsc && jest""#,
            "npm test -- --verbose",
        ),
        (
            r#""test": "npm run lint && TZ=UTC jest""#,
            "npm test -- --verbose",
        ),
        (r#""test": "npm run lint""#, "npm test"),
    ] {
        let manifest = format!(
            r#"{{"scripts": {{"lint": "eslint .", {scripts}}}, "devDependencies": {{"jest": "1"}}}}"#
        );
        detects(
            &[("package.json", &manifest), ("a.test.js", "")],
            &["lint: npm run lint", &format!("test: {test}")],
        );
    }
}

#[test]
fn a_chain_of_lint_scripts_is_a_gate_each_unless_their_order_may_matter() {
    let apart = [
        "lint (lint:js): npm run lint:js",
        "lint (lint:css): npm run lint:css",
    ];
    for (lint, expected) in [
        ("npm run lint:js && npm run lint:css", &apart[..]),
        (
            "npm run codegen && npm run lint:js",
            &["lint: npm run lint"],
        ),
    ] {
        let scripts = serde_json::json!({"scripts": {
            "lint": lint, "lint:js": "eslint .", "lint:css": "stylelint .", "codegen": "node gen.js",
        }});
        detects(&[("package.json", &scripts.to_string())], expected);
    }
}

#[test]
fn a_script_that_cannot_check_is_no_gate() {
    for scripts in [
        r#""test": "echo \"Error: no test specified\" && exit 1""#,
        r#""test": "jest""#,
        r#""test": "nodemon --exec tape""#,
        r#""lint": "prettier --write ."  "#,
        r#""lint": "npm run a", "a": "eslint --fix .""#,
        r#""lint": "run-p lint:*", "lint:js": "eslint --fix .""#,
        r#""build": "vite build && npm run deploy""#,
        r#"broken"#,
    ] {
        let manifest = format!(r#"{{"scripts": {{{scripts}}}}}"#);
        detects(&[("package.json", &manifest), ("index.js", "")], &[]);
    }
}

#[test]
fn a_monorepo_package_is_checked_in_place_and_installed_from_the_root() {
    let member = r#"{"scripts": {"test": "node --test"}, "dependencies": {"a": "1"}}"#;
    let files = [
        ("package.json", "{}"),
        (
            "pnpm-workspace.yaml",
            "packages:\n  - 'apps/*'\n  - '!apps/old'\n",
        ),
        ("pnpm-lock.yaml", ""),
        ("apps/api/package.json", member),
        ("apps/web/package.json", member),
        ("apps/old/package.json", r#"{"dependencies": {"a": "1"}}"#),
    ];
    let web = Sample::new(&files).in_package("apps/web");
    assert_eq!(web.gates(), ["test: pnpm test [apps/web]"]);
    let [setup] = &web.recipe().setup[..] else {
        panic!()
    };
    assert_eq!(setup.dir, "");
    let inputs = "apps/api/package.json apps/web/package.json package.json pnpm-lock.yaml pnpm-workspace.yaml";
    assert_eq!(setup.inputs.join(" "), inputs);

    let root = Sample::new(&files);
    assert_eq!(
        root.gates(),
        [
            "test (apps/api): pnpm test [apps/api]",
            "test (apps/web): pnpm test [apps/web]"
        ]
    );
    let dirs: Vec<_> = root.recipe().setup.into_iter().map(|it| it.dir).collect();
    assert_eq!(dirs, ["", "apps/old"]);
}

#[test]
fn python_tools_count_only_where_the_project_uses_them() {
    detects(&[("app.py", ""), PYTEST], &["test: pytest"]);
    detects(
        &[
            ("app.py", ""),
            ("pyproject.toml", "[tool.pytest.ini_options]\n# ruff\n"),
        ],
        &[],
    );
    detects(
        &[
            ("pyproject.toml", "[tool.ruff]\n[tool.mypy]\n"),
            ("src/a/b.py", ""),
            PYTEST,
        ],
        &[
            "lint: ruff check --no-fix .",
            "types: mypy src",
            "test: pytest",
        ],
    );
    detects(
        &[
            ("requirements.txt", "mypy-extensions\npyright==1\n"),
            ("a.py", ""),
        ],
        &["types: pyright"],
    );
    detects(
        &[("mypy.ini", "[mypy]\nfiles = a.py\n"), ("a.py", "")],
        &["types: mypy"],
    );
    detects(
        &[("pyproject.toml", ""), ("uv.lock", ""), PYTEST],
        &["test: uv run --frozen pytest"],
    );
    detects(
        &[
            ("pyproject.toml", "[tool.poetry]\n"),
            ("poetry.lock", ""),
            PYTEST,
        ],
        &["test: poetry run pytest"],
    );
}

#[test]
fn unittest_runs_only_suites_that_need_nothing_more() {
    detects(
        &[("test_a.py", UNITTEST)],
        &["test: python3 -m unittest -v"],
    );
    detects(&[("tests/test_b.py", UNITTEST), PYTEST], &["test: pytest"]);
    detects(
        &[
            ("tests/test_b.py", UNITTEST),
            ("requirements-dev.txt", "pytest"),
        ],
        &["test: pytest"],
    );
    detects(
        &[("manage.py", ""), ("a/tests.py", UNITTEST)],
        &["test: python3 manage.py test --noinput -v 2"],
    );
}

#[test]
fn compiled_stacks_have_their_usual_commands() {
    detects(
        &[
            ("Cargo.toml", "[workspace.lints.clippy]\n"),
            ("a/src/lib.rs", ""),
        ],
        &[
            "lint: cargo clippy --workspace --all-targets --keep-going -- -D warnings",
            "test: cargo test --workspace --no-fail-fast",
            "build: cargo build --workspace",
        ],
    );
    detects(&[("go.mod", "module a")], &[]);
    detects(
        &[
            (
                "pubspec.yaml",
                "dependencies:\n  flutter:\n    sdk: flutter\n",
            ),
            ("android/build.gradle", ""),
        ],
        &["lint: flutter analyze --no-pub"],
    );
    detects(
        &[("pubspec.yaml", ""), ("test/a_test.dart", "")],
        &["lint: dart analyze", "test: dart test --reporter expanded"],
    );
    detects(
        &[("pom.xml", ""), ("mvnw", "")],
        &[
            "test: ./mvnw --batch-mode --no-transfer-progress --fail-at-end test",
            "build: ./mvnw --batch-mode --no-transfer-progress -DskipTests package",
        ],
    );
    let app = Sample::new(&[("gradlew", ""), ("app/build.gradle.kts", "")]).in_package("app");
    assert_eq!(
        app.gates()[0],
        "test: ../gradlew --no-daemon --console=plain --continue test [app]"
    );
}

#[test]
fn make_and_just_supply_the_gates_that_no_stack_has() {
    let makefile = "URL = http://x\nbuild := 1\n.PHONY: test lint\nfmt:\n\t@black .\n\
                    lint: fmt\n\truff check\ntypecheck test: ## both\n\t./run\n";
    detects(
        &[("Makefile", makefile)],
        &["types: make typecheck", "test: make test"],
    );
    detects(
        &[("Makefile", makefile), PYTEST],
        &["types: make typecheck", "test: pytest"],
    );
    let justfile =
        "set shell := ['sh']\nbuild target:\n  cc\n@test *args:\n  ./run\nlint level='1':\n  x\n";
    detects(
        &[("justfile", justfile)],
        &["lint: just lint", "test: just test"],
    );
}

#[test]
fn several_stacks_and_sub_projects_get_distinct_names() {
    let node = r#"{"scripts": {"test": "node --test"}}"#;
    detects(
        &[("package.json", node), PYTEST],
        &["test (node): npm test", "test (python): pytest"],
    );
    detects(
        &[
            ("deploy.py", ""),
            ("web/package.json", node),
            ("examples/demo/package.json", node),
            ("node_modules/a/package.json", node),
            ("services/api/requirements.txt", ""),
            ("services/api/tests/test_a.py", ""),
        ],
        &[
            "test (services/api): PATH=$PWD/.venv/bin:$PATH PYTHONPATH=$PWD pytest [services/api]",
            "test (web): npm test [web]",
        ],
    );
}

#[test]
fn documents_tasks_and_settings_are_not_code() {
    let has_code = |path| {
        Sample::new(&[("prd.json", "{}"), (path, "x")])
            .recipe()
            .has_code
    };
    for path in [
        "README.md",
        "docs/conf.py",
        "scripts/ralph/ralph.sh",
        "eslint.config.js",
        "index.html",
    ] {
        assert!(!has_code(path), "{path}");
    }
    for path in [
        "a.py",
        "src/main/java/org/a/b/C.java",
        "bin/tool.sh",
        "lib/a.rb",
    ] {
        assert!(has_code(path), "{path}");
    }
}

#[test]
fn sites_are_served_or_static() {
    let site = |files: Tree| Sample::new(files).recipe().site;
    let served = |command: &str| {
        Some(Site::Served {
            command: command.into(),
            dir: String::new(),
        })
    };
    let script = |name, body| format!(r#"{{"scripts": {{"{name}": "{body}"}}}}"#);
    assert_eq!(
        site(&[("index.html", "")]),
        Some(Site::Static { dir: String::new() })
    );
    assert_eq!(
        site(&[("public/index.html", "")]),
        Some(Site::Static {
            dir: "public".into()
        })
    );
    assert_eq!(site(&[("public/index.html", ""), ("go.mod", "")]), None);
    assert_eq!(
        site(&[("package.json", &script("dev", "next dev --turbo"))]),
        served("npm run dev -- --hostname 127.0.0.1 --port \"$PORT\"")
    );
    let express = script("start", "node server.js");
    let api = [
        ("package.json", &*express),
        ("server.js", "listen(process.env.PORT)"),
    ];
    assert_eq!(site(&api), None);
    assert_eq!(
        site(&[api[0], api[1], ("views/a.ejs", "")]),
        served("npm run start")
    );
    assert_eq!(
        site(&[
            ("app.py", "app = Flask(__name__)"),
            ("templates/a.html", "")
        ]),
        served("python3 -m flask --app app.py run --port \"$PORT\"")
    );
    let config = r#"{"verification": {"visual": {"serve": "./serve"}}}"#;
    assert_eq!(
        site(&[("index.html", ""), (Config::PATH, config)]),
        served("./serve")
    );
}

#[test]
fn an_endless_tree_is_listed_only_in_part() {
    struct Endless(Cell<usize>);
    impl Files for Endless {
        fn read(&self, _: &str) -> Option<Vec<u8>> {
            None
        }
        fn list(&self, _: &str) -> Vec<Entry> {
            self.0.set(self.0.get() + 1);
            (0..10)
                .map(|n| Entry {
                    name: format!("d{n}"),
                    is_dir: true,
                })
                .collect()
        }
    }
    let files = Endless(Cell::new(0));
    let found = recipe(&files, &Sample::new(&[]).place, &Config::default());
    assert_eq!(found.gates, []);
    assert!(files.0.get() < 250, "{} listings", files.0.get());
}

#[test]
fn the_environment_leads_to_the_workspace_and_not_the_checkout() {
    let sample = Sample::new(&[("api/src/a/b.py", "")]).in_package("api");
    write(&sample.place.checkout, &[(".venv/pyvenv.cfg", "")]);
    let (checkout, workspace) = (sample.place.checkout.display(), sample.workspace.display());
    let base = |name: &str| match name {
        "PATH" => Some(format!("{checkout}/.venv/bin:{checkout}/bin:/usr/bin").into()),
        "PYTHONPATH" => Some(format!("{checkout}/lib:/opt/lib").into()),
        _ => None,
    };
    let env = environment_over(&sample.workspace, &sample.place, &base);
    let value = |name: &str| env.iter().find(|it| it.0 == name).unwrap().1.clone();
    let paths = |text: &str| Some(OsString::from(text.replace('@', &workspace.to_string())));
    let own = "@/api/.venv/bin:@/api/node_modules/.bin:@/.venv/bin:@/node_modules/.bin:@/bin";
    assert_eq!(
        value("PATH"),
        paths(&format!("{own}:{checkout}/bin:/usr/bin"))
    );
    assert_eq!(value("PYTHONPATH"), paths("@/api/src:@/api:@/lib:/opt/lib"));
    assert_eq!(
        (value("VIRTUAL_ENV"), value("CARGO_TARGET_DIR")),
        (None, None)
    );
    assert_eq!(value("CI"), Some("1".into()));
}
