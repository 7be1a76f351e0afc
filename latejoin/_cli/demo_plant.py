"""The demo's synthetic plants: three that have met faults, and a late one that mostly runs well."""

from dataclasses import replace

import numpy as np
import pandas as pd

from latejoin_core.evaluation.datasets import Dataset, Shares, Split, deal, welds
from latejoin_core.evaluation.partitions import repartitioned
from latejoin_core.randomness import stream

HEALTHY = "new-clean"  # a new tool on a clean surface
HEALTHY_RECORDS, KNOWN_FAULT, NEW_FAULT = 200, 2, 6  # of each class, in the late plant's pool
FEATURES, APART = 40, 2.5  # the classes are easier to tell apart than in the study
SHARES = Shares(site=12, pool_old=HEALTHY_RECORDS, pool_new=NEW_FAULT, test=10)
DISTANCE = 0.5  # of each site from the nominal machine
# Times that: of the differences between classes, and in each feature's deviation within a class.
MACHINE, SENSOR, CLASS = 0.3, 1.0, 0.2


def synthetic_plants(late: tuple[str, ...], by: str, seed: int) -> Split:
    """Welds, of which only the late plant has the classes `late`."""
    data = replace(
        welds(3 * SHARES.site + SHARES.pool_old + SHARES.test, FEATURES, APART), late=late
    )
    split = repartitioned(deal(data, SHARES, seed), data.label, by, seed)
    labels = split.pool[data.label]
    kept = labels.isin([HEALTHY, *late]) | (labels.groupby(labels).cumcount() < KNOWN_FAULT)
    split = replace(split, pool=split.pool[kept].reset_index(drop=True))
    return _with_differing_sites(data, split, seed)


def _with_differing_sites(data: Dataset, split: Split, seed: int) -> Split:
    """Each site's machine runs otherwise, its sensors read off, and so does each condition."""
    features = data.table.select_dtypes("number").columns
    grouped = data.table.groupby(data.label)[features]
    deviations, classes = grouped.std().mean().to_numpy(), list(grouped.groups)
    contrasts = (grouped.mean() - data.table[features].mean()).to_numpy() / deviations

    def moved(table: pd.DataFrame, site: str) -> pd.DataFrame:
        random = stream(seed, "synthetic site", site)
        offsets = MACHINE * random.normal(size=len(classes)) @ contrasts
        offsets += SENSOR * random.normal(size=len(features))
        offsets = offsets + CLASS * random.normal(size=(len(classes), len(features)))
        own = offsets[pd.Index(classes).get_indexer(table[data.label])] * DISTANCE * deviations
        shifted = np.round(table[features] + own, 4)
        return pd.concat([table.drop(columns=features), shifted], axis=1)

    sites = {name: moved(table, name) for name, table in split.sites.items()}
    return Split(sites, moved(split.pool, "late"), moved(split.test, "late"))
