"""A scratch home and repository, and measured commands in them."""

import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tools import BENCH, Failed

GIT_CONFIG = """\
[user]
name = Bench
email = bench@example.com
[init]
defaultBranch = main
[gc]
auto = 0
"""


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_bytes: int


class World:
    def __init__(self, scratch: Path, path: str, files: dict[str, str]) -> None:
        self.root = Path(tempfile.mkdtemp(dir=scratch))
        self.repo = self.root / "app"
        self.log = self.root / "output.log"
        home = self.root / "home"
        home.mkdir()
        (home / ".gitconfig").write_text(GIT_CONFIG)
        self.env = {
            "PATH": path,
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        for name, content in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text(content)
        self.git("init")
        # Packed, as a clone is.
        self.git("-c", "core.bigFileThreshold=1", "add", "--all")
        self.git("commit", "--quiet", "-m", "Start")
        self.git("repack", "-d", "--quiet")

    def output(self, *command: str) -> str:
        done = subprocess.run(
            command,
            cwd=self.repo,
            env=self.env,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise Failed(
                f"{' '.join(command)} exited with {done.returncode}: {done.stderr}"
            )
        return done.stdout

    def git(self, *arguments: str) -> str:
        return self.output("git", *arguments)

    def measure(self, *command: str, limit: float) -> Measured:
        result = self.root / "measured"
        with self.log.open("wb") as log:
            meter = subprocess.Popen(
                [sys.executable, "-I", "-S", BENCH / "meter.py", result, *command],
                cwd=self.repo,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            if meter.wait(limit):
                raise self.failure("did not start")
        except subprocess.TimeoutExpired:
            raise self.failure(f"did not end in {limit} s") from None
        finally:
            if meter.poll() is None:
                os.killpg(meter.pid, signal.SIGKILL)
                meter.wait()
        code, seconds, peak = result.read_text().split()
        if code != "0":
            raise self.failure(f"exited with {code}")
        return Measured(float(seconds), int(peak))

    def failure(self, what: str) -> Failed:
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 1500))
            return Failed(
                f"{what}; its output ends:\n{log.read().decode(errors='replace')}"
            )
