"""Classes as centres under one shared covariance: distances, decisions and novelty.

With D_c the squared Mahalanobis distance to class c, in the scaled inputs and in φ:

    logit_c = −sharpness · (the mean over both spaces of log(SOFTENING + D_c))
    novelty = (SOFTENING + D + emphasis · D∥ + T²) / (SOFTENING + D′) ^ RELATIVITY

The logit is that of a Student-t density, which heavy-tailed sensors need. Novelty uses the inputs
alone: D is the smallest D_c, D′ the next, and D∥ the part of D within the span of the centres.
T² is Hotelling's statistic along the few factors that move many features at once. Without it, a
shift along one of them would drown in the noise of hundreds of sensors.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from latejoin_core.models.moments import Moments
from latejoin_core.models.network import Network, chunks, represent
from latejoin_core.packing import Array, check, check_shape

SOFTENING = 4.0  # the t's degrees of freedom; keeps the logarithm finite at a centre
SPAN_WEIGHT = 0.4  # of D∥ against D, for a typical familiar record
FACTOR_WEIGHT, FEW_FACTORS = 0.6, 8  # likewise of T²; fewer factors than this weigh less
RELATIVITY = 0.4  # a record is less novel when its nearest class is much nearer than the next
UNTUNED_SHRINKAGE, UNTUNED_SHARPNESS = 0.02, 8.0  # until the sites have tried alternatives


def squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(points, centres), Euclidean."""
    distances = points @ (-2 * centres.T)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    distances += np.einsum("ij,ij->i", centres, centres)
    return np.maximum(distances, 0, out=distances)


def span_of(centres: np.ndarray) -> np.ndarray:
    """Orthonormal directions in which the centres differ, (width, fewer than the centres)."""
    _, lengths, axes = np.linalg.svd(centres - centres.mean(axis=0), full_matrices=False)
    return axes[: len(centres) - 1][lengths[: len(centres) - 1] > 1e-9 * lengths[0]].T


def whitening_of(covariance: np.ndarray) -> np.ndarray:
    """W such that x @ W has the identity as its covariance."""
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def shrinkage_target(moments: Moments) -> np.ndarray:
    """The scatter's diagonal, raised a little so that a constant feature has a spread too."""
    diagonal = moments.scatter.diagonal()
    return diagonal + max(1e-3 * diagonal.mean(), 1e-9)


def common_factors(moments: Moments) -> np.ndarray:
    """The scatter's principal axes that noise cannot explain, weighted for T²: (width, factors).

    Independent features give eigenvalues up to the edge of the Marchenko-Pastur law.
    """
    scales, freedom = np.sqrt(shrinkage_target(moments)), max(moments.freedom, 1)
    variances, axes = np.linalg.eigh(moments.scatter / np.outer(scales, scales))
    strong = variances > (1 + np.sqrt(len(scales) / freedom)) ** 2
    weight = FACTOR_WEIGHT * len(scales) / max(int(strong.sum()), FEW_FACTORS)
    axes = axes[:, strong] * np.sqrt(weight * freedom / variances[strong])
    # An axis's sign is arbitrary, and the same records must give the same bundle.
    return axes * np.where(axes.sum(axis=0) < 0, -1, 1) / scales[:, None]


