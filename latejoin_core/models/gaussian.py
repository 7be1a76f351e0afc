"""Classes as centres under one shared covariance, in one space: distances and novelty.

With D_c the squared Mahalanobis distance to class c, and ν = T_DEGREES_OF_FREEDOM:

    novelty = (ν + D + span_weight · D∥ + T²) / (ν + D′) ^ RUNNER_UP_EXPONENT

D is the smallest D_c, D′ the next (0 if there is one class), and D∥ the part of D within the span
of the centres. T² is Hotelling's statistic along the few factors that move many features at once.
Without it, a shift along one of them would drown in the noise of hundreds of sensors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from latejoin_core.models.graph import Tensor, rectified, squared_lengths
from latejoin_core.models.moments import Moments
from latejoin_core.models.symmetric import floored_diagonal, principal_axes, root_of
from latejoin_core.models.whitening import Whitening
from latejoin_core.packing import Array, check, check_shape
from latejoin_core.randomness import stream

T_DEGREES_OF_FREEDOM = 4.0  # sensors have heavy tails; also keeps the logarithm finite at a centre
SPAN_WEIGHT = 0.4  # of D∥ against D, for a typical familiar record
FACTOR_WEIGHT = 0.6  # likewise of T²
FEW_FACTORS = 8  # fewer than this weigh less in all, since T² is then a noisy sum
RUNNER_UP_EXPONENT = 0.4  # a record is less novel when one class is much nearer than the next
UNTUNED_SHRINKAGE = 0.02  # until the sites have tried alternatives
DRAWS = 128  # made-up records of a class, wherever they stand in for real ones


def squared_distances(points: Tensor, centres: np.ndarray) -> Tensor:
    """(points, centres), Euclidean."""
    distances = points @ (-2 * centres.T)
    distances += squared_lengths(points)
    distances += squared_lengths(centres).ravel()
    return rectified(distances)


def span_of(centres: np.ndarray) -> np.ndarray:
    """Orthonormal directions in which the centres differ, (width, fewer than the centres)."""
    _, lengths, axes = np.linalg.svd(centres - centres.mean(axis=0), full_matrices=False)
    return axes[: len(centres) - 1][lengths[: len(centres) - 1] > 1e-9 * lengths[0]].T


def correlation_spectrum(scatter: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each feature's scale, then the `principal_axes` of the scatter in units of those scales."""
    scales = np.sqrt(floored_diagonal(scatter))
    return scales, *principal_axes(root_of(scatter) / scales)


def common_factors(moments: Moments) -> np.ndarray:
    """The scatter's principal axes that noise cannot explain, weighted for T²: (width, factors).

    Independent features give eigenvalues up to the edge of the Marchenko-Pastur law.
    """
    scales, variances, axes = correlation_spectrum(moments.scatter)
    degrees_of_freedom = max(moments.degrees_of_freedom, 1)
    strong = variances > (1 + np.sqrt(len(scales) / degrees_of_freedom)) ** 2
    weight = FACTOR_WEIGHT * len(scales) / max(int(strong.sum()), FEW_FACTORS)
    axes = axes[:, strong] * np.sqrt(weight * degrees_of_freedom / variances[strong])
    return np.ascontiguousarray(axes / scales[:, None])  # rounds as a loaded copy does


