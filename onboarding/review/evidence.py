"""What an onboarding rested on, kept so that a person can check it afterwards."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latejoin_core.predictor import Predictor
from latejoin_core.tables import Table
from onboarding.discovery.groups import typical_records


@dataclass(frozen=True, eq=False, repr=False)
class Evidence:
    """It stays in memory at the site. Arrays cover the pool's usable records, in their order."""

    model: Predictor  # as it screened the pool, before the expansion
    pool: Table  # every record, those set aside included
    inputs: np.ndarray  # (records, features) as the model saw them
    labels: np.ndarray  # (records,) a class, a group numbered after the classes, or UNASSIGNED
    groups: tuple[str, ...]

    @cached_property
    def novelty(self) -> np.ndarray:
        return self.model.novelty(self.inputs)

    @cached_property
    def typical(self) -> list[np.ndarray]:
        """For each group, the positions of its most typical records."""
        known = len(self.model.classes)
        numbers = range(known, known + len(self.groups))
        return [typical_records(self.inputs, self.labels, number) for number in numbers]
