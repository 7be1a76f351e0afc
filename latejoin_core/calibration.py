"""How high the novelty scores of familiar records run."""

from dataclasses import dataclass

import numpy as np

from latejoin_core.packing import Array, check, check_shape

LEVELS = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.975, 0.99, 0.999)


@dataclass(frozen=True)
class ScoreQuantiles:
    """Quantiles at several levels, so that the threshold can move without retraining."""

    levels: Array
    scores: Array

    def __post_init__(self) -> None:
        check_shape("levels", self.levels, None)
        check_shape("scores", self.scores, len(self.levels))
        check(len(self.levels) and (np.diff(self.levels) > 0).all(), "the levels do not rise")
        check((np.diff(self.scores) >= 0).all(), "the quantiles fall")

    def at(self, level: float) -> float:
        return float(np.interp(level, self.levels, self.scores))


def quantile_levels(quantile: float) -> np.ndarray:
    return np.union1d(LEVELS, [quantile])


def score_quantiles(scores: np.ndarray, quantile: float) -> ScoreQuantiles:
    """One site's term of τ in equation 2, at `quantile` and at the standard levels."""
    levels = quantile_levels(quantile)
    return ScoreQuantiles(levels, np.quantile(scores, levels))
