"""How well each group survives when some of the records are left out."""

from collections.abc import Callable

import numpy as np

from latejoin_core.models.tuning import MOST_TRIED

RESAMPLES = 10  # each is a whole regrouping, and the figure is only reported
KEPT_SHARE = 0.8  # leaves a group of five with four


def stability(
    groups: np.ndarray, regroup: Callable[[np.ndarray], np.ndarray], random: np.random.Generator
) -> list[float]:
    """Each group's mean Jaccard overlap with its best match among the groups of a resample.

    `groups` is negative for a record in none. `regroup` groups the records at given positions.
    """
    count = int(groups.max(initial=-1)) + 1
    if not count:
        return []
    kept = min(int(np.ceil(KEPT_SHARE * len(groups))), MOST_TRIED)
    overlaps = np.zeros(count)
    for _ in range(RESAMPLES):
        rows = np.sort(random.permutation(len(groups))[:kept])
        again = regroup(rows)
        shared = np.zeros((count + 1, again.max() + 2))
        np.add.at(shared, (groups[rows] + 1, again + 1), 1)
        either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
        overlaps += (shared / np.maximum(either, 1))[1:, 1:].max(axis=1, initial=0)
    return (overlaps / RESAMPLES).tolist()
