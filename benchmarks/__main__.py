"""Print the table of docs/performance.md: ``python -m benchmarks [KEY ...]``.

The exit status is 1 if an answer disagrees with a peer's.
"""

import argparse
import os
import platform
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import metadata
from multiprocessing import get_context

from benchmarks import growth, races, small, sources
from benchmarks.harness import Row

#: What gives the rows of each key, in the table's order.
RUNS = {key: partial(races.run, key) for key in races.CASES}
RUNS |= {"small": small.run, "growth": growth.run, "sources": sources.run}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("keys", nargs="*", help=f"some of {', '.join(RUNS)}; all by default")
    wanted = parser.parse_args().keys or list(RUNS)
    if unknown := set(wanted) - set(RUNS):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")

    packages = ("numpy", "pandas", "numba", "scikit-learn", "statsmodels")
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in packages)
    versions = f"Python {platform.python_version()}, {versions}"
    print(f"{os.cpu_count()} cores, {platform.machine()}, {versions}")
    header = [name.capitalize() for name in Row._fields]
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    disagreed = False
    for key in (key for key in RUNS if key in wanted):
        # A process for each, so that no peer's idle threads slow the next case.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            for row in pool.submit(RUNS[key]).result():
                print(f"| {' | '.join(row)} |", flush=True)
                disagreed |= row.answers.startswith("DISAGREE")
    return int(disagreed)


if __name__ == "__main__":
    sys.exit(main())
