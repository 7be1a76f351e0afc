"""Groups that a pool showed and nobody has explained. They take no record from a class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from latejoin_core.models.gaussian import T_DEGREES_OF_FREEDOM, Gaussian, squared_distances
from latejoin_core.packing import Array, check, check_shape

MOST_OF_THE_WAY = 0.7  # from any class to a group; a site that differs has moved a part of it
RADIUS = 4.0  # times the squared distance of a group's median record


@dataclass(frozen=True)
class ProvisionalGroup:
    name: str
    fingerprint: str  # of its records
    count: int
    mean: Array  # in the scaled inputs
    offset: Array  # the site's, when the group was found
    offset_sampling: float  # the variance of that, as a share of one record's
    variance: float  # a typical record's squared distance from the mean, in the fleet's metric

    def check_fit(self, features: int) -> None:
        check_shape("a group's mean", self.mean, features)
        check_shape("a group's offset", self.offset, features)
        check(self.count > 0 and 0 <= self.variance < np.inf, "a group has no records")

    def marginal(self, kept: np.ndarray) -> "ProvisionalGroup":
        variance = self.variance * len(kept) / len(self.mean)
        return replace(self, mean=self.mean[kept], offset=self.offset[kept], variance=variance)


def memberships(
    groups: Sequence[ProvisionalGroup], metric: Gaussian, rivals: np.ndarray, inputs: np.ndarray
) -> np.ndarray:
    """Each record's group, or −1.

    A member lies within its group's radius, and far nearer to it than to the class means `rivals`.
    """
    points = inputs @ metric.whitening
    means = np.array([group.mean for group in groups]) @ metric.whitening
    rivals = rivals @ metric.whitening
    distances = squared_distances(points, means)
    nearest, least = distances.argmin(axis=1), distances.min(axis=1)
    radii = RADIUS * (np.array([group.variance for group in groups]) + T_DEGREES_OF_FREEDOM)
    # Where the record lies along the line from each class (0) to the group (1).
    gaps = squared_distances(means, rivals)[nearest]
    along = 0.5 + (squared_distances(points, rivals) - least[:, None]) / (2 * gaps + 1e-12)
    is_member = (least < radii[nearest]) & (along > MOST_OF_THE_WAY).all(axis=1)
    return np.where(is_member, nearest, -1)
