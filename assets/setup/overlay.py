"""Builds `.venv` in a workspace on top of a Python environment that the user already has.

The new environment borrows the other's packages and commands, imports the project from the
workspace, and installs only what is missing. The borrowed environment is only ever read.
"""

import sys

# `python -c` looks in the project first, where a file could hide a standard module.
sys.path = [entry for entry in sys.path if entry]

import argparse
import ast
import configparser
import importlib
import json
import os
import re
import shlex
import shutil
import site
import subprocess
import sysconfig
import venv
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlparse

DEVELOPMENT = ("dev", "test", "tests", "testing", "lint", "typing")

parser = argparse.ArgumentParser()
parser.add_argument("--folder", default="", help="this project's path in the repository")
parser.add_argument("--borrow", type=Path, help="the checkout's environment, which is running")
parser.add_argument("--root", action="append", default=[], help="a folder to import from")
parser.add_argument("--requirements", action="append", default=[])
parser.add_argument("--install", help="the project's own install command")
parser.add_argument("--chosen", action="store_true", help="this is the Python to build on")
options = parser.parse_args()

HERE = Path.cwd()
WORKSPACE = [HERE, *HERE.parents][len(Path(options.folder).parts)]
CHECKOUT = Path(os.environ["RALPH_CHECKOUT"])
OVERLAY = HERE / ".venv"
BIN = OVERLAY / "bin"
PYTHON = BIN / "python"


def first_module(*names):
    for name in names:
        try:
            return importlib.import_module(name)
        except ImportError:
            pass


toml = first_module("tomllib", "tomli", "pip._vendor.tomli")
packaging = first_module("packaging.requirements", "pip._vendor.packaging.requirements")


def read(path):
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""


def choose_python():
    """Starts again in the Python that has the user's pytest, and never in an earlier overlay."""
    folders = [Path(entry).resolve() for entry in os.get_exec_path()]
    path = os.pathsep.join(str(it) for it in folders if WORKSPACE not in it.parents)
    pytest = shutil.which("pytest", path=path)
    shebang = pytest and re.match(r"#!(/\S*/python[\d.]*)\s", read(Path(pytest)))
    python = shebang[1] if shebang else shutil.which("python3", path=path)
    program = os.environ["RALPH_PYTHON_SETUP"]
    arguments = [python, "-E", "-B", "-c", program, *sys.argv[1:], "--chosen"]
    os.execve(python, arguments, {**os.environ, "PATH": path})


def in_workspace(text):
    """Points the checkout's paths at the workspace, except those in the borrowed environment."""
    spellings = {re.escape(str(it)) for it in (CHECKOUT, CHECKOUT.resolve())}
    borrowed = re.escape(sys.prefix + os.sep)
    pattern = f"(?<![\\w./-])(?!{borrowed})({'|'.join(spellings)})(?![\\w.-])"
    return re.sub(pattern, lambda _: str(WORKSPACE), text)


def write_command(name, *words):
    # A link would let an installer write through to the user's file.
    command = BIN / name
    command.write_text(f'#!/bin/sh\nexec {" ".join(shlex.quote(str(it)) for it in words)} "$@"\n')
    command.chmod(0o755)


def write_entry_point(name, target):
    module, _, function = target.split("[")[0].replace(" ", "").partition(":")
    launcher = OVERLAY / "launchers" / name / name
    launcher.parent.mkdir(parents=True, exist_ok=True)
    launcher.write_text(
        "import importlib, sys\n"
        "if __name__ == '__main__':\n"
        f"    sys.exit(importlib.import_module({module!r}).{function}())\n"
    )
    write_command(name, PYTHON, launcher)


def create():
    if OVERLAY.exists() or OVERLAY.is_symlink():
        if subprocess.run(["git", "ls-files", ".venv"], capture_output=True, check=False).stdout:
            sys.exit("git tracks .venv\nhelp: untrack it, or set workspace.setup in the config")
        subprocess.run(["rm", "-rf", OVERLAY], check=True)
    venv.EnvBuilder(symlinks=True).create(OVERLAY)
    (OVERLAY / ".gitignore").write_text("*\n")
    # The project's commands may call the environment by the checkout's name for it.
    alias = HERE / options.borrow.name if options.borrow else OVERLAY
    if not alias.exists() and alias.name in ("venv", "env"):
        alias.mkdir()
        (alias / ".gitignore").write_text("*\n")
        for name in ("bin", "lib", "pyvenv.cfg"):
            (alias / name).symlink_to(OVERLAY / name)
    return next(OVERLAY.glob("lib/*/site-packages"))


