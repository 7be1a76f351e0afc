"""A class's mean as it may leave its site: off by about its own sampling error.

From two exact means, of n records and of n + 1, anybody could work out the added record. With the
error, that estimate is further from the record than the class's mean is. The noise is seeded by a
hash of the exact records, which no reader has. So the same records always give the same blurred
mean, and several shares of them cannot be averaged.
"""

import hashlib

import numpy as np

from latejoin_core.models.gaussian import Gaussian

LONGEST = 3.0  # times the median residual: no noise would hide a wilder record, so it stays out


def blurred_mean(inputs: np.ndarray, fleet: Gaussian, offset_sampling: float = 0.0) -> np.ndarray:
    """`offset_sampling` is the variance of the offset that was taken off, in records' variances."""
    inputs = np.unique(inputs.astype(np.float32), axis=0).astype(np.float64)  # in no order
    middle = np.median(inputs, axis=0)
    lengths = np.linalg.norm((inputs - middle) @ fleet.whitening, axis=1)
    usual = inputs[lengths <= LONGEST * np.median(lengths)]
    mean = usual.mean(axis=0)
    root = (usual - mean) / np.sqrt(max(len(usual) - 1, 1))
    return with_error(mean, root, fleet, 1 / len(usual) + offset_sampling)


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
