"""Accuracy of the whole job on public data, through the public interface alone.

    python -m benchmarks.scoreboard DATA_FOLDER                  # every track
    python -m benchmarks.scoreboard DATA_FOLDER --part ablation  # or `chain`, or `narrow`

docs/accuracy.md defines the figures. No label of a pool reaches the product unless a row says so.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score

import latejoin
from benchmarks.datasets import DATASETS, FURTHER_DATASETS, SEEDS, TRACKS, Dataset, Split, split
from benchmarks.pages import DOCS, fill, markdown
from latejoin_core.evaluation.scoring import match_outputs

Row = dict[str, Any]
METHODS = ["adaptive", "paper"]
EVERY_RELEASE = "moments,prototypes,fisher"
BINS = 10
DRAWS = 4  # of the classes in a narrow pool, for each seed


def federate(case: Split, seed: int, **settings: Any) -> latejoin.Bundle:
    return latejoin.federate(case.sites, engine="inprocess", seed=seed, **settings)


def discover(
    base: latejoin.Bundle, pool: pd.DataFrame, seed: int, **options: Any
) -> latejoin.Bundle:
    return latejoin.onboard(base, pool.drop(columns="label"), seed=seed, **options).bundle


def hits(judged: pd.DataFrame, case: Split) -> np.ndarray:
    """Added classes and provisional groups are paired one to one with the late classes.

    So splitting and merging both cost.
    """
    truth = case.test.label.to_numpy(dtype=object)
    predicted = judged.prediction.to_numpy(dtype=object)
    groups = judged.group.astype(object).fillna("").to_numpy()
    placed = np.where((groups != "") & np.isin(truth, case.new), groups, predicted)
    names = match_outputs(placed, truth, set(placed) - set(case.old), case.new)
    renamed = [name if name in case.old else names.get(name) for name in placed]
    return np.array(renamed, dtype=object) == truth


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over bins of equal width."""
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / len(correct))


def figures(case: Split, base: latejoin.Bundle, expanded: latejoin.Bundle) -> Row:
    test, old = case.test.drop(columns="label"), case.test.label.isin(case.old).to_numpy()
    before, after = base.predict(test), expanded.predict(test)
    was, now = hits(before, case), hits(after, case)
    named = hits(after.assign(group=""), case)  # a provisional group has no confidence
    late = bool(case.new)
    return {
        "base": was[old].mean(),
        "old": now[old].mean(),
        "new": now[~old].mean() if late else np.nan,
        "count": float(len(expanded.classes) == len(case.old) + len(case.new)),
        "auroc": roc_auc_score(~old, before.novelty) if late else np.nan,
        "recall": before.unfamiliar[~old].mean() if late else np.nan,
        "accept": 1 - before.unfamiliar[old].mean(),
        "ECE before": calibration_error(before.confidence.to_numpy()[old], was[old]),
        "ECE after": calibration_error(after.confidence.to_numpy(), named),
    }


def tracks(data: Dataset, seed: int, chosen: argparse.Namespace) -> Iterator[Row]:
    for name in chosen.track:
        case = split(data, TRACKS[name], seed)
        for method in chosen.method:
            base = federate(case, seed, method=method)
            if TRACKS[name].labelled:
                expanded = latejoin.onboard(base, case.pool, label="label", seed=seed).bundle
            else:
                expanded = discover(base, case.pool, seed)
            yield {"Track": f"`{name}`", "Method": method, **figures(case, base, expanded)}


def ablation(data: Dataset, seed: int, chosen: argparse.Namespace) -> Iterator[Row]:
    """On `few`: what each part adds, and what an engineer's knowledge adds."""
    case = split(data, TRACKS["few"], seed)
    full, pool = federate(case, seed), case.pool
    two = pool.label.isin(case.new) & (pool.groupby("label").cumcount() < 2)
    steered = pool.assign(label=pool.label.where(two, ""))
    for name, expanded in {
        "Default": discover(full, pool, seed),
        "Two labels for each new class": latejoin.onboard(full, steered, "label", seed=seed).bundle,
        "`--groups` at the true count": discover(full, pool, seed, groups=len(case.new)),
        "`--memory dual`": discover(full, pool, seed, memory="dual"),
    }.items():
        yield {"Case": name, **figures(case, full, expanded)}
    light = federate(case, seed, statistics_only=True)
    yield {"Case": "Statistics only", **figures(case, light, discover(light, pool, seed))}


