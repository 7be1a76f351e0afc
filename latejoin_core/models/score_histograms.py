"""Novelty scores as counts in fixed bins, which add up across sites."""

import numpy as np

from latejoin_core.models.calibration import HeldOutScores, rank_edges

# A bin is 4% wide: well within the doubt of a threshold from a few hundred records.
BINS_PER_OCTAVE = 16
LEAST_OCTAVE, MOST_OCTAVE = -16, 32  # familiar records score about 1 to 1,000
SCORE_BINS = BINS_PER_OCTAVE * (MOST_OCTAVE - LEAST_OCTAVE)


def score_histograms(scores: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """(classes, SCORE_BINS). The end bins take all that lies beyond."""
    octaves = np.log2(np.clip(scores, 2.0**LEAST_OCTAVE, 2.0**MOST_OCTAVE), dtype=np.float64)
    bins = np.minimum((octaves - LEAST_OCTAVE) * BINS_PER_OCTAVE, SCORE_BINS - 1).astype(np.int64)
    return np.bincount(labels * SCORE_BINS + bins, minlength=classes * SCORE_BINS).reshape(
        classes, SCORE_BINS
    )


def held_out_scores(histograms: np.ndarray) -> HeldOutScores:
    """The records of a bin are taken to lie evenly within it."""
    parts = []
    for label in np.flatnonzero(histograms.any(axis=1)):
        counts = histograms[label]
        edges, through = rank_edges(int(counts.sum())), np.cumsum(counts)
        below = counts.sum() - (edges[:-1] + edges[1:]) // 2 - 0.5
        bins = np.searchsorted(through, below)
        places = bins + 1 - (through[bins] - below) / counts[bins]
        scores = 2 ** (LEAST_OCTAVE + places / BINS_PER_OCTAVE)
        parts.append(HeldOutScores(scores, np.full(len(scores), label), np.diff(edges)))
    return HeldOutScores.joined(parts)
