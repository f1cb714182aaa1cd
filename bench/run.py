#!/usr/bin/env python3
"""Runs Ralph beside its peers and prints Markdown tables. See docs/benchmark.md."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from growth import GROWTH_GROUPS, measure_growth
from growth.timing import Growth, growth_table
from rows import GROUPS
from runners import Bench
from table import Row, markdown
from tools import Failed, build_ralph, install_peers, make_path

NAMES = [*GROUPS, *GROWTH_GROUPS]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "rows", nargs="*", help=f"any of {', '.join(NAMES)} (default: all)"
    )
    parser.add_argument(
        "--ralph", type=Path, metavar="PATH", help="measure this binary"
    )
    parser.add_argument("--no-peers", action="store_true", help="measure only Ralph")
    given = parser.parse_args()
    for name in given.rows:
        if name not in NAMES:
            parser.error(
                f"there are no rows called {name!r}; choose from {', '.join(NAMES)}"
            )
    if given.ralph and not (given.ralph.is_file() and os.access(given.ralph, os.X_OK)):
        parser.error(f"{given.ralph} is not a program; leave --ralph out to build one")
    return given


def main() -> int:
    given = arguments()
    ralph = given.ralph.resolve() if given.ralph else build_ralph()
    names = given.rows or NAMES
    with_peers = not given.no_peers and any(name in GROUPS for name in names)
    if with_peers:
        install_peers()
    rows: list[Row] = []
    growths: dict[str, list[Growth]] = {}
    has_failed = False
    with tempfile.TemporaryDirectory(prefix="ralph-bench-") as folder:
        scratch = Path(folder).resolve()
        bench = Bench(
            ralph, scratch, make_path(scratch / "bin", with_peers), with_peers
        )
        for name in names:
            print(name, file=sys.stderr)
            try:
                if name in GROUPS:
                    rows.extend(GROUPS[name](bench))
                else:
                    title, growth = measure_growth(bench, name)
                    growths[title] = growth
            except Failed as error:
                print(f"error: in the {name} rows, ralph {error}", file=sys.stderr)
                has_failed = True
    git = subprocess.check_output(["git", "--version"], text=True).strip()
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, {git}")
    if rows:
        print(f"\n{markdown(rows)}")
    for title, growth in growths.items():
        print(f"\n{growth_table(title, growth)}")
    missed = [row.is_missed() for row in rows]
    missed += [row.is_missed() for table in growths.values() for row in table]
    return 2 if has_failed else int(any(missed))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failed, subprocess.CalledProcessError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
