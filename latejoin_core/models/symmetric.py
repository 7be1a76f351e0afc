"""Scatters and covariances as matrices, at a cost that thousands of features can bear.

A scatter of n records has rank n at most, so its eigenvectors come from a problem of that size.
Whatever reads a matrix down its columns goes block by block, which keeps it in the cache.
"""

import numpy as np

BLOCK = 256
VARIANCE_FLOOR = 1e-3  # of the mean variance, so that a constant feature has a spread too
EXPLAINED = 1e-9  # of a feature's variance: if the others leave it no more, that is rounding
TOLERANCE = 1e-7  # of a correlation: far above rounding, and too little to outweigh any ridge
LEAST_PIVOT = 0.01  # of the largest on offer: a smaller one would magnify rounding
ROUNDING = 1e-12  # of the largest eigenvalue: a smaller one is the error of a zero


def blocks(width: int) -> list[slice]:
    return [slice(start, min(start + BLOCK, width)) for start in range(0, width, BLOCK)]


def floored_diagonal(scatter: np.ndarray, degrees_of_freedom: int = 1) -> np.ndarray:
    """The diagonal, raised by VARIANCE_FLOOR: what a scatter or a covariance is shrunk toward."""
    diagonal = scatter.diagonal() / degrees_of_freedom
    return diagonal + max(VARIANCE_FLOOR * diagonal.mean(), 1e-9)


def add_products(scatter: np.ndarray, rows: np.ndarray, weight: float = 1.0) -> np.ndarray:
    """scatter += weight · rowsᵀ rows, in place. Returns the scatter."""
    for first, second in _tiles(scatter):
        products = weight * (rows[:, first].T @ rows[:, second])
        scatter[first, second] += products
        if first != second:
            scatter[second, first] += products.T
    return scatter


def root_of(scatter: np.ndarray) -> np.ndarray:
    """R with RᵀR = scatter, of shape (rank, width), by Cholesky's method with pivoting.

    LAPACK would update the whole matrix at each step. Here it only picks pivots among the features
    that are least explained so far, and no other rows of the scatter are read.
    """
    from scipy.linalg.lapack import dpstrf

    scales = np.sqrt(floored_diagonal(scatter).clip(1e-9))
    root, left = np.zeros((0, len(scales))), scatter.diagonal() / scales**2
    while left.max() > EXPLAINED:
        tried = np.argsort(-left, kind="stable")[:BLOCK]
        known = root[:, tried]
        corner = scatter[np.ix_(tried, tried)] / np.outer(scales[tried], scales[tried])
        corner -= known.T @ known
        np.fill_diagonal(corner, left[tried])
        least = max(LEAST_PIVOT * left.max(), EXPLAINED)
        factor, order, rank, _ = dpstrf(corner, least, lower=True)
        pivots = tried[order[:rank] - 1]
        rows = scatter[pivots] / scales / scales[pivots, None] - root[:, pivots].T @ root
        rows = np.linalg.inv(np.tril(factor[:rank, :rank])) @ rows
        root, left = np.vstack([root, rows]), left - np.einsum("ij,ij->j", rows, rows)
        left[pivots] = 0
    return root * scales


def is_scatter(matrix: np.ndarray) -> bool:
    """Whether it is symmetric and positive semidefinite, to rounding: whether it has a root."""
    with np.errstate(all="ignore"):
        root, scales = root_of(matrix), np.sqrt(floored_diagonal(matrix))
        for rows, columns in _tiles(matrix):
            products = root[:, rows].T @ root[:, columns]
            allowed = np.outer(TOLERANCE * scales[rows], scales[columns])
            for tile in matrix[rows, columns], matrix[columns, rows].T:
                if not (np.abs(tile - products) <= allowed).all():
                    return False
    return True


def principal_axes(root: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of rootᵀ root that are not zero, rising, and their axes, (width, rank)."""
    variances, mixtures = np.linalg.eigh(root @ root.T)
    kept = variances > ROUNDING * variances.max(initial=0)
    axes = root.T @ (mixtures[:, kept] / np.sqrt(variances[kept]))
    # An axis's sign is arbitrary, and the same records must give the same bundle.
    axes *= np.where(axes.sum(axis=0) < 0, -1, 1)
    return variances[kept], axes


def axes_of(rows: np.ndarray) -> np.ndarray:
    """The principal axes of their scatter, each times its singular value. A small pool has few.

    They say what the scatter says and no more, and single precision keeps a bundle small.
    """
    tall = len(rows) > rows.shape[1]
    variances, axes = principal_axes(np.asarray(np.linalg.qr(rows, "r")) if tall else rows)
    kept = variances > EXPLAINED * variances.max(initial=0)
    return (axes[:, kept] * np.sqrt(variances[kept])).T.astype(np.float32)


def triangle_size(width: int) -> int:
    return width * (width + 1) // 2


def triangle(symmetric: np.ndarray) -> np.ndarray:
    """The upper one, row by row."""
    return np.concatenate([row[place:] for place, row in enumerate(symmetric)], dtype=np.float64)


def triangle_rows(upper: np.ndarray, width: int) -> list[np.ndarray]:
    """Views, each from the diagonal on."""
    return np.split(upper, np.cumsum(np.arange(width, 1, -1)))


def from_triangle(upper: np.ndarray, width: int) -> np.ndarray:
    symmetric = np.full((width, width), 0.0)
    for place, row in enumerate(triangle_rows(upper, width)):
        symmetric[place, place:] = row
    for rows, columns in _tiles(symmetric):
        tile = symmetric[rows, columns]
        symmetric[columns, rows] += (np.triu(tile, 1) if rows == columns else tile).T
    return symmetric


def _tiles(matrix: np.ndarray) -> list[tuple[slice, slice]]:
    """Those on and above the diagonal."""
    every = blocks(len(matrix))
    return [(rows, columns) for place, rows in enumerate(every) for columns in every[place:]]
