"""What `onboard` returns."""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pandas as pd

from latejoin_core.errors import warn
from latejoin_core.storage.bundle import Bundle
from onboarding.discovery.groups import Group, describe_group
from onboarding.merging.sharing import shared
from onboarding.review.evidence import Evidence
from onboarding.review.finding import Alarms
from onboarding.review.sheet import review_sheet
from onboarding.review.trust import Trust


@dataclass(frozen=True, eq=False)
class Onboarding:
    """What a late site found. With no group, `bundle` has the classes that it had.

    Public: `bundle`, `finding`, `groups`, `undecided`, `questions`, `enough`, `accuracy`, `shared`,
    `warnings`, `assignments` and `memory`.
    """

    bundle: Bundle
    finding: str  # in plain words
    groups: list[Group]
    warnings: list[str]
    evidence: Evidence = field(repr=False)
    memory: str | None  # how the network learns the groups: now if it decides, or else on request
    undecided: list[Group]  # provisional: they take no record from a class
    questions: list[int]  # pool positions, the most useful first
    trust: Trust = field(repr=False)
    alarms: Alarms | None = field(repr=False)  # None unless a class is the healthy one

    @property
    def enough(self) -> bool:
        """Whether more answers about this pool are unlikely to pay."""
        return self.trust.enough

    @property
    def accuracy(self) -> tuple[float, float] | None:
        """A 90% interval for the share of this pool that `bundle` names rightly, once a few
        questions are answered. It says nothing of other conditions, or of a later period.
        """
        return self.trust.accuracy

    @cached_property
    def shared(self) -> Bundle:
        """The bundle to pass on: the fleet with this site's new classes, and nothing else of it."""
        bundle, warnings = shared(self.bundle)
        warn(warnings)
        return bundle

    @cached_property
    def assignments(self) -> pd.DataFrame:
        """Each record's group, scores and features. Fill in some of `label`, and onboard it."""
        return review_sheet(self.evidence)


def described_groups(evidence: Evidence) -> tuple[list[Group], list[Group]]:
    """Those that opened a class, and the provisional ones."""
    usable, model = evidence.pool.take(evidence.pool.usable), evidence.model
    described = partial(describe_group, model, usable, evidence.inputs, evidence.labels)
    named = enumerate(
        zip(evidence.groups, evidence.found.stability, strict=True), len(model.classes)
    )
    groups = [described(np.flatnonzero(evidence.labels == at), *about) for at, about in named]
    return groups, [described(each.members, each.group.name, None) for each in evidence.held]
