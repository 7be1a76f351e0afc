"""Has a machine left its healthy state, and how far?

A record is measured twice from the machine's nearest healthy level: alone, and as a moving average,
which shows small shifts that last (Lowry et al., Technometrics 1992). Each is a squared Mahalanobis
distance D, with a limit from held-out healthy records, and

    severity = max over the two of √(D / limit)

Both covariances are widened by each sensor's wander. Take the part of a sensor that the others
leave unexplained. If that is noise, it changes as much in a moment as over the whole history. If it
changes much less it wanders, and the history has shown only a part of how far it goes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from latejoin_core.models.gaussian import Gaussian, squared_distances
from latejoin_core.models.graph import squared_lengths
from latejoin_core.models.healthy_band import HealthyBand
from latejoin_core.models.healthy_history import HealthyHistory, Variation
from latejoin_core.models.missing import Imputer
from latejoin_core.models.moments import Moments
from latejoin_core.models.network import chunks
from latejoin_core.names import label_key

RATE = 0.2  # of the moving average in one usual step, so that it spans about nine records
SLOW = 0.8  # of a sensor's variance: if a moment's change shows less than this, it wanders
WANDER = 20.0  # times its unexplained variance, for a sensor that only wanders
BORNE_OUT = 0.5  # of the average's length: a record that lies so far along it bears it out
SHORT = 100  # records of a history whose limits are doubled
RIDGE = 1e-4  # of each sensor's variance
_SPAN = 1024  # records over which the average's decay does not underflow


def moving_average(values: np.ndarray, steps: np.ndarray, before: np.ndarray) -> np.ndarray:
    """`steps` are the times since the record before, in usual steps. `before` is its average.

    A record that follows sooner weighs less. One that follows later weighs no more, or the average
    would be as noisy as the record. `scipy.signal.lfilter` has only one weight for all.
    """
    averages = np.empty(values.shape)
    for start in range(0, len(values), _SPAN):
        rows = slice(start, start + _SPAN)
        weights = RATE * np.minimum(steps[rows], 1)[:, None]
        decay = np.cumprod(1 - weights, axis=0)
        averages[rows] = decay * (before + np.cumsum(values[rows] * (weights / decay), axis=0))
        before = averages[rows][-1]
    return averages


@dataclass(frozen=True)
class HealthyState:
    levels: np.ndarray  # (ways of running, features)
    variation: Variation
    between: np.ndarray | float = 0.0  # the covariance of the level, if that is not the machine's
    step: float | None = None  # seconds
    is_own: bool = True

    @cached_property
    def _scales(self) -> np.ndarray:
        variances = self.variation.covariance.diagonal()
        return np.sqrt(np.where(self.variation.measured, variances, 1))

    @cached_property
    def _covariances(self) -> tuple[np.ndarray, np.ndarray]:
        """Of a record and of the moving average, in units of `_scales`."""
        variation, units = self.variation, np.outer(self._scales, self._scales)
        crowding = min(len(units) / variation.records, 1)  # few records cannot show every relation
        ridge = np.diag(np.where(variation.measured, RIDGE + crowding**4, 1))
        covariance = variation.covariance / units + ridge
        variogram = variation.variogram / units + ridge

        precision = np.linalg.inv(covariance)
        unexplained = 1 / precision.diagonal()
        quickness = np.sum(precision @ variogram * precision, axis=1) * unexplained
        wander = WANDER * np.maximum(1 - quickness / SLOW, 0) ** 2 * unexplained
        widening = np.diag(wander) + self.between / units

        if_independent = covariance * RATE / (2 - RATE)
        averaged = (variation.averaged / units + if_independent) / 2 + RATE * ridge
        return covariance + widening, averaged + widening

    @cached_property
    def _whitenings(self) -> tuple[np.ndarray, np.ndarray]:
        """They take measured units to those in which each limit is 1."""
        single, averaged = (
            np.linalg.inv(np.linalg.cholesky(covariance * limit)).T / self._scales[:, None]
            for covariance, limit in zip(self._covariances, self.variation.limits, strict=True)
        )
        return single, averaged

    @cached_property
    def band(self) -> HealthyBand:
        deviations = self._scales * np.sqrt(self._covariances[0].diagonal())
        return HealthyBand(self.levels, np.where(self.variation.measured, deviations, np.inf))

    @cached_property
    def _imputer(self) -> Imputer:
        levels = (self.levels - self.levels[0]) / self._scales
        moments = Moments(np.ones(len(levels), dtype=int), levels, self._covariances[0], 1)
        return Imputer(Gaussian.shrunk(moments, RIDGE**2))

    def _residuals(self, values: np.ndarray) -> np.ndarray:
        """From the nearest level. An empty cell gets the value that suits its record best."""
        residuals = values - self.levels[0]
        empty = np.isnan(values) | ~self.variation.measured
        if len(gappy := np.flatnonzero(empty.any(axis=1))):
            completions = self._imputer.completions(residuals[gappy] / self._scales, empty[gappy])
            residuals[gappy] = completions.likeliest * self._scales
        if len(self.levels) > 1:
            offsets = self.levels - self.levels[0]
            distances = squared_distances(self.whitened(residuals), self.whitened(offsets))
            residuals -= offsets[distances.argmin(axis=1)]
        return residuals

    def whitened(self, residuals: np.ndarray) -> np.ndarray:
        """In units of which a single record's limit is 1."""
        return residuals @ self._whitenings[0]

    def unbounded_distances(self, residuals: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """(records, 2) for setting the limits, from residuals that have no empty cell."""
        averages = moving_average(residuals, steps, np.zeros(residuals.shape[1]))
        whitened = (self.whitened(residuals), averages @ self._whitenings[1])
        return np.hstack([squared_lengths(each) for each in whitened])

    def distances(
        self, values: np.ndarray, steps: np.ndarray, average: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """(records, 2) each D over its limit, and the moving average after the last record.

        A record enters the average at the limit at most, or one wild reading would keep it out for
        dozens of records. The average counts only as far as the record itself lies in its
        direction, so it lets go as soon as a fault is over.
        """
        distances = np.empty((len(values), 2))
        for rows in chunks(len(values)):
            residuals = self._residuals(values[rows])
            alone = squared_lengths(self.whitened(residuals))
            points = residuals @ self._whitenings[1]
            points /= np.sqrt(np.maximum(alone, 1))
            averages = moving_average(points, steps[rows], average)
            averaged = squared_lengths(averages)
            along = np.einsum("ij,ij->i", points, averages)[:, None] / np.maximum(averaged, 1e-30)
            borne_out = np.clip(along / BORNE_OUT, 0, 1)
            distances[rows] = np.hstack([alone, averaged * borne_out**2])
            average = averages[-1]
        return distances, average


@dataclass(frozen=True)
class Machines:
    """The healthy state of each of a site's machines."""

    histories: Sequence[HealthyHistory]

    def __bool__(self) -> bool:
        return any(each.variation for each in self.histories)

    def histories_of(self, machine: str) -> list[HealthyHistory]:
        """A history with no name is that of a site's only machine, and so the reverse."""
        if len(self._by_machine) == 1 and ("" in self._by_machine or not machine):
            return list(self.histories)
        return self._by_machine.get(label_key(machine), [])

    def state_of(self, machine: str) -> HealthyState | None:
        """Its own, or the site's if it has no history. None if the site has none either."""
        if not self:
            return None
        if not (own := self.histories_of(machine)):
            return self._of_any_machine
        is_shown = any(each.variation for each in own)
        variation = _variation(own) if is_shown else self._of_any_machine.variation
        return HealthyState(_levels(own), variation, step=own[-1].step)

    def longest_runs(self, machine: str) -> np.ndarray | None:
        histories = self.histories_of(machine) or self.histories
        return np.max([each.longest_runs for each in histories], axis=0) if histories else None

    @cached_property
    def _by_machine(self) -> dict[str, list[HealthyHistory]]:
        grouped = dict[str, list[HealthyHistory]]()
        for each in self.histories:
            grouped.setdefault(label_key(each.machine), []).append(each)
        return grouped

    @cached_property
    def _of_any_machine(self) -> HealthyState:
        """A further machine may lie as far from their mean as these do, and in any direction."""
        variation = _variation(self.histories)
        levels, step = _levels(self.histories), self.histories[-1].step
        if len(self._by_machine) == 1:
            return HealthyState(levels, variation, step=step, is_own=False)
        between = np.atleast_2d(np.cov(levels.T)) * (1 + 1 / len(self._by_machine))
        between += np.diag(between.diagonal())
        return HealthyState(levels.mean(axis=0, keepdims=True), variation, between, step, False)


def _variation(histories: Sequence[HealthyHistory]) -> Variation:
    """A short history has missed the slower ways in which the machine varies."""
    pooled = Variation.pooled([each.variation for each in histories if each.variation])
    return replace(pooled, limits=pooled.limits * (1 + (SHORT / pooled.records) ** 2))


def _levels(histories: Sequence[HealthyHistory]) -> np.ndarray:
    """A sensor that gave no readings in one history has its mean level in the others."""
    levels = np.vstack([each.levels for each in histories])
    weights = np.vstack([np.outer(each.counts, each.longest_runs > 0) for each in histories])
    means = (levels * weights).sum(axis=0) / np.maximum(weights.sum(axis=0), 1)
    return np.where(weights > 0, levels, means)
