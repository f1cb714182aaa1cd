use std::fs;

use super::{Sample, snapshot, tools, write};

const PROJECT: &str = "[project]\nname = 'calc'\nversion = '1.2'\ndependencies = []\n\
                       [project.scripts]\ncalc = 'calc:main'\n";
const WRONG: &str = "ANSWER = 41\ndef main(): print('answer', ANSWER)\n";
const RIGHT: &str = "ANSWER = 42\ndef main(): print('answer', ANSWER)\n";
const TEST: (&str, &str) = (
    "tests/test_calc.py",
    "import calc\ndef test_answer(): assert calc.ANSWER == 42\n",
);

/// Builds `wheels/NAME-1.0-py3-none-any.whl`, with a command of that name.
const MAKE_WHEEL: &str = r#"
import os, sys, zipfile
folder, name = sys.argv[1:]
os.makedirs(folder, exist_ok=True)
with zipfile.ZipFile(f"{folder}/{name}-1.0-py3-none-any.whl", "w") as wheel:
    info = f"{name}-1.0.dist-info"
    wheel.writestr(f"{name}.py", f"def main(): print('{name} ran')")
    wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr(f"{info}/entry_points.txt", f"[console_scripts]\n{name} = {name}:main\n")
    wheel.writestr(f"{info}/RECORD", "")
"#;

impl Sample {
    /// Makes packages installable with no registry.
    fn publish(&mut self, names: &[&str]) {
        let root = self.scratch.path();
        write(root, &[("make_wheel.py", MAKE_WHEEL)]);
        for name in names {
            self.as_user(&format!("python3 ../make_wheel.py ../wheels {name}"));
        }
        for variable in ["PIP_FIND_LINKS", "UV_FIND_LINKS"] {
            self.variables.insert(variable, root.join("wheels").into());
        }
    }

    /// Gives the checkout an environment with pytest and `extra` files in its site-packages.
    fn give_venv(&self, name: &str, extra: &[(&str, &str)]) {
        self.as_user(&format!("python3 -m venv --without-pip {name}"));
        let site_packages = |venv: std::path::PathBuf| {
            let mut versions = fs::read_dir(venv.join("lib")).unwrap();
            versions
                .next()
                .unwrap()
                .unwrap()
                .path()
                .join("site-packages")
        };
        let own = site_packages(self.place.checkout.join(name));
        let pinned = site_packages(tools::root().join("python"));
        write(&own, &[("tools.pth", pinned.to_str().unwrap())]);
        write(&own, extra);
    }

    /// Leaves nothing of Python's on `PATH` but what the system has.
    fn forget_tools(&mut self) {
        self.variables.insert("PATH", "/usr/bin:/bin".into());
    }
}

#[test]
fn a_plain_pytest_project_needs_no_set_up() {
    for module in ["calc.py", "src/calc/__init__.py"] {
        let sample = Sample::new(&[(module, WRONG), TEST]);
        assert_eq!(sample.recipe().setup, []);
        sample.gate("test").expect(false, &["1 failed"]);
        write(&sample.workspace, &[(module, RIGHT)]);
        sample.gate("test").expect(true, &["1 passed"]);
    }
}

#[test]
fn a_project_with_no_venv_builds_on_the_tools_on_the_path() {
    let requirements = (
        "requirements-dev.txt",
        "pytest==0.1  # old\nmypy\nabsent_formatter\n",
    );
    let pyproject = format!("{PROJECT}[tool.ruff]\nfix = true\n[tool.mypy]\nmypy_path = 'src'\n");
    let module = "src/calc/__init__.py";
    let sample = Sample::new(&[
        ("pyproject.toml", &pyproject),
        requirements,
        (module, RIGHT),
        TEST,
    ]);
    sample.set_up();
    sample.set_up();
    sample.gate("test").expect(true, &["1 passed"]);
    sample.run("", "calc").expect(true, &["answer 42"]);
    let version = "python -c 'import importlib.metadata as m; print(m.version(\"calc\"))'";
    sample.run("", version).expect(true, &["1.2"]);
    write(
        &sample.workspace,
        &[(module, "import os\nANSWER: int = ''\n")],
    );
    sample.gate("lint").expect(false, &["F401"]);
    sample
        .gate("types")
        .expect(false, &["__init__.py:2: error"]);
}

