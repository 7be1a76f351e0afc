"""Accuracy where a real late site stands: it differs, lacks sensors, or has only a little to go on.

    python -m benchmarks.field DATA_FOLDER [TRIAL ...]

docs/accuracy.md defines the figures. A pool's label reaches the product only as an answer.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import ExtraTreesClassifier

import latejoin
from benchmarks.datasets import (
    DATASETS,
    LARGE_DATASETS,
    SEEDS,
    TRACKS,
    Dataset,
    Split,
    Track,
    split,
)
from benchmarks.pages import DOCS, fill, markdown
from benchmarks.scoreboard import EVERY_RELEASE, Row, discover, federate, hits
from benchmarks.sites import SITED, split_by_site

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
    pool, test = (part[part.label.isin(case.old)] for part in (case.pool, case.test))
    quiet, home = discover(base, pool, seed), replace(case, test=case.home)
    return {
        "base": accuracy(base, case)["old"],
        **accuracy(alone, case),
        **accuracy(quiet, replace(case, test=test), "quiet"),
        "quiet count": float(quiet.classes == base.classes),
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


TRIALS: dict[str, tuple[Callable[[Any, int], Row], dict[str, Callable[[Path], Any]]]] = {
    "site": (site, SITED),
    "asked": (asked, DATASETS),
    "sensors": (sensors, DATASETS),
    "large": (large, LARGE_DATASETS),
    "withheld": (withheld, DATASETS),
}


def measure(trial: str, name: str, data: Any, seed: int) -> Row:
    warnings.simplefilter("ignore", latejoin.LatejoinWarning)
    return {"Data": name, "seed": seed, **TRIALS[trial][0](data, seed)}


def summary(runs: pd.DataFrame) -> str:
    """Each data set's mean over the seeds, the mean of all, and its standard error over seeds."""
    figures = runs.drop(columns=["Data", "seed"])
    table = figures.groupby(runs.Data, sort=False).mean()
    table.loc["**mean**"], table.loc["±"] = figures.mean(), figures.groupby(runs.seed).mean().sem()
    return markdown(table.map("{:.3f}".format).reset_index())


def means(runs: pd.DataFrame) -> str:
    """The last two rows of `summary`, as one."""
    figures = runs.drop(columns=["Data", "seed"])
    errors = figures.groupby(runs.seed).mean().sem()
    row = {name: f"{figures[name].mean():.3f} ± {errors[name]:.3f}" for name in figures}
    return markdown(pd.DataFrame([row]), words=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("trials", nargs="*", default=list(TRIALS), help=", ".join(TRIALS))
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS[:8])
    parser.add_argument("--docs", action="store_true", help="also rewrite docs/accuracy.md")
    chosen = parser.parse_args()
    for trial in chosen.trials:
        datasets = {name: source(chosen.folder) for name, source in TRIALS[trial][1].items()}
        runs = Parallel(n_jobs=-1)(
            delayed(measure)(trial, name, data, seed)
            for name, data in datasets.items()
            for seed in chosen.seeds
        )
        table = summary(pd.DataFrame(runs))
        print(f"{trial}\n{table}\n", flush=True)
        if chosen.docs and trial == "site":
            fill(DOCS / "accuracy.md", {trial: table})


if __name__ == "__main__":
    main()
