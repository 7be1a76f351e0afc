"""Who is in the session, and which of their replies may be used."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from flwr.app import Message

from latejoin_core.errors import FederationError
from latejoin_core.names import label_key, listing
from latejoin_core.packing import check
from latejoin_core.session.assessment import Decisions, assessment_of
from latejoin_core.session.messages import Introduction, Reply
from latejoin_core.session.progress import Event, Listener
from latejoin_core.session.schedule import Exchange
from latejoin_core.session.senders import Taken
from latejoin_core.storage.history import Absence, Contribution, History, Round
from strategies import wire

R = TypeVar("R", bound=Reply)

MOST_ABSENTEES = 10  # named in one message


@dataclass
class SessionLog:
    """What has happened so far. A checkpoint keeps it, and the bundle's history comes from it."""

    sites: dict[str, Introduction] = field(default_factory=dict)
    rounds: dict[str, dict[str, int]] = field(default_factory=dict)  # by site, then by step
    absent: dict[str, str] = field(default_factory=dict)  # site → why its last reply is missing
    left_out: dict[str, str] = field(default_factory=dict)  # class → why the model lacks it
    warnings: list[str] = field(default_factory=list)
    timeline: list[Round] = field(default_factory=list)
    decisions: dict[str, Decisions] = field(default_factory=dict)  # the latest, by site
    summed: Taken = field(default_factory=dict)  # the secure sums that may have been opened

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


