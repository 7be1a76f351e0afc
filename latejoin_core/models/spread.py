"""How much each feature varies in one class. The moments have only the variance pooled over all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.moment_sums import ROUNDING
from latejoin_core.models.parts import Marginal, Members, Parts
from latejoin_core.packing import Array, check, check_shape


@dataclass(frozen=True)
class Spread:
    """In the scaled inputs. As a part of a model, it is that of the federation's healthy class."""

    kind: ClassVar[str] = "spread"

    place: int
    records: int
    mean: Array
    variances: Array  # 0 for a feature that never moved

    def __post_init__(self) -> None:
        check_shape("a class's mean", self.mean, None)
        check_shape("a class's variances", self.variances, len(self.mean))
        check(self.records > 0 and (self.variances >= 0).all(), "a class's spread is negative")

    @classmethod
    def of(cls, place: int, inputs: np.ndarray) -> "Spread":
        return cls(place, len(inputs), inputs.mean(axis=0), inputs.var(axis=0))

    @classmethod
    def from_sums(
        cls, place: int, records: int, mean: np.ndarray, squares: np.ndarray, freedom: int
    ) -> "Spread":
        """`squares` is Σx², which holds so many degrees of `freedom` about the mean."""
        scatter = squares - records * np.square(mean)
        has_moved = scatter > ROUNDING * (squares + records)
        return cls(place, records, mean, np.where(has_moved, scatter / freedom, 0))

    @classmethod
    def pooled(cls, spreads: Sequence["Spread"]) -> "Spread":
        """Of all their records together, by the law of total variance."""
        counts = np.array([each.records for each in spreads])
        means = np.array([each.mean for each in spreads])
        mean = counts @ means / counts.sum()
        squares = np.array([each.variances for each in spreads]) + np.square(means - mean)
        return cls(spreads[0].place, int(counts.sum()), mean, counts @ squares / counts.sum())

    def variances_or(self, usual: np.ndarray) -> np.ndarray:
        """With the usual variance for a feature that never moved."""
        return np.where(self.variances > np.finfo(float).eps * usual, self.variances, usual)

    def within(self, fleet: Gaussian) -> "Spread":
        """With the records that have joined its class since, which vary as all classes do."""
        total = int(fleet.moments.counts[self.place])
        joined = total - self.records
        if joined <= 0:
            return self
        mean = (total * fleet.moments.means[self.place] - self.records * self.mean) / joined
        return Spread.pooled([self, Spread(self.place, joined, mean, fleet.covariance.diagonal())])

    def check_fit(self, features: int, classes: int, parts: Parts) -> None:
        check(0 <= self.place < classes, "a spread has no class")
        check_shape("a class's mean", self.mean, features)

    def regrouped(self, members: Members, parts: Parts) -> "Spread | None":
        heirs = (place for place, own in enumerate(members) if self.place in own)
        return next((replace(self, place=place) for place in heirs), None)

    def marginal(self, marginal: Marginal) -> "Spread":
        kept = marginal.kept
        return replace(self, mean=self.mean[kept], variances=self.variances[kept])

    def disclosure(self) -> dict[str, str]:
        return {"healthy spread": "roughly how much each feature varies in healthy records"}


def with_drift(own: np.ndarray, records: int, fleet: np.ndarray) -> np.ndarray:
    """A site's variances, with the fleet's counted as one more record.

    What differs between sites also moves in time, which a short stretch does not show. They are
    doubled at most, so that a reading 20 deviations out is still extreme.
    """
    return np.clip(own + (fleet - own) / (records + 1), own, 2 * own)


def to_powers_of_two(variances: np.ndarray) -> np.ndarray:
    """Each at the nearest one, which moves a deviation by a fifth at most. Zero stays zero."""
    fractions, exponents = np.frexp(variances * np.sqrt(2))
    return np.ldexp(np.sign(fractions), exponents - 1)