def copied_roots():
    """Yields the workspace's folder for each package that `pip install .` copied from the checkout."""
    for package in metadata.distributions():
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        source = unquote(urlparse(origin.get("url", "")).path)
        if "dir_info" not in origin or in_workspace(source) == source:
            continue
        modules = [file for file in package.files or [] if file.suffix == ".py"]
        for name in ("src", "lib", "python", ""):
            root = Path(in_workspace(source), name)
            if any((root / module).is_file() for module in modules):
                yield str(root)


def borrow_packages(packages):
    sites = [it for it in (site.getusersitepackages(), *site.getsitepackages()) if it in sys.path]
    lines = [str(HERE / root) for root in options.root] + list(copied_roots())
    hooks = []
    for folder in map(Path, sites):
        for file in sorted(folder.glob("*.pth")):
            for line in read(file).splitlines():
                if line.startswith(("import ", "import\t")):
                    hooks.append(in_workspace(line))
                elif line.strip() and not line.startswith("#"):
                    lines.append(in_workspace(os.path.abspath(folder / line.rstrip())))
        # Editable installs keep the checkout's paths in modules such as these.
        for finder in folder.glob("_*editable*.py"):
            (packages / finder.name).write_text(in_workspace(read(finder)), "utf-8")
    # The workspace comes first, in case the project itself is installed there.
    lines.sort(key=lambda line: not line.startswith(str(WORKSPACE)))
    own = sum(line.startswith(str(WORKSPACE)) for line in lines)
    lines[own:own] = sites
    (packages / "ralph-overlay.pth").write_text("\n".join(lines + hooks) + "\n", "utf-8")


def borrow_commands():
    if sys.prefix != sys.base_prefix:
        for command in Path(sysconfig.get_path("scripts")).iterdir():
            if os.access(command, os.X_OK) and not (BIN / command.name).exists():
                with command.open("rb") as file:
                    start = file.read(300)
                is_python = start.startswith(b"#!") and b"python" in start
                write_command(command.name, *([PYTHON] if is_python else []), command)
    for package in metadata.distributions():
        for entry in package.entry_points:
            is_command = entry.group == "console_scripts" and "/" not in entry.name
            if is_command and not (BIN / entry.name).exists():
                write_entry_point(entry.name, entry.value)


def register(project, packages):
    """Gives the project its commands and metadata, with no build and so no network."""
    for name, target in project.get("scripts", {}).items():
        if isinstance(target, str) and "/" not in name:
            write_entry_point(name, target)
    name, version = project.get("name"), project.get("version", "0")
    if name and ("version" in project or not installed_version(name)):
        info = packages / f"{re.sub(r'[^A-Za-z0-9]+', '_', name)}-{version}.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        (info / "RECORD").write_text(f"{info.name}/METADATA,,\n{info.name}/RECORD,,\n")
        groups = {"console_scripts": project.get("scripts", {}), **project.get("entry-points", {})}
        entries = configparser.ConfigParser(interpolation=None)
        entries.optionxform = str
        entries.read_dict(groups)
        with (info / "entry_points.txt").open("w") as file:
            entries.write(file)


def read_toml(path):
    return toml.loads(read(path)) if toml else {}


def file_requirements(path, seen):
    if path.resolve() in seen:
        return
    seen.add(path.resolve())
    for line in read(path).replace("\\\n", " ").splitlines():
        line = re.sub(r"(^|\s)#.*|\s--hash\S+", "", line).strip()
        included = re.match(r"(?:-r|--requirement)[\s=]*(.+)", line)
        if included:
            yield from file_requirements(path.parent / included[1], seen)
        elif line and not re.match(r"-[^e]|(-e\s*)?\./?(\[|$)", line):
            yield line


