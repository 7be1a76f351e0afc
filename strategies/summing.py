"""A step that needs only the totals of its replies, and so can also run in a secure session."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar, cast

import numpy as np

from latejoin_core.session.assessment import POOLED
from latejoin_core.session.messages import Introduction, Reply, SummedReply, class_counts
from latejoin_core.session.schedule import Exchange
from latejoin_core.session.secure import CONFUSIONS, READINGS
from latejoin_core.session.sums import ALWAYS, Arrays, Layout, add_encoded, check_addends, decoded
from strategies import readings
from strategies.roster import Roster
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
        return class_counts(self.senders(release), classes)


class SummingStep(Step[S]):
    """A secure session calls neither `check` nor `combine`, for it sees no site's reply."""

    def __init__(self, state: SessionState, exchange: Exchange, roster: Roster) -> None:
        super().__init__(state, exchange, roster)
        self._sums: Arrays = {}  # as integers, which need no order
        self._releases: dict[str, set[str]] = {}  # those in the sums, by site

    @cached_property
    def layout(self) -> Layout:
        return self.reply_type.layout(self.request())

    @abstractmethod
    def finish(self, totals: Totals) -> SessionState:
        """The state after this round."""

    def candidates(self) -> int:
        return self.reply_type.candidates(self.request())

    def take(self, reply: S) -> S:
        """Its sums join the totals, and only its site and its readings are kept."""
        addends = reply.addends(self.state.schema)
        check_addends(self.layout, addends)
        add_encoded(self.layout, self._sums, addends)
        self._releases[reply.site.name] = {ALWAYS, *(self.layout[n].release for n in addends)}
        return cast(S, Reply(reply.site, readings=reply.readings))

    def combine(self, replies: list[S]) -> SessionState:
        senders: dict[str, list[Introduction]] = {}
        for reply in replies:
            for release in self._releases[reply.site.name]:
                senders.setdefault(release, []).append(reply.site)
        return self.finish(Totals(decoded(self.layout, self._sums), senders))

    def conclude(self, totals: Totals) -> None:
        """In a secure session, in place of `aggregate_train`. The readings are totals too."""
        self.heard, classes = list(totals.senders()), self.state.classes
        self.figures = readings.loss_and_accuracy(totals[READINGS])
        self.state = self.finish(totals)
        if CONFUSIONS in totals.sums:
            counted, holders = totals[CONFUSIONS][:, self.chosen], totals.counts(classes) > 0
            self.roster.log.decisions = {POOLED: readings.pooled(counted, classes, holders.sum(0))}
        self.note_losses(classes)
