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

from latejoin_core.models.graph import Value
from latejoin_core.models.moments import Moments
from latejoin_core.models.symmetric import floored_diagonal, principal_axes, root_of
from latejoin_core.models.whitening import Whitening
from latejoin_core.packing import Array, check, check_shape

T_DEGREES_OF_FREEDOM = 4.0  # sensors have heavy tails; also keeps the logarithm finite at a centre
SPAN_WEIGHT = 0.4  # of D∥ against D, for a typical familiar record
FACTOR_WEIGHT = 0.6  # likewise of T²
FEW_FACTORS = 8  # fewer than this weigh less in all, since T² is then a noisy sum
RUNNER_UP_EXPONENT = 0.4  # a record is less novel when one class is much nearer than the next
UNTUNED_SHRINKAGE = 0.02  # until the sites have tried alternatives


def squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(points, centres), Euclidean."""
    distances = points @ (-2 * centres.T)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    distances += np.einsum("ij,ij->i", centres, centres)
    return np.maximum(distances, 0, out=distances)


def traced_squared_distances(points: Value, centres: np.ndarray) -> Value:
    squares = points @ (-2 * centres.T) + (points * points).row_sums() + (centres**2).sum(1)
    return squares.then("Max", 0.0)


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

    def distances(self, points: np.ndarray) -> np.ndarray:
        """D_c, of shape (records, classes)."""
        return squared_distances(points @ self.whitening, self.centres) * self.predictive_factor

    def draws(self, classes: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A made-up record of each of these classes."""
        noise = random.standard_normal((len(classes), len(self.ridge)))
        return self.moments.means[classes] + self.whitening.restore(noise)

    def novelty(self, points: np.ndarray) -> np.ndarray:
        return novelty_from(*self.misfits(points))

    def misfits(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """D_c and span_weight · D∥ + T², each of shape (records, classes)."""
        return self.misfits_of_whitened(points, points @ self.whitening)

    def misfits_of_whitened(
        self, points: np.ndarray, whitened: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For a caller that has the points whitened too, which is most of the work."""
        distances = squared_distances(whitened, self.centres) * self.predictive_factor
        within = (
            squared_distances(whitened @ self.span, self.centres @ self.span)
            * self.predictive_factor
        )
        hotelling = squared_distances(points @ self.factors, self.moments.means @ self.factors)
        return distances, self.span_weight * within + hotelling * self.predictive_factor

    def class_scores(self, points: np.ndarray) -> np.ndarray:
        distances, subspace_terms = self.misfits(points)
        misfits = T_DEGREES_OF_FREEDOM + distances + subspace_terms
        # A record is scored against its nearest class alone, so no other may read as better.
        nearest = np.take_along_axis(misfits, distances.argmin(axis=1, keepdims=True), axis=1)
        return novelty_from(distances, subspace_terms)[:, None] * np.maximum(misfits / nearest, 1)

    def traced_distances(self, points: Value, centres: np.ndarray) -> Value:
        return traced_squared_distances(points, centres) * self.predictive_factor

    def traced_novelty(self, points: Value) -> Value:
        whitened = points @ self.whitening.matrix
        distances = self.traced_distances(whitened, self.centres)
        # TopK would be shorter, but an empty batch crashes it in onnxruntime up to 1.23.
        nearest = distances.least_places()
        misfit = distances.then("GatherElements", nearest, axis=1) + T_DEGREES_OF_FREEDOM
        others = nearest.then("Equal", np.arange(len(self.centres))).where(np.inf, distances)
        if self.span.size:
            within = self.traced_distances(whitened @ self.span, self.centres @ self.span)
            misfit += within.then("GatherElements", nearest, axis=1) * self.span_weight
        if self.factors.size:
            centres = self.moments.means @ self.factors
            hotelling = self.traced_distances(points @ self.factors, centres)
            misfit += hotelling.then("GatherElements", nearest, axis=1)
        if len(self.centres) == 1:
            return misfit / T_DEGREES_OF_FREEDOM**RUNNER_UP_EXPONENT
        runner_up = others.then("ReduceMin", axes=[1]) + T_DEGREES_OF_FREEDOM
        return misfit / runner_up.then("Pow", RUNNER_UP_EXPONENT)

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


def novelty_from(distances: np.ndarray, subspace_terms: np.ndarray) -> np.ndarray:
    """From D_c and span_weight · D∥ + T², both (records, classes)."""
    rows, nearest = np.arange(len(distances)), distances.argmin(axis=1)
    runner_up = np.partition(distances, 1, axis=1)[:, 1] if distances.shape[1] > 1 else 0.0
    misfit = T_DEGREES_OF_FREEDOM + distances[rows, nearest] + subspace_terms[rows, nearest]
    return misfit / (T_DEGREES_OF_FREEDOM + runner_up) ** RUNNER_UP_EXPONENT


def mean_log_distances(distances: Sequence[np.ndarray]) -> np.ndarray:
    """The mean over the spaces of log(ν + D_c), (records, classes)."""
    return np.mean([np.log(T_DEGREES_OF_FREEDOM + each) for each in distances], axis=0)