def chain(data: Dataset, seed: int, chosen: argparse.Namespace) -> Iterator[Row]:
    """Three late sites in a row. Each has 24 records of a new class, and 6 of each before it."""
    faults = sorted(set(data.table.label) - {"normal"})
    late = data.late or tuple(np.random.default_rng(seed).choice(faults, 3, replace=False))
    case = split(replace(data, late=late), replace(TRACKS["few"], pool_old=18, pool_new=36), seed)
    base = bundle = federate(case, seed)
    places = case.pool.groupby("label").cumcount()
    for turn, arrival in enumerate(case.new[:3]):
        starts = dict.fromkeys(case.old, 6 * turn)
        starts |= {name: 18 + 6 * (turn - came) for came, name in enumerate(case.new[:turn])}
        seen = (places - case.pool.label.map(starts)).between(0, 5)
        pool = case.pool[seen | ((case.pool.label == arrival) & (places < 24))]
        parent, bundle, so_far = bundle, discover(bundle, pool, seed), case.new[: turn + 1]
        test = case.test[case.test.label.isin(case.old + so_far)]
        scored = figures(replace(case, test=test, new=so_far), base, bundle)
        added = len(bundle.classes) - len(parent.classes)
        yield {
            "Case": f"Site {turn + 1}",
            **{name: scored[name] for name in ("base", "old", "new")},
            "added none": float(added == 0),
            "added one": float(added == 1),
            "added more": float(added > 1),
        }


def narrow(data: Dataset, seed: int, chosen: argparse.Namespace) -> Iterator[Row]:
    """On `none`: pools of only one or two known classes, without and with their test records."""
    case, random = split(data, TRACKS["none"], seed), np.random.default_rng(seed)
    base = federate(case, seed)
    pools = {"small": case.pool, "large": pd.concat([case.pool, case.test], ignore_index=True)}
    for name, count in (("One class", 1), ("Two classes", 2)):
        for _ in range(DRAWS):
            present = random.choice(case.old, count, replace=False)
            row: Row = {"Case": name}
            for size, pool in pools.items():
                expanded = discover(base, pool[pool.label.isin(present)], seed)
                row[f"{size} pool"] = float(len(expanded.classes) > len(base.classes))
            yield row


PARTS: dict[str, Callable[[Dataset, int, argparse.Namespace], Iterator[Row]]] = {
    "tracks": tracks,
    "ablation": ablation,
    "chain": chain,
    "narrow": narrow,
}


def measure(name: str, data: Dataset, seed: int, chosen: argparse.Namespace) -> list[Row]:
    warnings.simplefilter("ignore", latejoin.LatejoinWarning)
    return [row | {"Data": name, "seed": seed} for row in PARTS[chosen.part](data, seed, chosen)]


def summary(runs: pd.DataFrame, by: list[str]) -> str:
    """Means, and the standard error of `new` over the seeds."""
    means = runs.groupby(by, sort=False).mean(numeric_only=True).drop(columns="seed")
    if "new" in means:
        error = runs.groupby([*by, "seed"]).new.mean().groupby(by).sem()
        means.insert(means.columns.get_loc("new") + 1, "±", error)
    cells = means.map(lambda figure: "" if np.isnan(figure) else f"{figure:.3f}")
    return markdown(cells.reset_index(), words=len(by))


def main() -> None:
    known = DATASETS | FURTHER_DATASETS
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=PARTS, default="tracks")
    parser.add_argument("--track", nargs="+", choices=TRACKS, default=list(TRACKS))
    parser.add_argument("--method", nargs="+", choices=METHODS, default=METHODS[:1])
    parser.add_argument("--data", nargs="+", choices=known, default=list(DATASETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--by-data", action="store_true", help="a row for each data set")
    parser.add_argument("--docs", action="store_true", help="also rewrite docs/accuracy.md")
    chosen = parser.parse_args()
    narrowing = ("part", "track", "method", "data", "seeds", "by_data")
    if chosen.docs and any(vars(chosen)[name] != parser.get_default(name) for name in narrowing):
        parser.error("--docs goes with no other option")
    datasets = {name: known[name](chosen.folder) for name in chosen.data}
    parts = Parallel(n_jobs=-1)(
        delayed(measure)(name, data, seed, chosen)
        for name, data in datasets.items()
        for seed in chosen.seeds
    )
    runs = pd.DataFrame(row for part in parts for row in part)
    by = ["Track", "Method"] if chosen.part == "tracks" else ["Case"]
    tables = {chosen.part: summary(runs, [*by, "Data"] if chosen.by_data else by)}
    print(tables[chosen.part])
    if chosen.docs:
        fill(DOCS / "accuracy.md", tables)


if __name__ == "__main__":
    main()
