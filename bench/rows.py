"""What is measured, and the target for each figure."""

import json
import statistics
import time
from collections.abc import Callable, Iterator

from runners import Bench
from table import Row, Target, best
from tools import Failed
from workloads import (
    Workload,
    alike,
    ideal_seconds,
    long_tailed,
    slow_to_build,
    source_files,
)
from world import Measured, World

#: The number of tasks, the seed, and whether tasks depend on each other.
SCHEDULES = ((16, 1, False), (40, 2, False), (24, 3, True), (40, 4, True))
IDEAL_SECONDS = 9
#: Rows that are all overhead vary most with the machine, so the runners take turns.
ROUNDS = 3
REVIEWS = {"review on": True, "review off": False}


def figures(
    peers: dict[str, Measured | None], read: Callable[[Measured], float]
) -> dict[str, float | None]:
    return {
        name: read(measured) if measured else None for name, measured in peers.items()
    }


def seconds(measured: Measured) -> float:
    return measured.seconds


def half_of(rival: float | None, floor: float = 0) -> Target:
    if rival is not None and rival / 2 < floor:
        return Target("half the best peer is below the ideal", None)
    return Target("≤ half the best peer", rival and rival / 2)


def schedule(bench: Bench) -> Iterator[Row]:
    for count, seed, is_graph in SCHEDULES:
        workload = Workload(long_tailed(count, seed, is_graph, IDEAL_SECONDS))
        ideal = ideal_seconds(workload.tasks)
        ralph = bench.run_ralph(workload, is_parallel=True)[0].seconds
        peers = figures(bench.run_peers(workload, is_parallel=True), seconds)
        near = Target(
            f"≤ 1.15 × the ideal {ideal:.2f} s (is {ralph / ideal:.2f})", 1.15 * ideal
        )
        name = f"{count} tasks, {'graph' if is_graph else 'flat'}, seed {seed}"
        yield Row(name, "s", ralph, [near, half_of(best(peers), ideal)], peers)


def warm(bench: Bench) -> Iterator[Row]:
    count, setup, build, work = 24, 2, 1, 1
    workload = slow_to_build(alike(count, "build", work), setup, build)
    ralph = bench.run_ralph(workload, is_parallel=True)[0].seconds
    peers = figures(bench.run_peers(workload, is_parallel=True), seconds)
    # A serial peer works in the checkout, and so sets up and builds only once.
    serial = setup + build + count * work
    rival = best(peers)
    target = half_of(rival)
    if rival is not None and serial < rival:
        target = Target(
            f"≤ half of {serial} s, the least for a serial peer", serial / 2
        )
    yield Row(
        f"{count} tasks, {setup} s set-up, {build} s first build",
        "s",
        ralph,
        [target],
        peers,
    )


def per_task(
    bench: Bench, name: str, workload: Workload, is_parallel: bool
) -> Iterator[Row]:
    def each(measured: Measured) -> float:
        return 1000 * measured.seconds / len(workload.tasks)

    peer_runs: list[dict[str, float | None]] = []
    own_runs: dict[str, list[float]] = {label: [] for label in REVIEWS}
    for _ in range(ROUNDS):
        peer_runs.append(figures(bench.run_peers(workload, is_parallel), each))
        for label, review in REVIEWS.items():
            own = bench.run_ralph(workload, is_parallel, review)[0]
            own_runs[label].append(each(own))

    def median_of(peer: str) -> float | None:
        times = [ms for run in peer_runs if (ms := run[peer]) is not None]
        return statistics.median(times) if times else None

    peers = {peer: median_of(peer) for peer in peer_runs[0]}
    target = half_of(best(peers)) if is_parallel else Target("≤ 50 ms", 50)
    for label, times in own_runs.items():
        ralph = statistics.median(times)
        yield Row(f"Time per task, {name}, {label}", "ms", ralph, [target], peers)


def small(bench: Bench) -> Iterator[Row]:
    return per_task(
        bench, "20 files, serial", Workload(alike(40), source_files(20)), False
    )


def large(bench: Bench) -> Iterator[Row]:
    workload = Workload(alike(32), source_files(20_000))
    with bench.in_memory() as (moved, storage):
        yield from per_task(moved, f"20,000 files {storage}, parallel", workload, True)


def scale(bench: Bench) -> Iterator[Row]:
    def run(count: int) -> tuple[float, int]:
        measured, world = bench.run_ralph(Workload(alike(count)), is_parallel=False)
        briefs = world.repo.glob(".git/ralph/logs/*/*/brief.md")
        return 1000 * measured.seconds / count, max(
            brief.stat().st_size for brief in briefs
        )

    # The machine's speed drifts, so short runs stand on both sides of the long one.
    runs = [run(count) for count in (100, 100, 100, 1000, 100, 100, 100)]
    many_ms, many_bytes = runs.pop(3)
    few_ms, few_bytes = statistics.median(ms for ms, _ in runs), runs[0][1]
    target = Target(f"≤ 1.25 × the {few_ms:.1f} ms at 100 tasks", 1.25 * few_ms)
    yield Row("Time per task, 1,000 tasks", "ms", many_ms, [target])
    target = Target(f"≤ 1.05 × the {few_bytes:,} bytes at 100 tasks", 1.05 * few_bytes)
    yield Row("Largest brief, 1,000 tasks", "bytes", many_bytes, [target])


def median_ms(world: World, *command: str) -> float:
    def once() -> float:
        started = time.perf_counter()
        world.output(*command)
        return 1000 * (time.perf_counter() - started)

    return statistics.median(once() for _ in range(11))


def startup(bench: Bench) -> Iterator[Row]:
    world, ralph = bench.ralph_world(Workload(alike(5000))), str(bench.ralph)
    if len(json.loads(world.output(ralph, "status", "--json"))["tasks"]) != 5000:
        raise Failed("status does not list all 5,000 tasks")
    status, version = (
        median_ms(world, ralph, "status"),
        median_ms(world, ralph, "--version"),
    )
    yield Row("`ralph status`, 5,000 tasks", "ms", status, [Target("≤ 100 ms", 100)])
    yield Row("`ralph --version`", "ms", version, [Target("≤ 10 ms", 10)])


def memory(bench: Bench) -> Iterator[Row]:
    def megabytes(measured: Measured) -> float:
        return measured.peak_bytes / 1e6

    for action, shape in (("print-lines", "in lines"), ("print-line", "as one line")):
        workload = Workload(alike(1, action, 200_000_000), time_limit=20)
        ralph = megabytes(bench.run_ralph(workload, is_parallel=False)[0])
        peers = figures(bench.run_peers(workload, is_parallel=False), megabytes)
        yield Row(
            f"Peak memory, 200 MB {shape}", "MB", ralph, [Target("≤ 50 MB", 50)], peers
        )


GROUPS = {
    group.__name__: group
    for group in (schedule, warm, small, large, scale, startup, memory)
}
