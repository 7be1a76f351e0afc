"""What has happened in a session so far."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from latejoin_core.session.assessment import Decisions, assessment_of
from latejoin_core.session.messages import Introduction, class_counts
from latejoin_core.session.schedule import Exchange
from latejoin_core.session.senders import Taken
from latejoin_core.storage.history import Contribution, History, Round

SILENCE = "no reply"  # opens the fault of a site that sent nothing


@dataclass(frozen=True)
class Missed:
    """The rounds that the model needed of one site, and that were finished without it."""

    first: Exchange
    last: Exchange
    cause: str


@dataclass
class SessionLog:
    """A checkpoint keeps it, and the bundle's history comes from it."""

    sites: dict[str, Introduction] = field(default_factory=dict)
    rounds: dict[str, dict[str, int]] = field(default_factory=dict)  # by site, then by step
    absent: dict[str, str] = field(default_factory=dict)  # site → why its last reply is missing
    left_out: dict[str, str] = field(default_factory=dict)  # class → why the model lacks it
    warnings: list[str] = field(default_factory=list)
    timeline: list[Round] = field(default_factory=list)
    decisions: dict[str, Decisions] = field(default_factory=dict)  # the latest, by site
    summed: Taken = field(default_factory=dict)  # the secure sums that may have been opened
    missed: dict[str, Missed] = field(default_factory=dict)  # by site
    forgone: list[str] = field(default_factory=list)  # releases that were allowed, but not made
    spared: int = 0  # rounds in which the quorum held back a drawn absence

    def copy(self) -> "SessionLog":
        """One that later rounds leave as it is."""
        shallow = {name: copy.copy(value) for name, value in vars(self).items()}
        rounds = {site: dict(own) for site, own in self.rounds.items()}
        return replace(SessionLog(**shallow), rounds=rounds)

    @property
    def gone(self) -> set[str]:
        """The absent sites, but for those that a draw took from the latest round."""
        latest = self.timeline[-1].away if self.timeline else {}
        return {name for name in self.absent if latest.get(name) != "dropped"}

    def times_asked(self, exchange: Exchange) -> int:
        place = exchange.phase, exchange.round
        return sum((each.phase, each.round) == place for each in self.timeline)

    def served(self, step: str, classes: Sequence[str]) -> np.ndarray:
        """Whether some holder of each class has taken part in this step."""
        present = (site for name, site in self.sites.items() if step in self.rounds[name])
        return class_counts(present, classes).sum(axis=0) > 0

    def history(self) -> History:
        sites = {
            name: Contribution(dict(site.records), site.releases, dict(self.rounds[name]))
            for name, site in sorted(self.sites.items())
        }
        return History(
            sites,
            dict(self.left_out),
            tuple(self.warnings),
            rounds=tuple(replace(each, seconds=None) for each in self.timeline),
            assessment=assessment_of(self.decisions),
        )
