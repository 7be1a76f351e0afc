"""Mahalanobis distances under many labellings of the same records, without factoring each anew.

The scatter within classes is the total scatter less that of the class means, which has low rank.
So the total is whitened once, and a labelling then only stretches the span of its means
(Fisher's discriminant coordinates). What a record has outside that span is as far from one centre
as from another, and only its length is kept.
"""

from dataclasses import dataclass

import numpy as np

from latejoin_core.models.moment_sums import ROUNDING


@dataclass(frozen=True)
class Discriminants:
    """Coordinates in which the covariance within classes is the identity."""

    axes: np.ndarray  # (width, classes or fewer), orthonormal where the total scatter is whitened
    within: np.ndarray  # the scatter within classes along each; elsewhere it is 1
    degrees_of_freedom: float

    @classmethod
    def of(
        cls, means: np.ndarray, counts: np.ndarray, degrees_of_freedom: float
    ) -> "Discriminants":
        """`means` are in coordinates where the total scatter about the origin is the identity."""
        _, lengths, axes = np.linalg.svd(means * np.sqrt(counts)[:, None], full_matrices=False)
        return cls(axes.T, np.maximum(1 - lengths**2, ROUNDING), degrees_of_freedom)

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        """They keep each point's distance to every centre, but not that to other points."""
        along = points @ self.axes
        outside = np.einsum("ij,ij->i", points, points) - np.einsum("ij,ij->i", along, along)
        kept = np.column_stack([along / np.sqrt(self.within), np.sqrt(np.maximum(outside, 0))])
        return kept * np.sqrt(self.degrees_of_freedom)

    def centres(self, means: np.ndarray) -> np.ndarray:
        along = means @ self.axes * np.sqrt(self.degrees_of_freedom / self.within)
        return np.column_stack([along, np.zeros(len(along))])
