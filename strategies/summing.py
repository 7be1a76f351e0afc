"""A step that needs only the totals of its replies, and so can also run in a secure session."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from latejoin_core.session.assessment import POOLED
from latejoin_core.session.messages import Introduction, SummedReply
from latejoin_core.session.secure import CONFUSIONS, READINGS
from latejoin_core.session.sums import (
    ALWAYS,
    Arrays,
    Layout,
    check_addends,
    decoded,
    encoded_and_added,
)
from strategies import readings
from strategies.state import SessionState
from strategies.step import Step

S = TypeVar("S", bound=SummedReply)


@dataclass(frozen=True)
class Totals:
    sums: Arrays
    by_release: Mapping[str, Sequence[Introduction]]  # whose addends are in them

    def __getitem__(self, name: str) -> np.ndarray:
        return self.sums[name]

    def senders(self, release: str = ALWAYS) -> Sequence[Introduction]:
        return self.by_release.get(release, ())

    def names(self, release: str = ALWAYS) -> tuple[str, ...]:
        return tuple(site.name for site in self.senders(release))

    def counts(self, classes: Sequence[str], release: str = ALWAYS) -> np.ndarray:
        """Records of each class at each sender, (sites, classes)."""
        counts = [site.counts(classes) for site in self.senders(release)]
        return np.array(counts, dtype=np.int64).reshape(-1, len(classes))


class SummingStep(Step[S]):
    """A secure session calls neither `check` nor `combine`, for it sees no site's reply."""

    @cached_property
    def layout(self) -> Layout:
        return self.reply_type.layout(self.request())

    @abstractmethod
    def finish(self, totals: Totals) -> SessionState:
        """The state after this round."""

    def candidates(self) -> int:
        return self.reply_type.candidates(self.request())

    def examine(self, reply: S) -> None:
        super().examine(reply)
        check_addends(self.layout, reply.addends(self.state.schema))

    def combine(self, replies: list[S]) -> SessionState:
        layout, senders = self.layout, {ALWAYS: [reply.site for reply in replies]}

        def addends_of(reply: S) -> Arrays:
            addends = reply.addends(self.state.schema)
            for release in {layout[name].release for name in addends} - {ALWAYS}:
                senders.setdefault(release, []).append(reply.site)
            return addends

        sums = decoded(layout, encoded_and_added(layout, map(addends_of, replies)))
        return self.finish(Totals(sums, senders))

    def conclude(self, totals: Totals) -> None:
        """In a secure session, in place of `aggregate_train`. The readings are totals too."""
        self.heard, classes = list(totals.senders()), self.state.classes
        self.figures = readings.loss_and_accuracy(totals[READINGS])
        self.state = self.finish(totals)
        if CONFUSIONS in totals.sums:
            counted, holders = totals[CONFUSIONS][:, self.chosen], totals.counts(classes) > 0
            self.roster.log.decisions = {POOLED: readings.pooled(counted, classes, holders.sum(0))}
        self.roster.note_latecomers(self.state.classes, self.heard)