#[test]
fn a_workspace_borrows_the_checkouts_venv_and_imports_its_own_code() {
    // Nothing but the editable install says that the code is in `lib`.
    let module = "lib/calc/__init__.py";
    for (venv, by_finder) in [(".venv", false), ("venv", true)] {
        let mut sample = Sample::new(&[("pyproject.toml", PROJECT), (module, WRONG), TEST]);
        let code = sample.place.checkout.join("lib").display().to_string();
        let finder = format!("import sys\ndef install(): sys.path.append('{code}')\n");
        let hook = "import __editable___calc_finder; __editable___calc_finder.install()";
        let pth = (
            "__editable__.calc.pth",
            if by_finder { hook } else { &code },
        );
        sample.give_venv(venv, &[pth, ("__editable___calc_finder.py", &finder)]);
        sample.forget_tools();
        let active = sample.place.checkout.join(venv);
        sample.variables.insert(
            "PATH",
            format!("{}/bin:/usr/bin:/bin", active.display()).into(),
        );
        sample.variables.insert("VIRTUAL_ENV", active.into());
        let before = snapshot(&sample.place.checkout, &[]);

        sample.set_up();
        sample.gate("test").expect(false, &["1 failed"]);
        write(&sample.workspace, &[(module, RIGHT)]);
        sample.gate("test").expect(true, &["1 passed"]);
        sample
            .run("", &format!("{venv}/bin/python -m pytest && calc"))
            .expect(true, &["answer 42"]);
        assert_eq!(snapshot(&sample.place.checkout, &[]), before);
    }
}

#[test]
fn an_installed_copy_of_the_checkout_never_hides_the_workspaces_code() {
    let library =
        format!("{PROJECT}[build-system]\nrequires = ['uv_build']\nbuild-backend = 'uv_build'\n");
    let module = "libs/calc/src/calc/__init__.py";
    for install in ["--editable libs/calc", "libs/calc"] {
        let mut sample = Sample::new(&[
            ("ruff.toml", ""),
            ("libs/calc/pyproject.toml", &library),
            (module, WRONG),
            TEST,
        ]);
        sample.give_venv(".venv", &[]);
        sample.as_user(&format!(
            "uv pip install --python .venv {install} && ln -s \"$(command -v ruff)\" .venv/bin && \
             .venv/bin/calc | grep 41"
        ));
        sample.forget_tools();
        write(&sample.workspace, &[(module, RIGHT)]);
        sample.set_up();
        sample.gate("test").expect(true, &["1 passed"]);
        sample.run("", "calc").expect(true, &["answer 42"]);
        write(&sample.workspace, &[(module, "import os\n")]);
        sample.gate("lint").expect(false, &["F401"]);
    }
}

#[test]
fn the_checkout_itself_is_checked_with_its_own_venv_and_never_set_up() {
    let mut sample = Sample::new(&[("calc.py", RIGHT), TEST]);
    sample.give_venv(".venv", &[]);
    let pytest = "#!/bin/sh\nexec python -m pytest -p no:cacheprovider\n";
    write(&sample.place.checkout, &[(".venv/bin/pytest", pytest)]);
    sample.as_user("chmod +x .venv/bin/pytest");
    sample.forget_tools();
    sample.workspace = sample.place.checkout.clone();
    let before = snapshot(&sample.workspace, &[]);
    sample.set_up();
    sample.gate("test").expect(true, &["1 passed"]);
    assert_eq!(snapshot(&sample.workspace, &[]), before);
}

#[test]
fn a_new_dependency_goes_into_the_workspace_alone() {
    let mut sample = Sample::new(&[("requirements.txt", "old\n"), ("calc.py", RIGHT), TEST]);
    sample.publish(&["old", "new"]);
    sample.give_venv(".venv", &[]);
    sample.as_user("uv pip install --python .venv old && rm ../wheels/old*");
    let before = snapshot(&sample.place.checkout, &[]);
    write(&sample.workspace, &[("requirements.txt", "old\nnew>=1\n")]);
    sample.set_up();
    sample
        .run("", "old && new")
        .expect(true, &["old ran", "new ran"]);
    assert_eq!(snapshot(&sample.place.checkout, &[]), before);

    write(
        &sample.workspace,
        &[("requirements.txt", "old\nunheard_of\n")],
    );
    let failed = sample.run("", &sample.recipe().setup[0].command);
    failed.expect(false, &["could not install unheard_of"]);
}

#[test]
fn uv_installs_what_the_lock_file_lacks_and_leaves_it_alone() {
    let manifest =
        |list| format!("[project]\nname = 'app'\nversion = '1'\ndependencies = [{list}]\n");
    let test = "import old, new, unittest\nclass A(unittest.TestCase):\n def test_a(self): pass\n";
    for user_command in ["uv lock", "uv sync"] {
        let mut sample =
            Sample::new(&[("pyproject.toml", &manifest("'old'")), ("test_a.py", test)]);
        sample.publish(&["old", "new"]);
        sample.as_user(&format!("{user_command} && cp uv.lock ../sl*/"));
        let before = snapshot(&sample.place.checkout, &[]);
        sample.set_up();
        sample
            .gate("test")
            .expect(false, &["No module named 'new'"]);
        write(
            &sample.workspace,
            &[("pyproject.toml", &manifest("'old', 'new'"))],
        );
        sample.set_up();
        sample.gate("test").expect(true, &["test_a", "ok"]);
        assert_eq!(snapshot(&sample.place.checkout, &[]), before);
    }
}

