"""`latejoin monitor` on a million rows, beside `predict` on the same file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import latejoin
from benchmarks.speed.measuring import Row, processor_seconds, side_by_side
from benchmarks.speed.synthetic import plant, saved

RECORDS, MACHINES, STRETCH = 1_000_000, 10, 200
DATES = {"ISO dates": "%Y-%m-%d %H:%M:%S", "dates with AM and PM": "%m/%d/%Y %I:%M:%S %p"}


def _log() -> pd.DataFrame:
    """Interleaved machines, each of which changes its condition every STRETCH records."""
    table = plant(RECORDS, 50, seed=9).sort_values("label").drop(columns="label")
    stretches = np.random.default_rng(0).permutation(np.arange(RECORDS).reshape(-1, STRETCH))
    rows = np.arange(RECORDS)
    return table.iloc[stretches.reshape(MACHINES, -1).T.ravel()].assign(
        machine=np.char.add("pump ", (rows % MACHINES).astype(str)),
        time=pd.Timestamp("2025-01-01") + pd.to_timedelta(rows // MACHINES, "min"),
    )


def long_log(folder: Path) -> Iterator[Row]:
    sites = [plant(300, 50, seed) for seed in range(3)]
    bundle = latejoin.federate(sites, healthy="known-0", engine="inprocess")
    log, path = _log(), folder / "log.csv"
    for name, pattern in DATES.items():
        saved(log.assign(time=log.time.dt.strftime(pattern)), path)
        ours, plain = side_by_side(
            3,
            lambda: processor_seconds(lambda: latejoin.monitor(bundle, path, by="machine")),
            lambda: processor_seconds(lambda: bundle.predict(path)),
        )
        yield Row(
            f"`latejoin.monitor`, 1,000,000 × 50, {name}",
            f"{ours:.1f} s of processor time",
            f"`Bundle.predict`, {plain:.1f} s",
            f"{ours / plain:.2f} times",
        )
