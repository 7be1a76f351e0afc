"""How high the novelty scores of familiar records run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from latejoin_core.models.parts import Marginal, Members, Parts, renumbered
from latejoin_core.packing import Array, check, check_shape

LEVELS = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.975, 0.99, 0.999)
MOST_QUANTILES = 96  # for one class; more would not move a threshold


@dataclass(frozen=True)
class ScoreQuantiles:
    """Quantiles at several levels, so that the threshold can move without retraining."""

    kind: ClassVar[str] = "thresholds"

    levels: Array
    scores: Array

    def __post_init__(self) -> None:
        check_shape("levels", self.levels, None)
        check_shape("scores", self.scores, len(self.levels))
        check(len(self.levels) and (np.diff(self.levels) > 0).all(), "the levels do not rise")
        check((np.diff(self.scores) >= 0).all(), "the quantiles fall")

    def at(self, level: float) -> float:
        return float(np.interp(level, self.levels, self.scores))

    def check_fit(self, features: int, classes: int, parts: Parts) -> None:
        """They suit any model."""

    def disclosure(self) -> dict[str, str]:
        return {"thresholds": "quantiles of the familiar records' novelty scores"}

    def marginal(self, marginal: Marginal) -> "ScoreQuantiles":
        return self

    def regrouped(self, members: Members, parts: Parts) -> "ScoreQuantiles":
        return self


def quantile_levels(quantile: float) -> np.ndarray:
    return np.union1d(LEVELS, [quantile])


def score_quantiles(scores: np.ndarray, quantile: float) -> ScoreQuantiles:
    """One site's term of τ in equation 2, at `quantile` and at the standard levels."""
    levels = quantile_levels(quantile)
    return ScoreQuantiles(levels, np.quantile(scores, levels))


def rank_edges(records: int) -> np.ndarray:
    """Runs of falling scores that one quantile each stands for: shortest among the highest."""
    if records <= MOST_QUANTILES:
        return np.arange(records + 1)
    return np.unique(np.ceil(records * np.linspace(0, 1, MOST_QUANTILES + 1) ** 3).astype(np.int64))


@dataclass(frozen=True)
class HeldOutScores:
    """Each class's quantiles of novelty, on records that the scoring model had not seen."""

    kind: ClassVar[str] = "held_out"

    scores: Array  # (quantiles,)
    classes: Array  # (quantiles,) the class of each
    weights: Array  # (quantiles,) the records that each stands for

    def __post_init__(self) -> None:
        check_shape("scores", self.scores, None)
        check_shape("classes", self.classes, len(self.scores))
        check_shape("weights", self.weights, len(self.scores))
        check(self.classes.dtype.kind == "i", "the scores' classes are not whole numbers")
        positive = len(self.scores) and (self.scores > 0).all() and (self.weights > 0).all()
        check(positive, "the held-out scores are missing or not positive")

    @classmethod
    def of(cls, scores: np.ndarray, labels: np.ndarray) -> "HeldOutScores":
        parts = []
        for label in np.unique(labels):
            falling = np.sort(scores[labels == label])[::-1]
            edges = rank_edges(len(falling))
            middles = falling[(edges[:-1] + edges[1:]) // 2]
            classes = np.full(len(middles), label, dtype=np.int64)
            parts.append(cls(np.maximum(middles, 1e-30), classes, np.diff(edges)))
        return cls.joined(parts)

    @classmethod
    def joined(cls, parts: Sequence["HeldOutScores"]) -> "HeldOutScores":
        return cls(
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.weights for part in parts]),
        )

    def check_fit(self, features: int, classes: int, parts: Parts) -> None:
        check(set(self.classes) <= set(range(classes)), "a score has no class")

    def disclosure(self) -> dict[str, str]:
        meaning = "sorted novelty scores of each class's records, with no link to any record"
        return {"held-out scores": meaning}

    def marginal(self, marginal: Marginal) -> "HeldOutScores":
        return self

    def regrouped(self, members: Members, parts: Parts) -> "HeldOutScores":
        rows, classes = renumbered(self.classes, members)
        return HeldOutScores(self.scores[rows], classes, self.weights[rows])

    def scaled(self, factor: np.ndarray | float) -> "HeldOutScores":
        return replace(self, scores=self.scores * factor)

    def quantiles(self, quantile: float) -> ScoreQuantiles:
        """A fresh record falls below the k-th of n held-out scores with probability k / (n + 1)."""
        order, levels = np.argsort(self.scores), quantile_levels(quantile)
        weights = self.weights[order]
        ranks = np.cumsum(weights) - (weights - 1) / 2
        scores = np.interp(levels * (weights.sum() + 1), ranks, self.scores[order])
        return ScoreQuantiles(levels, np.maximum.accumulate(scores))
