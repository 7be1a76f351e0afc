"""python -m benchmarks.speed [ROW ...]"""

import argparse
import os
import tempfile
from dataclasses import astuple
from pathlib import Path

from benchmarks.speed import (
    historian,
    late_site,
    many_sites,
    monitoring,
    plant_folder,
    plant_page,
    plant_size,
    rehearsal,
    serving,
    sessions,
)

ROWS = {
    "conversation": late_site.small_pool,
    "merge": late_site.twenty_bundles,
    "inprocess": sessions.in_process,
    "ray": sessions.on_ray,
    "table2b": sessions.table_2b,
    "processes": sessions.on_processes,
    "rehearsal": rehearsal.sweep,
    "sites": many_sites.same_records,
    "thousand": many_sites.thousand_in_process,
    "thousand-ray": many_sites.thousand_on_ray,
    "predict-small": serving.small_prediction,
    "predict-large": serving.large_prediction,
    "predict-many": serving.many_records,
    "predict-one": serving.one_record,
    "monitor": monitoring.long_log,
    "plant": plant_folder.five_million,
    "page": plant_page.five_million,
    "pivot": historian.long_export,
    "onboard": plant_size.large_pool,
    "million": plant_size.long_pool,
    "wide": plant_size.widest,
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
    print("| Work | latejoin | Baseline | Ratio |\n|---|---|---|---|")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            for row in ROWS[name](Path(folder)):
                print(f"| {' | '.join(astuple(row))} |", flush=True)


main()
