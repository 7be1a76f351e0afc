"""How sites differ: a one-way random-effects model of each class's mean.

A record is its class's centre, plus its site's displacement of that class, plus noise. The scatter
within sites is the sum of the sites' own scatters. The scatter between them is what the pooled
scatter holds beyond that, so both come from sums over sites.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from latejoin_core.models.gaussian import VARIANCE_FLOOR, whitening_of
from latejoin_core.models.moments import Moments
from latejoin_core.models.parts import Marginal, Members, Parts
from latejoin_core.packing import Array, check, check_shape

DIFFERENCE_LEVEL = 0.001  # how often sites that are dealt from one table are taken to differ
NEGLIGIBLE_SHARE = 0.1  # of the variance within a site; many records make any trifle significant
# A few sites show only a few of the directions in which the next one may move.
BETWEEN_SHRINKAGE = 0.3
OFFSET_PRIOR = 2.0  # classes' worth of belief that a site has no offset common to its classes


def variances_of(covariance: np.ndarray) -> np.ndarray:
    """The diagonal, raised so that a constant feature has a spread too."""
    return covariance.diagonal() + max(VARIANCE_FLOOR * covariance.diagonal().mean(), 1e-9)


def shrunk_whitening(covariance: np.ndarray, shrinkage: float) -> np.ndarray:
    return whitening_of(covariance + np.diag(shrinkage * variances_of(covariance)))


def matching_whitening(total: np.ndarray, site: Moments) -> np.ndarray:
    """The metric in which one site's means are compared with the other sites' centres.

    It discounts the directions in which those sites vary, and those in which this one does.
    """
    return shrunk_whitening(total + site.covariance, BETWEEN_SHRINKAGE)


def offsets_from_others(displacements: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the site's common offset as the other rows show it."""
    weighted = weights[:, None] * displacements
    return (weighted.sum(axis=0) - weighted) / (weights.sum() - weights + OFFSET_PRIOR)[:, None]


def left_out_log_distances(others: Moments, site: Moments) -> np.ndarray:
    """How far each class of a site lies from its centre, as if the site had joined late."""
    shared = (site.counts > 0) & (others.counts > 0)
    displacements = (site.means - others.means)[shared] @ matching_whitening(
        others.covariance, site
    )
    displacements -= offsets_from_others(displacements, np.ones(len(displacements)))
    return np.log(np.square(displacements).sum(axis=1) + 1e-9)


@dataclass(frozen=True)
class SiteVariation:
    """In the scaled inputs. A federation has it only if its sites do differ."""

    kind: ClassVar[str] = "sites"

    within: Array  # (features, features) the covariance of a record about its site's class mean
    between: Array  # (features, features) what pooling the sites adds to that covariance
    spread: float  # of a class's mean across sites, in deviations within one: RMS over features
    log_distance: float | None = None  # the mean of `left_out_log_distances` over sites

    def __post_init__(self) -> None:
        check_shape("the covariance within sites", self.within, None, len(self.within))
        check_shape("the covariance between sites", self.between, *self.within.shape)
        check((self.within.diagonal() >= 0).all(), "a variance is negative")
        check(np.isfinite([self.spread, self.log_distance or 0]).all(), "a spread is not finite")

    @classmethod
    def from_sums(
        cls, pooled: Moments, scatter: np.ndarray, degrees_of_freedom: int
    ) -> "SiteVariation | None":
        """From the sites' own scatters and degrees of freedom, summed. None if they are alike.

        The F test treats the median feature as the only one, since features are correlated.
        """
        from scipy.special import fdtri

        contrasts = pooled.degrees_of_freedom - degrees_of_freedom
        if min(contrasts, degrees_of_freedom) < 1:
            return None
        within, between = scatter / degrees_of_freedom, pooled.scatter - scatter
        varying = pooled.scatter.diagonal() > 0
        ratios = (between.diagonal() / contrasts / variances_of(within))[varying]
        cell = pooled.counts.sum() / (pooled.counts.sum() - degrees_of_freedom)  # its records
        critical = fdtri(contrasts, degrees_of_freedom, 1 - DIFFERENCE_LEVEL)
        if not varying.any() or np.median(ratios) <= max(critical, 1 + NEGLIGIBLE_SHARE * cell):
            return None
        spread = float(np.sqrt(max(ratios.mean() - 1, 0) / cell))
        return cls(within, between / pooled.degrees_of_freedom, spread)

    def calibrated(self, total: float, count: float) -> "SiteVariation":
        """With the sum and the number of the sites' `left_out_log_distances`."""
        return replace(self, log_distance=total / count if count else None)

    def check_fit(self, features: int, classes: int, parts: Parts) -> None:
        check_shape("the covariance within sites", self.within, features, features)

    def regrouped(self, members: Members, parts: Parts) -> "SiteVariation":
        return self

    def marginal(self, marginal: Marginal) -> "SiteVariation":
        """A squared distance shrinks about in step with the number of features."""
        kept, log_distance = np.ix_(marginal.kept, marginal.kept), self.log_distance
        if log_distance is not None:
            log_distance += float(np.log(len(marginal.kept) / len(self.within)))
        return SiteVariation(self.within[kept], self.between[kept], self.spread, log_distance)

    def disclosure(self) -> dict[str, str]:
        return {
            "site variation": "the directions in which class means differ between sites, summed "
            "over sites and classes"
        }
