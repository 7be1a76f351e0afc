"""Telling drift from novelty: python -m benchmarks.drift DATA_FOLDER

Gas batches 6, 8 and 9 have drifted from the established batches 1 to 3, and hold no new gas unless
one is withheld from the federation. The unshifted pools are those of the `few` and `none` tracks.
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import latejoin
from benchmarks.datasets import DATASETS, SEEDS, TRACKS, split
from benchmarks.gas import DRIFTED, batches, draw, federation

REFERENCE_RECORDS, POOL_RECORDS = 5, 20
WITHHELD_POOLS = {"6 of each known, 24 new": (6, 24), "20 of each": (20, 20)}
Rows = Iterator[dict[str, object]]


def warned(result: latejoin.Onboarding) -> bool:
    return any("drift" in warning for warning in result.warnings)


def drifted(gas: dict[int, pd.DataFrame], records: int | None, draws: int) -> Rows:
    base = federation(gas, records)
    for number, seed in product(DRIFTED, range(draws)):
        random = np.random.default_rng([number, seed])
        reference, rest = draw(gas[number], REFERENCE_RECORDS, random)
        pool = draw(rest, POOL_RECORDS, random)[0]
        unlabelled = pool.drop(columns="label")
        for case, given in (("no reference", None), ("reference", reference)):
            result = latejoin.onboard(base, unlabelled, reference=given, seed=seed)
            yield {
                "case": case,
                "warned": warned(result),
                "invented": len(result.groups),
                "undecided": len(result.undecided),
                "before": (base.predict(unlabelled).prediction == pool.label).mean(),
                "accuracy": (result.bundle.predict(unlabelled).prediction == pool.label).mean(),
            }


def withheld(gas: dict[int, pd.DataFrame], records: int | None, draws: int) -> Rows:
    """A gas is found if the groups that are mostly of it hold half of its records."""
    gases = sorted(set(gas[1].label))
    for place, new in enumerate(gases):
        base = federation(gas, records, without=new)
        for number, seed, case in product(DRIFTED, range(draws), WITHHELD_POOLS):
            random = np.random.default_rng([number, seed, place])
            known = dict.fromkeys(gases, REFERENCE_RECORDS) | {new: 0}
            reference, rest = draw(gas[number], known, random)
            old_records, new_records = WITHHELD_POOLS[case]
            pool = draw(rest, dict.fromkeys(gases, old_records) | {new: new_records}, random)[0]
            unlabelled, novel = pool.drop(columns="label"), pool.label.to_numpy() == new
            result = latejoin.onboard(base, unlabelled, reference=reference, seed=seed)
            members = [result.assignments.group.to_numpy() == one.name for one in result.groups]
            true = [rows for rows in members if novel[rows].mean() > 0.5]
            yield {
                "case": case,
                "found": 2 * sum(novel[rows].sum() for rows in true) >= novel.sum(),
                "its groups": len(true),
                "invented": len(members) - len(true),
            }


def unshifted(folder: Path) -> Rows:
    """The screen rests on the moments alone, so these sessions train no network."""
    for load, track in product(DATASETS.values(), ("few", "none")):
        data = load(folder)
        for seed in SEEDS[:2]:
            dealt = split(data, TRACKS[track], seed)
            base = latejoin.federate(
                dealt.sites, engine="inprocess", seed=seed, statistics_only=True
            )
            pools = {track: dealt.pool}
            if dealt.new:
                pools["new conditions only"] = dealt.pool[dealt.pool.label.isin(dealt.new)]
            for case, pool in pools.items():
                result = latejoin.onboard(base, pool.drop(columns="label"), seed=seed)
                yield {"case": case, "warned": warned(result), "opened": bool(result.groups)}


def show(title: str, rows: Rows) -> None:
    cases = pd.DataFrame(rows).groupby("case", sort=False)
    table = cases.mean().assign(pools=cases.size())
    print(f"\n{title}\n{table.to_string(float_format='%.2f')}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--site-records", type=int, help="of each gas at each site; default: all")
    arguments = parser.parse_args()
    gas = batches(arguments.folder)
    show("Drifted, nothing new", drifted(gas, arguments.site_records, draws=4))
    show("Drifted, with a reference and a new gas", withheld(gas, arguments.site_records, draws=1))
    show("Unshifted", unshifted(arguments.folder))


if __name__ == "__main__":
    main()
