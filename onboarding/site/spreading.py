"""Spreading a few labels over the records around them, the surest first (self-training).

A mean of one or two records is mostly noise, in every direction. But conditions differ in few
directions, and the fleet's centres show which. So those count more, until the looks have grown.
"""

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import span_of, squared_distances
from latejoin_core.models.layer import PRIOR_RECORDS
from latejoin_core.models.moments import class_means
from latejoin_core.models.parts import Parts
from latejoin_core.models.site_variation import WITHIN_SHRINKAGE, within_covariance
from latejoin_core.models.symmetric import add_products
from latejoin_core.models.whitening import Whitening
from onboarding.discovery.outcome import UNASSIGNED

STEPS = 6
OTHER_DIRECTIONS = 0.1  # their weight, beside those in which the fleet's classes differ


def spread(fleet: Parts, inputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """One of the given labels for every record that is UNASSIGNED."""
    names, given = np.unique(labels[labels >= 0], return_inverse=True)
    if len(names) < 2 or len(given) == len(labels):
        return np.where(labels < 0, names[0], labels)
    free, current = np.flatnonzero(labels < 0), np.full(len(labels), UNASSIGNED)
    current[labels >= 0] = given
    within, centres = within_covariance(fleet), fleet[Gaussians].spaces[0].moments.means
    for share in np.minimum(np.arange(1, STEPS + 2) / STEPS, 1) ** 1.5:
        distances = _distances(within, centres, inputs, current)[free]
        nearest, rising = distances.argmin(axis=1), np.sort(distances)
        current[free] = UNASSIGNED
        for name in np.unique(nearest):
            own = np.flatnonzero(nearest == name)
            surest = np.argsort(rising[own, 0] / (rising[own, 1] + 1e-30), kind="stable")
            current[free[own[surest[: int(np.ceil(share * len(own)))]]]] = name
    return names[current]


def _distances(
    within: np.ndarray, centres: np.ndarray, inputs: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """(records, labels), squared. A record is left out of its own label's mean."""
    used, count = labels >= 0, labels.max() + 1
    means = class_means(inputs[used], labels[used], count)
    # The federation's covariance weighs little: the site's own nuisance must be learned early.
    prior = max(used.sum(), PRIOR_RECORDS) / 10 * within
    scatter = add_products(prior, inputs[used] - means[labels[used]])
    whitening = Whitening.shrunk(scatter, WITHIN_SHRINKAGE)
    axes = span_of(centres @ whitening)
    points, means = inputs @ whitening, means @ whitening
    distances = squared_distances(points @ axes, means @ axes)
    distances += OTHER_DIRECTIONS * squared_distances(points, means)
    sizes = np.bincount(labels[used], minlength=count)
    own = labels[:, None] == np.arange(count)
    return distances * sizes / np.where(own, np.maximum(sizes - 1, 1), sizes + 1)
