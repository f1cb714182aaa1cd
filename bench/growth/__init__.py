"""Everything beside the loop, timed in a project of the usual size and in one of ten times that."""

import sys
from collections.abc import Callable, Iterator

from runners import Bench

from . import commands, dashboard, mcp, skills
from .project import Project
from .timing import FACTOR, Growth, Timing

Group = Callable[[Project], Iterator[Timing]]

GROWTH_GROUPS: dict[str, Group] = {
    "commands": commands.time_all,
    "skills": skills.time_all,
    "dashboard": dashboard.time_all,
    "mcp": mcp.time_all,
}


def measure_growth(bench: Bench, name: str) -> tuple[str, list[Growth]]:
    """A table's title and its rows."""

    def at(bench: Bench, scale: int) -> list[Timing]:
        timings = []
        for timing in GROWTH_GROUPS[name](Project(bench, scale)):
            print(f"  {scale:2} × {timing.name}: {timing.ms:.0f} ms", file=sys.stderr)
            timings.append(timing)
        return timings

    with bench.in_memory() as (moved, storage):
        pairs = zip(at(moved, 1), at(moved, FACTOR), strict=True)
    return f"`{name}`, {storage}", [Growth(*pair) for pair in pairs]
