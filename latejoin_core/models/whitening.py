"""Whitening by the Cholesky factor L of a covariance: x @ W with W = L⁻ᵀ, which is seldom formed.

Inverting L would cost more than finding it and then using it on a few hundred records. NumPy has
no triangular solver and `predict` does without SciPy, so both steps go block by block (Golub and
Van Loan, Matrix Computations). A table of up to BLOCK features is one block, and one product.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latejoin_core.models.symmetric import blocks, floored_diagonal, root_of
from latejoin_core.packing import check_shape


@dataclass(frozen=True, eq=False)
class Whitening:
    """It multiplies as W would, from either side."""

    panels: tuple[np.ndarray, ...]  # each block of rows of L, up to the end of its diagonal
    corners: tuple[np.ndarray, ...]  # the blocks on the diagonal of W

    __array_ufunc__ = None  # so that NumPy leaves `points @ whitening` to this class

    @classmethod
    def of(
        cls, scatter: np.ndarray, ridge: np.ndarray | float = 0.0, degrees_of_freedom: float = 1
    ) -> "Whitening":
        """Of (scatter + diag(ridge)) / degrees of freedom. LinAlgError if that is no covariance."""
        ridge, found = np.broadcast_to(ridge, len(scatter)), cls((), ())
        for block in blocks(len(scatter)):  # each borders the factor of those before it
            rows = scatter[block, : block.stop] / np.float64(degrees_of_freedom)
            left = rows[:, : block.start] @ found
            rest = rows[:, block] + np.diag(ridge[block] / degrees_of_freedom) - left @ left.T
            lower = np.linalg.cholesky(rest)
            panel, corner = np.hstack([left, lower]), np.linalg.inv(lower).T
            found = cls((*found.panels, panel), (*found.corners, corner))
        return found

    @classmethod
    def shrunk(cls, covariance: np.ndarray, shrinkage: float) -> "Whitening":
        return cls.of(covariance, shrinkage * floored_diagonal(covariance))

    @cached_property
    def width(self) -> int:
        return sum(map(len, self.corners))

    @cached_property
    def _blocks(self) -> list[tuple[slice, np.ndarray, np.ndarray]]:
        return list(zip(blocks(self.width), self.panels, self.corners, strict=True))

    @cached_property
    def in_single_precision(self) -> "Whitening":
        return Whitening(
            tuple(panel.astype(np.float32) for panel in self.panels),
            tuple(corner.astype(np.float32) for corner in self.corners),
        )

    def __rmatmul__(self, points: np.ndarray) -> np.ndarray:
        """Points whose covariance is then the identity, by forward substitution."""
        check_shape("the points", points, *points.shape[:-1], self.width)
        whitened = np.empty(points.shape, np.result_type(points, *self.corners))
        for block, panel, corner in self._blocks:
            rest, start = points[..., block], block.start
            if start:
                rest = rest - whitened[..., :start] @ panel[:, :start].T
            np.matmul(rest, corner, out=whitened[..., block])
        return whitened

    def __matmul__(self, axes: np.ndarray) -> np.ndarray:
        """What whitens points and then takes them to these axes, by back substitution."""
        product = axes.astype(np.float64)
        for block, panel, corner in reversed(self._blocks):
            product[block] = corner @ product[block]
            product[: block.start] -= panel[:, : block.start].T @ product[block]
        return product

    def restore(self, whitened: np.ndarray) -> np.ndarray:
        """Undo the whitening. Standard normal noise comes out with the covariance."""
        parts = [whitened[..., : block.stop] @ panel.T for block, panel, _ in self._blocks]
        return np.concatenate(parts, axis=-1)

    def trace(self, scatter: np.ndarray) -> float:
        """tr(Wᵀ scatter W): the summed squared length, whitened, of the residuals in a scatter."""
        return float(np.square(root_of(scatter) @ self).sum())

    @cached_property
    def matrix(self) -> np.ndarray:
        """W itself, for a graph or an inverse."""
        matrix = np.zeros((self.width, self.width), self.corners[0].dtype)
        for block, panel, corner in self._blocks:
            before = slice(block.start)
            matrix[before, block] = matrix[before, before] @ (panel[:, before].T @ -corner)
            matrix[block, block] = corner
        return matrix
