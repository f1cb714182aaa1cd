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
NO_VERSION = """\
__version__ = version = "0.0.0"
__version_tuple__ = version_tuple = (0, 0, 0)
"""

parser = argparse.ArgumentParser()
parser.add_argument("--folder", default="", help="this project's path in the repository")
parser.add_argument("--borrow", type=Path, help="the checkout's environment, which is running")
parser.add_argument("--root", action="append", default=[], help="a folder to import from")
parser.add_argument("--requirements", action="append", default=[])
parser.add_argument("--tool", action="append", default=[], help="a program that a check starts")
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


def write_version_files(tool):
    """Supplies the module that a build would write from git's tags, and that git ignores."""
    hatch = at(tool, "hatch", "build")
    names = [
        at(hatch, "hooks", "vcs").get("version-file"),
        at(hatch, "targets", "wheel", "hooks", "vcs").get("version-file"),
        at(tool, "setuptools_scm").get("version_file"),
        at(tool, "setuptools_scm").get("write_to"),
        at(tool, "versioningit", "write").get("file"),
    ]
    for name in filter(None, names):
        file = HERE / name
        if file.suffix == ".py" and file.parent.is_dir():
            file.write_text(read(CHECKOUT / options.folder / name) or NO_VERSION, "utf-8")


def at(table, *keys):
    for key in keys:
        table = table.get(key, {})
    return table


def read_ini(path):
    settings = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    settings.read_string(read(path))
    return settings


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


def poetry_requirements(table):
    """Yields Poetry's `name = "^1.2"` as pip spells it."""
    for name, details in table.items():
        details = details if isinstance(details, dict) else {"version": details}
        if details.get("optional"):
            continue
        wanted = str(details.get("version", "")).strip()
        plain = re.fullmatch(r"([\^~]?)(\d+(?:\.\d+)*)", wanted)
        if plain and plain[1]:
            parts = [int(part) for part in plain[2].split(".")]
            first = next((index for index, part in enumerate(parts) if part), len(parts) - 1)
            kept = first if plain[1] == "^" else min(1, len(parts) - 1)
            limit = ".".join(map(str, [*parts[:kept], parts[kept] + 1]))
            yield f"{name}>={plain[2]},<{limit}"
        elif plain:
            yield f"{name}=={wanted}"
        else:
            is_pips = re.fullmatch(r"(([<>]=?|[=!~]=)\s*[\w.*]+\s*(,\s*|$))+", wanted)
            yield name + wanted if is_pips else name


def tox_needs(folder, tool):
    """The requirements and extras of tox's plain test environment."""
    try:
        settings = read_ini(folder / "tox.ini")
    except configparser.Error:
        settings = configparser.ConfigParser()

    def values(key):
        lines = (settings.get("testenv", key, fallback="") or "").splitlines()
        lines += at(tool, "tox", "env_run_base").get(key, [])
        return [line.split(" #")[0].strip() for line in lines if isinstance(line, str)]

    requirements = []
    for line in values("deps"):
        included = re.match(r"-r\s*(?:\{tox_?(?:inidir|root)\}/)?(.+)", line)
        # A line with a colon is for some environments only, and one with braces is a template.
        if included:
            requirements += file_requirements(folder / included[1], set())
        elif not re.search("[:{]", line):
            requirements.append(line)
    return requirements, ",".join(values("extras")).replace(" ", "").split(",")


def setup_py_lists(folder):
    """The literal lists of requirements in `setup.py`, by keyword or by extra."""
    lists = {}
    for node in ast.walk(ast.parse(read(folder / "setup.py"))):
        if isinstance(node, ast.keyword) and node.arg in ("install_requires", "tests_require"):
            lists[node.arg] = node.value
        elif isinstance(node, ast.keyword) and node.arg == "extras_require":
            extras = zip(getattr(node.value, "keys", []), getattr(node.value, "values", []))
            lists.update({getattr(key, "value", None): value for key, value in extras})
    return {
        name: [getattr(it, "value", None) for it in getattr(value, "elts", [])]
        for name, value in lists.items()
    }


def declared(folder):
    """Yields each requirement, whether the code needs it to run, and the file that lists it."""
    for file in options.requirements:
        for line in file_requirements(folder / file, set()):
            yield line, file == "requirements.txt", file
    pyproject = read_toml(folder / "pyproject.toml")
    project, tool = at(pyproject, "project"), at(pyproject, "tool")
    pipfile = read_toml(folder / "Pipfile")
    setup_cfg, setup_py = read_ini(folder / "setup.cfg"), setup_py_lists(folder)
    runtime = [
        *project.get("dependencies", []),
        *poetry_requirements(at(tool, "poetry", "dependencies")),
        *pipfile.get("packages", {}),
        *setup_cfg.get("options", "install_requires", fallback="").splitlines(),
        *setup_py.get("install_requires", []),
    ]
    for_tox, tox_extras = tox_needs(folder, tool)
    development = [
        *for_tox,
        *pipfile.get("dev-packages", {}),
        *at(tool, "uv").get("dev-dependencies", []),
        *poetry_requirements(at(tool, "poetry", "dev-dependencies")),
        *setup_py.get("tests_require", []),
    ]
    for name in (*DEVELOPMENT, *tox_extras):
        development += at(project, "optional-dependencies").get(name, [])
        development += at(pyproject, "dependency-groups").get(name, [])
        development += poetry_requirements(at(tool, "poetry", "group", name, "dependencies"))
        development += at(tool, "pdm", "dev-dependencies").get(name, [])
        development += setup_cfg.get("options.extras_require", name, fallback="").splitlines()
        development += setup_py.get(name, [])
    for name in ("default", "hatch-test", *DEVELOPMENT):
        for key in ("dependencies", "extra-dependencies"):
            development += at(tool, "hatch", "envs", name).get(key, [])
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


def missing_tools():
    """The checks' programs that are nowhere, as when only tox or pre-commit runs them."""
    path = os.pathsep.join([str(BIN), *os.get_exec_path()])
    return [name for name in options.tool if not shutil.which(name, path=path)]


def install(arguments):
    if installed_version("pip") or not shutil.which("uv"):
        if not installed_version("pip"):
            subprocess.run([PYTHON, "-m", "ensurepip"], stdout=subprocess.DEVNULL, check=False)
        return succeeds([PYTHON, "-m", "pip", "install", "--quiet", "--retries=1", *arguments])
    return succeeds(["uv", "pip", "install", "--quiet", "--python", PYTHON, *arguments])


def succeeds(command):
    target = {"VIRTUAL_ENV": str(OVERLAY), "UV_PROJECT_ENVIRONMENT": str(OVERLAY)}
    return subprocess.run(command, env={**os.environ, **target}, check=False).returncode == 0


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
    if not arguments and not missing_tools():
        return
    if options.install:
        is_done = succeeds(["/bin/sh", "-c", options.install])
    else:
        is_done = install([*arguments, *missing_tools()])
    if not is_done and essential:
        sys.exit(f"could not install {', '.join(essential)}")
    # Installers give up on the whole list for one package, and a lock file may lack a tool.
    if missing_tools() and (arguments or options.install):
        install(missing_tools())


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
    write_version_files(at(pyproject, "tool"))
    install_missing()


try:
    main()
except (ValueError, SyntaxError, configparser.Error) as error:
    sys.exit(f"cannot read the project's Python manifests: {error}")