#[test]
fn unittest_finds_tests_wherever_they_are() {
    let test = "import calc, unittest\nclass A(unittest.TestCase):\n def test_a(self): pass\n";
    let layouts: [&[_]; 3] = [
        &[("calc.py", ""), ("tests/test_a.py", test)],
        &[
            ("calc.py", ""),
            ("tests/__init__.py", ""),
            ("tests/test_a.py", test),
        ],
        &[("src/calc/__init__.py", ""), ("tests/unit/test_a.py", test)],
    ];
    for files in layouts {
        Sample::new(files)
            .gate("test")
            .expect(true, &["test_a) ... ok", "Ran 1 test"]);
    }
}

#[test]
fn sub_projects_with_the_same_module_names_stay_apart() {
    for commands in ["", "## Commands\n- `cd a && pytest`\n- `cd b && pytest`\n"] {
        let sample = Sample::new(&[
            ("CLAUDE.md", commands),
            ("a/requirements.txt", "pytest"),
            ("a/calc.py", RIGHT),
            ("a/tests/test_calc.py", TEST.1),
            ("b/pyproject.toml", PROJECT),
            ("b/src/calc.py", WRONG),
            ("b/tests/test_calc.py", TEST.1),
        ]);
        sample.set_up();
        sample.gate("test (a)").expect(true, &["1 passed"]);
        sample.gate("test (b)").expect(false, &["41 == 42"]);
    }
}

#[test]
fn test_dependencies_are_installed_wherever_the_project_lists_them() {
    let pyproject = "[project]\nname = 'calc'\noptional-dependencies.checks = ['tox_extra']\n\
        [tool.hatch.envs.hatch-test]\nextra-dependencies = ['of_hatch']\n\
        [tool.pdm.dev-dependencies]\ntest = ['of_pdm']\n\
        [tool.poetry.dev-dependencies]\nof_poetry = '^1.0'\nunwanted = {optional = true}\n";
    let tox = "[testenv]\nextras = checks\ndeps =\n  of_tox\n  py27: unwanted\n  -r {toxinidir}/ci.txt\n\
               [testenv:docs]\ndeps = unwanted\n";
    let mut sample = Sample::new(&[
        ("pyproject.toml", pyproject),
        ("tox.ini", tox),
        ("ci.txt", "tox_file\n"),
        (
            "setup.cfg",
            "[options.extras_require]\ntest = of_cfg\n[flake8]\n",
        ),
        (
            "setup.py",
            "setup(extras_require={'tests': ['of_setup']})\n",
        ),
        ("calc.py", RIGHT),
        TEST,
    ]);
    let names = "tox_extra of_hatch of_pdm of_poetry of_tox tox_file of_cfg of_setup flake8";
    sample.publish(&names.split(' ').collect::<Vec<_>>());
    sample.give_venv(".venv", &[]);
    sample.set_up();
    sample
        .run("", &names.replace(' ', " && "))
        .expect(true, &["flake8 ran"]);
    assert_eq!(sample.recipe().gates[0].origin, "setup.cfg");
}

#[test]
fn a_checks_tool_is_installed_even_if_another_package_cannot_be() {
    let tox = ("tox.ini", "[testenv]\ndeps = unheard_of\n[flake8]\n");
    let mut sample = Sample::new(&[tox, ("calc.py", RIGHT)]);
    sample.publish(&["flake8"]);
    sample.give_venv(".venv", &[]);
    sample.set_up();
    sample.gate("lint").expect(true, &[]);
}

#[test]
fn a_version_module_that_git_ignores_is_supplied() {
    for table in [
        "[tool.hatch.build.hooks.vcs]\nversion-file",
        "[tool.setuptools_scm]\nwrite_to",
    ] {
        let pyproject = format!("{PROJECT}{table} = 'calc/_version.py'\n");
        let code = "from ._version import __version__\nprint('at', __version__)\n";
        let sample = Sample::new(&[("pyproject.toml", &pyproject), ("calc/__init__.py", code)]);
        let command = format!(
            "{} && python -c 'import calc'",
            sample.recipe().setup[0].command
        );
        sample.run("", &command).expect(true, &["at 0.0.0"]);
        write(
            &sample.place.checkout,
            &[("calc/_version.py", "__version__ = '4.2'")],
        );
        sample.run("", &command).expect(true, &["at 4.2"]);
    }
}
