"""Choosing shrinkage and sharpness: each site sums held-out losses, and the server adds them up."""

import numpy as np

from latejoin_core.models.gaussian import remoteness_from, shrinkage_target
from latejoin_core.models.leave_one_out import LeftOut
from latejoin_core.models.moments import Moments
from latejoin_core.models.network import softmax

SHRINKAGES = np.array([0.002, 0.008, 0.03, 0.1, 0.3, 1.0])
# φ was trained on the very records that try it, so they trust its faint directions too much.
LEAST_HIDDEN_SHRINKAGE = 0.03
SHARPNESSES = np.geomspace(0.5, 128, 33)
MOST_TRIED = 2000  # records of one site; more would not change the choice
DENSITY_WEIGHT = 0.3  # decides where every shrinkage classifies equally well
STRAY_SHARE = 0.01  # of records taken to be mislabelled, so that one cannot dominate a loss


def sharpness_losses(remoteness: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The summed log loss at each of SHARPNESSES."""
    rows, stray = np.arange(len(labels)), STRAY_SHARE / remoteness.shape[1]
    chances = (softmax(-sharpness * remoteness)[rows, labels] for sharpness in SHARPNESSES)
    return np.array([-np.log(stray + (1 - STRAY_SHARE) * chance).sum() for chance in chances])


def shrinkage_losses(
    moments: Moments, points: np.ndarray, labels: np.ndarray, counted: bool
) -> np.ndarray:
    """Summed losses, (SHRINKAGES, SHARPNESSES): log loss, and a little of the density's.

    `counted` says whether these records are among the moments. One eigendecomposition whitens
    for every shrinkage.
    """
    scales, freedom = np.sqrt(shrinkage_target(moments)), max(moments.freedom, 1)
    variances, axes = np.linalg.eigh(moments.scatter / np.outer(scales, scales))
    points, means = (points / scales) @ axes, (moments.means / scales) @ axes
    losses = []
    for shrinkage in SHRINKAGES:
        gains = np.sqrt(freedom / (np.maximum(variances, 0) + shrinkage))
        held = LeftOut(
            points * gains, labels, means * gains, moments.counts, freedom, counted, counted
        )
        remoteness = remoteness_from([held.distances])
        # The negative log-density per feature, whatever the record's own scale.
        surprise = remoteness[np.arange(len(labels)), labels] + np.log(held.volume) / len(gains)
        surprise = surprise / 2 - np.log(gains).mean()
        losses.append(sharpness_losses(remoteness, labels) + DENSITY_WEIGHT * surprise.sum())
    return np.array(losses)


def best_shrinkage(losses: np.ndarray, least: float = 0.0) -> float:
    allowed = least <= SHRINKAGES
    return float(SHRINKAGES[allowed][losses[allowed].min(axis=1).argmin()])


def best_sharpness(losses: np.ndarray) -> float:
    """The gentlest within half a nat of the best: with no error, none would be too sharp."""
    return float(SHARPNESSES[np.argmax(losses <= losses.min() + 0.5)])
