"""Accuracy where a real late site stands: it differs, lacks sensors, or has only a little to go on.

    python -m benchmarks.field DATA_FOLDER [TRIAL ...]

docs/accuracy.md defines the figures. A pool's label reaches the product only as an answer.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier

import latejoin
from benchmarks.datasets import (
    DATASETS,
    LARGE_DATASETS,
    TRACKS,
    Dataset,
    Split,
    Track,
    split,
)
from benchmarks.pages import DOCS, fill
from benchmarks.scoreboard import EVERY_RELEASE, Row, discover, federate, hits
from benchmarks.sites import SITED, split_by_site
from benchmarks.trials import Trials, command_line, measured, summary

ANSWERS_A_ROUND = 10
LOST_SHARE = 5  # one sensor in so many
LARGE = Track(100, 30, 100)


def accuracy(bundle: latejoin.Bundle, case: Split, name: str = "") -> Row:
    right = hits(bundle.predict(case.test.drop(columns="label")), case)
    old = case.test.label.isin(case.old).to_numpy()
    figures = {"old": right[old].mean()} | ({} if old.all() else {"new": right[~old].mean()})
    return {f"{name} {kind}".strip(): figure for kind, figure in figures.items()}


def conversation(base: latejoin.Bundle, pool: pd.DataFrame, seed: int, rounds: int) -> list[Any]:
    """The result with no answer, and after each round of answers."""
    results, answered = (
        [latejoin.onboard(base, pool.drop(columns="label"), seed=seed)],
        pool.assign(label=""),
    )
    for _ in range(rounds):
        asked = results[-1].questions[:ANSWERS_A_ROUND]
        answered.loc[asked, "label"] = pool.label[asked]
        results.append(latejoin.onboard(base, answered, "label", seed=seed))
    return results


def site(table: pd.DataFrame, seed: int) -> Row:
    case = split_by_site(table, seed)
    base = federate(case, seed)
    alone, _, asked = (each.bundle for each in conversation(base, case.pool, seed, 2))
    home = replace(case, test=case.home)
    return {
        "base": accuracy(base, case)["old"],
        **accuracy(alone, case),
        **accuracy(asked, case, "answered"),
        "home before": accuracy(base, home)["old"],
        "home after": accuracy(alone, home)["old"],
    }


def asked(data: Dataset, seed: int) -> Row:
    case = split(data, TRACKS["few"], seed)
    return accuracy(conversation(federate(case, seed), case.pool, seed, 1)[1].bundle, case)


def sensors(data: Dataset, seed: int) -> Row:
    case = split(data, TRACKS["few"], seed)
    names = case.pool.columns.drop("label").to_numpy(dtype=str)
    lost = np.random.default_rng(seed).choice(names, len(names) // LOST_SHARE, False).tolist()
    pool, test, *sites = (part.drop(columns=lost) for part in (case.pool, case.test, *case.sites))
    narrow = replace(case, sites=sites, pool=pool, test=test)
    ours = discover(federate(case, seed), pool, seed, without=lost)
    ideal = discover(federate(narrow, seed), pool, seed)
    return accuracy(ours, narrow) | accuracy(ideal, narrow, "ideal")


def large(data: Dataset, seed: int) -> Row:
    case = split(data, LARGE, seed)
    base, pooled = federate(case, seed), pd.concat(case.sites)
    forest = ExtraTreesClassifier(random_state=seed).fit(pooled.drop(columns="label"), pooled.label)
    test = case.test[case.test.label.isin(case.old)]
    return {
        "forest": forest.score(test.drop(columns="label"), test.label),
        "base": accuracy(base, case)["old"],
        **accuracy(latejoin.onboard(base, case.pool, "label", seed=seed).bundle, case, "labelled"),
    }


def withheld(data: Dataset, seed: int) -> Row:
    case = split(data, TRACKS["few"], seed)
    base = federate(case, seed, withhold=EVERY_RELEASE)
    return {"base": accuracy(base, case)["old"], **accuracy(discover(base, case.pool, seed), case)}


TRIALS: Trials = {
    "site": (site, SITED),
    "asked": (asked, DATASETS),
    "sensors": (sensors, DATASETS),
    "large": (large, LARGE_DATASETS),
    "withheld": (withheld, DATASETS),
}


def main() -> None:
    chosen = command_line(__doc__, TRIALS).parse_args()
    for trial, runs in measured(TRIALS, chosen):
        if chosen.docs and trial == "site":
            fill(DOCS / "accuracy.md", {trial: summary(runs)})


if __name__ == "__main__":
    main()
