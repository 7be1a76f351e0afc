"""What a model expects of records that it has not seen, worked out from its moments alone."""

from typing import NamedTuple

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import DRAWS, Gaussian, novelty_from
from latejoin_core.models.moments import Moments
from latejoin_core.models.parts import Parts
from latejoin_core.models.site_variation import SiteVariation
from latejoin_core.models.whitening import Whitening
from latejoin_core.randomness import stream

MOST_LEVERAGE = 0.99  # keeps the estimate finite when the records are too few to say anything


def fresh_distance(space: Gaussian) -> float:
    """The mean squared distance of a fresh record from its class's true centre.

    A record that is in the scatter lies at t = tr(S (S + ridge)⁻¹) on average. Leaving it out
    divides that by 1 − t/ν, as in generalized cross-validation (Golub, Heath and Wahba, 1979).
    """
    fitted = space.fitted_distance
    return max(fitted, 1.0) / (1 - min(fitted / space.degrees_of_freedom, MOST_LEVERAGE))


class SiteMetric(NamedTuple):
    """For comparing means from different sites, with the squared distances to expect in it."""

    whitening: Whitening
    sampling: float  # of a fresh record from its class's mean at its own site
    displacement: float  # of that mean from the class's centre, among the federation's sites


def site_metric(origin: Parts) -> SiteMetric:
    """It discounts the directions in which the federation's sites differ.

    A few sites show only a few such directions, so as much again is spread evenly over all.
    """
    space, variation = origin[Gaussians].spaces[0], origin.get(SiteVariation)
    if variation is None:
        return SiteMetric(space.whitening, fresh_distance(space), 0.0)
    within, between = variation.within, variation.between
    whitening = Whitening.of(space.covariance + between, between.diagonal().mean())
    return SiteMetric(whitening, whitening.trace(within), whitening.trace(between))


def median_novelty(space: Gaussian, part: Moments | None = None) -> np.ndarray:
    """(classes,) of made-up records. Given a `part` of the moments, they vary as it does."""
    noise = stream(0, "typical scores").standard_normal((DRAWS, len(space.ridge)))
    noise *= np.sqrt(fresh_distance(space) / len(space.ridge))
    if part and (own := space.whitening.trace(part.covariance)) > 0:
        noise *= np.sqrt(own / space.fitted_distance)
    restored = space.whitening.restore(noise)
    misfits = (
        space.misfits_of_whitened(mean + restored, centre + noise)
        for mean, centre in zip(space.moments.means, space.centres, strict=True)
    )
    return np.array([np.median(novelty_from(*each, len(space.centres))) for each in misfits])
