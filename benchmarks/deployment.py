"""Time whole sessions on the `processes` engine, and compare their bundles with `inprocess`.

python -m benchmarks.deployment DATA_FOLDER
"""

import sys
import time
from pathlib import Path

import numpy as np

import latejoin
from benchmarks.datasets import DATASETS, SEEDS, TRACKS, split
from latejoin_core.bundle import Bundle
from latejoin_core.packing import take_apart
from latejoin_core.protocol import schedule


def largest_difference(first: Bundle, second: Bundle) -> float:
    ours, theirs = take_apart(first.model)[1], take_apart(second.model)[1]
    return max(float(np.abs(ours[name] - theirs[name]).max()) for name in ours | theirs)


def main(folder: Path) -> None:
    sites = split(DATASETS["drive"](folder), TRACKS["plenty"], SEEDS[0]).sites
    print("| Session | Rounds | Seconds | Largest difference from `inprocess` | Same digest |")
    print("|---|---|---|---|---|")
    seconds = []
    for name, statistics_only in (("Default", False), ("Statistics only", True)):
        start = time.perf_counter()
        bundle = latejoin.federate(sites, engine="processes", statistics_only=statistics_only)
        seconds.append(time.perf_counter() - start)
        twin = latejoin.federate(sites, engine="inprocess", statistics_only=statistics_only)
        print(
            f"| {name} | {len(schedule(bundle.model.settings))} | {seconds[-1]:.0f} | "
            f"{largest_difference(bundle, twin):g} | {bundle.digest == twin.digest} |",
            flush=True,
        )
    print(f"\nStatistics only is {seconds[0] / seconds[1]:.1f} times faster.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
