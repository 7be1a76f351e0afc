"""Comparing discovered groups, which have no names, with the true conditions."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sklearn.metrics import adjusted_rand_score

from latejoin._study.trial import Row
from latejoin_core.evaluation.scoring import match_outputs


def majority_names(groups: np.ndarray, truth: np.ndarray) -> list[str]:
    """Section 6.3: each group is the condition that holds most of its members.

    `groups` is negative for a record in none. Of tied conditions the first by name wins.
    """
    members = (sorted(truth[groups == group]) for group in range(groups.max(initial=-1) + 1))
    return [Counter(own).most_common(1)[0][0] for own in members]


def one_to_one_share(groups: np.ndarray, truth: np.ndarray, late: Sequence[str]) -> float:
    """The share of late records that are right when no two groups may have one name."""
    novel = np.isin(truth, late)
    named, truth = groups[novel].astype(str), truth[novel]
    matched = match_outputs(named, truth, set(named[groups[novel] >= 0]), set(late))
    return float(
        np.mean([matched.get(own) == name for own, name in zip(named, truth, strict=True)])
    )


def grouping_outcome(groups: np.ndarray, truth: np.ndarray, late: Sequence[str]) -> Row:
    """Table A2. The adjusted Rand index is taken over the records that are in a group."""
    names, assigned = majority_names(groups, truth), groups >= 0
    return {
        "groups": len(names),
        "one_to_one": sorted(names) == sorted(late),
        "ari": adjusted_rand_score(truth[assigned], groups[assigned]) if names else None,
    }