def default_quorum(sites: int) -> int:
    """A majority, and at least two unless there is only one site."""
    return min(sites, max(2, sites // 2 + 1))


@dataclass
class Roster:
    expected: tuple[str, ...]  # empty if the server was not told the names
    size: int
    quorum: int
    listener: Listener
    log: SessionLog = field(default_factory=SessionLog)
    names: dict[int, str] = field(default_factory=dict)  # by Flower's node id
    away: set[str] = field(default_factory=set)  # in this round, by a rehearsed outage
    excused: dict[str, Absence] = field(default_factory=dict)  # from this round, by a draw
    keys: dict[str, str] = field(default_factory=dict)  # in a secure session: to seal shares with

    @property
    def known(self) -> set[str]:
        return {*self.expected, *self.log.sites, *self.names.values()}

    def available(self, nodes: Iterable[int]) -> list[str]:
        """The sites among these nodes that have been heard before, alike on every engine."""
        return sorted(self.log.sites.keys() & set(map(self.names.get, nodes)) - self.away)

    @property
    def round_quorum(self) -> int:
        """Of a sample of the sites, a majority is enough."""
        passed_over = list(self.excused.values()).count("not sampled")
        sample = len(self.known - self.away) - passed_over
        return min(self.quorum, default_quorum(sample)) if passed_over else self.quorum

    @property
    def needed(self) -> int:
        """Sound replies in this round."""
        return max(self.round_quorum, self.quorum - len(self.excused))

    @property
    def smallest_sum(self) -> int:
        """The sites that a secure sum takes to suit them all; 0 in a plain session."""
        sites = self.log.sites
        return max((sites[name].min_sites for name in self.keys if name in sites), default=0)

    def warn(self, message: str) -> None:
        if message not in self.log.warnings:
            self.log.warnings.append(message)
            self.listener(Event(warning=message))

    def leave_out(self, name: str, reason: str) -> None:
        self.log.left_out[name] = reason
        self.warn(f"The class {name!r} is left out of the model: {reason}.")

    def note_latecomers(self, classes: Iterable[str], sites: Iterable[Introduction]) -> None:
        """A site that missed `schema` may bring classes for which the model has no place."""
        accounted = set(map(label_key, [*classes, *self.log.left_out]))
        for site in sites:
            for name in (*site.records, *site.scarce):
                if label_key(name) not in accounted:
                    accounted.add(label_key(name))
                    self.leave_out(name, "no site that holds it took part in schema")

    def admit(
        self,
        exchange: Exchange,
        messages: Iterable[Message],
        kind: type[R],
        examine: Callable[[R], None],
        take: Callable[[R], R],
    ) -> list[R]:
        """The sound replies, sorted by site name so that arrival order changes no sum.

        `examine` raises ValueError for a reply that does not fit the step, and `take` returns what
        is kept of one that does. Raises FederationError if fewer than the quorum are left.
        """
        sound, faults = self.hear(messages, kind, examine, take)
        used = {name: reply for name, reply in sound.items() if name not in self.excused}
        self.take_attendance(exchange, used, faults)
        return list(used.values())

    def hear(
        self,
        messages: Iterable[Message],
        kind: type[R],
        examine: Callable[[R], None],
        take: Callable[[R], R] = lambda reply: reply,
    ) -> tuple[dict[str, R], dict[int, str]]:
        """The sound replies in the order of their sites' names, and each other node's fault."""
        sound: dict[str, R] = {}
        faults: dict[int, str] = {}
        for message in self._newcomers_last(messages):
            node = message.metadata.src_node_id
            if message.has_error():
                faults[node] = message.error.reason or f"Flower error {message.error.code}"
                continue
            try:
                reply = wire.read(kind, message)
                self._identify(node, reply.site, sound)
                examine(reply)
                sound[reply.site.name] = reply if reply.site.name in self.excused else take(reply)
            except ValueError as error:
                faults[node] = f"its reply was dropped: {error}"
        return {name: sound[name] for name in sorted(sound)}, faults

    def _newcomers_last(self, messages: Iterable[Message]) -> Iterator[Message]:
        """A node that already holds a name is heard before a newcomer that claims it."""
        newcomers = []
        for message in messages:
            if message.metadata.src_node_id in self.names:
                yield message
            else:
                newcomers.append(message)
        yield from newcomers

    def _identify(self, node: int, site: Introduction, answered: Mapping[str, Reply]) -> None:
        check(not self.expected or site.name in self.expected, f"{site.name!r} is not expected")
        check(site.name not in answered, f"another node has answered as {site.name!r}")
        check(self.names.get(node, site.name) == site.name, "it came under another name")
        self.names[node] = site.name
        unchanged = site.continues(self.log.sites.get(site.name, site))
        check(unchanged, "its records, counts or policy changed during the session")

    def take_attendance(
        self, exchange: Exchange, sound: Mapping[str, Reply], faults: dict[int, str]
    ) -> None:
        log = self.log
        for name in sorted(sound):
            log.sites[name] = sound[name].site
            rounds = log.rounds.setdefault(name, {})
            rounds[exchange.step] = rounds.get(exchange.step, 0) + 1
            if log.absent.pop(name, None):
                self.warn(f"{name} is back in {exchange}.")
        missing, strangers = self._absences(sound, faults)
        if len(sound) < self.needed:
            raise FederationError(self._shortfall(exchange, sound, faults))
        for name, fault in missing.items():
            if name not in log.absent or fault not in (log.absent[name], "no reply"):
                log.absent[name] = fault
                self.warn(f"{name} is missing from {exchange} ({fault}). The others carry on.")
                self._warn_of_orphans(name, exchange, sound)
        for fault in sorted(strangers):
            self.warn(f"An unidentified node takes no part ({fault}).")

    def _absences(
        self, sound: Collection[str], faults: dict[int, str]
    ) -> tuple[dict[str, str], list[str]]:
        """Why each site is missing, and the faults of the nodes that have given no name."""
        missing = dict.fromkeys(sorted(self.known - {*sound, *self.excused}), "no reply")
        strangers = []
        for node, fault in faults.items():
            if self.names.get(node) in missing:
                missing[self.names[node]] = fault
            elif self.names.get(node) not in self.excused:
                strangers.append(fault)
        unexplained = [name for name in missing if name not in self.names.values()]
        if len(unexplained) == 1 and len(strangers) == 1:
            missing[unexplained[0]] = strangers.pop()
        return missing, strangers

    def absentees(self, sound: Collection[str], faults: dict[int, str]) -> str:
        missing, strangers = self._absences(sound, faults)
        named = [f"{name} ({fault})" for name, fault in missing.items()]
        named += [f"an unidentified node ({fault})" for fault in sorted(set(strangers))]
        more = len(named) - MOST_ABSENTEES
        return ", ".join(named[:MOST_ABSENTEES]) + f" and {more:,} more" * (more > 0)

    def _warn_of_orphans(self, name: str, exchange: Exchange, sound: Mapping[str, Reply]) -> None:
        held = {label_key(label) for reply in sound.values() for label in reply.site.records}
        own = self.log.sites[name].records if name in self.log.sites else {}
        if orphans := [label for label in own if label_key(label) not in held]:
            self.warn(
                f"Without {name}, no site in {exchange} holds {listing(orphans, most=20)}. "
                "Check the bundle's results for those classes, if it keeps them."
            )

    def _shortfall(self, exchange: Exchange, sound: Collection[str], faults: dict[int, str]) -> str:
        missing = self.absentees(sound, faults) or "the others, which never connected"
        return (
            f"Only {len(sound)} of {self.size} sites answered in {exchange}, and the quorum is "
            f"{self.quorum}. Missing: {missing}. "
            "Bring them back or lower the quorum, then run again with --resume."
        )
