"""Counting changed decisions by class and by local support, and how sure a count of harm is."""

import math
from dataclasses import dataclass

import numpy as np

from latejoin_core.errors import InputError

CONFIDENCE = 0.95  # of the one-sided bound on harm
WELL_OBSERVED = 5  # local records; a class with fewer is sparse
GROUPS = ("absent", "sparse", "well-observed", "new", "unknown")


def support_groups(support: np.ndarray) -> np.ndarray:
    """The name of each class's group. NaN stands for support that was not recorded."""
    tests = [support == 0, support < WELL_OBSERVED, support >= WELL_OBSERVED]
    return np.select(tests, GROUPS[:3], "unknown").astype(object)


@dataclass(frozen=True)
class Tally:
    """Counts of records by their true class, each of shape (classes,)."""

    records: np.ndarray
    changed: np.ndarray
    correct: np.ndarray  # before the change
    harmed: np.ndarray  # correct before, incorrect after
    helped: np.ndarray  # incorrect before, correct after

    @classmethod
    def of(cls, truth: np.ndarray, before: np.ndarray, after: np.ndarray, classes: int) -> "Tally":
        """From each record's true class and its two decisions, all numbered alike."""
        was, now = before == truth, after == truth
        chosen = (slice(None), before != after, was, was & ~now, ~was & now)
        return cls(*(np.bincount(truth[rows], minlength=classes) for rows in chosen))

    @property
    def correct_after(self) -> np.ndarray:
        return self.correct - self.harmed + self.helped


def balanced(counts: np.ndarray, records: np.ndarray) -> float:
    """The mean of counts / records over the classes that have records."""
    return float(np.mean(counts[records > 0] / records[records > 0]))


def upper_bound(harmed: int, records: int) -> float:
    """The exact one-sided confidence bound on a share (Clopper and Pearson, 1934)."""
    from scipy.special import betaincinv

    return float(betaincinv(harmed + 1, records - harmed, CONFIDENCE)) if harmed < records else 1.0


def records_needed(most: float) -> int:
    """The fewest records that bring `upper_bound` under `most`, if none of them is harmed."""
    return max(math.ceil(math.log1p(-CONFIDENCE) / math.log1p(-most)), 1) if most < 1 else 1


def check_share(most: object) -> float:
    """A limit on harm, as its user gave it."""
    if isinstance(most, bool) or not isinstance(most, int | float) or not 0 <= most <= 1:
        raise InputError(f"max-harm is a share from 0 to 1, such as 0.05, but is {most!r}.")
    return float(most)
