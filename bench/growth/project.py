"""A project in the middle of its task list, with a history, a journal and long output."""

import json
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any

from runners import BRANCH, Bench, prd
from tools import AGENT, Failed
from workloads import Task, alike
from world import World

from .sources import code, import_stream, migrations
from .timing import Timing, timed

STEPS_PER_TASK = 100
TIME_LIMIT = 300
#: What `run` needs to work on this project.
RUN = ("run", "--branch", BRANCH, "--agent-cmd", AGENT.read_text())
STRICT_REVIEWER = f"""\
if [ "$RALPH_ROLE" = review ]; then
  echo '{{"verdict": "fail", "findings": ["Not yet"]}}' >"$RALPH_REPORT"
  exit
fi
{AGENT.read_text()}"""


def check_script(tests: int, failures: int = 0) -> str:
    return f"""\
echo 'TAP version 13'
echo 1..{tests}
seq {tests} | awk '{{ print ($1 > {failures} ? "ok" : "not ok"), $1, "- adds up invoice", $1 }}'
exit {min(failures, 1)}
"""


class Project:
    """Three quarters of its tasks have landed on the run's branch.

    Ralph really lands the first two. The others are copies of the second's commit and events.
    """

    def __init__(self, bench: Bench, scale: int) -> None:
        self.ralph = str(bench.ralph)
        self.scale = scale
        self.file_count = self.commit_count = 1000 * scale
        self.test_count = 2000 * scale
        self.migration_count = 20 * scale
        self.transcript_bytes = 20_000_000 * scale
        self.tasks = self._tasks(200 * scale)
        landed = 150 * scale
        self.landed, self.open = self.tasks[:landed], self.tasks[landed:]
        config = {"verification": {"test": "sh check.sh"}, "workspace": {"setup": ""}}
        files = {
            "out/README": "Results\n",
            "prd.json": prd(self.tasks),
            "check.sh": check_script(self.test_count),
            ".ralph/config.json": json.dumps(config),
        }
        files |= code(self.file_count) | migrations(range(self.migration_count))
        self.world = World(bench.scratch, bench.path, files)
        self.repo = self.world.repo
        self._add_history()
        self.call(*RUN, "2", exits=3)
        self._copy_landings()

    def call(self, *words: str, exits: int = 0) -> str:
        done = subprocess.run(
            [self.ralph, *words],
            cwd=self.repo,
            env=self.world.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIME_LIMIT,
            check=False,
        )
        output = done.stdout.decode()
        if done.returncode != exits:
            said = (output + done.stderr.decode())[-1500:]
            raise Failed(
                f"{' '.join(words[:3])} exited with {done.returncode}:\n{said}"
            )
        return output

    def time(
        self,
        name: str,
        words: list[str],
        proof: Callable[[str], object],
        *,
        exits: int = 0,
        repeats: int = 1,
        is_fixed: bool = False,
    ) -> Timing:
        ms = timed(name, lambda: self.call(*words, exits=exits), proof, repeats)
        return Timing(name, ms, is_fixed)

    def status(self) -> Any:
        return json.loads(self.call("status", "--json", "--prd", "prd.json"))

    def task(self, task_id: str) -> Any:
        return next(it for it in self.status()["tasks"] if it["id"] == task_id)

    def block(self, task: Task) -> None:
        words = [*RUN[:-1], STRICT_REVIEWER, "--task", task.id, "--max-retries", "0"]
        self.call(*words, exits=1)

    def is_at_work(self, task: Task) -> bool:
        """Waits until a detached run has an agent on `task`, and the agent has stayed a while."""
        while self.status()["is_running"] and self.task(task.id)["status"] != "running":
            time.sleep(0.05)
        time.sleep(1)
        return bool(self.task(task.id)["status"] == "running")

    def end_run(self) -> None:
        """Leaves no detached run behind."""
        if self.status()["is_running"]:
            self.call("stop", "--now")
        deadline = time.monotonic() + TIME_LIMIT
        while self.status()["is_running"]:
            if time.monotonic() > deadline:
                raise Failed("did not stop its run")
            time.sleep(0.05)

    def set_orders(self, tasks: list[Task], action: str, amount: float) -> None:
        """Changes what the agent is to do for some open tasks."""
        text = (self.repo / "prd.json").read_text()
        for task in tasks:
            title = replace(task, action=action, amount=amount).title
            text = text.replace(f'"{task.title}"', f'"{title}"')
        self.write({"prd.json": text})

    def landing_times(self) -> dict[str, float]:
        """For each landed task, the seconds since 1970 that the journal gives."""
        with self._journal() as journal:
            query = "SELECT record FROM events WHERE type = 'task_landed'"
            records = [json.loads(record) for (record,) in journal.execute(query)]
        return {record["task"]: seconds_of(record["time"]) for record in records}

    def write(self, files: dict[str, str]) -> None:
        for name, content in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text(content)

    def commit(self, files: dict[str, str]) -> None:
        self.write(files)
        self.world.git("add", "--", *files)
        self.world.git("commit", "--quiet", "-m", "Change some files")

    @contextmanager
    def uncommitted(self, files: dict[str, str]) -> Iterator[None]:
        """New files, for a while."""
        self.write(files)
        yield
        for name in files:
            (self.repo / name).unlink()

    def _tasks(self, count: int) -> list[Task]:
        """Each but the first waits for one in the first half of those before it."""
        first, *rest = alike(count)
        flood = replace(first, action="print-lines", amount=self.transcript_bytes)
        return [flood] + [
            replace(task, needs=(f"T{1 + place // 2:04}",))
            for place, task in enumerate(rest)
        ]

    def _import(
        self, branch: str, commits: Iterator[tuple[str, dict[str, str]]]
    ) -> None:
        subprocess.run(
            ["git", "fast-import", "--quiet", "--date-format=now"],
            input=import_stream(branch, commits).encode(),
            cwd=self.repo,
            env=self.world.env,
            check=True,
        )

    def _add_history(self) -> None:
        numbers = range(self.commit_count)
        self._import("main", ((f"Release {n}", {"VERSION": f"{n}\n"}) for n in numbers))
        self.world.git("checkout", "HEAD", "--", "VERSION")

    @contextmanager
    def _journal(self) -> Iterator[sqlite3.Connection]:
        path = self.repo / ".git/ralph/journal.db"
        with closing(sqlite3.connect(path)) as journal, journal:
            yield journal

    def _copy_landings(self) -> None:
        model, copies = self.landed[1].id, [task.id for task in self.landed[2:]]
        commit, message = self.world.git("log", "-1", "--format=%H %B", BRANCH).split(
            " ", 1
        )

        ticked = prd(self.tasks).replace(": false", ": true", len(self.landed))

        def files(task: str) -> dict[str, str]:
            ticks = {"prd.json": ticked} if task == copies[-1] else {}
            return {f"out/{task}.txt": f"{task}\n"} | ticks

        self._import(BRANCH, ((message.replace(model, it), files(it)) for it in copies))
        commits = self.world.git("rev-list", "--reverse", f"{commit}..{BRANCH}").split()
        audit = self.repo / ".ralph/audit.log"
        lines = audit.read_text().splitlines(keepends=True)
        own_lines = "".join(line for line in lines if model in line)
        audit.write_text(
            "".join([*lines, *(own_lines.replace(model, it) for it in copies)])
        )
        with self._journal() as journal:
            query = "SELECT number, type, record FROM events ORDER BY number"
            *earlier, (last, _, ending) = journal.execute(query).fetchall()
            events = [
                record
                for _, kind, record in earlier
                if json.loads(record).get("task") == model
                for _ in range(STEPS_PER_TASK if kind == "step" else 1)
            ]
            records = [
                record.replace(model, task).replace(commit, own)
                for task, own in zip(copies, commits, strict=True)
                for record in events
            ]
            journal.execute("DELETE FROM events WHERE number = ?", [last])
            journal.executemany(
                "INSERT INTO events (source, branch, record) VALUES ('prd.json', ?, ?)",
                ((BRANCH, record) for record in [*records, ending]),
            )


def seconds_of(timestamp: str) -> float:
    whole, _, fraction = timestamp.removesuffix("Z").partition(".")
    return datetime.fromisoformat(f"{whole}+00:00").timestamp() + float(
        f"0.{fraction}0"
    )
