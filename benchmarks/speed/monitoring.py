"""`latejoin monitor` on a million rows, with a healthy history, beside `predict`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import latejoin
from benchmarks.speed import measuring
from benchmarks.speed.measuring import Row
from benchmarks.speed.synthetic import plant, saved

RECORDS, MACHINES, STRETCH = 1_000_000, 10, 200
DATES = {"ISO dates": "%Y-%m-%d %H:%M:%S", "dates with AM and PM": "%m/%d/%Y %I:%M:%S %p"}


def _on_machines(table: pd.DataFrame, start: str) -> pd.DataFrame:
    """The machines take turns, and each has a record a minute."""
    rows = np.arange(len(table))
    return table.assign(
        machine=np.char.add("pump ", (rows % MACHINES).astype(str)),
        time=pd.Timestamp(start) + pd.to_timedelta(rows // MACHINES, "min"),
    )


def _log() -> pd.DataFrame:
    """Each machine changes its condition every STRETCH records."""
    table = plant(RECORDS, 50, seed=9).sort_values("label").drop(columns="label")
    stretches = np.random.default_rng(0).permutation(np.arange(RECORDS).reshape(-1, STRETCH))
    return _on_machines(table.iloc[stretches.reshape(MACHINES, -1).T.ravel()], "2025-01-01")


def _bundle_with_histories() -> latejoin.Bundle:
    sites = [plant(300, 50, seed) for seed in range(3)]
    base = latejoin.federate(sites, healthy="known-0", engine="inprocess")
    healthy = plant(60_000, 50, seed=8).query("label == 'known-0'")
    pool = _on_machines(healthy, "2024-12-31")
    bundle = latejoin.onboard(base, pool, "label", by="machine").bundle
    if not bundle.model.site.histories:
        raise SystemExit("The pool gave the bundle no healthy history, so there is none to time.")
    return bundle


def long_log(folder: Path) -> Iterator[Row]:
    _bundle_with_histories().save(folder / "site.bundle")
    log = _log()
    arguments = ("site.bundle", "log.csv", "--out", "out.csv")
    monitor = ("-m", "latejoin", "monitor", *arguments, "--by", "machine")
    for name, pattern in DATES.items():
        saved(log.assign(time=log.time.dt.strftime(pattern)), folder / "log.csv")
        yield measuring.compared(
            3,
            f"`monitor`, 1,000,000 × 50, {name}",
            partial(measuring.python, folder, *monitor, statuses=(0, 1)),
            "`predict`",
            partial(measuring.latejoin, folder, "predict", *arguments),
        )
