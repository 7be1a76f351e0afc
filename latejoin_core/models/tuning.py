"""Choosing shrinkage and temperature from held-out losses, which each site sums."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import mean_log_distances, shrinkage_target
from latejoin_core.models.leave_one_out import LeftOut
from latejoin_core.models.moments import Moments
from latejoin_core.models.network import softmax
from latejoin_core.packing import check_shape

SHRINKAGES = np.array([0.002, 0.008, 0.03, 0.1, 0.3, 1.0])
# φ was trained on the very records that try it, so they trust its faint directions too much.
LEAST_HIDDEN_SHRINKAGE = 0.03
INVERSE_TEMPERATURES = np.geomspace(0.5, 128, 33)
MOST_TRIED = 2000  # records of one site; more would not change the choice
DENSITY_WEIGHT = 0.3  # decides where every shrinkage classifies equally well
LABEL_NOISE = 0.01  # of records taken to be mislabelled, so that one cannot dominate a loss
LOSS_TOLERANCE = 0.5  # nats: one standard error of a likelihood's maximum


def temperature_losses(log_distances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The summed log loss at each of INVERSE_TEMPERATURES."""
    rows, stray = np.arange(len(labels)), LABEL_NOISE / log_distances.shape[1]
    likelihoods = (
        softmax(-inverse_temperature * log_distances)[rows, labels]
        for inverse_temperature in INVERSE_TEMPERATURES
    )
    return np.array([-np.log(stray + (1 - LABEL_NOISE) * each).sum() for each in likelihoods])


def shrinkage_losses(
    moments: Moments, points: np.ndarray, labels: np.ndarray, counted: bool
) -> np.ndarray:
    """Summed losses, (shrinkages, temperatures): log loss, and a little of the density's.

    `counted` says whether these records are among the moments. One eigendecomposition whitens
    for every shrinkage.
    """
    scales, degrees_of_freedom = (
        np.sqrt(shrinkage_target(moments)),
        max(moments.degrees_of_freedom, 1),
    )
    variances, axes = np.linalg.eigh(moments.scatter / np.outer(scales, scales))
    points, means = (points / scales) @ axes, (moments.means / scales) @ axes
    losses = []
    for shrinkage in SHRINKAGES:
        gains = np.sqrt(degrees_of_freedom / (np.maximum(variances, 0) + shrinkage))
        held = LeftOut(
            points * gains,
            labels,
            means * gains,
            moments.counts,
            degrees_of_freedom,
            counted,
            counted,
        )
        log_distances = mean_log_distances([held.distances])
        # The negative log-density per feature, whatever the record's own scale.
        negative_log_density = log_distances[np.arange(len(labels)), labels] + np.log(
            held.determinant_ratio
        ) / len(gains)
        negative_log_density = negative_log_density / 2 - np.log(gains).mean()
        losses.append(
            temperature_losses(log_distances, labels) + DENSITY_WEIGHT * negative_log_density.sum()
        )
    return np.array(losses)


def best_shrinkage(losses: np.ndarray, least: float = 0.0) -> float:
    allowed = least <= SHRINKAGES
    return float(SHRINKAGES[allowed][losses[allowed].min(axis=1).argmin()])


def decision_losses(
    centres: Gaussians, inputs: np.ndarray, labels: np.ndarray, counted: bool
) -> np.ndarray:
    """The summed log loss at each temperature, with each record left out in its turn."""
    distances = [
        LeftOut.of(space, points, labels, counted, counted).distances
        for space, points in zip(centres.spaces, centres.points(inputs), strict=True)
    ]
    return temperature_losses(mean_log_distances(distances), labels)


def check_decision_losses(centres: Gaussians, losses: np.ndarray) -> None:
    check_shape("losses", losses, len(INVERSE_TEMPERATURES))


def best_inverse_temperature(losses: np.ndarray) -> float:
    """The gentlest that is as good as the best: with no error, none would be too sharp."""
    return float(INVERSE_TEMPERATURES[np.argmax(losses <= losses.min() + LOSS_TOLERANCE)])


def tempered(centres: Gaussians, losses: np.ndarray) -> Gaussians:
    return replace(centres, inverse_temperature=best_inverse_temperature(losses))


def tried_rows(records: int, random: np.random.Generator) -> np.ndarray:
    return np.sort(random.permutation(records)[:MOST_TRIED])
