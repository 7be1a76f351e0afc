"""What one site has shown of its own conditions. It grows by labels, and never leaves the site."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from latejoin_core.models.healthy import HealthyScores
from latejoin_core.models.healthy_history import HealthyHistory
from latejoin_core.models.parts import Marginal, Members, Parts
from latejoin_core.models.personal import Personal
from latejoin_core.models.provisional import ProvisionalGroup
from latejoin_core.models.sightings import Sighting, Visit
from latejoin_core.models.spread import Spread
from latejoin_core.packing import check


class OwnClasses(NamedTuple):
    """The classes that have a mean at this site, over all its pools. Each has a row."""

    places: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    late: np.ndarray  # whether late sites added it


@dataclass(frozen=True)
class Site:
    kind: ClassVar[str] = "site"

    visits: tuple[Visit, ...] = ()
    personal: tuple[Personal, ...] = ()  # they move the means that the visits give
    healthy: HealthyScores | None = None
    confirmed: tuple[int, ...] = ()  # the classes that a label has verified here
    groups: tuple[ProvisionalGroup, ...] = ()
    histories: tuple[HealthyHistory, ...] = ()  # of its machines
    spread: Spread | None = None  # of its healthy records, where the model keeps no visits

    def __bool__(self) -> bool:
        return any(getattr(self, field.name) for field in fields(self))

    @cached_property
    def sightings(self) -> list[Sighting]:
        return [each for visit in self.visits for each in visit.sightings]

    @cached_property
    def own(self) -> OwnClasses:
        """It needs a sighting."""
        seen = self.sightings
        places = np.unique([each.place for each in seen])
        weights = np.array([each.count * (places == each.place) for each in seen]).T
        counts = weights.sum(axis=1)
        shares = weights / counts[:, None]
        means = shares @ [each.mean for each in seen]
        variances = shares @ [each.variance for each in seen]
        federated = shares @ [not each.late for each in seen] > 0
        return OwnClasses(places, counts, means, variances, ~federated)

    @property
    def residuals(self) -> tuple[np.ndarray, int]:
        """About each class's mean here, with their degrees of freedom.

        So the ways in which a class moves between pools, as with the speed, count as usual.
        """
        means = dict(zip(self.own.places.tolist(), self.own.means, strict=True))
        drifts = [(each.mean - means[each.place]) * np.sqrt(each.count) for each in self.sightings]
        within = sum(visit.degrees_of_freedom for visit in self.visits)
        rows = np.vstack([*(visit.residuals for visit in self.visits), *drifts])
        return rows, within + len(drifts) - len(means)

    def spread_of(self, place: int) -> Spread | None:
        """Of one class's records here, over all its pools."""
        seen = [
            Spread(place, each.count, each.mean, each.variances)
            for each in self.sightings
            if each.place == place and each.variances is not None
        ]
        if seen:
            return Spread.pooled(seen)
        return self.spread if self.spread and self.spread.place == place else None

    def confirming(self, places: np.ndarray) -> "Site":
        return replace(self, confirmed=tuple(sorted({*self.confirmed, *places.tolist()})))

    def with_visit(self, visit: Visit) -> "Site":
        return replace(self, visits=(*self.visits, visit))

    def without_pool(self, fingerprint: str) -> "Site":
        """What only that pool's labels confirmed is confirmed no longer."""
        visits = tuple(visit for visit in self.visits if visit.fingerprint != fingerprint)
        histories = tuple(each for each in self.histories if each.fingerprint != fingerprint)
        if len(visits) == len(self.visits):
            return replace(self, histories=histories)
        left = replace(self, visits=visits, histories=histories).depersonalized()
        lost = {each.place for each in self.sightings} - {each.place for each in left.sightings}
        return replace(left, confirmed=tuple(sorted(set(self.confirmed) - lost)))

    def depersonalized(self) -> "Site":
        """The records that `personalize` was given count as any other labelled pool does."""
        given = (step.visit for step in self.personal if step.visit and step.visit.sightings)
        return replace(self, visits=(*self.visits, *given), personal=())

    def check_fit(self, features: int, classes: int, parts: Parts) -> None:
        for visit in self.visits:
            visit.check_fit(features, classes)
        for step in self.personal:
            step.check_fit(features, classes)
        for group in self.groups:
            group.check_fit(features)
        for history in self.histories:
            history.check_fit(features, classes)
        if self.spread:
            self.spread.check_fit(features, classes, parts)
        check(all(0 <= place < classes for place in self.confirmed), "a label has no class")

    def regrouped(self, members: Members, parts: Parts) -> "Site":
        places = {old: new for new, own in enumerate(members) for old in own}
        visits = (visit.following(places) for visit in self.visits)
        return replace(
            self,
            visits=tuple(visit for visit in visits if visit.sightings),
            personal=tuple(step.regrouped(members) for step in self.personal),
            healthy=self.healthy and self.healthy.following(places),
            confirmed=tuple(sorted({places[place] for place in self.confirmed if place in places})),
            histories=tuple(
                replace(each, place=places[each.place])
                for each in self.histories
                if each.place in places
            ),
            spread=self.spread and self.spread.regrouped(members, parts),
        )

    def marginal(self, marginal: Marginal) -> "Site":
        site = self.depersonalized()
        return replace(
            site,
            visits=tuple(visit.marginal(marginal.kept) for visit in site.visits),
            groups=tuple(group.marginal(marginal.kept) for group in site.groups),
            histories=tuple(each.marginal(marginal.kept) for each in site.histories),
            spread=site.spread and site.spread.marginal(marginal),
        )

    def disclosure(self) -> dict[str, str]:
        if not (self.visits or self.personal or self.groups or self.histories or self.spread):
            return {"this site": "which classes its labels have confirmed"}
        shown = {"this site": "its own means of the conditions met here, and how its records vary"}
        if self.histories:
            shown["its machines"] = "their names and healthy levels, and how they vary in time"
        return shown
