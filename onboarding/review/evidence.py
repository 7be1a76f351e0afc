"""What an onboarding rested on, kept so that a person can check it afterwards."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latejoin_core.predictor import Predictor
from latejoin_core.tables import Table
from onboarding.discovery.drift import SiteDistance
from onboarding.discovery.groups import typical_records
from onboarding.discovery.outcome import Dispute, Verdict
from onboarding.discovery.questions import Question


@dataclass(frozen=True, eq=False, repr=False)
class Evidence:
    """It stays in memory at the site. Positions count the pool's usable records, in their order."""

    before: Predictor  # as it came, with this site's settings
    model: Predictor  # aligned with the site if anything moved, and not yet expanded
    pool: Table  # every record, those set aside included
    inputs: np.ndarray  # (records, features) as `model` saw them
    labels: np.ndarray  # (records,) a class, a group numbered after the classes, or UNASSIGNED
    groups: tuple[str, ...]
    verdicts: tuple[Verdict, ...]  # the undecided ones in the order of `Onboarding.undecided`
    questions: tuple[Question, ...]
    disputes: tuple[Dispute, ...]
    distance: SiteDistance

    @property
    def aligned(self) -> bool:
        return self.model is not self.before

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
