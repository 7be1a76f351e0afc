"""The classifier and screen of `adaptive`: Gaussian classes in up to three spaces.

They are the scaled inputs, the network's φ, and random units where the records support them. With
D_c the squared Mahalanobis distance to class c, the logit is that of a Student-t density:

    logit_c = −inverse_temperature · (the weighted mean over the spaces of log(ν + D_c))

Novelty uses the inputs alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import ClassVar

import numpy as np

from latejoin_core.models.gaussian import T_DEGREES_OF_FREEDOM, Gaussian, novelty_from
from latejoin_core.models.graph import Tensor
from latejoin_core.models.moments import Moments, class_moments, pool_moments
from latejoin_core.models.network import Network, chunks, in_chunks, represent
from latejoin_core.models.parts import Marginal, Members, Parts, firsts, in_pairs
from latejoin_core.models.random_units import RandomUnits
from latejoin_core.packing import check, check_shape

UNTUNED_INVERSE_TEMPERATURE = 8.0  # until the sites have tried alternatives


@dataclass(frozen=True)
class Gaussians:
    """The classes in the scaled inputs and, if there are such, in φ and in the random units."""

    kind: ClassVar[str] = "centres"

    spaces: tuple[Gaussian, ...]  # the inputs first
    encoder: Network | None
    sites: tuple[str, ...]  # whose moments these are
    inverse_temperature: float = UNTUNED_INVERSE_TEMPERATURE
    units: RandomUnits | None = None  # they give the last space
    units_weight: float = 0.0  # in the decision; the other spaces share the rest equally
    units_sites: tuple[str, ...] = ()  # whose moments the last space has: a site may miss a round

    def __post_init__(self) -> None:
        widths = tuple(len(space.ridge) for space in self.spaces)
        needed = self.encoder.widths if self.encoder else widths[:1]
        fits = 0 < len(needed) <= 2
        if self.units:
            fits = fits and self.units.features == needed[0]
            needed += (self.units.width,)
        check(fits and widths == needed, "the moments do not fit the representation")
        weighed = 0 < self.units_weight < 1 if self.units else self.units_weight == 0
        check(weighed, "the units' weight is not a share")
        same = len({len(space.moments.counts) for space in self.spaces}) == 1
        check(same, "the spaces differ in their classes")
        check(0 < self.inverse_temperature < np.inf, "the temperature is not a positive number")

    def points(self, inputs: Tensor) -> list[Tensor]:
        """Scaled inputs as points of each space."""
        points = [inputs]
        if self.encoder:
            points.append(represent(self.encoder, inputs).astype(np.float64))
        if self.units:
            points.append(self.units.encode(inputs))
        return points

    def means_about(self, mean: np.ndarray) -> list[np.ndarray]:
        """In each space, of a class that lies at this mean in the inputs and varies as all do."""
        _, *others = self.points(self.spaces[0].made_up(mean))
        return [mean, *(points.mean(axis=0) for points in others)]

    def moments_of(self, inputs: np.ndarray, labels: np.ndarray, classes: int) -> list[Moments]:
        """In each space, and in memory that does not grow. Negative labels are unused."""
        totals: list[Moments] = []
        used = np.flatnonzero(labels >= 0)
        for rows in (used[part] for part in chunks(len(used))):
            own = [class_moments(each, labels[rows], classes) for each in self.points(inputs[rows])]
            totals = [pool_moments(pair) for pair in zip(totals, own, strict=False)] or own
        return totals

    @property
    def weights(self) -> np.ndarray:
        """Of each space in the decision. They sum to one."""
        others = len(self.spaces) - bool(self.units)
        weights = np.full(len(self.spaces), (1 - self.units_weight) / others)
        weights[others:] = self.units_weight
        return weights

    def logits_from(self, distances: Sequence[Tensor]) -> Tensor:
        """From D_c in each space, (records, classes)."""
        pairs = zip(distances, -self.inverse_temperature * self.weights, strict=True)
        terms = (np.log(each + T_DEGREES_OF_FREEDOM) * weight for each, weight in pairs)
        return reduce(np.add, terms)

    def distances(self, inputs: Tensor) -> list[Tensor]:
        """D_c in each space."""
        pairs = zip(self.spaces, self.points(inputs), strict=True)
        return [space.distances(points) for space, points in pairs]

    def logits(self, inputs: Tensor) -> Tensor:
        return in_chunks(lambda some: self.logits_from(self.distances(some)), inputs)

    def novelty(self, inputs: Tensor) -> Tensor:
        return in_chunks(self.spaces[0].novelty, inputs)

    def judged(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The logits and the novelty, which share their distances in the inputs."""
        nearness, subspace_terms = self.spaces[0].misfits(inputs)
        pairs = zip(self.spaces[1:], self.points(inputs)[1:], strict=True)
        others = [space.quick_distances(points) for space, points in pairs]
        novelty = novelty_from(nearness, subspace_terms, len(self.spaces[0].centres))
        return self.logits_from([nearness, *others]), novelty

    def class_scores(self, inputs: np.ndarray) -> np.ndarray:
        return self.spaces[0].class_scores(inputs)

    def check_fit(self, features: int, classes: int, parts: Parts) -> None:
        check_shape("class means", self.spaces[0].moments.means, classes, features)

    def disclosure(self) -> dict[str, str]:
        text = "each class's mean measurements, and how the features vary together within classes"
        return {"moments": text} | (self.units.disclosure() if self.units else {})

    def marginal(self, marginal: Marginal) -> "Gaussians":
        """Exact in the inputs, and in the units that read no lost input.

        The moments in φ cannot be had without the records, so that space goes.
        """
        narrow = replace(self.in_inputs_alone(), spaces=(self.spaces[0].marginal(marginal.kept),))
        whole = self.units and self.keeping_units(self.units.within(marginal.kept))
        if not (whole and whole.units):
            return narrow
        units = whole.units.marginal(marginal)
        return narrow.with_units(units, whole.spaces[-1], self.units_weight, self.units_sites)

    def regrouped(self, members: Members, parts: Parts) -> "Gaussians":
        """Means and scatter combine exactly."""
        moments = [space.moments for space in self.spaces]
        for sources, targets in in_pairs(members):
            for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
                moments = [each.merging(source, target) for each in moments]
        kept = firsts(members)
        spaces = (
            replace(
                space,
                moments=own.keeping(kept),
                widening=None if space.widening is None else space.widening[kept],
            )
            for space, own in zip(self.spaces, moments, strict=True)
        )
        return replace(self, spaces=tuple(spaces))

    def with_moments(self, moments: Sequence[Moments]) -> "Gaussians":
        """A class that is added is not widened."""

        def changed(space: Gaussian, new: Moments) -> Gaussian:
            if (widening := space.widening) is not None:
                widening = np.append(widening, np.ones(len(new.counts) - len(widening)))
            return replace(space, moments=new, widening=widening)

        return replace(self, spaces=tuple(map(changed, self.spaces, moments)))

    def with_units(
        self, units: RandomUnits, space: Gaussian, weight: float, sites: tuple[str, ...]
    ) -> "Gaussians":
        """With these in place of any that it has."""
        spaces = (*self.without_units().spaces, space)
        return replace(self, spaces=spaces, units=units, units_weight=weight, units_sites=sites)

    def without_units(self) -> "Gaussians":
        spaces = self.spaces[:-1] if self.units else self.spaces
        return replace(self, spaces=spaces, units=None, units_weight=0.0, units_sites=())

    def keeping_units(self, kept: np.ndarray) -> "Gaussians":
        """With only the units at these places, exactly as if the others had never been drawn."""
        if not (self.units and len(kept)):
            return self.without_units()
        units, space = self.units.keeping(kept), self.spaces[-1].marginal(kept)
        return self.with_units(units, space, self.units_weight, self.units_sites)

    def in_inputs_alone(self) -> "Gaussians":
        """All that the screen needs."""
        return replace(self.without_units(), spaces=self.spaces[:1], encoder=None)
