"""Every command. `dashboard` and `mcp` have rows of their own."""

import json
import re
import shlex
from collections.abc import Iterator
from functools import partial

from runners import BRANCH, prd
from workloads import Task

from .project import RUN, STEPS_PER_TASK, Project, check_script
from .timing import REPEATS, Timing, expect_all

#: The built-in scanner finds this.
DANGEROUS = {"src/danger.py": "import sys\n\neval(sys.argv[1])\n"}


def time_all(project: Project) -> Iterator[Timing]:
    timings = []
    for part in (
        looking,
        checking,
        stepping_in,
        adopting,
        writing_tasks,
        standing_alone,
    ):
        for timing in part(project):
            timings.append(timing)
            yield timing
    offered = re.findall(r"^  ([a-z][\w-]*) ", project.call("--help"), re.MULTILINE)
    expect_all(set(offered) - {"help", "dashboard", "mcp"}, timings)


def looking(project: Project) -> Iterator[Timing]:
    time = partial(project.time, repeats=REPEATS)
    landed, last = len(project.landed), project.landed[-1].id

    def has_every_task(text: str) -> bool:
        return set(re.findall(r"T\d{4}", text)) == {task.id for task in project.tasks}

    yield time("`status`", ["status"], lambda it: f"{landed} done" in it)
    yield time("`logs`", ["logs"], lambda it: it.count("landed as") == landed)
    yield time(
        "`logs TASK`", ["logs", last], lambda it: it.count("COMPLETE") == STEPS_PER_TASK
    )
    yield time(
        "`logs --json`",
        ["logs", "--json"],
        lambda it: it.count('"task_landed"') == landed,
    )
    yield time("`report`", ["report"], has_every_task)
    yield time("`report --html`", ["report", "--html"], has_every_task)
    yield time(
        "`prd validate`",
        ["prd", "validate"],
        lambda it: f"{len(project.tasks)} tasks" in it,
    )
    yield time(
        "`run --dry-run`", [*RUN, "--dry-run"], lambda it: project.open[0].id in it
    )
    yield time("`doctor`", ["doctor", "--json"], lambda it: "git" in it, is_fixed=True)
    # Each task of the journal must then be told from all of today's.
    others = [
        Task(f"N{n}", "archive the mail of day", n) for n in range(len(project.tasks))
    ]
    project.write({"prd.json": prd(others)})
    yield time(
        "`status`, on the next list",
        ["status"],
        lambda it: f"{len(others)} pending" in it,
    )
    yield time("`logs TASK`, on the next list", ["logs", "N1"], lambda it: it == "")
    project.world.git("checkout", "--", "prd.json")


def checking(project: Project) -> Iterator[Timing]:
    def has_passed(text: str) -> bool:
        return bool(json.loads(text)["passed"]) and "sh check.sh" in text

    yield project.time("`verify`", ["verify", "--json"], has_passed)
    commits = ["verify", "--json", "--commits", f"{BRANCH}~3..{BRANCH}~1"]
    yield project.time("`verify --commits`, two", commits, has_passed)
    with project.uncommitted(DANGEROUS):
        yield project.time(
            "`security-audit`",
            ["security-audit"],
            lambda it: "danger.py" in it,
            exits=1,
        )
    mark = project.world.root / "deployed"
    config = json.loads((project.repo / ".ralph/config.json").read_text())
    config["deploy"] = {"staging": {"command": f"touch {shlex.quote(str(mark))}"}}
    project.commit({".ralph/config.json": json.dumps(config)})
    yield project.time(
        "`deploy`", ["deploy", "--env", "staging", "--yes"], lambda _: mark.exists()
    )


