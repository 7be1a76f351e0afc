"""The one rule for whether a site differs: do its known classes lie off the fleet's centres?"""

import numpy as np

from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.site_variation import SAMPLING_LIMIT

FEWEST_RECORDS = 3  # of a class, to show a scatter beside its mean
# Of a record's own squared distance. In a large pool, classes that overlap lean apart by as much.
LEAST_SAMPLING = 0.1


def displaced(
    fleet: Gaussian,
    places: np.ndarray,
    counts: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
) -> np.ndarray:
    """Whether each mean lies further from its class's centre than sampling explains.

    `variances` are those of the records behind each mean, summed over the whitened inputs. A class
    that is tighter than most is still judged under the shared covariance, so that is the least.
    """
    variances = np.maximum(variances, fleet.whitening.trace(fleet.covariance))
    squared_moves = np.square(means @ fleet.whitening - fleet.centres[places]).sum(axis=1)
    sampling = np.maximum(1 / counts + 1 / fleet.moments.counts[places], LEAST_SAMPLING)
    return (counts >= FEWEST_RECORDS) & (squared_moves > SAMPLING_LIMIT * sampling * variances)


def is_most(moved: int, shown: int) -> bool:
    """A new condition that passes for a known one displaces that class alone, so it takes most."""
    return 2 * moved > shown


def summed_variance(fleet: Gaussian, inputs: np.ndarray) -> float:
    if len(inputs) < 2:
        return 0.0
    return float((inputs @ fleet.whitening).var(axis=0, ddof=1).sum())