@dataclass(frozen=True)
class Gaussian:
    """Their covariance is (scatter + diag(ridge)) / degrees of freedom."""

    moments: Moments
    ridge: Array  # (width,)
    factors: Array  # (width, factors) for T²; there may be none
    widening: Array | None = None  # (classes,) divides the squared distances to a doubtful centre

    def __post_init__(self) -> None:
        check_shape("ridge", self.ridge, len(self.moments.scatter))
        check_shape("factors", self.factors, len(self.ridge), None)
        check((self.ridge > 0).all(), "the ridge is not positive")
        check(len(self.moments.counts) > 0, "there is no centre")
        check((self.moments.counts > 0).all(), "a centre has no records")
        if self.widening is not None:
            check_shape("widening", self.widening, len(self.moments.counts))
            check((self.widening > 0).all(), "a widening is not positive")

    @classmethod
    def shrunk(cls, moments: Moments, shrinkage: float = UNTUNED_SHRINKAGE) -> "Gaussian":
        ridge = shrinkage * floored_diagonal(moments.scatter)
        return cls(moments, ridge, np.zeros((len(ridge), 0)))

    @classmethod
    def standard(cls, width: int) -> "Gaussian":
        """Two classes at the origin, under the identity."""
        return cls.shrunk(Moments(np.ones(2, dtype=int), np.zeros((2, width)), np.eye(width), 1))

    def screening(self) -> "Gaussian":
        """Ready to score novelty. The factors then stay as they are when classes are added."""
        return replace(self, factors=common_factors(self.moments))

    @property
    def degrees_of_freedom(self) -> int:
        return max(self.moments.degrees_of_freedom, 1)

    @property
    def covariance(self) -> np.ndarray:
        return (self.moments.scatter + np.diag(self.ridge)) / self.degrees_of_freedom

    @cached_property
    def whitening(self) -> Whitening:
        return Whitening.of(self.moments.scatter, self.ridge, self.degrees_of_freedom)

    @cached_property
    def centres(self) -> np.ndarray:
        """The whitened class means."""
        return self.moments.means @ self.whitening

    @cached_property
    def fitted_distance(self) -> float:
        """The mean squared distance of the records in the scatter from their centres."""
        return self.whitening.trace(self.moments.scatter) / self.degrees_of_freedom

    @cached_property
    def span(self) -> np.ndarray:
        return span_of(self.centres)

    @cached_property
    def predictive_factor(self) -> np.ndarray:
        """n / (n + 1): a centre from few records is itself in doubt, which widens its class."""
        factor = self.moments.counts / (self.moments.counts + 1)
        return factor if self.widening is None else factor / self.widening

    @property
    def span_weight(self) -> float:
        """New conditions tend to differ along the few directions in which known ones do."""
        return SPAN_WEIGHT * len(self.span) / max(self.span.shape[1], 1)

    def distances(self, points: Tensor) -> Tensor:
        """D_c, of shape (records, classes)."""
        return squared_distances(points @ self.whitening, self.centres) * self.predictive_factor

    def quick_distances(self, points: Tensor) -> Tensor:
        """The same in half the time, where the space is wide.

        Whitening is needed only for a point's own length. That is common to all classes, so single
        precision serves for it.
        """
        middle, weights, biases = self._discriminants
        points = points - middle
        whitened = points.astype(np.float32) @ self.whitening.in_single_precision
        distances = points @ weights + biases + squared_lengths(whitened).astype(np.float64)
        return rectified(distances) * self.predictive_factor

    @cached_property
    def _discriminants(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean of the centres, and the part of D_c that is linear in a point less that."""
        centres = self.centres - self.centres.mean(axis=0)
        weights = self.whitening @ (-2 * centres.T)
        return self.moments.means.mean(axis=0), weights, squared_lengths(centres).ravel()

    def draws(self, classes: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A made-up record of each of these classes."""
        noise = random.standard_normal((len(classes), len(self.ridge)))
        return self.moments.means[classes] + self.whitening.restore(noise)

    def made_up(self, mean: np.ndarray, count: int = DRAWS) -> np.ndarray:
        """Records of a class with exactly this mean. Every class gets the same noise."""
        noise = stream(0, "made up").standard_normal((count, len(self.ridge)))
        return mean + self.whitening.restore(noise - noise.mean(axis=0))

    def novelty(self, points: Tensor) -> Tensor:
        return novelty_from(*self.misfits(points), len(self.centres))

    def misfits(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """D_c and span_weight · D∥ + T², each of shape (records, classes)."""
        return self.misfits_of_whitened(points, points @ self.whitening)

    def misfits_of_whitened(self, points: Tensor, whitened: Tensor) -> tuple[Tensor, Tensor]:
        """For a caller that has the points whitened too, which is most of the work."""
        distances = squared_distances(whitened, self.centres) * self.predictive_factor
        subspace_terms = distances * 0.0
        if self.span.size:
            within_span = squared_distances(whitened @ self.span, self.centres @ self.span)
            subspace_terms += within_span * self.span_weight
        if self.factors.size:
            centres = self.moments.means @ self.factors
            subspace_terms += squared_distances(points @ self.factors, centres)
        return distances, subspace_terms * self.predictive_factor

    def class_scores(self, points: np.ndarray) -> np.ndarray:
        distances, subspace_terms = self.misfits(points)
        misfits = T_DEGREES_OF_FREEDOM + distances + subspace_terms
        # A record is scored against its nearest class alone, so no other may read as better.
        nearest = np.take_along_axis(misfits, distances.argmin(axis=1, keepdims=True), axis=1)
        novelty = novelty_from(distances, subspace_terms, len(self.centres))
        return novelty[:, None] * np.maximum(misfits / nearest, 1)

    def marginal(self, kept: np.ndarray) -> "Gaussian":
        """The marginal distribution of the coordinates at these places."""
        moments = self.moments.marginal(kept)
        narrow = Gaussian(moments, self.ridge[kept], self.factors[kept], self.widening)
        return narrow.screening() if self.factors.size else narrow

    def with_means(
        self,
        means: np.ndarray,
        counts: np.ndarray | None = None,
        widening: np.ndarray | None = None,
    ) -> "Gaussian":
        """Other centres under the same metric."""
        counts = self.moments.counts if counts is None else counts
        moments = replace(self.moments, means=means, counts=counts)
        moved = replace(self, moments=moments, widening=widening)
        vars(moved)["whitening"] = self.whitening  # the scatter is the same, so factor it once
        return moved


def novelty_from(distances: Tensor, subspace_terms: Tensor, classes: int) -> Tensor:
    """From D_c and span_weight · D∥ + T², both (records, classes)."""
    nearest = np.argmin(distances, axis=1, keepdims=True)
    misfits = distances + subspace_terms + T_DEGREES_OF_FREEDOM
    misfit = np.squeeze(np.take_along_axis(misfits, nearest, axis=1), axis=1)
    runner_up = 0.0
    if classes > 1:
        is_nearest = np.equal(nearest, np.arange(classes))
        runner_up = np.min(np.where(is_nearest, np.inf, distances), axis=1)
    return misfit / (runner_up + T_DEGREES_OF_FREEDOM) ** RUNNER_UP_EXPONENT


def mean_log_distances(distances: Sequence[np.ndarray]) -> np.ndarray:
    """The mean over the spaces of log(ν + D_c), (records, classes)."""
    return np.mean([np.log(T_DEGREES_OF_FREEDOM + each) for each in distances], axis=0)
