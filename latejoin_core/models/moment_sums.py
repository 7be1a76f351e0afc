"""Moments as plain sums over records. A symmetric matrix travels as its upper triangle."""

import numpy as np

from latejoin_core.models.moments import Moments, ThinMoments
from latejoin_core.models.symmetric import (
    add_products,
    blocks,
    from_triangle,
    triangle,
    triangle_rows,
)

ROUNDING = 1e-14  # of a sum of squares: what is left of it when the class means are all there is


def moment_sums(
    moments: Moments | ThinMoments, coarse: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Σx of each class, and the triangle of Σxxᵀ over all classes.

    `coarse` leaves the site's own means out of all but the diagonal. The pooled scatter then says
    how much each coordinate varies between sites, and not in which directions they differ.
    """
    sums = moments.counts[:, None] * moments.means
    if isinstance(moments, ThinMoments):  # of random units, which a coarse session goes without
        rows = np.vstack([moments.root, np.sqrt(moments.counts)[:, None] * moments.means])
        strips = (rows[:, block].T @ rows[:, block.start :] for block in blocks(rows.shape[1]))
        return sums, np.concatenate([triangle(strip) for strip in strips])
    products = triangle(moments.scatter)
    for place, row in enumerate(triangle_rows(products, sums.shape[1])):
        reach = 1 if coarse else len(row)
        row[:reach] += sums[:, place] @ moments.means[:, place : place + reach]
    return sums, products


def moments_from_sums(
    counts: np.ndarray, sums: np.ndarray, products: np.ndarray, coarse: bool = False
) -> Moments:
    """From the totals of `moment_sums`: the moments of all the sites' records together."""
    width, means = sums.shape[1], sums / np.maximum(counts, 1)[:, None]
    scatter, squares = from_triangle(products, width), np.einsum("ij,ij->j", sums, means)
    if coarse:
        scatter[np.diag_indices(width)] -= squares
    else:
        scatter = add_products(scatter, np.sqrt(counts)[:, None] * means, -1)
    rounding = ROUNDING * squares
    # The subtraction must give no spread to a constant feature, and no direction a negative one.
    scatter[np.diag_indices(width)] += np.sqrt(width) * rounding
    constant = scatter.diagonal() <= 2 * np.sqrt(width) * rounding
    scatter[constant] = scatter[:, constant] = 0
    return Moments(counts, means, scatter, int(counts.sum() - np.count_nonzero(counts)))
