"""`latejoin predict` as a whole process, and `Bundle.predict` on one record."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import latejoin
from benchmarks.speed import measuring
from benchmarks.speed.measuring import Row, processor_seconds, side_by_side
from benchmarks.speed.synthetic import plant, saved

PANDAS_ALONE = """
import numpy as np, pandas as pd
count, random = len(pd.read_csv("records.csv")), np.random.default_rng(0)
scores = {"confidence": random.random(count), "novelty": random.random(count)}
result = pd.DataFrame({"prediction": "known-0", **scores, "unfamiliar": False, "filled": 0})
result.to_csv("baseline.csv", index=False)
"""
PREDICT = ("predict", "base.bundle", "records.csv", "--out", "predictions.csv")


def _prepare(folder: Path, records: int) -> None:
    sites = [plant(300, 50, seed) for seed in range(3)]
    latejoin.federate(sites, engine="inprocess").save(folder / "base.bundle")
    saved(plant(records, 50, seed=9).drop(columns="label"), folder / "records.csv")


def small_prediction(folder: Path) -> Iterator[Row]:
    _prepare(folder, 1000)
    ours, pandas = side_by_side(
        11,
        lambda: measuring.latejoin(folder, *PREDICT).seconds,
        lambda: measuring.python(folder, "-c", "import pandas").seconds,
    )
    yield Row(
        "`predict`, 1,000 × 50",
        f"{ours:.2f} s",
        f"`import pandas`, {pandas:.2f} s",
        f"{ours / pandas:.2f} times",
    )


def large_prediction(folder: Path) -> Iterator[Row]:
    _prepare(folder, 1_000_000)
    yield measuring.compared(
        3,
        "`predict`, 1,000,000 × 50",
        partial(measuring.latejoin, folder, *PREDICT),
        "pandas reading and writing",
        partial(measuring.python, folder, "-c", PANDAS_ALONE),
    )


def one_record(folder: Path) -> Iterator[Row]:
    sites = [plant(300, 50, seed) for seed in range(3)]
    base = latejoin.federate(sites, healthy="known-0", engine="inprocess")
    pool = plant(600, 50, seed=7, novel=(0.15,))
    pool[base.features] += 3  # a site that differs
    layered = latejoin.onboard(base, pool, label="label").bundle
    if not layered.model.site_centres:
        raise SystemExit(
            "The pool gave the bundle no centres of its own, so there are none to time."
        )
    records, labels = sites[0].drop(columns="label"), sites[0].label
    for kind, table in {"a DataFrame": records, "an array": records.to_numpy()}.items():
        models = base, layered, LinearDiscriminantAnalysis().fit(table, labels)
        calls = (partial(one.predict, table[:1]) for one in models)
        *ours, lda = side_by_side(41, *(partial(processor_seconds, one, 50) for one in calls))
        for name, seconds in zip(("base bundle", "at a site that differs"), ours, strict=True):
            yield Row(
                f"`Bundle.predict`, one record as {kind}, {name}",
                f"{1000 * seconds:.2f} ms of processor time",
                f"scikit-learn's LDA, {1000 * lda:.2f} ms",
                f"{seconds / lda:.2f} times",
            )
