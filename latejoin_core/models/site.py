"""What one site has shown of its own conditions. It grows by labels, and never leaves the site.

A *look* is how a class appears here: one mean. A class may have several, such as two speeds. Each
pool's part is kept apart, so that a pool that is read anew replaces its earlier reading.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from latejoin_core.models.healthy import HealthyScores
from latejoin_core.models.parts import Marginal, Members, Parts
from latejoin_core.models.site_variation import common_offset
from latejoin_core.packing import Array, check, check_shape


@dataclass(frozen=True)
class Sighting:
    """One pool's records of one look."""

    look: int  # numbered across the site's pools
    place: int  # of its class
    count: int
    labelled: int  # how many of the records a person labelled
    mean: Array  # in the scaled inputs
    distances: Array  # evenly ranked squared distances to the look, each record held out
    founding: bool = False  # the class began with these records
    undecided: bool = False  # they are as likely to be a new condition as to be of this class

    def __post_init__(self) -> None:
        check(0 <= self.labelled <= self.count and self.count > 0, "a look has no records")
        check_shape("a look's distances", self.distances, None)
        check((self.distances > 0).all(), "a distance is not positive")


@dataclass(frozen=True)
class Visit:
    """What one pool showed."""

    fingerprint: str
    sightings: tuple[Sighting, ...]
    residuals: Array  # R such that RᵀR is the scatter about the sightings' means
    degrees_of_freedom: int


@dataclass(frozen=True)
class Personal:
    """One use of `personalize`: all that its rule needs to move the fleet's centres again."""

    strength: float
    shared_offset: bool
    support: Array  # (classes,) the site's records
    offsets: Array  # (classes, the spaces' widths together) from each centre to their mean
    unevenness: tuple[float, ...]  # in each space

    def regrouped(self, members: Members) -> "Personal":
        takes = np.array([np.isin(np.arange(len(self.support)), own) for own in members])
        support = takes @ self.support
        offsets = (takes * self.support) @ self.offsets / np.maximum(support, 1)[:, None]
        return replace(self, support=support, offsets=offsets)


@dataclass(frozen=True)
class Looks:
    """Each look over all its sightings. Every array has a row for each."""

    numbers: np.ndarray
    classes: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    confirmed: np.ndarray
    founding: np.ndarray  # its class began at this site
    undecided: np.ndarray

    @property
    def guessed(self) -> np.ndarray:
        """Whether only a match, and no label, gave each its known class."""
        return ~(self.confirmed | self.founding)


