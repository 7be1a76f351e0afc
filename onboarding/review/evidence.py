"""What an onboarding rested on, kept so that a person can check it afterwards."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from latejoin_core.models.site import Site
from latejoin_core.models.site_variation import Offset
from latejoin_core.predictor import Predictor
from latejoin_core.tables import Table
from onboarding.discovery.groups import typical_records
from onboarding.discovery.outcome import Discovery
from onboarding.discovery.provisional import Held
from onboarding.review.asking import Question
from onboarding.site.fitting import PoolRecords


@dataclass(frozen=True, eq=False, repr=False)
class Evidence:
    """It stays in memory at the site. Positions count the pool's usable records, in their order."""

    before: Predictor  # as it came, with this site's settings
    model: Predictor  # fitted to the site, and not yet expanded
    site: Site  # with the new classes and the provisional groups too
    pool: Table  # every record, those set aside included
    records: PoolRecords  # the usable ones, then any reference records that joined them
    given: Discovery  # a person's labels of `records`
    found: Discovery  # of `records`
    groups: tuple[str, ...]  # the names of the new classes
    held: list[Held]
    references: np.ndarray  # the class of each reference record
    offset: Offset
    visited: bool  # the pool has added to the site's means
    doubts: list[str]  # the warnings that stay with a bundle
    warnings: list[str] = field(default_factory=list)
    questions: tuple[Question, ...] = ()

    @cached_property
    def rows(self) -> np.ndarray:
        """Each usable record's position in the pool."""
        return np.flatnonzero(self.pool.usable)

    @property
    def inputs(self) -> np.ndarray:
        """(records, features) as `model` saw them."""
        return self.records.inputs[: len(self.rows)]

    @property
    def labels(self) -> np.ndarray:
        """(records,) a class, a new one numbered after the known ones, or UNASSIGNED."""
        return self.records.labels[: len(self.rows)]

    @property
    def told(self) -> np.ndarray:
        """(records,) whether a person gave the label."""
        return self.records.told[: len(self.rows)]

    @property
    def aligned(self) -> bool:
        """Whether this pool has shown how known classes look at a site that differs."""
        if len(self.references):
            return True
        seen = self.site.visits[-1].sightings if self.visited else ()
        return bool(self.model.site_centres) and any(not each.late for each in seen)

    def name(self, label: int) -> str:
        """Of a known or a new class; empty for UNASSIGNED."""
        return (*self.model.classes, *self.groups, "")[label]

    @cached_property
    def novelty(self) -> np.ndarray:
        return self.model.novelty(self.inputs)

    @cached_property
    def typical(self) -> list[np.ndarray]:
        """For each new class, the positions of its most typical records."""
        known = len(self.model.classes)
        numbers = range(known, known + len(self.groups))
        return [typical_records(self.inputs, np.flatnonzero(self.labels == n)) for n in numbers]
