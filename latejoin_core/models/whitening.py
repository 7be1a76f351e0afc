"""Whitening by the Cholesky factor L of a covariance: x @ W with W = L⁻ᵀ, which is never formed.

Inverting L would cost more than finding it and then using it on a few hundred records. NumPy has
no triangular solver and `predict` does without SciPy, so both steps go block by block (Golub and
Van Loan, Matrix Computations). A table of up to BLOCK features is one block, and one product.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latejoin_core.models.symmetric import blocks, floored_diagonal, root_of


@dataclass(frozen=True, eq=False)
class Whitening:
    """It multiplies as W would, from either side."""

    lower: np.ndarray  # L, (width, width)
    corners: tuple[np.ndarray, ...]  # the blocks on the diagonal of W

    __array_ufunc__ = None  # so that NumPy leaves `points @ whitening` to this class

    @classmethod
    def of(
        cls, scatter: np.ndarray, ridge: np.ndarray | float = 0.0, degrees_of_freedom: float = 1
    ) -> "Whitening":
        """Of (scatter + diag(ridge)) / degrees of freedom. LinAlgError if that is no covariance."""
        lower, corners, ridge = np.zeros(scatter.shape), [], np.broadcast_to(ridge, len(scatter))
        for block in blocks(len(scatter)):
            start, size = block.start, block.stop - block.start
            panel = scatter[start:, block] / np.float64(degrees_of_freedom)
            panel[np.diag_indices(size)] += ridge[block] / degrees_of_freedom
            if start:
                panel -= lower[start:, :start] @ lower[block, :start].T
            lower[block, block] = np.linalg.cholesky(panel[:size])
            corners.append(np.linalg.inv(lower[block, block]).T)
            lower[block.stop :, block] = panel[size:] @ corners[-1]
        return cls(lower, tuple(corners))

    @classmethod
    def shrunk(cls, covariance: np.ndarray, shrinkage: float) -> "Whitening":
        return cls.of(covariance, shrinkage * floored_diagonal(covariance))

    @property
    def width(self) -> int:
        return len(self.lower)

    def __rmatmul__(self, points: np.ndarray) -> np.ndarray:
        """Points whose covariance is then the identity, by forward substitution."""
        whitened = np.empty(points.shape)
        for block, corner in zip(blocks(self.width), self.corners, strict=True):
            rest, start = points[..., block], block.start
            if start:
                rest = rest - whitened[..., :start] @ self.lower[block, :start].T
            np.matmul(rest, corner, out=whitened[..., block])
        return whitened

    def __matmul__(self, axes: np.ndarray) -> np.ndarray:
        """What whitens points and then takes them to these axes, by back substitution."""
        product = np.empty(axes.shape)
        for block, corner in zip(blocks(self.width)[::-1], self.corners[::-1], strict=True):
            done = slice(block.stop, None)
            product[block] = corner @ (axes[block] - self.lower[done, block].T @ product[done])
        return product

    def restore(self, whitened: np.ndarray) -> np.ndarray:
        """Undo the whitening. Standard normal noise comes out with the covariance."""
        return whitened @ self.lower.T

    def trace(self, scatter: np.ndarray) -> float:
        """tr(Wᵀ scatter W): the summed squared length, whitened, of the residuals in a scatter."""
        return float(np.square(root_of(scatter) @ self).sum())

    @cached_property
    def matrix(self) -> np.ndarray:
        return np.eye(self.width) @ self
