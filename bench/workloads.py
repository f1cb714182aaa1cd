"""Task lists, the projects that they are for, and the ideal schedule."""

import heapq
import random
from dataclasses import dataclass, field, replace

WORKERS = 4
SIZES = (1, 2, 3, 5, 8, 13)


@dataclass(frozen=True)
class Task:
    id: str
    action: str = "write"
    amount: float = 0
    size: int = 1
    needs: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.id} {self.action} {self.amount}"


@dataclass(frozen=True)
class Workload:
    tasks: list[Task]
    files: dict[str, str] = field(default_factory=dict)
    check: str = "test -d out"
    setup: str = ""
    #: The seconds after which a runner is stopped.
    time_limit: float = 300


def alike(count: int, action: str = "write", amount: float = 0) -> list[Task]:
    return [Task(f"T{number:04}", action, amount) for number in range(1, count + 1)]


def long_tailed(count: int, seed: int, is_graph: bool, seconds: float) -> list[Task]:
    """Tasks with log-normal durations, scaled so that the ideal schedule takes `seconds`."""
    chance = random.Random(seed)
    tasks: list[Task] = []
    for task in alike(count, "sleep"):
        duration = chance.lognormvariate(0, 1)
        estimate = 2 * duration * chance.lognormvariate(0, 0.5)
        size = min((abs(size - estimate), size) for size in SIZES)[1]
        wanted = (
            chance.choice((0, 1, 1, 2)) if is_graph and len(tasks) >= WORKERS else 0
        )
        needs = tuple(sorted(other.id for other in chance.sample(tasks, wanted)))
        tasks.append(replace(task, amount=duration, size=size, needs=needs))
    scale = seconds / ideal_seconds(tasks)
    return [replace(task, amount=round(task.amount * scale, 3)) for task in tasks]


def ideal_seconds(tasks: list[Task]) -> float:
    """Simulates a scheduler with no overhead that knows sizes and not durations.

    A free worker takes the ready task with the longest remaining path by stated size.
    """
    path: dict[str, int] = {}
    for task in reversed(tasks):
        later = (path[other.id] for other in tasks if task.id in other.needs)
        path[task.id] = task.size + max(later, default=0)
    waiting = sorted(tasks, key=lambda task: -path[task.id])
    running: list[tuple[float, str]] = []
    done: set[str] = set()
    now = 0.0
    while waiting or running:
        ready = [task for task in waiting if done.issuperset(task.needs)]
        for task in ready[: WORKERS - len(running)]:
            waiting.remove(task)
            heapq.heappush(running, (now + task.amount, task.id))
        now, finished = heapq.heappop(running)
        done.add(finished)
    return now


def depths(tasks: list[Task]) -> dict[str, int]:
    """The length of the longest chain of tasks that ends with each."""
    depth: dict[str, int] = {}
    for task in tasks:
        depth[task.id] = 1 + max((depth[other] for other in task.needs), default=0)
    return depth


def source_files(count: int) -> dict[str, str]:
    """Small files, a hundred to a folder."""
    return {
        f"src/{n // 100:03}/{n:05}.txt": f"line of file {n}\n" * 20
        for n in range(count)
    }


def slow_to_build(
    tasks: list[Task], setup_seconds: float, build_seconds: float
) -> Workload:
    """A project whose set-up and build take time only where their output is missing."""
    files = {
        ".gitignore": "/deps/\n/_build/\n",
        "setup.sh": f"test -d deps || {{ sleep {setup_seconds} && mkdir deps; }}\n",
        "build.sh": "test -d deps || exit 1\n"
        f"test -d _build || {{ sleep {build_seconds} && mkdir _build; }}\n",
    }
    return Workload(tasks, files, check="sh build.sh", setup="sh setup.sh")
