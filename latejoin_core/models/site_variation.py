"""How sites differ: a one-way random-effects model of each class's mean.

A record is its class's centre, plus its site's displacement of that class, plus noise. The scatter
within sites is the sum of the sites' own scatters. The scatter between them is what the pooled
scatter holds beyond that, so both come from sums over sites.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import squared_distances
from latejoin_core.models.moments import Moments
from latejoin_core.models.parts import Marginal, Members, Parts
from latejoin_core.models.symmetric import floored_diagonal
from latejoin_core.models.whitening import Whitening
from latejoin_core.packing import Array, check, check_shape

DIFFERENCE_LEVEL = 0.001  # how often samples that are dealt from one table are taken to differ
NEGLIGIBLE_SHARE = 0.1  # of the variance within a site; many records make any trifle significant
# A few sites show only a few of the directions in which the next one may move.
BETWEEN_SHRINKAGE = 0.3
WITHIN_SHRINKAGE = 0.03  # of a covariance within one site, toward its diagonal
# Two samples of one condition at like sites seldom lie further apart than this many times the
# expected squared distance. Real classes have tails too heavy for a quantile of the F distribution.
SAMPLING_LIMIT = 2.5


@dataclass(frozen=True)
class Offset:
    """By how much all of a site's readings differ from the other sites'."""

    inputs: np.ndarray
    sampling: float = 0.0  # its variance, as a share of one record's

    @classmethod
    def of(cls, displacements: np.ndarray, counts: np.ndarray) -> "Offset":
        """From those of some classes, with one more class's worth of doubt that there is any."""
        classes = len(counts) + 1
        return cls(displacements.sum(axis=0) / classes, float(np.sum(1 / counts)) / classes**2)


@dataclass(frozen=True)
class Comparison:
    """One site's means beside the other sites' centres.

    The metric discounts the directions in which those sites vary, and those in which this one does.
    """

    whitening: Whitening
    means: np.ndarray  # (groups, width) whitened
    centres: np.ndarray  # (classes, width) whitened
    noise: np.ndarray  # (groups, classes) the squared distance that sampling alone would give

    @classmethod
    def of(cls, others: Moments, total: np.ndarray, site: Moments) -> "Comparison":
        """`total` is the covariance of the other sites' records about their centres."""
        whitening = Whitening.shrunk(site.covariance + total, BETWEEN_SHRINKAGE)
        fitted = whitening.trace(site.scatter) / max(site.degrees_of_freedom, 1)
        # The metric has seen these residuals, and a fresh one is longer (Sherman-Morrison).
        record = fitted / max(1 - fitted / max(site.degrees_of_freedom, 1), 1 / len(total))
        shares = 1 / np.maximum(site.counts, 1)[:, None] + 1 / np.maximum(others.counts, 1)
        return cls(whitening, site.means @ whitening, others.means @ whitening, record * shares)

    def log_distances(self, offsets: np.ndarray) -> np.ndarray:
        """(groups, classes) squared, beyond sampling, but no less than its standard error."""
        excess = squared_distances(self.means - offsets, self.centres) - self.noise
        return np.log(np.maximum(excess, 0) + self.noise * np.sqrt(2 / self.whitening.width) + 1e-9)


def common_offset(displacements: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offset that a site's classes share, and the same with each row left out.

    The mean is shrunk toward zero as far as the rows disagree (James-Stein).
    """
    weighted, total = weights[:, None] * displacements, weights.sum()
    mean = weighted.sum(axis=0) / max(total, 1e-9)
    disagreement = weights @ np.square(displacements - mean).sum(axis=1) + mean @ mean
    disagreement /= max(total, 1e-9)  # with one row's worth of doubt, which a lone row needs
    prior = disagreement / (mean @ mean + 1e-12) + 1e-9
    others = (weighted.sum(axis=0) - weighted) / (total - weights + prior)[:, None]
    return weighted.sum(axis=0) / (total + prior), others


def left_out_log_distances(others: Moments, site: Moments) -> np.ndarray:
    """How far each class of a site lies from its centre, as if the site had joined late."""
    shared = np.flatnonzero((site.counts > 0) & (others.counts > 0))
    pair = Comparison.of(others.keeping(shared), others.covariance, site.keeping(shared))
    _, offsets = common_offset(pair.means - pair.centres, np.ones(len(shared)))
    return pair.log_distances(offsets).diagonal()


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
        varying = pooled.scatter.diagonal() > 0
        within = floored_diagonal(scatter, degrees_of_freedom)
        ratios = ((pooled.scatter.diagonal() - scatter.diagonal()) / contrasts / within)[varying]
        cell = pooled.counts.sum() / (pooled.counts.sum() - degrees_of_freedom)  # its records
        critical = fdtri(contrasts, degrees_of_freedom, 1 - DIFFERENCE_LEVEL)
        if not varying.any() or np.median(ratios) <= max(critical, 1 + NEGLIGIBLE_SHARE * cell):
            return None
        spread = float(np.sqrt(max(ratios.mean() - 1, 0) / cell))
        between = (pooled.scatter - scatter) / pooled.degrees_of_freedom
        return cls(scatter / degrees_of_freedom, between, spread)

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
            "site variation": "the directions in which class means differ between sites. They give "
            "the offset of a site that stands out, even from a secure session"
        }


def within_covariance(parts: Parts) -> np.ndarray:
    """Of a record about its class's mean at one site. Like sites are sites of zero variation."""
    variation = parts.get(SiteVariation)
    return variation.within if variation else parts[Gaussians].spaces[0].moments.covariance
