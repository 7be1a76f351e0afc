"""What one pool's labels showed of a site, as means and scatter."""

from dataclasses import dataclass, replace

import numpy as np

from latejoin_core.packing import Array, check, check_shape


@dataclass(frozen=True)
class Sighting:
    """One pool's records of one class: the labelled ones, and those that lie close to them."""

    place: int  # of its class
    count: int
    labelled: int  # how many of the records a person labelled
    mean: Array  # in the scaled inputs
    variance: float  # of the records about that mean, summed over the fleet's whitened inputs
    distances: Array  # (ranks, 2) held-out squared distances, tight and broad, evenly ranked
    late: bool = False  # a late site added the class, so the fleet's centre holds these records
    variances: Array | None = None  # (features,) of the records, in the scaled inputs

    def __post_init__(self) -> None:
        check(0 <= self.labelled <= self.count and self.count > 0, "a class has no records")
        check_shape("a class's distances", self.distances, None, 2)
        check(len(self.distances) and (self.distances >= 0).all(), "a distance is negative")
        check(0 <= self.variance < np.inf, "a variance is negative")


@dataclass(frozen=True)
class Visit:
    """Pools are kept apart, so that one that is read anew replaces its earlier reading."""

    fingerprint: str
    sightings: tuple[Sighting, ...]
    residuals: Array  # R such that RᵀR is the scatter about the sightings' means
    degrees_of_freedom: int

    def check_fit(self, features: int, classes: int) -> None:
        check_shape("a pool's residuals", self.residuals, None, features)
        check(self.degrees_of_freedom >= 0, "a count is negative")
        for each in self.sightings:
            check_shape("a site's mean", each.mean, features)
            if each.variances is not None:
                check_shape("a class's variances", each.variances, features)
                check((each.variances >= 0).all(), "a variance is negative")
            check(0 <= each.place < classes, "a site's mean has no class")

    def following(self, places: dict[int, int]) -> "Visit":
        """With each class at its new place. One that has none is dropped."""
        kept = (each for each in self.sightings if each.place in places)
        moved = tuple(replace(each, place=places[each.place]) for each in kept)
        return replace(self, sightings=moved)

    def marginal(self, kept: np.ndarray) -> "Visit":
        """A squared distance shrinks about in step with the number of features."""
        share = len(kept) / self.residuals.shape[1]
        sightings = tuple(
            replace(
                each,
                mean=each.mean[kept],
                variance=each.variance * share,
                distances=each.distances * share,
                variances=None if each.variances is None else each.variances[kept],
            )
            for each in self.sightings
        )
        return replace(self, sightings=sightings, residuals=self.residuals.take(kept, axis=1))
