"""Bounding how many healthy records raise an alarm, by a fault's name or as unfamiliar.

Each of the two gets half of what the quantile allows (Bonferroni). A fault is named only if its
logit leads the healthy class's by more than it does for that share of healthy records.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import ClassVar

import numpy as np

from latejoin_core.models.calibration import LEVELS, ScoreQuantiles
from latejoin_core.models.parts import Marginal, Members, Parts
from latejoin_core.packing import check


@dataclass(frozen=True)
class HealthyScores:
    """Quantiles over healthy records."""

    kind: ClassVar[str] = "healthy"

    place: int
    leads: ScoreQuantiles  # of the likeliest fault's logit over the healthy class's
    novelty: ScoreQuantiles | None = None  # over the familiar records' median; only a site has it

    @classmethod
    def binormal(cls, place: int, misnamed: int, records: int) -> "HealthyScores":
        """From the count alone. A calibrated log odds that is normal has variance 2·|mean|."""
        deviate = NormalDist().inv_cdf
        apart = deviate(1 - (misnamed + 0.5) / (records + 1))
        leads = 2 * max(apart, 0.5) * (np.array([deviate(level) for level in LEVELS]) - apart)
        return cls(place, ScoreQuantiles(np.array(LEVELS), leads))

    def following(self, places: dict[int, int]) -> "HealthyScores | None":
        return replace(self, place=places[self.place]) if self.place in places else None

    def check_fit(self, features: int, classes: int, parts: Parts) -> None:
        check(0 <= self.place < classes, "the healthy class is none of the model's")

    def regrouped(self, members: Members, parts: Parts) -> "HealthyScores":
        """It is of one of the federation's classes, which keep their places."""
        return self

    def marginal(self, marginal: Marginal) -> "HealthyScores":
        return self

    def disclosure(self) -> dict[str, str]:
        return {}
