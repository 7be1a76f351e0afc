"""What merging costs, and what later pools add.

    python -m benchmarks.merging DATA_FOLDER [TRIAL ...]

docs/accuracy.md defines the figures.
"""

from typing import Any

import numpy as np
import pandas as pd

import latejoin
from benchmarks.datasets import DATASETS, SITES, Dataset, Split, Track, split
from benchmarks.field import accuracy
from benchmarks.pages import DOCS, fill
from benchmarks.scoreboard import EVERY_RELEASE, Row, discover, federate
from benchmarks.sites import (
    FEWEST_CLASSES,
    FEWEST_HELD,
    FEWEST_LATE,
    MOST_TESTED,
    NEW_RECORDS,
    OLD_RECORDS,
    SITED,
)
from benchmarks.trials import Trials, command_line, means, measured

TWO_POOLS = Track(6, 12, 48)
POOLS = 5
MANY_SITES = {
    name: SITED[name] for name in ("gas", "bearing-rigs", "motor", "gestures", "activities")
}


def labelled(base: latejoin.Bundle, pool: pd.DataFrame, seed: int, **names: str) -> latejoin.Bundle:
    pool = pool.assign(label=pool.label.replace(names))
    return latejoin.onboard(base, pool, "label", seed=seed).bundle


def in_own_words(case: Split, site: str) -> dict[str, str]:
    return {name: f"{site}{place}" for place, name in enumerate(case.new)}


def halves(data: Dataset, seed: int, match: str, **settings: Any) -> Row:
    """Two like sites, which have one new condition in common."""
    case = split(data, TWO_POOLS, seed)
    base, first, second = federate(case, seed, **settings), case.pool[::2], case.pool[1::2]
    pools = {"a": first[first.label != case.new[0]], "b": second[~second.label.isin(case.new[2:])]}
    parents = [
        labelled(base, pool, seed, **in_own_words(case, site if match == "similar" else ""))
        for site, pool in pools.items()
    ]
    fleet = latejoin.merge(parents, match).bundle
    together = labelled(base, pd.concat(pools.values()), seed)
    return {
        **accuracy(fleet, case),
        **accuracy(together, case, "together"),
        "count": float(len(fleet.classes) == len(together.classes)),
        "accept": 1 - fleet.predict(case.test.drop(columns="label")).unfamiliar.mean(),
    }


def merged(data: Dataset, seed: int) -> Row:
    return halves(data, seed, "similar", statistics_only=True)


def withheld(data: Dataset, seed: int) -> Row:
    return halves(data, seed, "name", withhold=EVERY_RELEASE)


class Fleet:
    """Three sites that federate, and two that join late with two new conditions between them."""

    def __init__(self, table: pd.DataFrame, seed: int) -> None:
        self.table, self.random = table, np.random.default_rng(seed)
        counts = pd.crosstab(table.site, table.label)
        eligible = counts.index[(counts >= FEWEST_LATE).sum(axis=1) >= FEWEST_CLASSES]
        self.here, self.there, *others = self.random.permutation(eligible.to_numpy(dtype=str))[
            : SITES + 2
        ]
        common = counts.columns[(counts.loc[[self.here, self.there]] >= FEWEST_LATE).all()]
        classes = self.random.permutation(common.to_numpy(dtype=str)).tolist()
        new = classes[:2]
        old = [name for name in classes[2:] if counts.loc[others, name].max() >= FEWEST_HELD]
        sites = [self.pools(site, dict.fromkeys(old, OLD_RECORDS))[0] for site in others]
        test = pd.concat([self._rows(self.here, name)[1] for name in old + new])
        self.case = Split(sites, test.iloc[:0], test, old, new)

    def pools(self, site: str, wanted: dict[str, int], count: int = 1) -> list[pd.DataFrame]:
        """Each from its own stretch of the site's rows, and none from the test's."""
        hands: list[list[pd.DataFrame]] = [[] for _ in range(count)]
        for name, size in wanted.items():
            rows = self._rows(site, name)[0]
            for hand, stretch in zip(
                hands, np.array_split(np.arange(len(rows)), count), strict=True
            ):
                hand.append(rows.iloc[self.random.permutation(stretch)[:size]])
        return [pd.concat(hand, ignore_index=True) for hand in hands]

    def sizes(self, new: list[str]) -> dict[str, int]:
        return dict.fromkeys(self.case.old, OLD_RECORDS) | dict.fromkeys(new, NEW_RECORDS)

    def _rows(self, site: str, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Those that may be given, and after a gap the last ones, which are the test."""
        rows = self.table[(self.table.site == site) & (self.table.label == name)].drop(
            columns="site"
        )
        tested = min(MOST_TESTED, len(rows) // 3)
        return rows[: len(rows) - tested - tested // 4], rows[len(rows) - tested :]


def pools(table: pd.DataFrame, seed: int) -> Row:
    """One site's pools in the order of its rows. Only the first has labels."""
    fleet = Fleet(table, seed)
    first, *later = fleet.pools(fleet.here, fleet.sizes(fleet.case.new), POOLS)
    bundles = [labelled(federate(fleet.case, seed, statistics_only=True), first, seed)]
    for pool in later:
        bundles.append(discover(bundles[-1], pool, seed))
    told = bundles[0]
    for pool in later:
        told = labelled(told, pool, seed)
    test = fleet.case.test

    def right(bundle: latejoin.Bundle) -> float:
        return (bundle.predict(test.drop(columns="label")).prediction == test.label).mean()

    return {
        **{str(number): right(bundle) for number, bundle in enumerate(bundles, start=1)},
        "none invented": float(bundles[-1].classes == bundles[0].classes),
        f"{POOLS}, all labelled": right(told),
    }


TRIALS: Trials = {
    "merged": (merged, DATASETS),
    "withheld": (withheld, DATASETS),
    "pools": (pools, MANY_SITES),
}


def main() -> None:
    chosen = command_line(__doc__, TRIALS).parse_args()
    for trial, runs in measured(TRIALS, chosen):
        if chosen.docs and trial != "withheld":
            fill(DOCS / "accuracy.md", {f"merging-{trial}": means(runs)})


if __name__ == "__main__":
    main()
