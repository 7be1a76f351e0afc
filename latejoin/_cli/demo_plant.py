"""The demo's synthetic plants: three that have met faults, and a late one that mostly runs well."""

from dataclasses import replace

from latejoin_core.evaluation.datasets import Dataset, Shares, Split, deal, welds

HEALTHY = "new-clean"  # a new tool on a clean surface
HEALTHY_RECORDS, KNOWN_FAULT, NEW_FAULT = 150, 2, 6  # of each class, in the late plant's pool
SHARES = Shares(site=6, pool_old=HEALTHY_RECORDS, pool_new=NEW_FAULT, test=10)


def mostly_healthy(data: Dataset, seed: int) -> Split:
    """`data` is the synthetic welds, and says which classes are late."""
    plenty = welds(3 * SHARES.site + SHARES.pool_old + SHARES.test).table
    split = deal(replace(data, table=plenty), SHARES, seed)
    labels = split.pool[data.label]
    kept = labels.isin([HEALTHY, *data.late]) | (labels.groupby(labels).cumcount() < KNOWN_FAULT)
    return replace(split, pool=split.pool[kept].reset_index(drop=True))