def declared(folder):
    """Yields each requirement, whether the code needs it to run, and the file that lists it."""
    for file in options.requirements:
        for line in file_requirements(folder / file, set()):
            yield line, file == "requirements.txt", file
    pyproject = read_toml(folder / "pyproject.toml")
    project = pyproject.get("project", {})
    tool = pyproject.get("tool", {})
    pipfile = read_toml(folder / "Pipfile")
    setup_cfg = configparser.ConfigParser(interpolation=None, strict=False)
    setup_cfg.read_string(read(folder / "setup.cfg"))
    runtime = [
        *project.get("dependencies", []),
        *tool.get("poetry", {}).get("dependencies", {}),
        *pipfile.get("packages", {}),
        *setup_cfg.get("options", "install_requires", fallback="").splitlines(),
    ]
    for node in ast.walk(ast.parse(read(folder / "setup.py"))):
        if isinstance(node, ast.keyword) and node.arg == "install_requires":
            runtime += [getattr(it, "value", None) for it in getattr(node.value, "elts", [])]
    development = [*pipfile.get("dev-packages", {}), *tool.get("uv", {}).get("dev-dependencies", [])]
    for name in DEVELOPMENT:
        development += project.get("optional-dependencies", {}).get(name, [])
        development += pyproject.get("dependency-groups", {}).get(name, [])
        development += tool.get("poetry", {}).get("group", {}).get(name, {}).get("dependencies", {})
    for line in runtime + development:
        if isinstance(line, str) and name_of(line) not in (None, "python", project.get("name")):
            yield line, line in runtime, None


def name_of(line):
    name = re.match(r"([A-Za-z0-9][\w.-]*)\s*($|[\[(<>=!~;@])", line)
    return name and name[1]


def installed_version(name):
    try:
        return name and metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def is_satisfied(line):
    version = installed_version(name_of(line))
    if not packaging or not name_of(line):
        return bool(version)
    requirement = packaging.Requirement(line)
    if requirement.marker and not requirement.marker.evaluate():
        return True
    return bool(version) and requirement.specifier.contains(version, prereleases=True)


def configured_tools():
    """Yields checkers that have settings and are nowhere, as when only pre-commit runs them."""
    tables = read_toml(HERE / "pyproject.toml").get("tool", {})
    path = os.pathsep.join([str(BIN), *os.get_exec_path()])
    for name in ("ruff", "flake8", "mypy"):
        files = (f"{name}.toml", f".{name}.toml", f"{name}.ini", f".{name}.ini", f".{name}")
        has_settings = name in tables or any((HERE / file).is_file() for file in files)
        if has_settings and not shutil.which(name, path=path):
            yield name


def install_missing():
    familiar = {line for line, _, _ in declared(CHECKOUT / options.folder)}
    arguments, essential = {}, []
    for line, at_runtime, file in declared(HERE):
        is_new = line not in familiar
        # Nothing says whether a path or a URL is installed, so trust the user's environment.
        if is_satisfied(line) or (options.borrow and not is_new and not name_of(line)):
            continue
        arguments[f"--requirement={file}" if file else line] = None
        # The user works without the rest, so being offline is no reason to stop.
        is_absent = name_of(line) and not installed_version(name_of(line))
        if is_new or (at_runtime and is_absent and not options.borrow):
            essential.append(line)
    arguments.update(dict.fromkeys(configured_tools()))
    if not arguments:
        return
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--retries=1", *arguments]
    if options.install:
        command = ["/bin/sh", "-c", options.install]
    elif installed_version("pip"):
        command = pip
    elif shutil.which("uv"):
        command = ["uv", "pip", "install", "--quiet", "--python", PYTHON, *arguments]
    else:
        subprocess.run([PYTHON, "-m", "ensurepip"], stdout=subprocess.DEVNULL, check=False)
        command = pip
    target = {"VIRTUAL_ENV": str(OVERLAY), "UV_PROJECT_ENVIRONMENT": str(OVERLAY)}
    if subprocess.run(command, env={**os.environ, **target}, check=False).returncode and essential:
        sys.exit(f"could not install {', '.join(essential)}")


def main():
    if WORKSPACE == CHECKOUT.resolve():
        return
    if not options.borrow and not options.chosen:
        choose_python()
    pyproject = read_toml(HERE / "pyproject.toml")
    packages = create()
    borrow_packages(packages)
    borrow_commands()
    register(pyproject.get("project") or pyproject.get("tool", {}).get("poetry", {}), packages)
    install_missing()


try:
    main()
except (ValueError, SyntaxError, configparser.Error) as error:
    sys.exit(f"cannot read the project's Python manifests: {error}")
