"""Pools that give little to go on: python -m benchmarks.pools DATA_FOLDER [--docs]

The late site differs, and its pool may hold few of the known classes. Or it is like the others,
and its pool holds none of them. Unlabelled records cannot always tell these apart.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import latejoin
from benchmarks.datasets import DATASETS, SEEDS, TRACKS, Dataset, Split, split
from benchmarks.field import accuracy, conversation
from benchmarks.pages import DOCS, fill
from benchmarks.scoreboard import Row, federate, summary
from benchmarks.sites import SITED, split_by_site

HARM = 0.1  # of accuracy on the old classes


def scored(base: latejoin.Bundle, case: Split, seed: int) -> Row:
    alone, asked = conversation(base, case.pool.reset_index(drop=True), seed, 1)
    before, after = accuracy(base, case)["old"], accuracy(alone.bundle, case)
    harmed = before - float(after["old"]) > HARM
    unwarned = harmed and not any("drift" in warning for warning in alone.warnings)
    shares = {"harmed": float(harmed), "unwarned": float(unwarned)}
    return {
        "base": before,
        "old": np.nan,
        "new": np.nan,
        **after,
        **shares,
        **accuracy(asked.bundle, case, "answered"),
    }


def shifted(table: pd.DataFrame, seed: int) -> Iterator[Row]:
    for alike in (False, True):
        case = split_by_site(table, seed, alike)
        base, present = federate(case, seed), [c for c in case.old if c in {*case.pool.label}]
        pools = {"whole": present + case.new, "quiet": present} if alike else {}
        for name, classes in (pools | {"two known classes": present[:2]}).items():
            pool, test = (part[part.label.isin(classes)] for part in (case.pool, case.test))
            about = {"Sites": "Only the late one differs" if alike else "All differ", "Pool": name}
            yield about | scored(base, replace(case, pool=pool, test=test), seed)


def all_new(data: Dataset, seed: int) -> Iterator[Row]:
    case = split(data, TRACKS["few"], seed)
    case = replace(case, pool=case.pool[case.pool.label.isin(case.new)])
    yield {"Sites": "None differs", "Pool": "only new"} | scored(federate(case, seed), case, seed)


def measure(data: Any, seed: int) -> list[Row]:
    warnings.simplefilter("ignore", latejoin.LatejoinWarning)
    rows = all_new(data, seed) if isinstance(data, Dataset) else shifted(data, seed)
    return [row | {"seed": seed} for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS[:8])
    parser.add_argument("--docs", action="store_true", help="also rewrite docs/accuracy.md")
    chosen = parser.parse_args()
    datasets = [source(chosen.folder) for source in (*SITED.values(), *DATASETS.values())]
    parts = Parallel(n_jobs=-1)(
        delayed(measure)(data, seed) for data in datasets for seed in chosen.seeds
    )
    table = summary(pd.DataFrame(row for part in parts for row in part), ["Sites", "Pool"])
    print(table)
    if chosen.docs:
        fill(DOCS / "accuracy.md", {"pools": table})


if __name__ == "__main__":
    main()
