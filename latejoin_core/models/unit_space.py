"""The classes in the random units, as a site tries them: at each width, with records taken out.

Factoring a covariance this wide costs more than all else that a small site does. So such a site
keeps the pooled factors, and takes its records out by the Woodbury identity.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from latejoin_core.models.gaussian import Gaussian, mean_log_distances, squared_distances
from latejoin_core.models.leave_one_out import FAR, LeftOut
from latejoin_core.models.moments import Moments, ThinMoments, means_without
from latejoin_core.models.random_units import WIDTHS, RandomUnits
from latejoin_core.models.whitening import Whitening

UNIT_SHRINKAGES = (0.002, 0.03, 0.3)  # few, since each costs a large factorization

Distances = dict[tuple[int, float], np.ndarray]  # log(ν + D_c), by width and shrinkage


@dataclass(frozen=True)
class UnitSpace:
    """Whitening is triangular, so one serves every width."""

    units: RandomUnits
    moments: Moments
    sites: tuple[str, ...]  # whose records are in them

    @cached_property
    def _pooled(self) -> dict[float, Gaussian]:
        return {each: Gaussian.shrunk(self.moments, each) for each in UNIT_SHRINKAGES}

    @property
    def _widths(self) -> list[int]:
        return [width for width in WIDTHS if width <= self.units.width]

    def log_distances(
        self, inputs: np.ndarray, labels: np.ndarray, counted: np.ndarray | bool
    ) -> Distances:
        """Each record that is `counted` in the moments is left out in its turn."""
        points, found = self.units.encode(inputs), {}
        for shrinkage, gaussian in self._pooled.items():
            whole = LeftOut.of(gaussian, points, labels, counted, counted)
            for width in self._widths:
                held = replace(
                    whole, points=whole.points[:, :width], centres=whole.centres[:, :width]
                )
                found[width, shrinkage] = mean_log_distances([held.distances])
        return found

    def log_distances_without(self, own: Moments | ThinMoments, inputs: np.ndarray) -> Distances:
        """With all the records behind `own` taken out."""
        counts, means, offsets = means_without(self.moments, own)
        freedom, found = max(counts.sum() - np.count_nonzero(counts), 1), {}
        judged = np.vstack([self.units.encode(inputs), means])
        if isinstance(own, ThinMoments):
            rows, scale = np.vstack([judged, own.root, offsets]), self.moments.degrees_of_freedom
            whitenings = (gaussian.whitening for gaussian in self._pooled.values())
        else:
            rows, scale, scatter = judged, 1, self.moments.without(own).scatter
            whitenings = (Whitening.shrunk(scatter, each) for each in UNIT_SHRINKAGES)
        for shrinkage, whitening in zip(UNIT_SHRINKAGES, whitenings, strict=True):
            whitened = rows @ whitening / np.sqrt(max(scale, 1))
            for width in self._widths:
                points = _downdated(*np.split(whitened[:, :width], [len(judged)]))
                distances = squared_distances(*np.split(points, [len(inputs)])) * freedom
                distances = np.where(counts > 0, distances * counts / (counts + 1), FAR)
                found[width, shrinkage] = mean_log_distances([distances])
        return found


def _downdated(points: np.ndarray, removed: np.ndarray) -> np.ndarray:
    """With further coordinates, so that Euclidean distances are those under I − VᵀV.

    V is `removed`, and the inverse of that matrix is I + Vᵀ(I − VVᵀ)⁻¹V.
    """
    lower = np.linalg.cholesky(np.eye(len(removed)) - removed @ removed.T)
    return np.hstack([points, np.linalg.solve(lower, removed @ points.T).T])
