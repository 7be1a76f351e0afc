"""Personalization on drifted gas sensors: python -m benchmarks.personalization DATA_FOLDER

At the joining site two gases have 10 labelled records, two have 2 and two have none. The rest of
its batch is the test. The figures are means over batches 6, 8 and 9.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import latejoin
from benchmarks.gas import DRIFTED, batches, draw, federation

SUPPORT = (10, 10, 2, 2, 0, 0)
RULES: dict[str, dict[str, Any]] = {
    "direct adaptation": {"strength": 0, "shared_offset": False},
    "shrinkage, λ = 2": {"strength": 2, "shared_offset": False},
    "shared offset, λ = 2": {"strength": 2},
    "default": {},
}


def one_site(
    base: latejoin.Bundle, batch: pd.DataFrame, random: np.random.Generator
) -> Iterator[dict[str, object]]:
    support = pd.Series(random.permutation(SUPPORT), index=base.classes)
    known, test = draw(batch, support.to_dict(), random)
    records, absent = test.drop(columns="label"), support == 0
    was = base.predict(records).prediction == test.label

    def scores(correct: pd.Series) -> dict[str, object]:
        accuracy = correct.groupby(test.label).mean()
        return {
            "balanced": accuracy.mean(),
            "absent": accuracy[absent].mean(),
            "sparse": accuracy[support == min(support[~absent])].mean(),
            "well-observed": accuracy[support == support.max()].mean(),
            "absent harm": (was & ~correct).groupby(test.label).mean()[absent].mean(),
        }

    yield {"rule": "shared means"} | scores(was)
    for rule, options in RULES.items():
        result = latejoin.personalize(base, known, **options)
        correct = result.bundle.predict(records).prediction == test.label
        yield {"rule": rule} | scores(correct) | {"as estimated": result.harms[0].share}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=20, help="for each batch")
    parser.add_argument("--site-records", type=int, help="of each gas at each site; default: all")
    arguments = parser.parse_args()
    gas = batches(arguments.folder)
    base = federation(gas, arguments.site_records)
    runs = pd.DataFrame(
        row
        for number in DRIFTED
        for seed in range(arguments.draws)
        for row in one_site(base, gas[number], np.random.default_rng([number, seed]))
    )
    print(runs.groupby("rule", sort=False).mean().to_string(float_format="%.3f", na_rep="-"))
    for figure, rival in (("balanced", "shared means"), ("absent", "shrinkage, λ = 2")):
        ours, theirs = (runs[figure][runs.rule == rule].to_numpy() for rule in ("default", rival))
        lead = pd.Series(ours - theirs)
        print(f"{figure}: the default leads {rival} by {lead.mean():.3f} ± {lead.sem():.3f}")


if __name__ == "__main__":
    main()