def stepping_in(project: Project) -> Iterator[Timing]:
    first, second, third, fourth = project.open[:4]
    fixed = partial(project.time, is_fixed=True)

    def is_now(task: str, state: str) -> bool:
        return bool(project.task(task)["status"] == state)

    project.block(first)
    yield project.time(
        "`approve`", ["approve", first.id], lambda _: is_now(first.id, "done")
    )
    project.block(second)
    yield project.time(
        "`reject`", ["reject", second.id], lambda _: not project.task(second.id)["kept"]
    )
    yield project.time(
        "`retry`", ["retry", second.id], lambda _: is_now(second.id, "pending")
    )
    yield project.time(
        "`run`, one more task",
        [*RUN, "--task", third.id],
        lambda _: is_now(third.id, "done"),
    )
    project.set_orders([fourth], "sleep", 60)
    try:
        yield project.time(
            "`run --detach`",
            [*RUN, "--task", fourth.id, "--detach"],
            lambda _: project.is_at_work(fourth),
        )
        yield fixed("`stop`", ["stop"], lambda it: "will stop" in it)
    finally:
        project.end_run()
    project.world.git("commit", "--quiet", "--all", "-m", "Change a task")
    yield fixed("`off`", ["off"], lambda _: not project.status()["enabled"])
    yield fixed("`on`", ["on"], lambda _: project.status()["enabled"])
    work = project.repo / f"out/{third.id}.txt"
    yield project.time("`merge`", ["merge"], lambda _: work.exists())
    agent = "echo Done >out/round.txt && echo '<promise>COMPLETE</promise>'"
    yield project.time(
        "`loop`, one round",
        [
            "loop",
            "Write a file",
            "--branch",
            "rounds",
            "--no-review",
            "--agent-cmd",
            agent,
        ],
        lambda _: project.world.git("ls-tree", "rounds", "out/round.txt"),
    )


def adopting(project: Project) -> Iterator[Timing]:
    instructions = project.repo / "AGENTS.md"
    yield project.time("`fix`", ["fix"], lambda _: instructions.exists())
    faults = 10 * project.scale
    stub = "def total():\n    raise NotImplementedError\n"
    stubs = {f"stubs/{n}/total.py": stub for n in range(faults)}
    project.commit(stubs | {"check.sh": check_script(project.test_count, faults)})
    yield project.time(
        "`fix --analyze`",
        ["fix", "--analyze", "--prd", "prd.json"],
        lambda _: len(project.status()["tasks"]) > len(project.tasks) + faults,
    )


def writing_tasks(project: Project) -> Iterator[Timing]:
    def listed() -> dict[str, list[str]]:
        stories = json.loads((project.repo / "prd.json").read_text())["userStories"]
        return {story["id"]: story.get("dependsOn", []) for story in stories}

    def plan(stories: list[dict[str, object]], *words: str) -> list[str]:
        answer = shlex.quote(json.dumps({"userStories": stories}))
        return ["plan", *words, "--agent-cmd", f'echo {answer} >"$RALPH_REPORT"']

    last = project.open[-1].id
    yield project.time(
        "`prd add`",
        ["prd", "add", "Export invoices", "--id", "E1"],
        lambda _: "E1" in listed(),
    )
    yield project.time(
        "`prd depend`",
        ["prd", "depend", "E1", last],
        lambda _: listed()["E1"] == [last],
    )
    new = [f"P{number}" for number in range(5 * project.scale)]
    stories: list[dict[str, object]] = [
        {
            "id": it,
            "title": f"Write {it}.txt",
            "description": "With one line.",
            "acceptanceCriteria": [f"{it}.txt exists"],
        }
        for it in new
    ]
    yield project.time(
        "`plan`", plan(stories, "Write some files"), lambda _: set(new) <= set(listed())
    )
    slots = project.world.root / "home/.cache/ralph"
    yield project.time("`clean`", ["clean"], lambda _: not any(slots.rglob("check.sh")))


def standing_alone(project: Project) -> Iterator[Timing]:
    """Commands that have no need of the project's size."""
    root, time = project.world.root, partial(project.time, is_fixed=True)
    yield time(
        "`skill list`", ["skill", "list"], lambda it: "flaky" in it, repeats=REPEATS
    )
    script = project.repo / ".ralph/skills/own/bin/run.sh"
    yield time("`skill create`", ["skill", "create", "own"], lambda _: script.exists())
    yield time(
        "`skill validate`",
        ["skill", "validate", "own"],
        lambda it: "own" in it,
        repeats=REPEATS,
    )
    yield time(
        "`init`", ["init", str(root / "new")], lambda _: (root / "new/.git").exists()
    )
    yield time("`demo`", ["demo", str(root / "demo")], lambda it: "Landed on" in it)
    yield time(
        "`completions`",
        ["completions", "bash"],
        lambda it: "approve" in it,
        repeats=REPEATS,
    )
    page = root / "man/ralph-run.1"
    yield time("`man`", ["man", str(page.parent)], lambda _: page.exists())
