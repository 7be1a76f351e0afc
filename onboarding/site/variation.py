"""Measuring how one machine's healthy records vary in time, and the limits that follow."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.healthy_history import Variation
from latejoin_core.models.healthy_state import HealthyState, moving_average
from latejoin_core.models.moments import class_means
from onboarding.site.fitting import FOLDS

FEWEST_IN_TIME = 30  # records, to show a variation
MOMENT = 0.005  # of the history: what changes little in that time wanders
QUANTILE = 0.99  # of the held-out distances
MARGIN = 1.4  # times that quantile is the limit
ANOTHER_WAY = 2.0  # the severity from which a stretch's mean is a level of its own
MOST_LEVELS = 8  # from one pool


def variation_of(
    values: np.ndarray, steps: np.ndarray, ways: np.ndarray, usual: np.ndarray
) -> Variation:
    """`ways` numbers each record's level. `usual` is the deviation of a sensor that never moves.

    The limits come from holding out each fifth of the time in turn, so they allow for drift.
    """
    floor = _least_variances(values, usual)
    counts = np.bincount(ways)
    ranks = np.argsort(np.argsort(ways, stable=True)) - (np.cumsum(counts) - counts)[ways]
    folds = ranks * FOLDS // counts[ways]  # of each level's records
    held_out = []
    for fold in np.unique(folds):
        state = _fitted(values, steps, ways, folds != fold, floor)
        residuals = values - state.levels[ways]
        held_out.append(state.unbounded_distances(residuals, steps)[folds == fold])
    limits = MARGIN * np.quantile(np.vstack(held_out), QUANTILE, axis=0)
    whole = _fitted(values, steps, ways, folds >= 0, floor).variation
    return replace(whole, limits=np.maximum(limits, 1))  # even if nothing ever moved


def levels_of(
    values: np.ndarray, steps: np.ndarray, stretches: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """Numbers each record's way of running. Stretches at about one level share a number.

    Under one mean, two speeds would make every sensor that follows the speed look noisy.
    """
    _, stretches, sizes = np.unique(stretches, return_inverse=True, return_counts=True)
    is_long = sizes[stretches] >= FOLDS
    if len(sizes) == 1 or is_long.sum() < FEWEST_IN_TIME:
        return np.zeros(len(values), dtype=int)
    within = np.unique(stretches[is_long], return_inverse=True)[1]
    variation = variation_of(values[is_long], steps[is_long], within, usual)
    means = class_means(values, stretches, len(sizes))
    points = HealthyState(means, variation).whitened(means - means[0])
    leaders: list[int] = []
    ways = np.zeros(len(sizes), dtype=int)
    for stretch in np.argsort(-sizes, stable=True).tolist():
        severities = np.linalg.norm(points[leaders] - points[stretch], axis=1)
        if severities.min(initial=np.inf) > ANOTHER_WAY and len(leaders) < MOST_LEVELS:
            ways[stretch] = len(leaders)
            leaders.append(stretch)
        else:
            ways[stretch] = severities.argmin()
    return ways[stretches]


def _fitted(
    values: np.ndarray, steps: np.ndarray, ways: np.ndarray, used: np.ndarray, floor: np.ndarray
) -> HealthyState:
    levels = class_means(values[used], ways[used], ways.max() + 1)
    residuals = values - levels[ways]
    averages = moving_average(residuals, steps, np.zeros(len(floor)))
    lag = max(int(len(values) * MOMENT), 1)
    changes = (residuals[lag:] - residuals[:-lag])[used[lag:] & used[:-lag]]

    def covariance(rows: np.ndarray) -> np.ndarray:
        return rows.T @ rows / max(len(rows), 1)

    single = covariance(residuals[used])
    lacking = np.diag(np.maximum(floor - single.diagonal(), 0))  # it counts as noise
    variation = Variation(
        int(used.sum()),
        single + lacking,
        covariance(averages[used]) + lacking,
        covariance(changes) / 2 + lacking,
        np.ones(2),
    )
    return HealthyState(levels, variation)


def _least_variances(values: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """A sensor that reads in steps may be off by half of one."""
    steps = np.diff(np.sort(values, axis=0), axis=0)
    smallest = steps.min(axis=0, initial=np.inf, where=steps > 0)
    return np.where(np.isfinite(smallest), (smallest / 2) ** 2, usual**2)
