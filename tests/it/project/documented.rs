use super::{Sample, write};

const PACKAGE: &str = r#"{"scripts": {
    "dev": "vite", "build": "vite build", "lint": "eslint .", "lint:fix": "eslint --fix .",
    "tidy": "eslint --fix .", "lint:all": "npm run tidy", "typecheck": "tsc", "test": "vitest",
    "test:watch": "vitest", "test:coverage": "vitest --coverage", "test:e2e": "playwright test"
}}"#;

/// The gates that come from `markdown` in a project that has most stacks.
fn documented(markdown: &str) -> Vec<String> {
    let sample = Sample::new(&[
        ("CLAUDE.md", markdown),
        ("package.json", PACKAGE),
        ("a.test.js", ""),
        ("tests/test_a.py", ""),
        ("Cargo.toml", ""),
        ("src/lib.rs", ""),
        ("go.mod", ""),
        ("a.go", ""),
        ("Makefile", "test:\n\t./run\nlint:\n\truff check --fix\n"),
        ("scripts/check.sh", ""),
        ("web/package.json", PACKAGE),
        ("web/a.test.js", ""),
        ("api/pyproject.toml", ""),
        ("api/test_b.py", ""),
    ]);
    let gates = sample.recipe().gates.into_iter().zip(sample.gates());
    gates
        .filter(|(gate, _)| gate.origin == "CLAUDE.md")
        .map(|(_, line)| line)
        .collect()
}

#[test]
fn lists_tables_and_fences_read_alike() {
    for markdown in [
        "# App\n## Commands\n- Lint: `npm run lint` (fix with `npm run lint:fix`)\n- **Test**: `npm test`\n",
        "## Common commands\n* `npm run dev` - start\n* `npm run test:coverage`\n* `npm test` — all tests\n* `npm run lint`\n",
        "\u{feff}## COMMANDS\r\n\r\n| Task | Command |\r\n|--|--|\r\n| Test | `npm test` |\r\n| Lint | `npm run lint` |\r\n",
        "## Commands\n\n| Task | Command |\n|--|--|\n| Test | npm test |\n| Lint | npm run lint |\n",
        "## Commands\n```bash\nnpm install\n# Watch mode\nnpm run test:watch\n\n$ npm test   # Run tests\nnpm run lint\n```\n",
        "## Build & Test\n### Testing\nRun `npm test` first.\n### Style\n\n    npm run lint\n",
        "## Commands\r```\r# Check\rnpm\u{a0}test\rnpm run lint\r```\r",
        "## Commands\n### Specific tests\n`npm test -- auth`\n### All\n`npm test`, `npm run lint`\n",
        "**Commands:**\n- test: npm test\n- lint: npm run lint\n",
        "Commands\n--------\nlint: `npm run lint`\ntest: `npm test` (watch: `npm run test:watch`)\n",
    ] {
        assert_eq!(
            documented(markdown),
            ["lint: npm run lint", "test: npm test"],
            "{markdown}"
        );
    }
}

#[test]
fn what_is_not_a_whole_check_is_passed_over() {
    for line in [
        "`npm run dev`",
        "`npm run test:watch`",
        "`npm test -- --watch`",
        "`npm run test:e2e`",
        "`npm run lint:fix`",
        "`npm run lint:all`",
        "`npm run lint -- --fix`",
        "`npm run test:missing`",
        "`npm install && npm test`",
        "`npm run build|test|lint`",
        "`npx jest src/a.test.js`",
        "`make lint`",
        "`make build`",
        "Lint: `ruff format .`",
        "Lint: `black .`",
        "Lint: `cargo fmt`",
        "`ruff check --fix .`",
        "`pytest path/to/test.py`",
        "`pytest tests/test_a.py::test_name`",
        "`pytest -k name`",
        "`pytest <file>`",
        "`python -m unittest tests.test_a`",
        "`cargo test test_name`",
        "`cargo watch -x test`",
        "`go test -run TestName ./...`",
        "`docker compose run app pytest`",
        "`mvn test`",
        "Single test: `npm test -- name`",
        "Never run `npm run build`",
        "Tests: `tests/`",
        "Tests: `pytest.ini`",
        "Tests: none yet",
        "Test: `./missing.sh`",
        "Test: ``",
        "Test: `&&`",
        "Tests are in `spec`",
        "`cd nowhere && npm test`",
        "`cd .. && npm test`",
    ] {
        assert_eq!(
            documented(&format!("## Commands\n- {line}\n")),
            [""; 0],
            "{line}"
        );
    }
    assert_eq!(documented("## Commands\n## Notes\n- `npm test`\n"), [""; 0]);
    assert_eq!(documented("## Forbidden commands\n- `npm test`\n"), [""; 0]);
}

