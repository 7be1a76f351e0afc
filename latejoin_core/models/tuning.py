"""Choosing shrinkage, capacity and temperature from held-out losses, which each site sums."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from latejoin_core.models.centres import UNTUNED_INVERSE_TEMPERATURE, Gaussians
from latejoin_core.models.gaussian import Gaussian, correlation_spectrum, mean_log_distances
from latejoin_core.models.leave_one_out import LeftOut
from latejoin_core.models.moments import Moments
from latejoin_core.models.random_units import WIDTHS
from latejoin_core.models.unit_space import UNIT_SHRINKAGES, Distances

SHRINKAGES = np.array([0.002, 0.008, 0.03, 0.1, 0.3, 1.0])
# Gaussian classes call for half their space's width, and the widest has 1,024 units.
INVERSE_TEMPERATURES = np.geomspace(0.5, 512, 41)
MOST_TRIED = 2000  # records, wherever a fit is repeated; more would not change its outcome
DENSITY_WEIGHT = 0.3  # decides where every shrinkage classifies equally well
LABEL_NOISE = 0.01  # of records taken to be mislabelled, so that one cannot dominate a loss
LARGEST_LOG_ODDS = 25.0  # more change no decision, and make sums of odds inexact and slow
CACHED_NUMBERS = 2**14  # so many odds stay in the processor's cache
LOSS_TOLERANCE = 0.5  # nats: one standard error of a likelihood's maximum
UNIT_WEIGHTS = (0.5, 0.75, 0.9)  # never all: far from the records, only the inputs extrapolate
# More units must save this share of the loss, and these nats, which the best of many candidates
# gains by luck.
WORTHWHILE_SHARE, LUCKY_NATS = 0.02, 2.0


class Capacity(NamedTuple):
    """One way to use the random units. A width of 0 leaves them out."""

    width: int
    shrinkage: float = 0.0
    weight: float = 0.0


def temperature_losses(log_distances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The summed log loss at each of INVERSE_TEMPERATURES."""
    rows, stray = np.arange(len(labels)), LABEL_NOISE / log_distances.shape[1]
    # Classes run down the rows, so that a sum over a few of them is a few long additions.
    margins = np.ascontiguousarray(log_distances.min(axis=1) - log_distances.T)
    losses, together = [], max(CACHED_NUMBERS // max(margins.size, 1), 1)
    for start in range(0, len(INVERSE_TEMPERATURES), together):
        tried = INVERSE_TEMPERATURES[start : start + together, None, None]
        odds = np.exp(np.maximum(tried * margins, -LARGEST_LOG_ODDS))
        likelihoods = np.ascontiguousarray(odds[:, labels, rows]) / odds.sum(axis=1)
        losses.append(-np.log(stray + (1 - LABEL_NOISE) * likelihoods).sum(axis=1))
    return np.concatenate(losses)


def shrinkage_losses(
    moments: Moments, points: np.ndarray, labels: np.ndarray, counted: bool
) -> np.ndarray:
    """Summed losses, (shrinkages, temperatures): log loss, and a little of the density's.

    `counted` says whether these records are among the moments. One eigendecomposition whitens
    for every shrinkage.
    """
    scales, variances, axes = correlation_spectrum(moments.scatter)
    freedom, width = max(moments.degrees_of_freedom, 1), len(scales)

    def rotated(rows: np.ndarray) -> np.ndarray:
        """Along the axes, and then what is left, in which the scatter has no variance."""
        along = rows @ axes
        return np.hstack([along, rows - along @ axes.T]) if len(variances) < width else along

    points, means = rotated(points / scales), rotated(moments.means / scales)
    padded, losses = np.pad(variances, (0, points.shape[1] - len(variances))), []
    for shrinkage in SHRINKAGES:
        gains = np.sqrt(freedom / (padded + shrinkage))
        held = LeftOut(
            points * gains, labels, means * gains, moments.counts, freedom, counted, counted
        )
        log_distances = mean_log_distances([held.distances])
        # The negative log-density per feature, whatever the record's own scale.
        own = log_distances[np.arange(len(labels)), labels] + np.log(held.determinant_ratio) / width
        negative_log_density = own / 2 - np.log(gains[:width]).mean()
        losses.append(
            temperature_losses(log_distances, labels) + DENSITY_WEIGHT * negative_log_density.sum()
        )
    return np.array(losses)


def best_shrinkage(losses: np.ndarray) -> float:
    return float(SHRINKAGES[losses.min(axis=1).argmin()])


def capacities(centres: Gaussians) -> list[Capacity]:
    """What the sites try, the narrowest first. Fewer units are the leading ones of more."""
    widths = [width for width in WIDTHS if centres.units and width <= centres.units.width]
    return [Capacity(0), *map(Capacity._make, product(widths, UNIT_SHRINKAGES, UNIT_WEIGHTS))]


def held_out_log_distances(
    centres: Gaussians, inputs: np.ndarray, labels: np.ndarray, site: str, in_units: Distances
) -> Iterator[np.ndarray]:
    """(records, classes) for each of `capacities`, with each record left out in its turn.

    `centres` have no units: `in_units` are the records' distances in those, from a `UnitSpace`.
    """
    counted = site in centres.sites
    distances = LeftOut.of(centres.spaces[0], inputs, labels, counted, counted).distances
    in_inputs = mean_log_distances([distances])
    yield in_inputs
    for key, weight in product(sorted(in_units), UNIT_WEIGHTS):
        yield (1 - weight) * in_inputs + weight * in_units[key]


def best_capacity(tried: list[Capacity], losses: np.ndarray) -> int:
    """The place of the best candidate at the least width that is about as good as any."""
    least, widths = losses.min(axis=1), np.array([each.width for each in tried])
    enough = widths[np.argmax(least <= (1 + WORTHWHILE_SHARE) * least.min() + LUCKY_NATS)]
    return int(np.where(widths == enough, least, np.inf).argmin())


def best_inverse_temperature(losses: np.ndarray) -> float:
    """Of those that are as good as the best, the nearest to the untuned one.

    Classes that lie far apart rule out only the gentlest. To take the next would leave a nearer
    class that comes later in doubt, and to take the best would leave nothing in doubt.
    """
    good = INVERSE_TEMPERATURES[losses <= losses.min() + LOSS_TOLERANCE]
    return float(np.clip(UNTUNED_INVERSE_TEMPERATURE, good[0], good[-1]))


def tempered(centres: Gaussians, losses: np.ndarray) -> Gaussians:
    """With the capacity and the temperature that the sites' summed losses choose."""
    tried = capacities(centres)
    best = best_capacity(tried, losses)
    width, shrinkage, weight = tried[best]
    if centres.units and width:
        space = Gaussian.shrunk(centres.spaces[-1].moments, shrinkage)
        centres = centres.with_units(centres.units, space, weight, centres.units_sites)
    centres = centres.keeping_units(np.arange(width))
    if len(centres.spaces[0].centres) == 1:  # nothing was decided, so every loss is the same
        return centres
    return replace(centres, inverse_temperature=best_inverse_temperature(losses[best]))


def tried_rows(records: int, random: np.random.Generator) -> np.ndarray:
    return np.sort(random.permutation(records)[:MOST_TRIED])
