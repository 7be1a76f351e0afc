"""Where each sensor reads when a machine is healthy, in the sensor's own units.

The classifier takes all sensors together, and in squashed units, so one extreme reading among many
ordinary ones can hide from it. A band judges each sensor alone.
"""

from dataclasses import dataclass

import numpy as np

from latejoin_core.models.graph import Tensor
from latejoin_core.models.scaling import Scaler

EDGE = 3.0  # deviations from the level to the edge of the band, as it is drawn
LIMIT = 5.0  # deviations, at which a machine with no history has a severity of 1
EXTREME = 12.0  # deviations; whatever its distribution, a sensor passes it once in 144 at most
FEWEST_FOR_SPREAD = 20  # records of a site's own, to show their deviations or a 95th percentile


@dataclass(frozen=True)
class HealthyBand:
    levels: np.ndarray  # (ways of running, features)
    deviations: np.ndarray  # (features,)

    @classmethod
    def of(cls, scaler: Scaler, mean: np.ndarray, variances: np.ndarray) -> "HealthyBand":
        """From a mean and variances in the scaled inputs."""
        deviations = np.sqrt(variances)
        width = scaler.restore(mean + deviations) - scaler.restore(mean - deviations)
        return cls(scaler.restore(mean)[None], width / 2)

    def completed_by(self, other: "HealthyBand") -> "HealthyBand":
        """With the other's first level and deviation for each sensor that this one never read."""
        is_read = np.isfinite(self.deviations)
        levels = np.where(is_read, self.levels, other.levels[0])
        return HealthyBand(levels, np.where(is_read, self.deviations, other.deviations))

    def nearest_levels(self, values: np.ndarray) -> np.ndarray:
        """(records, features): the level that each record is nearest to."""
        if len(self.levels) == 1:
            return np.broadcast_to(self.levels, values.shape)
        distances = [
            np.nansum(np.square((values - level) / self.deviations), axis=1)
            for level in self.levels
        ]
        return self.levels[np.argmin(distances, axis=0)]

    def departures(self, values: np.ndarray) -> np.ndarray:
        """(records,) how far out each record's furthest reading lies, with 1 at LIMIT."""
        departures = np.abs(values - self.nearest_levels(values))
        departures /= LIMIT * self.deviations
        return np.fmax.reduce(departures, axis=1)


@dataclass(frozen=True)
class Bounds:
    """The readings that no healthy record has, in the scaled inputs."""

    middle: np.ndarray
    below: np.ndarray  # from the middle to the lower bound, so it is negative
    above: np.ndarray

    @classmethod
    def of(cls, scaler: Scaler, band: HealthyBand) -> "Bounds":
        offsets = np.array([[0], [-EXTREME], [EXTREME]]) * band.deviations
        middle, low, high = scaler.transform(band.levels[0] + offsets)
        least = np.finfo(np.float32).eps  # where a reading is so large that the scaler clips it
        return cls(middle, np.minimum(low - middle, -least), np.maximum(high - middle, least))

    def extremity(self, inputs: Tensor) -> Tensor:
        """(records,) above 1 if a record has such a reading."""
        departures = inputs - self.middle
        return np.max(np.maximum(departures / self.below, departures / self.above), axis=1)
