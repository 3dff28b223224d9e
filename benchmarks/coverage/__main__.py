"""Run the simulations and print their tables: ``python -m benchmarks.coverage [TABLE ...]``.

With ``--out``, it writes them all as the manual's appendix, docs/simulations.md.
The exit status is 1 if a statement misses its level.
"""

import argparse
import sys
from itertools import product
from pathlib import Path

from joblib import Parallel, delayed

from benchmarks.coverage import real
from benchmarks.coverage.appendix import page, section
from benchmarks.coverage.tables import TABLES


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", help=f"some of {', '.join(TABLES)}; all by default")
    parser.add_argument("--reps", type=int, help="samples for each cell, in place of the table's")
    parser.add_argument("--seed", type=int, default=1, help="another gives other samples")
    parser.add_argument("--out", type=Path, help="the file to write the whole appendix to")
    arguments, sections, failures = parser.parse_args(), [], []
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    if arguments.out and arguments.tables:
        parser.error("--out writes the whole appendix, so it takes no names of tables")
    for key in arguments.tables or TABLES:
        table = TABLES[key]
        if any(isinstance(setting, real.Real) for setting in table.settings):
            real.export()
        cells, reps = list(product(table.settings, table.methods)), arguments.reps or table.reps
        jobs = (delayed(table.run)(*cell, reps, arguments.seed) for cell in cells)
        found = dict(zip(cells, Parallel(-1)(jobs), strict=True))
        sections.append(section(key, table.lines(found), reps))
        print(sections[-1], end="\n\n", flush=True)
        failures += table.failures(found)
    if arguments.out:
        arguments.out.write_text(page(sections, arguments.seed), encoding="utf-8")
    print(*failures or ["Every statement holds its level."], sep="\n")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
