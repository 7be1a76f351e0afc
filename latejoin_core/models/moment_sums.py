"""Moments as plain sums over records. A symmetric matrix travels as its upper triangle."""

import numpy as np

from latejoin_core.models.moments import Moments

ROUNDING = 1e-14  # of a sum of squares: what is left of it when the class means are all there is


def triangle_size(width: int) -> int:
    return width * (width + 1) // 2


def triangle(symmetric: np.ndarray) -> np.ndarray:
    return symmetric[~np.tri(len(symmetric), k=-1, dtype=bool)]


def from_triangle(upper: np.ndarray, width: int) -> np.ndarray:
    symmetric, places = np.empty((width, width)), ~np.tri(width, k=-1, dtype=bool)
    symmetric[places] = symmetric.T[places] = upper
    return symmetric


def moment_sums(moments: Moments) -> tuple[np.ndarray, np.ndarray]:
    """Σx of each class, and the triangle of Σxxᵀ over all classes."""
    sums = moments.counts[:, None] * moments.means
    return sums, triangle(moments.scatter + sums.T @ moments.means)


def moments_from_sums(counts: np.ndarray, sums: np.ndarray, products: np.ndarray) -> Moments:
    """From the totals of `moment_sums`: the moments of all the sites' records together."""
    width, means = sums.shape[1], sums / np.maximum(counts, 1)[:, None]
    scatter = from_triangle(products - triangle(sums.T @ means), width)
    rounding = ROUNDING * np.einsum("ij,ij->j", sums, means)
    # The subtraction must give no spread to a constant feature, and no direction a negative one.
    scatter[np.diag_indices(width)] += np.sqrt(width) * rounding
    constant = scatter.diagonal() <= 2 * np.sqrt(width) * rounding
    scatter[constant] = scatter[:, constant] = 0
    return Moments(counts, means, scatter, int(counts.sum() - np.count_nonzero(counts)))
