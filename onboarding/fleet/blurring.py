"""A class's mean as it may leave its site: off by about its own sampling error.

From two exact means, of n records and of n + 1, anybody could work out the added record. With the
error, that estimate is further from the record than the class's mean is. The noise is seeded by a
hash of the exact records, which no reader has. So the same records always give the same blurred
mean, and several shares of them cannot be averaged.
"""

import hashlib
import math

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.random_units import CROWD

LONGEST = 3.0  # times the median residual: no noise would hide a wilder record, so it stays out


def blurred_mean(inputs: np.ndarray, fleet: Gaussian, offset_sampling: float = 0.0) -> np.ndarray:
    """`offset_sampling` is the variance of the offset that was taken off, in records' variances."""
    usual = _usual(_distinct(inputs), fleet)
    return with_error(*_mean_and_root(usual), fleet, 1 / len(usual) + offset_sampling)


def blurred_mean_in_units(
    inputs: np.ndarray, blurred: np.ndarray, centres: Gaussians
) -> np.ndarray | None:
    """It shows the class's shape, and so takes as many records as a federation's site needs.

    Each unit is one more look at a record. So the error grows with a record's squared length in
    the units, until one record moves the mean by less than the error in any one direction. The
    result is then shrunk toward what the `blurred` mean in the inputs suggests (James and Stein).
    """
    inputs = _distinct(inputs)
    if not centres.units or len(inputs) < CROWD:
        return None
    fleet = centres.spaces[-1]
    step = math.ceil(len(inputs) / centres.units.most_records)
    usual = _usual(centres.units.encode(inputs[::step]), fleet)
    mean, root = _mean_and_root(usual)
    squared_length = np.square(root @ fleet.whitening).sum()
    sampling = max(1, squared_length / len(usual)) / len(usual)
    expected = centres.means_about(blurred)[-1]
    surprise = with_error(mean, root, fleet, sampling) - expected
    squared_error = sampling * (squared_length + len(mean) / 2)
    trust = 1 - squared_error / np.square(surprise @ fleet.whitening).sum()
    return expected + max(trust, 0) * surprise


def _distinct(inputs: np.ndarray) -> np.ndarray:
    """In an order that does not depend on the table's."""
    return np.unique(inputs.astype(np.float32), axis=0).astype(np.float64)


def _usual(points: np.ndarray, fleet: Gaussian) -> np.ndarray:
    lengths = np.linalg.norm((points - np.median(points, axis=0)) @ fleet.whitening, axis=1)
    return points[lengths <= LONGEST * np.median(lengths)]


def _mean_and_root(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their covariance is rootᵀ root."""
    mean = points.mean(axis=0)
    return mean, (points - mean) / np.sqrt(max(len(points) - 1, 1))


def with_error(mean: np.ndarray, root: np.ndarray, fleet: Gaussian, sampling: float) -> np.ndarray:
    """The error's covariance is `sampling` times rootᵀ root and half of the fleet's.

    The first hides each record by as much as it stands out, and the second the directions that
    the records span.
    """
    secret = hashlib.sha256(np.ascontiguousarray(mean).tobytes() + root.tobytes()).digest()
    random = np.random.default_rng(int.from_bytes(secret))
    own = random.standard_normal(len(root)) @ root
    shared = fleet.whitening.restore(random.standard_normal(len(mean)))
    return mean + (own + shared / np.sqrt(2)) * np.sqrt(sampling)
