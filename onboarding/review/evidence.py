"""What an onboarding rested on, kept so that a person can check it afterwards."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from latejoin_core.models.site import Site
from latejoin_core.predictor import Predictor
from latejoin_core.tables import Table
from onboarding.discovery.drift import SiteDistance
from onboarding.discovery.groups import typical_records
from onboarding.discovery.outcome import Discovery, GroupVerdict
from onboarding.review.asking import Question
from onboarding.site.building import with_site
from onboarding.site.fitting import Shown


@dataclass(frozen=True, eq=False, repr=False)
class Evidence:
    """It stays in memory at the site. Positions count the pool's usable records, in their order."""

    before: Predictor  # as it came, with this site's settings
    model: Predictor  # fitted to the site, and not yet expanded
    site: Site  # with the looks of the groups too
    pool: Table  # every record, those set aside included
    records: Shown  # the usable ones, then any reference records that joined them
    given: np.ndarray  # (records,) a person's label, or UNASSIGNED
    found: Discovery  # of `records`
    groups: tuple[str, ...]
    references: np.ndarray  # the class of each reference record
    distance: SiteDistance
    visited: bool  # the pool has added to the site's looks
    foreign: bool  # the site's earlier looks claim almost none of the pool
    doubts: list[str]  # the warnings that stay with a bundle
    warnings: list[str] = field(default_factory=list)
    questions: tuple[Question, ...] = ()

    @property
    def inputs(self) -> np.ndarray:
        """(records, features) as `model` saw them."""
        return self.records.inputs[: len(self.given)]

    @property
    def labels(self) -> np.ndarray:
        """(records,) a class, a group numbered after the classes, or UNASSIGNED."""
        return self.records.labels[: len(self.given)]

    @cached_property
    def verdicts(self) -> tuple[GroupVerdict, ...]:
        """The undecided ones are in the order of `Onboarding.undecided`."""
        count, every = len(self.given), self.found.verdicts(len(self.model.classes))
        own = (replace(each, members=each.members[each.members < count]) for each in every)
        return tuple(each for each in own if len(each.members))

    @property
    def offset(self) -> np.ndarray:
        """The site's, by this pool alone if the earlier ones seem to be another site's."""
        model = self.model
        if self.foreign:
            known = [[place] for place in range(len(model.classes))]
            own = Site(self.site.visits[-1:] * self.visited).regrouped(known, model.parts)
            model = with_site(model, own)
        return model.layer.offset if model.layer else np.zeros(len(model.features))

    @property
    def aligned(self) -> bool:
        """Whether this pool has changed how the known classes are recognized."""
        recalibrated = len(self.references) > len(self.records.labels) - len(self.given)
        if recalibrated or not (self.visited and self.model.layer):
            return recalibrated
        return not (self.before.layer and all(s.founding for s in self.site.visits[-1].sightings))

    def name(self, label: int) -> str:
        """Of a class or a group; empty for UNASSIGNED."""
        return (*self.model.classes, *self.groups, "")[label]

    @cached_property
    def rows(self) -> np.ndarray:
        """Each usable record's position in the pool."""
        return np.flatnonzero(self.pool.usable)

    @cached_property
    def novelty(self) -> np.ndarray:
        return self.model.novelty(self.inputs)

    @cached_property
    def typical(self) -> list[np.ndarray]:
        """For each group, the positions of its most typical records."""
        known = len(self.model.classes)
        numbers = range(known, known + len(self.groups))
        return [typical_records(self.inputs, np.flatnonzero(self.labels == n)) for n in numbers]
