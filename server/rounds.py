"""One round of a session, asked again while there is reason to wait for a site.

Each asking is a row of the session's timeline, and a round of any rehearsed outage.
"""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from flwr.app import ConfigRecord, Message
from flwr.serverapp import Grid

from latejoin_core.limits import MAX_SITES
from latejoin_core.session.attendance import drawn_absences
from latejoin_core.session.progress import Event
from latejoin_core.session.schedule import MOST_REPEATS, Exchange, outages, rounds_by_phase
from latejoin_core.session.senders import Taken
from latejoin_core.settings import Settings
from server.dispatch import Deadline, Dispatcher, registered_names, wait_until
from strategies import wire
from strategies.catalogue import Strategies
from strategies.roster import Roster
from strategies.secure import SecureSession
from strategies.state import SessionState
from strategies.step import Step
from strategies.steps import STEPS
from strategies.summing import SummingStep
from strategies.training import TrainingStep


class Rounds:
    """`Strategy.start` can neither repeat a round nor checkpoint between its rounds."""

    def __init__(
        self,
        grid: Grid,
        roster: Roster,
        settings: Settings,
        strategies: Strategies,
        at_once: int,
        note_sums: Callable[[Taken], None] | None,
    ) -> None:
        self._grid = grid
        self._roster = roster
        self._settings = settings
        self._punctual = settings.model_copy(update={"slow": ()})  # `slow` is about training alone
        self._strategies = strategies
        self._outages = outages(settings, roster.expected or None)
        self._real = bool(registered_names(grid))
        at_once = MAX_SITES if self._real else at_once
        self._dispatcher = Dispatcher(grid, settings.round_timeout, at_once, self._real)
        self._secure = SecureSession(roster, grid.get_node_ids, self._deliver, note_sums)
        self._started = 0.0  # this asking
        self._sent = self._received = 0  # bytes, in this asking
        self._repeats_left = 0  # of this round
        self._patience: Deadline | None = None  # runs from the round's first repeat

    def run(self, exchange: Exchange, state: SessionState) -> SessionState:
        step = self._ask(exchange, state, MOST_REPEATS)
        self._record(step, [site.name for site in step.heard])
        return step.state

    def ask_once(self, exchange: Exchange, state: SessionState) -> None:
        """A round that adds nothing to the model, so nobody is waited for and nothing recorded."""
        self._ask(exchange, state, repeats=0)

    def away_from(self, exchange: Exchange) -> set[str]:
        """The sites that a rehearsed outage would take from this round, were it the next."""
        asked = [(each.phase, each.round) for each in self._roster.log.timeline]
        asked.append((exchange.phase, exchange.round))
        return {outage.site for outage in self._outages if outage.covers(asked)}

    def _ask(self, exchange: Exchange, state: SessionState, repeats: int) -> Step[Any]:
        roster, kind = self._roster, STEPS[exchange.step]
        self._repeats_left = repeats
        self._patience = None
        roster.begin_round()
        self._announce(exchange, state)
        trains = (self._strategies,) if issubclass(kind, TrainingStep) else ()
        step = kind(state, exchange, roster, *trains)
        if repeats and not trains:  # a round of training draws its own
            roster.dropped = set(roster.draw_absences(self._punctual, exchange, roster.known))
        requests = step.configure_train(exchange.round, step.arrays(), ConfigRecord(), self._grid)
        self._learn_names()
        if state.settings.secure and isinstance(step, SummingStep):
            step.conclude(self._secure.totals(step, lambda here: self._asks_again(step, here)))
            return step
        step.hear(self._deliver(requests))
        while self._asks_again(step, step.answered):
            nodes = self._grid.get_node_ids()
            unheard = (node for node in nodes if roster.names.get(node) not in step.answered)
            step.hear(self._deliver(step.requests(unheard), needed=0))
        step.aggregate_train(exchange.round, ())
        return step

    def _asks_again(self, step: Step[Any], present: Collection[str]) -> bool:
        """If so, this asking is recorded and the next begun."""
        roster = self._roster
        awaited = roster.awaited(present, step.wanted(present, step.state.classes))
        if not (awaited and self._repeats_left and self._waits_for(awaited)):
            return False
        self._repeats_left -= 1
        roster.note_repeat(step.exchange, awaited)
        self._record(step, present)
        self._announce(step.exchange, step.state)
        repeat = roster.log.times_asked(step.exchange)
        roster.dropped = set(drawn_absences(self._punctual, step.exchange, roster.dropped, repeat))
        self._dispatcher.wait_again_for(n for n, name in roster.names.items() if name in awaited)
        return True

    def _waits_for(self, sites: set[str]) -> bool:
        """Whether one of them may answer now. A rehearsed absence counts rounds, not seconds."""
        roster = self._roster
        if sites & (roster.away | roster.dropped):
            return True
        self._patience = self._patience or Deadline(self._settings.return_timeout)
        if self._real:
            if not sites & {*roster.names.values(), *roster.log.sites, *self._online()}:
                return False  # they have had the whole start-timeout to connect
            wait_until(lambda: bool(sites & self._online()), self._patience.left)
        return self._patience.left > 0

    def _announce(self, exchange: Exchange, state: SessionState) -> None:
        """Real sites are stopped and started by their launcher, which follows our events."""
        away = self.away_from(exchange)
        leaving = away - self._roster.away
        returning = self._roster.away - away
        self._roster.away = away
        rounds = rounds_by_phase(state.settings)[exchange.phase]
        self._roster.listener(Event(exchange.phase, exchange.round, rounds, sorted(away)))

        def settled() -> bool:
            online = self._online()
            return returning <= online and not leaving & online

        if (leaving or returning) and self._real:
            wait_until(settled, self._settings.start_timeout)
        self._learn_names()
        self._started = time.monotonic()
        self._sent = self._received = 0

    def _record(self, step: Step[Any], heard: Collection[str]) -> None:
        row = step.finished(heard, self._sent, self._received, time.monotonic() - self._started)
        self._roster.log.timeline.append(row)
        self._roster.listener(Event(finished=asdict(row)))

    def _deliver(self, requests: Sequence[Message], needed: int | None = None) -> Iterator[Message]:
        """`needed` replies are waited for even from nodes that are overdue."""
        roster = self._roster
        absent = roster.away | roster.dropped
        requests = [r for r in requests if roster.names.get(r.metadata.dst_node_id) not in absent]
        if unmet := absent - set(roster.names.values()):
            for request in requests:
                request.content = wire.with_absent(request.content, unmet)
        # Keys, and requests that get no answer, depend on the engine, and the bundle must not.
        counted = bool(requests) and wire.read_stage(requests[0]) != "keys"
        sizes = iter([wire.size(request) for request in requests])
        needed = max(roster.quorum, roster.smallest_sum) if needed is None else needed
        for reply in self._dispatcher.deliver(requests, needed):
            if counted and not reply.has_error():
                self._sent += next(sizes)
                self._received += wire.size(reply)
            yield reply

    def _online(self) -> set[str]:
        return set(registered_names(self._grid).values())

    def _learn_names(self) -> None:
        """A registered node keeps its number, so there is nothing to learn once all are known."""
        if self._real and len(self._roster.names) < self._roster.size:
            self._roster.names |= registered_names(self._grid)
