"""The dashboard's server, asked what its page asks."""

import json
import posixpath
import re
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from threading import Event
from typing import Any

from tools import Failed

from .project import RUN, STEPS_PER_TASK, TIME_LIMIT, Project
from .timing import REPEATS, Timing, timed

FIRST_SCREEN_MS, EVENT_MS = 1000, 200
LANDINGS = 7


class Page:
    def __init__(self, link: str) -> None:
        found = re.search(r"127\.0\.0\.1:(\d+)/#token=(\w+)", link)
        if not found:
            raise Failed(f"dashboard printed no link: {link!r}")
        self.port, self.token = int(found[1]), found[2]

    def fetch(self, path: str, body: str | None = None) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}"}
        with closing(HTTPConnection("127.0.0.1", self.port, TIME_LIMIT)) as server:
            server.request("POST" if body else "GET", path, body, headers)
            response = server.getresponse()
            content = response.read()
        if response.status != 200:
            raise Failed(f"dashboard answered {path} with {content[:1500]!r}")
        return content

    def api(self, path: str, body: object = None) -> Any:
        return json.loads(
            self.fetch(f"/api/{path}", json.dumps(body) if body else None)
        )

    def first_screen(self) -> Any:
        """Loads the page and all that it links or imports, and returns the board."""
        paths = ["/"]
        for path in paths:
            text = self.fetch(path).decode()
            for name in re.findall(
                r'(?:href=|src=|from )"([\w./]+\.(?:js|css|svg))"', text
            ):
                linked = posixpath.normpath(
                    posixpath.join(posixpath.dirname(path), name)
                )
                paths += [] if linked in paths else [linked]
        self.api("pulse?after=0&stamp=")
        return self.api("board")


@contextmanager
def served(project: Project) -> Iterator[Page]:
    with subprocess.Popen(
        [project.ralph, "dashboard", "--no-open"],
        cwd=project.repo,
        env=project.world.env,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            assert server.stdout
            yield Page(server.stdout.readline())
        finally:
            server.send_signal(signal.SIGINT)


def done(board: Any) -> list[str]:
    return [task["id"] for task in board["tasks"] if task["status"] == "done"]


def time_all(project: Project) -> Iterator[Timing]:
    def is_whole(board: Any) -> bool:
        return done(board) == [task.id for task in project.landed]

    started = time.perf_counter()
    with served(project) as page:
        start_ms = 1000 * (time.perf_counter() - started)
        name = "From its start to the first screen"
        ms = start_ms + timed(name, page.first_screen, is_whole)
        yield Timing(name, ms, limit_ms=FIRST_SCREEN_MS)
        name = "The first screen, in another tab"
        yield Timing(name, timed(name, page.first_screen, is_whole, REPEATS))
        yield from views(project, page)
        try:
            yield from landings(project, page)
        finally:
            project.end_run()


def views(project: Project, page: Page) -> Iterator[Timing]:
    def get(
        name: str, path: str, proof: Callable[[Any], object], is_fixed: bool = False
    ) -> Timing:
        return Timing(
            name, timed(name, lambda: page.api(path), proof, REPEATS), is_fixed
        )

    def entry(task: str, kind: str) -> int:
        entries = page.api(f"task?id={task}")["entries"]
        return int(next(it["number"] for it in entries if it["type"] == kind))

    loud, early, last = (project.landed[place].id for place in (0, 2, -1))
    yield get("A task", f"task?id={last}", lambda it: it["dossier"]["commit"])
    run = page.api("board")["runs"][0]["number"]
    yield get(
        "Timeline and cost",
        f"run?number={run}",
        lambda it: it["run"]["landed"] == len(project.landed),
    )
    # As the page does, it looks no further than the end of the attempt.
    first, end = entry(early, "attempt_started"), entry(early, "agent_finished")
    yield get(
        "An attempt's steps",
        f"steps?entry={first}&before={end}",
        lambda it: len(it["steps"]) == STEPS_PER_TASK,
        True,
    )
    yield get(
        "The end of the long transcript",
        f"file?kind=transcript&entry={entry(loud, 'attempt_started')}",
        lambda it: it["end"] > project.transcript_bytes and it["text"],
        True,
    )
    yield get(
        "A diff",
        f"diff?entry={entry(loud, 'agent_finished')}",
        lambda it: f"+{loud}" in it["text"],
        True,
    )
    yield get("The audit log", "audit", lambda it: last in it["text"], True)
    name = "Security findings"
    yield Timing(
        name,
        timed(name, lambda: page.api("findings"), lambda it: it["report"]["scanners"]),
    )

    def add() -> Any:
        page.api("action", {"type": "add", "title": "Export invoices"})
        return page.api("board")

    name = "Adding a task, until it shows"
    yield Timing(
        name, timed(name, add, lambda it: len(it["tasks"]) > len(project.tasks))
    )


def landings(project: Project, page: Page) -> Iterator[Timing]:
    """Follows a detached run as the page does: a pulse that waits, and a board after news."""
    tasks = project.open[:LANDINGS]
    wanted = {task.id for task in tasks}
    project.set_orders(tasks, "sleep", 0.3)
    in_feed: dict[str, float] = {}
    in_totals: dict[str, float] = {}
    is_stale, is_over = Event(), Event()
    pulse = page.api("pulse?after=0&stamp=")

    def refresh() -> None:
        while is_stale.wait() and not is_over.is_set():
            is_stale.clear()
            for task in wanted.intersection(done(page.api("board"))):
                in_totals.setdefault(task, time.time())

    project.call(*RUN, str(LANDINGS), "--detach")
    deadline = time.monotonic() + TIME_LIMIT
    with ThreadPoolExecutor() as threads:
        boards = threads.submit(refresh)
        try:
            while len(in_feed) < LANDINGS or len(in_totals) < LANDINGS:
                if boards.done() or time.monotonic() > deadline:
                    raise Failed(
                        f"dashboard showed {len(in_totals)} of {LANDINGS} landings"
                    )
                wait = json.dumps(len(in_feed) < LANDINGS)
                pulse = page.api(
                    f"pulse?after={pulse['after']}&stamp={pulse['stamp']}&wait={wait}"
                )
                for line in pulse["news"]:
                    if line["task"] in wanted and "landed" in json.dumps(line):
                        in_feed.setdefault(line["task"], time.time())
                if pulse["is_stale"]:
                    is_stale.set()
                if len(in_feed) == LANDINGS:
                    time.sleep(0.03)
        finally:
            is_over.set()
            is_stale.set()
    landed = project.landing_times()
    for place, seen in (("feed", in_feed), ("totals", in_totals)):
        delays = [1000 * (seen[task] - landed[task]) for task in wanted]
        name = f"A landing, until it is in the {place}"
        yield Timing(name, statistics.median(delays), limit_ms=EVENT_MS)
