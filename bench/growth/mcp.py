"""Every tool of `ralph mcp`, called on one server as a client would."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from tools import Failed

from .commands import DANGEROUS
from .project import Project
from .sources import function_name, source_path
from .timing import REPEATS, Timing, expect_all, timed

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}


class Client:
    def __init__(self, server: "subprocess.Popen[str]") -> None:
        assert server.stdin and server.stdout
        self.requests, self.answers = server.stdin, server.stdout
        self.asked = 0

    def send(self, message: dict[str, object]) -> None:
        print(json.dumps({"jsonrpc": "2.0"} | message), file=self.requests, flush=True)

    def ask(self, method: str, params: object) -> Any:
        self.asked += 1
        self.send({"id": self.asked, "method": method, "params": params})
        line = self.answers.readline()
        result = json.loads(line or "{}").get("result")
        if result is None or result.get("isError"):
            raise Failed(f"mcp answered {params} with {line[:1500]!r}")
        return result

    def tools(self) -> list[str]:
        self.ask("initialize", HELLO)
        self.send({"method": "notifications/initialized"})
        return [tool["name"] for tool in self.ask("tools/list", {})["tools"]]

    def time(
        self,
        tool: str,
        arguments: dict[str, object],
        proof: Callable[[Any], object],
        remark: str = "",
        *,
        repeats: int = 1,
        is_fixed: bool = False,
    ) -> Timing:
        def call() -> Any:
            result = self.ask("tools/call", {"name": tool, "arguments": arguments})
            answer = result["structuredContent"]
            return answer.get("result") or answer["text"]

        name = f"`{tool}`{remark}"
        return Timing(name, timed(name, call, proof, repeats), is_fixed)


def time_all(project: Project) -> Iterator[Timing]:
    # The scripted agent is `claude` in this temporary folder, which the sandbox would hide.
    stand_ins = project.world.env["PATH"].split(os.pathsep)[0]
    with subprocess.Popen(
        [project.ralph, "mcp"],
        cwd=project.repo,
        env=project.world.env | {"RALPH_WRITABLE": stand_ins},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        client, timings = Client(server), []
        offered = client.tools()
        for part in (reading, acting):
            for timing in part(project, client):
                timings.append(timing)
                yield timing
    expect_all(offered, timings)


def reading(project: Project, client: Client) -> Iterator[Timing]:
    time = partial(client.time, repeats=REPEATS)
    last = project.landed[-1].id
    yield time("status", {}, lambda it: it["counts"]["done"] == len(project.landed))
    yield time("task", {"task": last}, lambda it: it["attempts"][0]["has_landed"])
    yield time("logs", {}, lambda it: last in it)
    yield time("logs", {"task": last}, lambda it: "COMPLETE" in it, ", one task")
    yield time("validate_tasks", {}, lambda it: f"{len(project.tasks)} tasks" in it)
    yield time("preview_run", {}, lambda it: project.open[0].id in it)
    yield time("list_skills", {}, lambda it: it["skills"], is_fixed=True)


def acting(project: Project, client: Client) -> Iterator[Timing]:
    yield client.time(
        "verify", {}, lambda it: it["passed"] and "sh check.sh" in str(it)
    )
    with project.uncommitted(DANGEROUS):
        yield client.time("security_audit", {}, lambda it: "danger.py" in str(it))
    search = ["skill", "run", "deep-codebase-navigator", function_name(7, 0)]
    project.call(*search)
    yield client.time(
        "run_skill",
        {"name": search[2], "arguments": {"query": search[3]}},
        lambda it: it["result"]["definitions"][0]["path"] == source_path(7),
        ", the navigator",
        repeats=REPEATS,
    )
    yield client.time(
        "add_task",
        {"title": "Export invoices", "id": "E1"},
        lambda _: project.task("E1"),
    )
    last, slow = project.landed[-1].id, project.open[0]
    yield client.time(
        "retry_task",
        {"task": last},
        lambda _: project.task(last)["status"] == "pending",
    )
    project.set_orders([slow], "sleep", 60)
    try:
        start: dict[str, object] = {"engine": "claude", "task": slow.id}
        yield client.time("start_run", start, lambda _: project.is_at_work(slow))
        yield client.time("stop_run", {}, lambda it: "will stop" in it, is_fixed=True)
    finally:
        project.end_run()
