"""The classifier and screen of `adaptive`: Gaussian classes in the scaled inputs and in φ.

With D_c the squared Mahalanobis distance to class c, the logit is that of a Student-t density:

    logit_c = −inverse_temperature · (the mean over the spaces of log(ν + D_c))

Novelty uses the inputs alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import ClassVar

import numpy as np

from latejoin_core.models.gaussian import T_DEGREES_OF_FREEDOM, Gaussian, mean_log_distances
from latejoin_core.models.graph import Value
from latejoin_core.models.moments import Moments
from latejoin_core.models.network import Network, chunks, represent, traced_representation
from latejoin_core.models.parts import Members, Parts, firsts, in_pairs
from latejoin_core.packing import check, check_shape

UNTUNED_INVERSE_TEMPERATURE = 8.0  # until the sites have tried alternatives


@dataclass(frozen=True)
class Gaussians:
    """The classes in the scaled inputs and, if there is an `encoder`, in its φ as well."""

    kind: ClassVar[str] = "centres"

    spaces: tuple[Gaussian, ...]  # the inputs first
    encoder: Network | None
    sites: tuple[str, ...]  # whose moments these are
    inverse_temperature: float = UNTUNED_INVERSE_TEMPERATURE

    def __post_init__(self) -> None:
        widths = tuple(len(space.ridge) for space in self.spaces)
        fits = widths == self.encoder.widths if self.encoder else len(widths) == 1
        check(fits and len(widths) <= 2, "the moments do not fit the representation")
        same = len({len(space.moments.counts) for space in self.spaces}) == 1
        check(same, "the spaces differ in their classes")
        check(0 < self.inverse_temperature < np.inf, "the temperature is not a positive number")

    def points(self, inputs: np.ndarray) -> list[np.ndarray]:
        """Scaled inputs as points of each space."""
        return points_of(self.encoder, inputs)

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        def log_distances(some: np.ndarray) -> np.ndarray:
            pairs = zip(self.spaces, self.points(some), strict=True)
            return mean_log_distances([space.distances(points) for space, points in pairs])

        return -self.inverse_temperature * _in_chunks(log_distances, inputs)

    def traced_logits(self, inputs: Value) -> Value:
        points = [inputs]
        if self.encoder:
            points.append(traced_representation(self.encoder, inputs).cast(np.float64))
        distances = [
            space.traced_distances(own @ space.whitening, space.centres)
            for space, own in zip(self.spaces, points, strict=True)
        ]
        logs = [(each + T_DEGREES_OF_FREEDOM).then("Log") for each in distances]
        return reduce(Value.__add__, logs) * (-self.inverse_temperature / len(logs))

    def novelty(self, inputs: np.ndarray) -> np.ndarray:
        return _in_chunks(self.spaces[0].novelty, inputs)

    def traced_novelty(self, inputs: Value) -> Value:
        return self.spaces[0].traced_novelty(inputs)

    def class_scores(self, inputs: np.ndarray) -> np.ndarray:
        return self.spaces[0].class_scores(inputs)

    def check_fit(self, features: int, classes: int, parts: Parts) -> None:
        check_shape("class means", self.spaces[0].moments.means, classes, features)

    def disclosure(self) -> dict[str, str]:
        return {
            "moments": "each class's mean measurements, and how the features vary together "
            "within classes"
        }

    def regrouped(self, members: Members, parts: Parts) -> "Gaussians":
        """Means and scatter combine exactly."""
        moments = [space.moments for space in self.spaces]
        for sources, targets in in_pairs(members):
            for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
                moments = [each.merging(source, target) for each in moments]
        return self.with_moments([each.keeping(firsts(members)) for each in moments])

    def with_means(self, means: Sequence[np.ndarray]) -> "Gaussians":
        """Other class means, one array for each space, under the same metrics."""
        pairs = zip(self.spaces, means, strict=True)
        return replace(self, spaces=tuple(space.with_means(moved) for space, moved in pairs))

    def with_moments(self, moments: Sequence[Moments]) -> "Gaussians":
        pairs = zip(self.spaces, moments, strict=True)
        return replace(self, spaces=tuple(replace(space, moments=new) for space, new in pairs))


def points_of(encoder: Network | None, inputs: np.ndarray) -> list[np.ndarray]:
    return [inputs, represent(encoder, inputs)] if encoder else [inputs]


def _in_chunks(score: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray) -> np.ndarray:
    return np.concatenate([score(inputs[rows]) for rows in chunks(len(inputs))])
