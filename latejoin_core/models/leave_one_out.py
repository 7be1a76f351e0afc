"""How a Gaussian model would score a record had that record not been among its moments.

With more features than records, a training record lies far nearer to its class than a fresh one
does. Taking it out changes one centre and the scatter by rank one, so each score has a closed
form. Everything here is in whitened coordinates, where the scatter is a multiple of the identity.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latejoin_core.models.gaussian import Gaussian, novelty_from, span_of, squared_distances

FAR = 1e30  # the distance to a class whose only record is left out


@dataclass(frozen=True)
class LeftOut:
    """Records, each left out in its turn."""

    points: np.ndarray  # (records, width)
    labels: np.ndarray  # (records,)
    centres: np.ndarray  # (classes, width)
    counts: np.ndarray  # (classes,)
    degrees_of_freedom: float
    in_mean: np.ndarray | bool = True  # whether a record is part of its class's centre
    in_scatter: np.ndarray | bool = True

    @classmethod
    def of(
        cls,
        gaussian: Gaussian,
        points: np.ndarray,
        labels: np.ndarray,
        in_mean: np.ndarray | bool = True,
        in_scatter: np.ndarray | bool = True,
    ) -> "LeftOut":
        whitened, freedom = points @ gaussian.whitening, gaussian.degrees_of_freedom
        counts = gaussian.moments.counts
        return cls(whitened, labels, gaussian.centres, counts, freedom, in_mean, in_scatter)

    @cached_property
    def _residuals(self) -> np.ndarray:
        return self.points - self.centres[self.labels]

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self._residuals, self._residuals)

    @cached_property
    def _stretch(self) -> np.ndarray:
        """How much longer a residual grows when its centre loses the record: n / (n − 1)."""
        return 1 + self.in_mean / np.maximum(self.counts[self.labels] - 1, 1)

    @cached_property
    def _downdate(self) -> np.ndarray:
        """The covariance loses this multiple of the residual's outer product."""
        return self.in_scatter * self._stretch / self.degrees_of_freedom

    @cached_property
    def determinant_ratio(self) -> np.ndarray:
        """The covariance's determinant without each record, over that with it."""
        return np.maximum(1 - self._downdate * self._lengths, 1e-12)

    @cached_property
    def _predictive_factor(self) -> np.ndarray:
        counts = np.tile(self.counts.astype(np.float64), (len(self.labels), 1))
        counts[np.arange(len(counts)), self.labels] -= self.in_mean
        return counts / (counts + 1)

    @cached_property
    def distances(self) -> np.ndarray:
        """D_c, of shape (records, classes), by the Sherman-Morrison formula."""
        rows, residuals = np.arange(len(self.labels)), self._residuals
        distances = squared_distances(self.points, self.centres)
        along = np.einsum("ij,ij->i", self.points, residuals)[:, None] - residuals @ self.centres.T
        distances[rows, self.labels] = self._stretch**2 * self._lengths
        along[rows, self.labels] = self._stretch * self._lengths
        distances += (self._downdate / self.determinant_ratio)[:, None] * along**2
        return np.where(self._predictive_factor > 0, distances * self._predictive_factor, FAR)

    @property
    def within_span(self) -> np.ndarray:
        """D∥, of shape (records, classes)."""
        return np.maximum(
            self.distances - self._outside_span()[:, None] * self._predictive_factor, 0
        )

    def euclidean(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Squared distances between the same records and centres in some fixed coordinates."""
        distances = squared_distances(points, centres)
        distances[np.arange(len(points)), self.labels] *= self._stretch**2
        return distances * self._predictive_factor

    def _outside_span(self) -> np.ndarray:
        """The squared distance to the flat through the centres, which tilts as one of them moves.

        The flat is a hyperplane in the space of the old span and the residual, so its normal can
        be written down from the gradient of the moved centre's barycentric coordinate.
        """
        span, stretch = span_of(self.centres), self._stretch
        inside = self._residuals @ span
        height = np.maximum(self._lengths - np.einsum("ij,ij->i", inside, inside), 0)
        corners = (self.centres - self.centres.mean(axis=0)) @ span
        gradients = np.linalg.pinv(corners).T[self.labels] * (stretch - 1)[:, None]
        tilt = height * np.einsum("ij,ij->i", gradients, gradients)
        upright = (1 - np.einsum("ij,ij->i", gradients, inside)) ** 2
        return stretch**2 * height / np.maximum(tilt + upright - self._downdate * height, 1e-12)


def held_out_novelty(
    gaussian: Gaussian,
    points: np.ndarray,
    labels: np.ndarray,
    in_mean: np.ndarray | bool = True,
    in_scatter: np.ndarray | bool = True,
) -> np.ndarray:
    """`Gaussian.novelty` with each record left out of the moments. The few factors stay fixed."""
    held, factors = LeftOut.of(gaussian, points, labels, in_mean, in_scatter), gaussian.factors
    hotelling = held.euclidean(points @ factors, gaussian.moments.means @ factors)
    subspace_terms = gaussian.span_weight * held.within_span + hotelling
    return novelty_from(held.distances, subspace_terms, len(gaussian.centres))