@dataclass(frozen=True)
class Site:
    kind: ClassVar[str] = "site"

    visits: tuple[Visit, ...] = ()
    personal: tuple[Personal, ...] = ()  # while there is any, the moved centres decide alone
    healthy: HealthyScores | None = None
    confirmed: tuple[int, ...] = ()  # the classes that a label has verified here

    @cached_property
    def sightings(self) -> list[Sighting]:
        return [each for visit in self.visits for each in visit.sightings]

    @cached_property
    def looks(self) -> Looks:
        """It needs a sighting."""
        looks, places, counts, labelled, founding, undecided = np.transpose(
            [
                (s.look, s.place, s.count, s.labelled, s.founding, s.undecided)
                for s in self.sightings
            ]
        )
        numbers, firsts, own = np.unique(looks, return_index=True, return_inverse=True)
        totals = np.bincount(own, counts).astype(np.int64)
        means = _weighted_means(np.array([each.mean for each in self.sightings]), own, counts)
        classes, confirmed = places[firsts], np.bincount(own, labelled) > 0
        founded = np.isin(classes, places[founding > 0])
        return Looks(numbers, classes, totals, means, confirmed, founded, undecided[firsts] > 0)

    @property
    def residuals(self) -> tuple[np.ndarray, int]:
        """About each class's mean here, with their degrees of freedom. So the ways in which a look
        drifts between pools, or differs from another of its class, count as usual variation.
        """
        means, counts = (
            np.array([getattr(s, n) for s in self.sightings]) for n in ("mean", "count")
        )
        own = np.unique([each.place for each in self.sightings], return_inverse=True)[1]
        drifts = (means - _weighted_means(means, own, counts)[own]) * np.sqrt(counts)[:, None]
        within = sum(visit.degrees_of_freedom for visit in self.visits)
        rows = np.vstack([*(visit.residuals for visit in self.visits), drifts])
        return rows, within + len(own) - int(own.max()) - 1

    def displacements(self, centres: np.ndarray) -> np.ndarray:
        """Of each class that the site knew from elsewhere, from its centre in the fleet."""
        looks = self.looks
        # Most of a site's records are of a known class, even while it is undecided which.
        known = ~looks.founding & (~looks.undecided | (2 * looks.counts > looks.counts.sum()))
        places, own = np.unique(looks.classes[known], return_inverse=True)
        return _weighted_means(looks.means[known], own, looks.counts[known]) - centres[places]

    def offset(self, centres: np.ndarray) -> np.ndarray:
        """What those displacements have in common."""
        moves = self.displacements(centres)
        return common_offset(moves, np.ones(len(moves)))[0]

    def confirming(self, places: np.ndarray) -> "Site":
        return replace(self, confirmed=tuple(sorted({*self.confirmed, *places.tolist()})))

    def without_pool(self, fingerprint: str) -> "Site":
        return replace(self, visits=tuple(v for v in self.visits if v.fingerprint != fingerprint))

    def without_guesses(self) -> "Site":
        return self.without_looks(self.looks.numbers[self.looks.guessed]) if self.visits else self

    def without_looks(self, numbers: np.ndarray) -> "Site":
        visits = (
            replace(visit, sightings=tuple(s for s in visit.sightings if s.look not in numbers))
            for visit in self.visits
        )
        return replace(self, visits=tuple(visit for visit in visits if visit.sightings))

    def check_fit(self, features: int, classes: int, parts: Parts) -> None:
        for visit in self.visits:
            check_shape("a pool's residuals", visit.residuals, None, features)
            check(visit.degrees_of_freedom >= 0, "a count is negative")
        for each in self.sightings:
            check_shape("a look's mean", each.mean, features)
            check(0 <= each.place < classes, "a look has no class")
        for step in self.personal:
            check_shape("the offsets", step.offsets, len(step.support), None)
        check(all(0 <= place < classes for place in self.confirmed), "a label has no class")

    def regrouped(self, members: Members, parts: Parts) -> "Site":
        """Classes that are joined keep their looks."""
        places = {old: new for new, own in enumerate(members) for old in own}
        kept = self.without_looks(
            np.array([s.look for s in self.sightings if s.place not in places])
        )

        def moved(each: Sighting) -> Sighting:
            place = places[each.place]
            leads = members[place][0] == each.place
            return replace(each, place=place, founding=each.founding and leads)

        visits = (replace(v, sightings=tuple(map(moved, v.sightings))) for v in kept.visits)
        healthy = self.healthy and self.healthy.following(places)
        confirmed = tuple(sorted({places[place] for place in self.confirmed if place in places}))
        personal = tuple(each.regrouped(members) for each in self.personal)
        return Site(tuple(visits), personal, healthy, confirmed)

    def marginal(self, marginal: Marginal) -> "Site":
        """A squared distance shrinks about in step with the number of features."""
        kept, share = marginal.kept, len(marginal.kept) / len(marginal.bias)
        visits = (
            replace(
                visit,
                residuals=visit.residuals.take(kept, axis=1),
                sightings=tuple(
                    replace(each, mean=each.mean[kept], distances=each.distances * share)
                    for each in visit.sightings
                ),
            )
            for visit in self.visits
        )
        return replace(self, visits=tuple(visits), personal=())

    def disclosure(self) -> dict[str, str]:
        if not (self.visits or self.personal):
            return {"this site": "which classes its labels have confirmed"}
        return {"this site": "its own means of the classes met here, and how its records vary"}


def _weighted_means(rows: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    takes = (groups == np.arange(groups.max(initial=-1) + 1)[:, None]) * weights
    return takes @ rows / takes.sum(axis=1, keepdims=True)
