"""Runs a workload with Ralph or a peer, and verifies that the work was done."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tools import AGENT, PEERS, Failed, offline
from workloads import WORKERS, Task, Workload, depths
from world import Measured, World

BRANCH = "bench"
MEMORY = Path("/dev/shm")
TUI_CONFIG = (
    'configVersion = "2.1"\nagent = "claude"\ntracker = "json"\nautoCommit = true\n'
)


@dataclass(frozen=True)
class Bench:
    ralph: Path
    scratch: Path
    path: str
    with_peers: bool

    @contextmanager
    def in_memory(self) -> Iterator[tuple["Bench", str]]:
        """This bench with its files in memory if there is room, and where they are in words.

        Some disks take minutes to delete many files, which would swamp a runner's own time.
        """
        fits = MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > 6e9
        with tempfile.TemporaryDirectory(
            prefix="ralph-bench-", dir=MEMORY if fits else None
        ) as folder:
            moved = replace(self, scratch=Path(folder).resolve())
            yield moved, "in memory" if fits else "on disk"

    def world(self, workload: Workload, files: dict[str, str]) -> World:
        return World(
            self.scratch,
            self.path,
            {"out/README": "Results\n"} | workload.files | files,
        )

    def ralph_world(self, workload: Workload) -> World:
        config = {
            "verification": {"test": workload.check},
            "workspace": {"setup": workload.setup},
        }
        files = {
            "prd.json": prd(workload.tasks),
            ".ralph/config.json": json.dumps(config),
        }
        return self.world(workload, files)

    def run_ralph(
        self, workload: Workload, is_parallel: bool, review: bool = True
    ) -> tuple[Measured, World]:
        world = self.ralph_world(workload)
        # As text, because a sandbox may hide the folder that holds the script.
        command = [
            str(self.ralph),
            "run",
            "--branch",
            BRANCH,
            "--agent-cmd",
            AGENT.read_text(),
        ]
        command += ["--max-parallel", str(WORKERS)] if is_parallel else []
        command += [] if review else ["--no-review"]
        measured = measure("ralph", world, command, workload)
        expect_files(world, workload.tasks, BRANCH)
        expect_commits(world, workload.tasks)
        return measured, world

    def run_ralphy(self, workload: Workload, is_parallel: bool) -> Measured:
        depth = depths(workload.tasks)
        listed = "".join(
            f"  - title: {task.title}\n    completed: false\n    parallel_group: {depth[task.id]}\n"
            for task in workload.tasks
        )
        world = self.world(workload, {"tasks.yaml": f"tasks:\n{listed}"})
        command = [*peer("ralphy"), "--yaml", "tasks.yaml", "--fast", "--no-browser"]
        command += ["--parallel", "--max-parallel", str(WORKERS)] if is_parallel else []
        measured = measure("ralphy", world, command, workload)
        # A serial run leaves committing to the agent.
        expect_files(world, workload.tasks, "main" if is_parallel else None)
        return measured

    def run_ralph_tui(self, workload: Workload, is_parallel: bool) -> Measured:
        files = {"prd.json": prd(workload.tasks), ".ralph-tui/config.toml": TUI_CONFIG}
        world = self.world(workload, files)
        command = [
            *peer("ralph-tui"),
            "run",
            "--headless",
            "--no-setup",
            "--prd",
            "prd.json",
        ]
        command += ["--iterations", str(2 * len(workload.tasks)), "--delay", "0"]
        command += (
            ["--parallel", str(WORKERS), "--direct-merge"]
            if is_parallel
            else ["--serial"]
        )
        measured = measure("ralph-tui", world, command, workload)
        expect_files(world, workload.tasks, "main")
        return measured

    def run_peers(
        self, workload: Workload, is_parallel: bool
    ) -> dict[str, Measured | None]:
        """A peer that fails has no figure."""
        results: dict[str, Measured | None] = {}
        peers = {"ralphy": self.run_ralphy, "ralph-tui": self.run_ralph_tui}
        for name, run in peers.items() if self.with_peers else ():
            try:
                results[name] = run(workload, is_parallel)
            except Failed as error:
                print(f"warning: {name} {error}", file=sys.stderr)
                results[name] = None
        return results


def peer(name: str) -> list[str]:
    return [*offline(), str(PEERS / "node_modules/.bin" / name)]


def prd(tasks: list[Task]) -> str:
    stories = [
        {
            "id": task.id,
            "title": task.title,
            "description": f"Write out/{task.id}.txt.",
            "acceptanceCriteria": ["The file holds the task's id"],
            "priority": 2,
            "size": task.size,
            "dependsOn": task.needs,
            "passes": False,
        }
        for task in tasks
    ]
    return json.dumps({"name": "bench", "userStories": stories}, indent=2) + "\n"


def measure(
    name: str, world: World, command: list[str], workload: Workload
) -> Measured:
    # No runner is to pay for writing out what came before it.
    os.sync()
    measured = world.measure(*command, limit=workload.time_limit)
    print(f"  {name}: {measured.seconds:.2f} s", file=sys.stderr)
    return measured


def expect_files(world: World, tasks: list[Task], branch: str | None) -> None:
    """Every task's file must be on `branch`, or else in the checkout."""
    where = [branch] if branch else ["--untracked"]
    try:
        found = world.git("grep", "-h", "-e", "^T", *where, "--", "out").split()
    except Failed:
        found = []
    if sorted(found) != [task.id for task in tasks]:
        raise world.failure(f"did {len(found)} of {len(tasks)} tasks")


def expect_commits(world: World, tasks: list[Task]) -> None:
    trailers = "--format=%(trailers:key=Ralph-Task,valueonly)"
    landed = world.git("log", "--reverse", trailers, BRANCH).split()
    if sorted(landed) != [task.id for task in tasks]:
        raise world.failure("did not make one commit for each task")
    if any(
        landed.index(need) > landed.index(task.id)
        for task in tasks
        for need in task.needs
    ):
        raise world.failure("landed a task before one that it depends on")
