"""`latejoin predict`, as a whole process."""

from collections.abc import Iterator
from pathlib import Path

import latejoin
from benchmarks.speed import measuring
from benchmarks.speed.measuring import Row, side_by_side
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
    ours, pandas = side_by_side(
        3,
        lambda: measuring.latejoin(folder, *PREDICT).seconds,
        lambda: measuring.python(folder, "-c", PANDAS_ALONE).seconds,
    )
    yield Row(
        "`predict`, 1,000,000 × 50",
        f"{ours:.1f} s",
        f"pandas reading and writing, {pandas:.1f} s",
        f"{ours / pandas:.2f} times",
    )