#[test]
fn a_check_is_taken_as_written() {
    for (line, gate) in [
        (
            "`uv run --extra dev pytest -q tests/`",
            "test: uv run --extra dev pytest -q tests/",
        ),
        ("`source .venv/bin/activate && pytest`", "test: pytest"),
        (
            "`python -m unittest discover -s tests`",
            "test: python -m unittest discover -s tests",
        ),
        (
            "`CGO_ENABLED=0 go test ./...`",
            "test: CGO_ENABLED=0 go test ./...",
        ),
        (
            "`cargo clippy -- -D warnings`",
            "lint: cargo clippy -- -D warnings",
        ),
        ("`cargo nextest run`", "test: cargo nextest run"),
        ("`npx tsc --noEmit`", "types: npx tsc --noEmit"),
        ("`mypy app.py`", "types: mypy app.py"),
        (
            "Run the tests: `./scripts/check.sh`",
            "test: ./scripts/check.sh",
        ),
        (
            "Type check: `sh scripts/check.sh`",
            "types: sh scripts/check.sh",
        ),
        (
            "Test: `node --test a.test.js`",
            "test: node --test a.test.js",
        ),
        (
            "Test: `pytest tests/test_a.py`",
            "test: pytest tests/test_a.py",
        ),
        (
            "`pytest tests/unit`, `pytest tests/`",
            "test: pytest tests/",
        ),
        (
            "`go test ./api/...`, `go test ./...`",
            "test: go test ./...",
        ),
        ("`make -j 4 test`", "test: make -j 4 test"),
        ("`bundle exec rspec`", "test: bundle exec rspec"),
        ("`make test` or `pytest`", "test: make test"),
    ] {
        assert_eq!(documented(&format!("## Commands\n- {line}\n")), [gate]);
    }
}

#[test]
fn each_part_of_a_project_keeps_its_own_command() {
    let expected = ["test (web): npm test [web]", "test (api): pytest -x [api]"];
    assert_eq!(
        documented("## Commands\n- `cd web && npm test`\n- `(cd api && pytest -x)`"),
        expected
    );
    assert_eq!(
        documented("## Commands\n```\ncd web\nnpm test\ncd ../api\npytest -x\n```"),
        expected
    );
    assert_eq!(
        documented("## Commands\n- `npm test`\n- `pytest`\n- `pytest --cov`"),
        ["test (node): npm test", "test (python): pytest"]
    );
}

#[test]
fn commands_for_code_that_is_yet_to_be_written_wait_for_it() {
    let agents = (
        "agents.md",
        "## Commands\n- `npm test`\n- `pytest -q`\n- `cargo build`\n",
    );
    assert_eq!(Sample::new(&[agents]).gates(), [""; 0]);
    assert_eq!(
        Sample::new(&[agents, ("test_a.py", "")]).gates(),
        ["test: pytest -q"]
    );
}

#[test]
fn a_command_that_names_the_checkout_is_left_to_detection() {
    let sample = Sample::new(&[("test_a.py", "")]);
    let checkout = sample.place.checkout.display();
    let markdown = format!("## Commands\n- `pytest \"{checkout}\"`\n");
    write(&sample.workspace, &[("CLAUDE.md", &markdown)]);
    assert_eq!(sample.gates(), ["test: pytest"]);
}
