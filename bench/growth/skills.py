"""Every built-in skill."""

import json
import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from .commands import DANGEROUS
from .project import Project
from .sources import function_name, migrations, source_path
from .timing import REPEATS, Timing, expect_all

#: Answers `initialize` and `tools/list`, with as many tools as its argument says.
MCP_SERVER = """\
import json, sys
tools = [{"name": f"tool{n}", "inputSchema": {"type": "object"}} for n in range(int(sys.argv[1]))]
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "tools": tools}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
WEB_SERVER = 'python3 -m http.server "$PORT" --bind 127.0.0.1'
KEEP_BOTH = "sed -i -E '/^(<{7}|={7}|>{7}|\\|{7})/d' notes/*"


def time_all(project: Project) -> Iterator[Timing]:
    timings = []
    for part in (navigating, reviewing, running, serving, resolving):
        for timing in part(project):
            timings.append(timing)
            yield timing
    skills = json.loads(project.call("skill", "list", "--json"))["skills"]
    expect_all((it["name"] for it in skills if it["origin"] == "built-in"), timings)


def skill(
    project: Project,
    words: list[str],
    proof: Callable[[Any], object],
    remark: str = "",
    *,
    exits: int = 0,
    repeats: int = 1,
) -> Timing:
    return project.time(
        f"`{words[0]}`{remark}",
        ["skill", "run", "--json", *words],
        lambda text: proof(json.loads(text)["result"]),
        exits=exits,
        repeats=repeats,
    )


def navigating(project: Project) -> Iterator[Timing]:
    def finds(parsed: range) -> Callable[[Any], bool]:
        return lambda it: (
            it["definitions"][0]["path"] == source_path(7)
            and it["references"][0]["path"] == source_path(6)
            and it["parsed"] in parsed
        )

    words = ["deep-codebase-navigator", function_name(7, 0)]
    shutil.rmtree(project.repo / ".git/ralph/codemap")
    every_file = range(project.file_count, 2 * project.file_count)
    yield skill(project, words, finds(every_file), ", no index yet")
    yield skill(project, words, finds(range(1)), ", a name", repeats=REPEATS)
    yield skill(
        project,
        [words[0], "refund totals"],
        lambda it: "refund" in it["definitions"][0]["text"],
        ", common words",
        repeats=REPEATS,
    )


def reviewing(project: Project) -> Iterator[Timing]:
    new = range(project.migration_count, project.migration_count + 2 * project.scale)
    with project.uncommitted(migrations(new)):
        yield skill(
            project,
            ["schema-migration-governor", "--dialect", "sqlite"],
            lambda it: len(it["new"]) == len(new) and it["trials"],
        )
    yield skill(
        project,
        ["requirement-analyzer"],
        lambda it: it["open_tasks"] >= len(project.open),
        repeats=REPEATS,
    )
    with project.uncommitted(DANGEROUS):
        yield skill(
            project, ["security-auditor"], lambda it: "danger.py" in str(it), exits=1
        )
    doctor = skill(
        project, ["environment-doctor"], lambda it: "git" in str(it), repeats=REPEATS
    )
    yield replace(doctor, is_fixed=True)


def running(project: Project) -> Iterator[Timing]:
    yield skill(
        project,
        ["flaky-test-detector", "--runs", "5"],
        lambda it: it["runs"] == 5 and not it["broken"],
        ", 5 runs",
    )
    # The threshold keeps noise from being a finding.
    words = [
        "performance-guardian",
        "sh check.sh",
        "--runs",
        "5",
        "--threshold",
        "1000",
    ]
    with project.uncommitted({"NEWS": "Faster\n"}):
        yield skill(project, words, lambda it: it["base"] and it["change"], ", 5 runs")


def serving(project: Project) -> Iterator[Timing]:
    tools = 20 * project.scale
    server = {"command": "python3", "args": ["-c", MCP_SERVER, str(tools)]}
    with project.uncommitted(
        {".mcp.json": json.dumps({"mcpServers": {"docs": server}})}
    ):
        yield skill(
            project,
            ["mcp-tool-manager"],
            lambda it: len(it["servers"][0]["tools"]) == tools,
        )
    with project.uncommitted({"Procfile": f"web: {WEB_SERVER}\n"}):
        yield skill(
            project,
            ["multi-service-orchestrator", "echo $WEB_URL"],
            lambda it: "http://" in it["output"],
            ", a service",
        )
    rows = "".join(f"<li>Invoice {n}</li>" for n in range(100 * project.scale))
    page = (
        f'<!doctype html><html lang="en"><title>Invoices</title><ul>{rows}</ul></html>'
    )
    config = json.loads((project.repo / ".ralph/config.json").read_text())
    with_page = config["verification"] | {"visual": {"serve": WEB_SERVER}}
    project.write(
        {".ralph/config.json": json.dumps(config | {"verification": with_page})}
    )
    with project.uncommitted({"index.html": page}):
        steps = f"expect Invoice {100 * project.scale - 1}"
        yield skill(
            project,
            ["browser-verifier", "/", "--steps", steps],
            lambda it: it["screenshots"],
        )
    project.world.git("checkout", "--", ".ralph/config.json")
    count = 10 * project.scale
    packages = {
        "package.json": json.dumps({"private": True, "workspaces": ["packages/*"]})
    }
    for n in range(count):
        needs = {f"p{n // 2}": "*"} if n else {}
        manifest = {
            "name": f"p{n}",
            "dependencies": needs,
            "scripts": {"start": "node ."},
        }
        packages[f"packages/p{n}/package.json"] = json.dumps(manifest)
    with project.uncommitted(packages):
        yield skill(
            project,
            ["multi-service-orchestrator"],
            lambda it: len(it["services"]) == count,
            ", a monorepo's map",
        )


def resolving(project: Project) -> Iterator[Timing]:
    paths = [f"notes/{n}.txt" for n in range(2 * project.scale)]
    git = project.world.git
    git("checkout", "--quiet", "-b", "theirs")
    project.commit(dict.fromkeys(paths, "Theirs\n"))
    git("checkout", "--quiet", "main")
    project.commit(dict.fromkeys(paths, "Ours\n"))
    subprocess.run(
        ["git", "merge", "theirs"],
        cwd=project.repo,
        env=project.world.env,
        capture_output=True,
        check=False,
    )
    yield skill(
        project,
        ["git-conflict-resolver", "--agent-cmd", KEEP_BOTH],
        lambda it: len(it["files"]) == len(paths) and not git("ls-files", "--unmerged"),
    )
