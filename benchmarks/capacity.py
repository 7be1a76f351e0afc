"""What each space of the classifier adds, and what the network's and experts' rounds add.

    python -m benchmarks.capacity DATA_FOLDER [spaces | rounds]

docs/accuracy.md defines the figures.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import ExtraTreesClassifier

import latejoin
from benchmarks.datasets import DATASETS, LARGE_DATASETS, TRACKS, Dataset, split
from benchmarks.field import LARGE, accuracy
from benchmarks.pages import markdown
from benchmarks.scoreboard import EVERY_RELEASE, Row, discover, federate, figures
from latejoin_core.methods.adaptive import Adaptive
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.network import Network

SEEDS = (2, 3, 4)  # no constant of the units or of the training was chosen on these
# For each case, what it changes in the settings and in the method's recipe.
ROUNDS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "Default": ({}, {}),
    "One round of the network, not 20": ({"base_rounds": 1}, {}),
    "One round of the experts, of 2 epochs": ({"expert_rounds": 1}, {}),
    "No noise on the network's records": ({}, {"augmented": False}),
    "The least of the experts' scores, not their blend": ({}, {"blended_experts": False}),
}


def spaces(data: Dataset, seed: int) -> Iterator[Row]:
    case = split(data, LARGE, seed)
    base, pooled = federate(case, seed), pd.concat(case.sites)
    centres = base.model.parts[Gaussians]
    for name, model in {
        "The network alone": base.model.deciding_by(Network),
        "Inputs": base.model.with_parts(centres.in_inputs_alone()),
        "Inputs and units: the default": base.model,
    }.items():
        yield {"Case": name, "base": accuracy(replace(base, model=model), case)["old"]}
    forest = ExtraTreesClassifier(random_state=seed).fit(pooled.drop(columns="label"), pooled.label)
    test = case.test[case.test.label.isin(case.old)]
    score = forest.score(test.drop(columns="label"), test.label)
    yield {"Case": "Extra trees on the pooled records", "base": score}


def rounds(data: Dataset, seed: int) -> Iterator[Row]:
    case, whole = split(data, TRACKS["few"], seed), Adaptive.recipe
    quiet = split(data, TRACKS["none"], seed)
    for name, (settings, changes) in ROUNDS.items():
        with patch.object(
            Adaptive, "recipe", lambda *given, c=changes: replace(whole(*given), **c)
        ):
            base = federate(case, seed, withhold=EVERY_RELEASE, **settings)
            row = figures(case, base, discover(base, case.pool, seed))
        yield {"Case": name, **{kind: row[kind] for kind in ("base", "auroc", "old", "new")}}
    base = federate(quiet, seed, withhold=EVERY_RELEASE)
    row = figures(quiet, base, discover(base, quiet.pool, seed))
    yield {"Case": "Default, nothing new", **{kind: row[kind] for kind in ("base", "old", "count")}}


PARTS = {"spaces": (spaces, LARGE_DATASETS), "rounds": (rounds, DATASETS)}


def measure(part: str, name: str, data: Dataset, seed: int) -> list[Row]:
    warnings.simplefilter("ignore", latejoin.LatejoinWarning)
    return [row | {"Data": name} for row in PARTS[part][0](data, seed)]


def summary(part: str, runs: pd.DataFrame) -> str:
    table = runs.groupby("Case", sort=False).mean(numeric_only=True)
    if part == "spaces":
        table = runs.pivot_table("base", "Case", "Data", sort=False).assign(mean=table.base)
    return markdown(table.map("{:.3f}".format, na_action="ignore").fillna("").reset_index())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--jobs", type=int, default=-1)
    chosen = parser.parse_args()
    for part in chosen.parts:
        datasets = {name: source(chosen.folder) for name, source in PARTS[part][1].items()}
        runs = Parallel(n_jobs=chosen.jobs)(
            delayed(measure)(part, name, data, seed)
            for name, data in datasets.items()
            for seed in chosen.seeds
        )
        table = summary(part, pd.DataFrame([row for rows in runs for row in rows]))
        print(f"{part}\n{table}\n", flush=True)


if __name__ == "__main__":
    main()
