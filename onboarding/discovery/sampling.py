"""Cutting a pool down to what a search can afford, in records and in dimensions."""

import numpy as np

from latejoin_core.models.gaussian import Gaussian, span_of
from latejoin_core.randomness import stream

MOST_JUDGED = 4000  # records, wherever only a mean or a share is wanted
EVEN_DRAWS = 400  # from the whole pool alike
HEAD = 100  # the most novel records are all taken, and after them rank r with chance HEAD / r
MOST_DIMENSIONS = 256  # every refinement factors a covariance of this width
LEAST_REPEATS = 10  # identical records that a working sensor would not give


def thinned(rows: np.ndarray, seed: int) -> np.ndarray:
    """Enough of them to fix a mean or a share, in their order."""
    if len(rows) <= MOST_JUDGED:
        return rows
    return np.sort(stream(seed, "thinned").choice(rows, MOST_JUDGED, replace=False))


def anchors(given: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Marks the labelled records that are sure of a place in a sample."""
    taken = np.zeros(len(given), dtype=bool)
    for label in np.unique(given[given >= 0]):
        taken[random.permutation(np.flatnonzero(given == label))[: HEAD // 2]] = True
    return taken


def sampled_ranks(needed: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Which ranks by novelty to search, and how many records each stands for.

    A small pool is taken whole. In a large one, a rare condition is well represented as long as
    it is among the most novel. `needed` marks the ranks that must be taken.
    """
    ranks = np.arange(1, len(needed) + 1)
    boost = 2 if len(needed) <= 2 * EVEN_DRAWS else 1
    inclusion = np.minimum(HEAD / ranks + boost * EVEN_DRAWS / len(needed), 1)
    taken = random.random(len(needed)) < inclusion
    return np.flatnonzero(taken | needed), np.where(needed, 1, 1 / inclusion)[taken | needed]


def projection(gaussian: Gaussian, points: np.ndarray) -> np.ndarray:
    """Whitening, and for wide tables the known centres' span and these points' main directions."""
    if points.shape[1] <= min(MOST_DIMENSIONS, len(points) + len(gaussian.centres)):
        return gaussian.whitening.matrix
    span = span_of(gaussian.centres)
    offsets = points @ gaussian.whitening - gaussian.centres.mean(axis=0)
    offsets -= offsets @ span @ span.T
    _, lengths, axes = np.linalg.svd(offsets, full_matrices=False)
    main = axes[lengths > 1e-9 * lengths[0]][:MOST_DIMENSIONS]
    return gaussian.whitening @ np.hstack([span, main.T])


def stuck_copies(inputs: np.ndarray) -> np.ndarray:
    """Marks the copies, after the first, of a record that repeats as a stuck sensor's would.

    They are one observation, not many. If many different records repeat, the features are merely
    coarse, and nothing is marked.
    """
    keys = np.fromiter((hash(row.tobytes()) for row in inputs), np.int64, len(inputs))
    _, first, kinds, repeats = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    repeated = repeats >= LEAST_REPEATS
    if np.count_nonzero(repeated) > max(2, len(repeats) // 20):
        return np.zeros(len(inputs), dtype=bool)
    return repeated[kinds] & (first[kinds] != np.arange(len(inputs)))
