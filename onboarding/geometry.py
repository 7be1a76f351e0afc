"""Where a model's classes lie in the scaled inputs, as far as its sites released that.

A bundle without moments is a variant of its own. It knows no class's place, so it finds no offset
and no distance, and has nothing to add a pool's moments to.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.moments import Moments, class_means
from latejoin_core.models.site_variation import within_covariance
from latejoin_core.models.symmetric import floored_diagonal
from latejoin_core.predictor import Predictor


@dataclass(frozen=True)
class WithMoments:
    model: Predictor

    @property
    def centres(self) -> Gaussians:
        return self.model.parts[Gaussians]

    @property
    def spaces(self) -> tuple[Gaussian, ...]:
        return self.centres.spaces

    @property
    def metric(self) -> Gaussian:
        return self.spaces[0]

    @property
    def means(self) -> np.ndarray:
        """(classes, features)."""
        return self.metric.moments.means

    def caveats(self, sentence: str) -> list[str]:
        """A warning of what cannot be done for want of moments."""
        return []

    def points(self, inputs: np.ndarray) -> list[np.ndarray]:
        return self.centres.points(inputs)

    def moments_of(self, inputs: np.ndarray, labels: np.ndarray) -> list[Moments]:
        """In each space. Negative labels are unused."""
        return self.centres.moments_of(inputs, labels, labels.max() + 1)

    def with_moments(self, moments: Sequence[Moments]) -> Gaussians | None:
        return self.centres.with_moments(moments)

    def offset(self, inputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """From the centres to these records, averaged over their classes."""
        offsets = class_means(inputs, labels, len(self.means)) - self.means
        return offsets[np.unique(labels)].mean(axis=0)

    def squared_displacements(self, inputs: np.ndarray) -> np.ndarray:
        """(classes,) from each centre to these records' mean: by feature, and beyond sampling."""
        variances = floored_diagonal(within_covariance(self.model.parts))
        squares = np.mean((inputs.mean(axis=0) - self.means) ** 2 / variances, axis=1)
        return squares - (1 / len(inputs) + 1 / self.metric.moments.counts)


@dataclass(frozen=True)
class WithoutMoments:
    """What is not known is NaN."""

    model: Predictor
    spaces: tuple[Gaussian, ...] = ()

    @property
    def centres(self) -> Gaussians:
        raise InputError(
            "This bundle has no class centres to move: its sites did not give the `moments` "
            "release for every class. Federate again with that release allowed."
        )

    @property
    def metric(self) -> Gaussian:
        return self.model.fleet_metric

    @property
    def means(self) -> np.ndarray:
        return np.full((len(self.model.classes), len(self.model.features)), np.nan)

    def caveats(self, sentence: str) -> list[str]:
        return [sentence]

    def points(self, inputs: np.ndarray) -> list[np.ndarray]:
        return []

    def moments_of(self, inputs: np.ndarray, labels: np.ndarray) -> list[Moments]:
        return []

    def with_moments(self, moments: Sequence[Moments]) -> Gaussians | None:
        return None

    def offset(self, inputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.zeros(inputs.shape[1])

    def squared_displacements(self, inputs: np.ndarray) -> np.ndarray:
        return np.full(len(self.model.classes), np.nan)


def geometry_of(model: Predictor) -> WithMoments | WithoutMoments:
    return WithMoments(model) if Gaussians in model.parts else WithoutMoments(model)
