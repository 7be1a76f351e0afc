"""The public data sets, and how each track deals them out. docs/accuracy.md gives their sources."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from latejoin_core.evaluation.datasets import digits

SEEDS = (7, 11, 42, 123, 314, 1, 2, 3, 4, 6)
SITES, MOST_TESTED = 3, 40
HYDRAULIC_STATES = ["cooler", "valve", "pump", "accumulator", "stable"]


@dataclass(frozen=True)
class Dataset:
    table: pd.DataFrame  # the features and `label`
    late: tuple[str, ...] = ()  # the classes that arrive late; drawn for each seed if empty


@dataclass(frozen=True)
class Track:
    """Records of each class: at each established site, and in the pool if it is old or new."""

    site: int
    pool_old: int
    pool_new: int
    arrivals: int | None = None  # how many of the late classes come; all if None
    labelled: bool = False
    blocked: bool = False  # test on the last rows of each class, and skip those just before


@dataclass(frozen=True)
class Split:
    """Labelled tables with no record in two of them."""

    sites: list[pd.DataFrame]
    pool: pd.DataFrame
    test: pd.DataFrame
    old: list[str]
    new: list[str]


TRACKS = {
    "few": Track(6, 6, 24),
    "single": Track(6, 6, 24, arrivals=1),
    "rare": Track(12, 30, 12),
    "plenty": Track(30, 30, 100),
    "none": Track(6, 20, 0, arrivals=0),
    "labelled": Track(6, 6, 24, labelled=True),
    "blocked": Track(6, 6, 24, blocked=True),
}


def read(folder: Path, stem: str) -> pd.DataFrame:
    path = folder / f"{stem}.csv.gz"
    if not path.is_file():
        raise SystemExit(f"{path} is missing. docs/accuracy.md says how to make it.")
    return pd.read_csv(path)


def _labelled(stem: str, folder: Path, without: tuple[str, ...] = ()) -> Dataset:
    table = read(folder, stem).drop(columns="batch", errors="ignore")
    return Dataset(table[~table.label.isin(without)].drop_duplicates())


def _hydraulic(state: str, folder: Path) -> Dataset:
    """Each class is a level of pump leakage with a level of `state`. Severe leakage is late."""
    cycles = read(folder, "hydraulic")
    cycles = cycles[cycles.stable == 0]
    labels = "pump" + cycles.pump.astype(str) + f"-{state}" + cycles[state].astype(str)
    table = pd.concat([cycles.drop(columns=HYDRAULIC_STATES), labels.rename("label")], axis=1)
    return Dataset(table, tuple(sorted(labels[cycles.pump == 2].unique())))


DATASETS: dict[str, Callable[[Path], Dataset]] = {
    "hydraulic-cooler": partial(_hydraulic, "cooler"),
    "hydraulic-valve": partial(_hydraulic, "valve"),
    "drive": partial(_labelled, "sensorless_drive"),
    "gas": partial(_labelled, "gas_drift"),
    "plant": partial(_labelled, "tennessee_eastman"),
    "steel": partial(_labelled, "steel_plates", without=("Other_Faults",)),
    "bean": partial(_labelled, "dry_bean"),
}
LARGE_DATASETS: dict[str, Callable[[Path], Dataset]] = {
    **{name: DATASETS[name] for name in ("drive", "plant", "steel", "bean")},
    "pump": partial(_labelled, "pump_loop"),
    "transformer": partial(_labelled, "transformer_gas"),
    **{name: partial(_labelled, name) for name in ("satellite", "segment")},
}
FURTHER_DATASETS: dict[str, Callable[[Path], Dataset]] = {
    "hydraulic-accumulator": partial(_hydraulic, "accumulator"),
    "digits": lambda folder: Dataset(digits().table),
}


def split(data: Dataset, track: Track, seed: int) -> Split:
    """Deal the records out. A class with too few has all its shares cut in proportion."""
    random, labels = np.random.default_rng(seed), data.table.label.to_numpy(dtype=str)
    classes = np.unique(labels).tolist()
    faults = [name for name in classes if name != "normal"]
    late = data.late or random.choice(faults, 2 if len(classes) < 9 else 3, replace=False)
    old = [name for name in classes if name not in late]
    new = random.permutation(late).tolist()[: track.arrivals]
    hands: list[list[int]] = [[] for _ in range(2 + SITES)]
    for name in old + new:
        wanted = [track.pool_old, *[track.site] * SITES] if name in old else [track.pool_new]
        dealt = _deal_class(np.flatnonzero(labels == name), np.array(wanted), track, random)
        for hand, rows in zip(hands, dealt, strict=False):
            hand.extend(rows)
    test, pool, *sites = (
        data.table.iloc[random.permutation(hand)].reset_index(drop=True) for hand in hands
    )
    return Split(sites, pool, test, old, new)


def _deal_class(
    rows: np.ndarray, wanted: np.ndarray, track: Track, random: np.random.Generator
) -> list[np.ndarray]:
    """The test's rows, the pool's, and then each site's."""
    tested = min(MOST_TESTED, len(rows) // 3)
    if track.blocked:
        earlier = rows[: len(rows) - tested - tested // 4]
        rows = np.concatenate([rows[-tested:], random.permutation(earlier)])
    else:
        rows = random.permutation(rows)
    shares = np.minimum(wanted, wanted * (len(rows) - tested) // wanted.sum())
    return np.split(rows, np.cumsum([tested, *shares]))[:-1]
