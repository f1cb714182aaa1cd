"""Builds Ralph, installs the peers, and makes a PATH that reaches no real agent."""

import json
import os
import shutil
import subprocess
from pathlib import Path

BENCH = Path(__file__).resolve().parent
PEERS = BENCH.parent / ".tools/peers"
AGENT = BENCH / "agent.sh"


class Failed(Exception):
    """Something did not do its job, so there is no figure."""


def program(name: str) -> Path:
    found = shutil.which(name)
    if found is None:
        raise Failed(f"the benchmark needs {name}\nhelp: install it and run again")
    return Path(found).resolve()


def build_ralph() -> Path:
    program("cargo")
    command = [
        "cargo",
        "build",
        "--release",
        "--locked",
        "--message-format=json-render-diagnostics",
    ]
    output = subprocess.check_output(command, cwd=BENCH.parent, text=True)
    built = (json.loads(line).get("executable") for line in output.splitlines())
    return Path(next(path for path in built if path))


def install_peers() -> None:
    pins, installed = BENCH / "package.json", PEERS / "installed.json"
    if installed.exists() and installed.read_bytes() == pins.read_bytes():
        return
    program("npm")
    PEERS.mkdir(parents=True, exist_ok=True)
    shutil.copy(pins, PEERS)
    command = [
        "npm",
        "install",
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        "--loglevel=error",
    ]
    subprocess.run(command, cwd=PEERS, stdout=subprocess.DEVNULL, check=True)
    shutil.copy(pins, installed)


def make_path(folder: Path, with_peers: bool) -> str:
    """The scripted agent as `claude`, then the system's programs without any `claude` of theirs."""
    folder.mkdir()
    shutil.copy(AGENT, folder / "claude")
    (folder / "claude").chmod(0o755)
    (folder / "git").symlink_to(program("git"))
    if with_peers:
        (folder / "node").symlink_to(program("node"))
        (folder / "bun").symlink_to(min(PEERS.glob("node_modules/@oven/*/bin/bun")))
    path = [folder]
    for system in (Path("/usr/bin"), Path("/bin")):
        if not (system / "claude").exists():
            path.append(system)
            continue
        for entry in system.iterdir():
            if not os.path.lexists(folder / entry.name):
                (folder / entry.name).symlink_to(entry)
    return os.pathsep.join(map(str, path))


def offline() -> list[str]:
    """Words that take the network from a command, where the system allows it."""
    words = ["unshare", "--map-root-user", "--net"]
    if shutil.which("unshare") is None:
        return []
    return (
        []
        if subprocess.run([*words, "true"], capture_output=True, check=False).returncode
        else words
    )
