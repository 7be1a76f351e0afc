"""The demo's synthetic plants: three that have met faults, and a late one that mostly runs well."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from latejoin._plant.plant import Plant
from latejoin_core.evaluation.datasets import Dataset, Shares, Split, deal, welds
from latejoin_core.evaluation.partitions import repartitioned
from latejoin_core.preparation import NONE
from latejoin_core.randomness import stream
from latejoin_core.storage.bundle import Bundle

HEALTHY = "new-clean"  # a new tool on a clean surface
HEALTHY_RECORDS, KNOWN_FAULT, NEW_FAULT = 200, 2, 6  # of each class, in the late plant's pool
FEATURES, APART = 40, 2.5  # the classes are easier to tell apart than in the study
SHARES = Shares(site=12, pool_old=HEALTHY_RECORDS, pool_new=NEW_FAULT, test=10)
DISTANCE = 0.5  # of each site from the nominal machine
# Times that: of the differences between classes, and in each feature's deviation within a class.
MACHINE, SENSOR, CLASS = 0.3, 1.0, 0.2

HOURS = 21 * 24  # of each welding cell's records
HEALTHY_HOURS = 10 * 24  # the first of them, which the maintenance log calls healthy
# Each cell's condition, and how far it has gone at so many days before now.
CELLS: dict[str, tuple[str, dict[float, float]]] = {
    "Cell 1": (HEALTHY, {0: 0}),
    "Cell 2": ("worn-clean", {-5: 0, -2: 1}),
    "Cell 3": ("damaged-clean", {-1.01: 0, -1: 1}),
    "Cell 4": ("new-contaminated", {-8.01: 0, -8: 1, -7: 1, -6.99: 0}),
}


def synthetic_plants(late: tuple[str, ...], by: str, seed: int) -> Split:
    """Welds, of which only the late plant has the classes `late`."""
    data = replace(_welds(), late=late)
    split = repartitioned(deal(data, SHARES, seed), data.label, by, seed)
    labels = split.pool[data.label]
    kept = labels.isin([HEALTHY, *late]) | (labels.groupby(labels).cumcount() < KNOWN_FAULT)
    split = replace(split, pool=split.pool[kept].reset_index(drop=True))
    sites = {name: _at_site(data, table, name, seed) for name, table in split.sites.items()}
    pool = _at_site(data, split.pool, "late", seed)
    return Split(sites, pool, _at_site(data, split.test, "late", seed))


def plant_of_cells(folder: Path, base: Bundle, seed: int) -> None:
    """The late plant's folder, with three weeks of four welding cells that end at this hour."""
    data = _welds()
    late = _at_site(data, data.table, "late", seed).set_index(data.label).select_dtypes("number")
    means = late.groupby(level=0).mean()
    residuals = stream(seed, "cells").permutation(late - means.loc[late.index])
    times = pd.date_range(end=pd.Timestamp.now().floor("h"), periods=HOURS, freq="h")
    days = np.arange(1 - HOURS, 1) / 24
    cells = []
    for number, (name, (condition, course)) in enumerate(CELLS.items()):
        extents = np.interp(days, list(course), list(course.values()))
        levels = np.outer(1 - extents, means.loc[HEALTHY]) + np.outer(extents, means.loc[condition])
        values = levels + residuals[number * HOURS : (number + 1) * HOURS]
        cells.append(pd.DataFrame(values, columns=late.columns).assign(time=times, cell=name))
    plant = Plant.create(folder, base, time="time", by="cell", synthetic=True)
    plant.add([pd.concat(cells, ignore_index=True)])
    log = {"start": [times[0]], "end": [times[HEALTHY_HOURS]], "condition": [HEALTHY]}
    plant.label(pd.DataFrame(log))


def plant_of_pool(folder: Path, base: Bundle, pool: Path, synthetic: bool) -> None:
    """The late plant's folder, with records that were dealt at random and so have no times."""
    Plant.create(folder, base, time=NONE, by=NONE, synthetic=synthetic).add([pool])


def _welds() -> Dataset:
    return welds(3 * SHARES.site + SHARES.pool_old + SHARES.test, FEATURES, APART)


def _at_site(data: Dataset, table: pd.DataFrame, site: str, seed: int) -> pd.DataFrame:
    """Each site's machine runs otherwise, its sensors read off, and so does each condition."""
    features = data.table.select_dtypes("number").columns
    grouped = data.table.groupby(data.label)[features]
    deviations = grouped.std().mean().to_numpy()
    classes = list(grouped.groups)
    contrasts = (grouped.mean() - data.table[features].mean()).to_numpy() / deviations
    random = stream(seed, "synthetic site", site)
    offsets = MACHINE * random.normal(size=len(classes)) @ contrasts
    offsets += SENSOR * random.normal(size=len(features))
    offsets = offsets + CLASS * random.normal(size=(len(classes), len(features)))
    own = offsets[pd.Index(classes).get_indexer(table[data.label])] * DISTANCE * deviations
    shifted = np.round(table[features] + own, 4)
    return pd.concat([table.drop(columns=features), shifted], axis=1)
