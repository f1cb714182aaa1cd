"""A timed call, and the verdict on how its time grows."""

import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from table import markdown_table
from tools import Failed

FACTOR = 10
#: What noise may add to a time: a share of it, and milliseconds.
TOLERANCE, SLACK_MS = 1.25, 25
#: For a call that changes nothing.
REPEATS = 3

T = TypeVar("T")


@dataclass(frozen=True)
class Timing:
    name: str
    ms: float
    #: Whether its job stays the same in a larger project.
    is_fixed: bool = False
    limit_ms: float | None = None


@dataclass(frozen=True)
class Growth:
    usual: Timing
    large: Timing

    @property
    def job(self) -> int:
        return 1 if self.usual.is_fixed else FACTOR

    def is_missed(self) -> bool:
        allowed = TOLERANCE * self.job * self.usual.ms + SLACK_MS
        limit = self.usual.limit_ms or float("inf")
        return self.large.ms > allowed or max(self.usual.ms, self.large.ms) > limit

    def cells(self) -> list[str]:
        limit = self.usual.limit_ms
        return [
            self.usual.name + (f" (≤ {limit:,.0f} ms)" if limit else ""),
            f"{self.usual.ms:,.0f}",
            f"{self.large.ms:,.0f}",
            f"{self.large.ms / self.usual.ms:.1f}",
            str(self.job),
            "**missed**" if self.is_missed() else "met",
        ]


def growth_table(title: str, rows: list[Growth]) -> str:
    columns = [title, "Usual, ms", "Ten times, ms", "Growth", "Job's growth", "Result"]
    return markdown_table(columns, [row.cells() for row in rows])


def timed(
    name: str, call: Callable[[], T], proof: Callable[[T], object], repeats: int = 1
) -> float:
    """The median milliseconds of `call`. `proof` must hold after each, and is not timed."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = call()
        times.append(1000 * (time.perf_counter() - started))
        if not proof(result):
            raise Failed(f"did not do the work of {name}:\n{str(result)[-1500:]}")
    return statistics.median(times)


def expect_all(offered: Iterable[str], timings: list[Timing]) -> None:
    """A new command, skill or tool must get a row."""
    named = {
        timing.name.split("`")[1].split()[0] for timing in timings if "`" in timing.name
    }
    if missing := sorted(set(offered) - named):
        raise Failed(f"has {', '.join(missing)}, which no row times")
