"""Making synthetic sites differ, as machines and their sensors do."""

import numpy as np
import pandas as pd

from latejoin_core.evaluation.datasets import Dataset, Split
from latejoin_core.randomness import stream

# How far a site is from the nominal machine. The late one is far enough for onboarding to ask.
ESTABLISHED, LATE = 0.5, 1.6
# Times that: of the differences between classes, and in each feature's deviation within a class.
MACHINE, SENSOR, CLASS = 0.3, 1.0, 0.2


def with_differing_sites(data: Dataset, split: Split, seed: int) -> Split:
    """Each site's machine runs otherwise, its sensors read off, and so does each condition."""
    features = data.table.select_dtypes("number").columns
    grouped = data.table.groupby(data.label)[features]
    deviations, classes = grouped.std().mean().to_numpy(), list(grouped.groups)
    contrasts = (grouped.mean() - data.table[features].mean()).to_numpy() / deviations

    def moved(table: pd.DataFrame, site: str, distance: float) -> pd.DataFrame:
        random = stream(seed, "synthetic site", site)
        offsets = MACHINE * random.normal(size=len(classes)) @ contrasts
        offsets += SENSOR * random.normal(size=len(features))
        offsets = offsets + CLASS * random.normal(size=(len(classes), len(features)))
        own = offsets[pd.Index(classes).get_indexer(table[data.label])] * distance * deviations
        shifted = np.round(table[features] + own, 4)
        return pd.concat([table.drop(columns=features), shifted], axis=1)

    sites = {name: moved(table, name, ESTABLISHED) for name, table in split.sites.items()}
    return Split(sites, moved(split.pool, "late", LATE), moved(split.test, "late", LATE))
