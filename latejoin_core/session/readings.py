"""How the model that a site was sent does on its records. Readings ride on the site's replies."""

from dataclasses import dataclass

import numpy as np
from pydantic import FiniteFloat, NonNegativeInt

from latejoin_core.packing import Array, check


@dataclass(frozen=True)
class Confusions:
    """Counts of shape (candidate models, true classes, predicted classes)."""

    held_out: Array | None = None  # of records that the model did not learn from
    others_alone: Array | None = None  # under a model of the other sites' records
    trained: Array | None = None  # of records that it did learn from: no estimate of accuracy

    def __post_init__(self) -> None:
        check(self.held_out is not None or self.trained is not None, "it counts no decisions")
        for counts in self.given:
            check(counts.dtype.kind == "i" and (counts >= 0).all(), "a count is no count")

    @property
    def given(self) -> list[Array]:
        every = self.held_out, self.others_alone, self.trained
        return [counts for counts in every if counts is not None]


@dataclass(frozen=True)
class Readings:
    loss: FiniteFloat | None = None  # the mean over the records that train
    held_back: NonNegativeInt = 0  # records that `validate` keeps from the network
    correct: NonNegativeInt = 0  # of those
    confusions: Confusions | None = None

    def __post_init__(self) -> None:
        check(self.correct <= self.held_back, "it gets more records right than it tried")

    def sums(self, records: int) -> np.ndarray:
        """The loss of so many records, their number, `correct` and `held_back`."""
        if self.loss is None:
            return np.zeros(4)
        return np.array([records * self.loss, records, self.correct, self.held_back])
