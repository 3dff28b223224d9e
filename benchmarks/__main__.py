"""Run the benchmarks and print them as Markdown tables: ``python -m benchmarks [KEY ...]``.

The exit status is 1 if an answer disagrees with a peer's. A missed target is only printed.
"""

import argparse
import os
import platform
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from multiprocessing import get_context

from benchmarks import growth, races, small, sources

TABLES = [
    (races, list(races.CASES)),
    (small, ["small"]),
    (growth, ["growth"]),
    (sources, ["sources"]),
]


def main() -> int:
    known = [key for _, keys in TABLES for key in keys]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("keys", nargs="*", help=f"some of {', '.join(known)}; all by default")
    wanted = parser.parse_args().keys or known
    if unknown := set(wanted) - set(known):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")

    packages = ("numpy", "pandas", "numba", "scikit-learn", "statsmodels")
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in packages)
    versions = f"Python {platform.python_version()}, {versions}"
    print(f"{os.cpu_count()} cores, {platform.machine()}, {versions}")
    disagreed = False
    for table, keys in TABLES:
        if chosen := [key for key in keys if key in wanted]:
            print(f"\n| {' | '.join(table.HEADER)} |\n{'|---' * len(table.HEADER)}|")
        for key in chosen:
            # A process for each, so that no peer's idle threads slow the next case.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                for row in pool.submit(table.run, key).result():
                    print(f"| {' | '.join(row)} |", flush=True)
                    disagreed |= row[-1].startswith("DISAGREE")
    return int(disagreed)


if __name__ == "__main__":
    sys.exit(main())
