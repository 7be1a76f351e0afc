"""Which decisions no move of the centres can change."""

from collections.abc import Callable

import numpy as np

from latejoin_core.models.symmetric import ROUNDING


def margins(scores: np.ndarray) -> np.ndarray:
    """The winner's lead over the runner-up, (records,); infinite if there is only one class."""
    if scores.shape[1] < 2:
        return np.full(len(scores), np.inf)
    top = np.partition(scores, -2, axis=1)
    return top[:, -1] - top[:, -2]


def score_range(
    score: Callable[[np.ndarray], np.ndarray], squared_distances: np.ndarray, moved: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most that each score can become, both (records, classes).

    A centre that moves by δ changes its distance to any record by at most δ. `score` takes squared
    distances, and each class's score falls with its own. `moved` is δ for each class.
    Both arrays may have a first axis for several spaces.
    """
    distances = np.sqrt(squared_distances)
    return score((distances + moved) ** 2), score(np.maximum(distances - moved, 0) ** 2)


def certified(
    winners: np.ndarray,
    score: Callable[[np.ndarray], np.ndarray],
    squared_distances: np.ndarray,
    moved: np.ndarray,
) -> np.ndarray:
    """(records,) True where the shared margin over every rival exceeds the bound on score change.

    Such a record keeps its class whichever way the centres moved. That does not make it correct.
    """
    lowest, highest = score_range(score, squared_distances, moved)
    own = np.arange(len(winners)), winners
    highest[own] = -np.inf
    return lowest[own] - highest.max(axis=1) > ROUNDING * (1 + np.abs(lowest[own]))
