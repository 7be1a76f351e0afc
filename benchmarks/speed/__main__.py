"""python -m benchmarks.speed [ROW ...]"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.speed import plant_size, serving, sessions

ROWS = {
    "inprocess": sessions.in_process,
    "ray": sessions.on_ray,
    "table2b": sessions.table_2b,
    "processes": sessions.statistics_only,
    "sites": sessions.many_sites,
    "predict-small": serving.small_prediction,
    "predict-large": serving.large_prediction,
    "onboard": plant_size.large_pool,
    "federate": plant_size.large_sites,
    "growth": plant_size.ten_times_the_records,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Print each row beside its baseline.")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"default: {' '.join(ROWS)}")
    names = parser.parse_args().rows or list(ROWS)
    if unknown := set(names) - set(ROWS):
        parser.error(f"no row {', '.join(unknown)}; choose from {', '.join(ROWS)}")
    print(f"Synthetic tables, {os.cpu_count()} cores.\n")
    print("| Work | latejoin | Baseline | Ratio | Target | Met |\n|---|---|---|---|---|---|")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            for row in ROWS[name](Path(folder)):
                cells = (row.work, row.ours, row.baseline, row.ratio, row.target)
                print(f"| {' | '.join(cells)} | {'yes' if row.met else '**no**'} |", flush=True)


main()
