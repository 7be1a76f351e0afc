"""How well a session checks itself: python -m benchmarks.checks DATA_FOLDER [TRIAL ...]

cells      how many real cells are set aside, and how many planted faults are found
labels     how often sites that merely differ are warned of, and planted disagreements are found
uneven     the same false alarms, where the sites hold different classes
estimates  the session's estimates of accuracy, beside the accuracy on test records
"""

import argparse
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import latejoin
from benchmarks.datasets import DATASETS, LARGE_DATASETS, SEEDS, TRACKS, Split, Track, split
from benchmarks.sites import SITED, split_by_site
from latejoin_core.evaluation.estimates import Estimates
from latejoin_core.evaluation.partitions import partition
from latejoin_core.models.bad_cells import bad_cells

Rows = Iterator[dict[str, Any]]
STUCK_RECORDS = 10
SESSIONS: dict[str, dict[str, Any]] = {
    "default": {"expert_rounds": 1},  # the experts play no part in a decision
    "statistics-only": {"statistics_only": True},
    "no moments": {"expert_rounds": 1, "withhold": "moments", "validate": 0.2},
    "paper": {"expert_rounds": 1, "method": "paper", "validate": 0.2},
}


def splits(folder: Path, seeds: int, *kinds: str) -> Iterator[tuple[str, int, Split]]:
    for kind in kinds:
        sets: dict[str, Any] = {"few": DATASETS, "large": LARGE_DATASETS, "site": SITED}[kind]
        track = TRACKS.get(kind, Track(100, 30, 100))
        for data, seed in product([load(folder) for load in sets.values()], SEEDS[:seeds]):
            yield (
                kind,
                seed,
                split_by_site(data, seed) if kind == "site" else split(data, track, seed),
            )


def cells(folder: Path, seeds: int, sessions: list[str]) -> Rows:
    """A fault is `harmful` if it is missed and triples its column's deviation."""
    for _, seed, case in splits(folder, seeds, "few", "large", "site"):
        random = np.random.default_rng(seed)
        for role, table in (("site", case.sites[0]), ("pool", case.pool)):
            values = table.drop(columns="label").to_numpy(float)
            classes = pd.factorize(table.label)[0] if role == "site" else np.full(len(table), -1)
            aside = np.count_nonzero(bad_cells(values, classes))
            yield {
                "case": f"{role}, as it is",
                "warned": aside > 0,
                "cells": values.size,
                "set aside": aside,
            }
            row, column = random.integers((len(values) - STUCK_RECORDS, values.shape[1]))
            cell = values[row, column]
            faults = {
                "−9999": -9999,
                "65535": 65535,
                "2147483647": 2**31 - 1,
                "× 1000": 1000 * cell,
                "× 10": 10 * cell,
                "stuck": cell,
            }
            for name, reading in faults.items():
                spoiled = values.copy()
                spoiled[row : row + (STUCK_RECORDS if name == "stuck" else 1), column] = reading
                found = bad_cells(spoiled, classes)[row, column] > 0
                inflated = spoiled[:, column].std() > 3 * values[:, column].std()
                yield {
                    "case": f"{role}, {name}",
                    "warned": found,
                    "harmful": inflated and not found,
                }


def labels(folder: Path, seeds: int, sessions: list[str]) -> Rows:
    """The last site swaps two classes that another site holds too, or renames them all."""
    for (kind, seed, case), session in product(splits(folder, seeds, "site", "few"), sessions):
        *others, last = case.sites
        shared = sorted(set(last.label) & set(pd.concat(others).label))
        first, second = np.random.default_rng(seed).choice(shared, 2, replace=False).tolist()
        site = f"site-{'abc'[len(others)]}"
        changes = {
            "as it is": {},
            "swapped": {first: second, second: first},
            "own words": {name: f"{name}*" for name in set(last.label)},
        }
        for change, words in changes.items():
            sites = [*others, last.assign(label=last.label.replace(words))]
            told = [each for each in federate(sites, seed, session).warnings if "--relabel" in each]
            row = {"case": f"{kind}, {session}, {change}", "warned": bool(told)}
            mended = [f"{site}:{new}={old}" in " ".join(told) for old, new in words.items()]
            yield row | ({"right rules": np.mean(mended)} if words else {})


def uneven(folder: Path, seeds: int, sessions: list[str]) -> Rows:
    """Sites that agree, but each hold few of the classes."""
    for (_, seed, case), session in product(splits(folder, seeds, "few"), sessions):
        records = pd.concat(case.sites, ignore_index=True)
        sites = list(partition(records, "label", "dirichlet:0.1", 3, seed).values())
        told = [each for each in federate(sites, seed, session).warnings if "--relabel" in each]
        yield {"case": session, "warned": bool(told), "paired": "looks like" in " ".join(told)}


def estimates(folder: Path, seeds: int, sessions: list[str]) -> Rows:
    """`held out` is set beside the same sites' test records, `others alone` a late site's."""
    for (kind, seed, case), session in product(splits(folder, seeds, "few", "site"), sessions):
        bundle = federate(case.sites, seed, session)
        _, _, held_out, others_alone = Estimates(bundle).overall
        late = case.test[case.test.label.isin(case.old)]
        pairs = {
            "held out": (held_out, getattr(case, "home", late)),
            "others alone": (others_alone, late),
        }
        for name, (estimate, test) in pairs.items():
            if estimate is not None:
                true = (bundle.predict(test).prediction == test.label).mean()
                figures = {"estimate": estimate, "test": true, "mean miss": abs(estimate - true)}
                yield {"case": f"{kind}, {session}, {name}"} | figures


def federate(sites: list[pd.DataFrame], seed: int, session: str) -> latejoin.Bundle:
    return latejoin.federate(sites, engine="inprocess", seed=seed, **SESSIONS[session])


def main() -> None:
    trials = {"cells": cells, "labels": labels, "uneven": uneven, "estimates": estimates}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("trials", nargs="*", default=list(trials))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--sessions", nargs="+", choices=SESSIONS, default=list(SESSIONS))
    options = parser.parse_args()
    warnings.simplefilter("ignore", latejoin.LatejoinWarning)
    for name in options.trials:
        rows = pd.DataFrame(trials[name](options.folder, options.seeds, options.sessions))
        cases = rows.set_index("case").astype(float).groupby("case")
        table = cases.mean().assign(runs=cases.size())
        print(f"\n{name}\n{table.to_string(float_format='%.3f', na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
