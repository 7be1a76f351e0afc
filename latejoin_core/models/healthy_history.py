"""What a machine's healthy records showed over time, as summaries in measured units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from latejoin_core.packing import Array, check, check_shape


@dataclass(frozen=True)
class Variation:
    """How healthy records vary about their level. A sensor that gave no readings has zeros."""

    records: int
    covariance: Array  # of single records
    averaged: Array  # of their moving average
    variogram: Array  # half that of the change over a short time
    limits: Array  # (2,) of the squared distances of a record and of the moving average

    def __post_init__(self) -> None:
        width = len(self.covariance)
        for matrix in (self.covariance, self.averaged, self.variogram):
            check_shape("a machine's covariance", matrix, width, width)
        check_shape("a machine's limits", self.limits, 2)
        check(self.records > 0 and (self.limits > 0).all(), "a machine's limit is not positive")

    @classmethod
    def pooled(cls, parts: Sequence["Variation"]) -> "Variation":
        """Each sensor counts only the records of the parts in which it was read."""
        records = np.array([part.records for part in parts])
        readings = records @ [part.measured for part in parts]
        root = np.sqrt(np.maximum(readings, 1))

        def mean(matrices: list[np.ndarray]) -> np.ndarray:
            return np.tensordot(records, matrices, 1) / np.outer(root, root)

        log_limits = np.average([np.log(part.limits) for part in parts], axis=0, weights=records)
        return cls(
            int(records.sum()),
            mean([part.covariance for part in parts]),
            mean([part.averaged for part in parts]),
            mean([part.variogram for part in parts]),
            np.exp(log_limits),
        )

    @property
    def measured(self) -> np.ndarray:
        return self.covariance.diagonal() > 0

    def marginal(self, kept: np.ndarray) -> "Variation":
        cells = np.ix_(kept, kept)
        return replace(
            self,
            covariance=self.covariance[cells],
            averaged=self.averaged[cells],
            variogram=self.variogram[cells],
        )


@dataclass(frozen=True)
class HealthyHistory:
    """One machine's healthy records in one pool. A pool that is read anew replaces its own."""

    machine: str  # "" if no column names machines
    fingerprint: str  # of the pool
    place: int  # of the healthy class
    levels: Array  # (ways of running, features) their means
    counts: Array  # (ways of running,) their records
    longest_runs: Array  # (features,) of equal readings in a row; 0 for a sensor with no readings
    step: float | None  # the usual seconds between records, if they had dates
    variation: Variation | None  # None if the records are too few to show it

    def check_fit(self, features: int, classes: int) -> None:
        check_shape("a machine's levels", self.levels, len(self.counts), features)
        check_shape("a machine's runs", self.longest_runs, features)
        check(len(self.counts) and (self.counts > 0).all(), "a machine's level has no records")
        check(0 <= self.place < classes, "a machine's history has no class")
        check(self.step is None or 0 < self.step < np.inf, "a machine's step is not positive")
        if self.variation:
            check_shape("a machine's covariance", self.variation.covariance, features, features)

    def marginal(self, kept: np.ndarray) -> "HealthyHistory":
        return replace(
            self,
            levels=self.levels.take(kept, axis=1),
            longest_runs=self.longest_runs[kept],
            variation=self.variation and self.variation.marginal(kept),
        )