@dataclass(frozen=True)
class Gaussian:
    """The classes in one space. Their covariance is (scatter + diag(ridge)) / freedom."""

    moments: Moments
    ridge: Array  # (width,)
    factors: Array  # (width, factors) for T²; there may be none

    def __post_init__(self) -> None:
        check_shape("ridge", self.ridge, len(self.moments.scatter))
        check_shape("factors", self.factors, len(self.ridge), None)
        check((self.ridge > 0).all(), "the ridge is not positive")
        check(len(self.moments.counts) >= 2, "there are fewer than two centres")
        check((self.moments.counts > 0).all(), "a centre has no records")

    @classmethod
    def shrunk(cls, moments: Moments, shrinkage: float = UNTUNED_SHRINKAGE) -> "Gaussian":
        ridge = shrinkage * shrinkage_target(moments)
        return cls(moments, ridge, np.zeros((len(ridge), 0)))

    def screening(self) -> "Gaussian":
        """Ready to score novelty. The factors then stay as they are when classes are added."""
        return replace(self, factors=common_factors(self.moments))

    @property
    def freedom(self) -> int:
        return max(self.moments.freedom, 1)

    @property
    def covariance(self) -> np.ndarray:
        return (self.moments.scatter + np.diag(self.ridge)) / self.freedom

    @cached_property
    def whitening(self) -> np.ndarray:
        return whitening_of(self.covariance)

    @cached_property
    def centres(self) -> np.ndarray:
        """The whitened class means."""
        return self.moments.means @ self.whitening

    @cached_property
    def span(self) -> np.ndarray:
        return span_of(self.centres)

    @property
    def certainty(self) -> np.ndarray:
        """n / (n + 1): a centre from few records is itself in doubt, which widens its class."""
        return self.moments.counts / (self.moments.counts + 1)

    @property
    def emphasis(self) -> float:
        """New conditions tend to differ along the few directions in which known ones do."""
        return SPAN_WEIGHT * len(self.span) / max(self.span.shape[1], 1)

    def distances(self, points: np.ndarray) -> np.ndarray:
        """D_c, of shape (records, classes)."""
        return squared_distances(points @ self.whitening, self.centres) * self.certainty

    def novelty(self, points: np.ndarray) -> np.ndarray:
        return novelty_from(*self.misfits(points))

    def misfits(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """D_c and emphasis · D∥ + T², each of shape (records, classes)."""
        whitened = points @ self.whitening
        distances = squared_distances(whitened, self.centres) * self.certainty
        within = squared_distances(whitened @ self.span, self.centres @ self.span) * self.certainty
        hotelling = squared_distances(points @ self.factors, self.moments.means @ self.factors)
        return distances, self.emphasis * within + hotelling * self.certainty

    def with_means(self, means: np.ndarray, counts: np.ndarray | None = None) -> "Gaussian":
        """Other centres under the same metric. `counts` are the records that each is worth."""
        counts = self.moments.counts if counts is None else counts
        moved = replace(self, moments=replace(self.moments, means=means, counts=counts))
        vars(moved)["whitening"] = self.whitening
        return moved


def novelty_from(distances: np.ndarray, stressed: np.ndarray) -> np.ndarray:
    """`distances` are D_c, and `stressed` is emphasis · D∥ + T²; both (records, classes)."""
    rows, nearest = np.arange(len(distances)), distances.argmin(axis=1)
    runner_up = np.partition(distances, 1, axis=1)[:, 1]
    remoteness = SOFTENING + distances[rows, nearest] + stressed[rows, nearest]
    return remoteness / (SOFTENING + runner_up) ** RELATIVITY


def remoteness_from(distances: Sequence[np.ndarray]) -> np.ndarray:
    """The mean over the spaces of log(SOFTENING + D_c), (records, classes)."""
    return np.mean([np.log(SOFTENING + each) for each in distances], axis=0)


@dataclass(frozen=True)
class Gaussians:
    """The classes in the scaled inputs and, if there is an `encoder`, in its φ as well."""

    spaces: tuple[Gaussian, ...]  # the inputs first
    encoder: Network | None
    sites: tuple[str, ...]  # whose moments these are
    sharpness: float = UNTUNED_SHARPNESS

    def __post_init__(self) -> None:
        widths = tuple(len(space.ridge) for space in self.spaces)
        fits = widths == self.encoder.widths if self.encoder else len(widths) == 1
        check(fits and len(widths) <= 2, "the moments do not fit the representation")
        same = len({len(space.moments.counts) for space in self.spaces}) == 1
        check(same, "the spaces differ in their classes")
        check(0 < self.sharpness < np.inf, "the sharpness is not a positive number")

    def points(self, inputs: np.ndarray) -> list[np.ndarray]:
        """Scaled inputs as points of each space."""
        return points_of(self.encoder, inputs)

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        def remoteness(some: np.ndarray) -> np.ndarray:
            pairs = zip(self.spaces, self.points(some), strict=True)
            return remoteness_from([space.distances(points) for space, points in pairs])

        return -self.sharpness * _in_chunks(remoteness, inputs)

    def novelty(self, inputs: np.ndarray) -> np.ndarray:
        return _in_chunks(self.spaces[0].novelty, inputs)

    def with_means(self, means: Sequence[np.ndarray]) -> "Gaussians":
        """Other class means, one array for each space, under the same metrics."""
        pairs = zip(self.spaces, means, strict=True)
        return replace(self, spaces=tuple(space.with_means(moved) for space, moved in pairs))

    def keeping(self, kept: np.ndarray) -> "Gaussians":
        return self.with_moments([space.moments.keeping(kept) for space in self.spaces])

    def merging(self, source: int, target: int) -> "Gaussians":
        """`target` takes in the records of `source`, which is still to be dropped."""
        return self.with_moments([space.moments.merging(source, target) for space in self.spaces])

    def with_moments(self, moments: Sequence[Moments]) -> "Gaussians":
        pairs = zip(self.spaces, moments, strict=True)
        return replace(self, spaces=tuple(replace(space, moments=new) for space, new in pairs))


def points_of(encoder: Network | None, inputs: np.ndarray) -> list[np.ndarray]:
    return [inputs, represent(encoder, inputs)] if encoder else [inputs]


def _in_chunks(score: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray) -> np.ndarray:
    return np.concatenate([score(inputs[rows]) for rows in chunks(len(inputs))])
