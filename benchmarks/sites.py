"""Public data sets that were recorded at several sites, and how one of those comes to join late."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.datasets import HYDRAULIC_STATES, SITES, Split, read

OLD_RECORDS, NEW_RECORDS = 12, 24  # of a class at a site
FEWEST_HELD, FEWEST_LATE, FEWEST_CLASSES = 9, 18, 5  # for a site to hold a class, or to take part
MOST_TESTED = 30


@dataclass(frozen=True)
class SiteSplit(Split):
    home: pd.DataFrame  # the established sites' own test records


def _with_sites(stem: str, folder: Path) -> pd.DataFrame:
    return read(folder, stem).rename(columns={"batch": "site"})


def _coolers(folder: Path) -> pd.DataFrame:
    """The cooler's state is the site. A class is a level of pump leakage with one of the valve."""
    cycles = read(folder, "hydraulic")
    cycles = cycles[cycles.stable == 0]
    label = "pump" + cycles.pump.astype(str) + "-valve" + cycles.valve.astype(str)
    site = "cooler" + cycles.cooler.astype(str)
    measured = cycles.drop(columns=HYDRAULIC_STATES)
    return pd.concat([measured, label.rename("label"), site.rename("site")], axis=1)


SITED: dict[str, Callable[[Path], pd.DataFrame]] = {
    "gas": partial(_with_sites, "gas_drift"),
    "hydraulic": _coolers,
    "bearing-loads": partial(_with_sites, "bearing_loads"),
    "bearing-rigs": partial(_with_sites, "bearing_rigs"),
    "motor": partial(_with_sites, "motor_runs"),
    "gestures": partial(_with_sites, "gesture_wearers"),
    "activities": partial(_with_sites, "activity_wearers"),
    "generator": partial(_with_sites, "generator_speeds"),
    "watches": partial(_with_sites, "watch_wearers"),
    "pockets": partial(_with_sites, "phone_wearers"),
}


def split_by_site(table: pd.DataFrame, seed: int) -> SiteSplit:
    """One site joins late. It has new classes, and lacks a quarter of the old ones."""
    random, counts = np.random.default_rng(seed), pd.crosstab(table.site, table.label)
    eligible = counts.index[(counts >= FEWEST_LATE).sum(axis=1) >= FEWEST_CLASSES]
    late, *others = random.permutation(eligible.to_numpy(dtype=str))[: SITES + 1]
    seen = counts.columns[counts.loc[late] >= FEWEST_LATE].to_numpy(dtype=str)
    classes = random.permutation(seen).tolist()
    arrivals = int(np.clip(len(classes) // 3, 1, 3))
    new, rest = classes[:arrivals], classes[arrivals:]
    old = [name for name in rest if counts.loc[others, name].max() >= FEWEST_HELD]
    shares = dict.fromkeys(old, OLD_RECORDS)
    dealt = [_deal(table, site, shares, random) for site in others]
    wanted = dict.fromkeys(old[len(old) // 4 :], OLD_RECORDS) | dict.fromkeys(new, NEW_RECORDS)
    pool, test = _deal(table, late, wanted, random)
    home = pd.concat([tested for _, tested in dealt], ignore_index=True)
    sites = [given for given, _ in dealt]
    return SiteSplit(sites, pool, test, old, new, home)


def _deal(
    table: pd.DataFrame, site: str, wanted: dict[str, int], random: np.random.Generator
) -> list[pd.DataFrame]:
    """A site's records and its test, which is each class's last rows, after a gap."""
    hands: tuple[list[int], list[int]] = [], []
    for name, count in wanted.items():
        rows = np.flatnonzero((table.site == site) & (table.label == name))
        if len(rows) >= FEWEST_HELD:
            tested = min(MOST_TESTED, len(rows) // 3)
            hands[0].extend(random.permutation(rows[: len(rows) - tested - tested // 4])[:count])
            hands[1].extend(rows[-tested:])
    records = table.drop(columns="site")
    return [records.iloc[random.permutation(hand)].reset_index(drop=True) for hand in hands]
