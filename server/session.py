"""One federated session, from waiting for the sites to letting them go."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from flwr.app import ConfigRecord, Message
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy

from latejoin_core.limits import MAX_SITES, check_sites
from latejoin_core.session.attendance import slow_sites
from latejoin_core.session.disagreement import disagreements
from latejoin_core.session.progress import Event, Listener, ignore
from latejoin_core.session.schedule import (
    Exchange,
    outages,
    planned,
    resumed,
    rounds_by_phase,
    schedule,
)
from latejoin_core.settings import Settings
from latejoin_core.storage.bundle import Bundle, with_healthy_scores
from server.checkpoint import Checkpoint, check_same_data, note_sums, open_checkpoint
from server.dispatch import Dispatcher, registered_names, wait_for_nodes, wait_until
from strategies import wire
from strategies.catalogue import Strategies
from strategies.exposure import check_securable
from strategies.roster import Roster, default_quorum
from strategies.secure import SecureSession
from strategies.state import SessionState
from strategies.steps import STEPS
from strategies.summing import SummingStep
from strategies.training import TrainingStep


@dataclass(frozen=True)
class Plan:
    settings: Settings
    sites: tuple[str, ...] = ()  # the expected names; empty takes whichever nodes connect
    bundle: Path | None = None
    checkpoint: Path | None = None
    resume: bool = False
    strategy: Strategy | None = None  # the user's own, in place of one that the settings name
    at_once: int = 64  # simulated sites that are asked at a time. Real ones are all asked at once


def run_session(grid: Grid, plan: Plan, listener: Listener = ignore) -> Bundle:
    """Run every phase over the grid's nodes. Raises FederationError below the quorum."""
    saved = _saved_checkpoint(plan, listener)
    settings = resumed(plan.settings, saved.requested) if saved else planned(plan.settings)
    strategies = Strategies(settings, plan.strategy, saved.optimizers if saved else {})
    slow_sites(settings, plan.sites or None)
    if settings.secure:
        check_securable(settings, strategies)
    size = wait_for_nodes(grid, len(plan.sites), settings.quorum or 1, settings.start_timeout)
    size = len(plan.sites) or size
    check_sites(max(size, 1), settings.secure)
    roster = Roster(plan.sites, size, settings.quorum or default_quorum(size) or 1, listener)
    rounds = _Rounds(grid, roster, plan, strategies)

    finished, state = rounds.take_up(saved, plan) if saved else (0, SessionState.initial(settings))
    while (exchange := schedule(state.settings)[finished]).phase != "close":
        state = rounds.run(exchange, state)
        listener(Event(finished=asdict(roster.log.timeline[-1])))
        finished += 1
        if plan.checkpoint:
            optimizers = strategies.memories()
            Checkpoint(settings, finished, state, roster.log, optimizers).save(plan.checkpoint)

    for warning in () if settings.secure else disagreements(roster.log.decisions):
        roster.warn(warning)
    model, history = state.finished(), roster.log.history()
    bundle = Bundle(with_healthy_scores(model, history, model.classes), history)
    if plan.bundle:  # before the sites leave, so that a failure to write can still be resumed
        bundle.save(plan.bundle)
    rounds.run(exchange, SessionState.initial(state.settings))
    return bundle


def _saved_checkpoint(plan: Plan, listener: Listener) -> Checkpoint | None:
    if not plan.resume:
        return None
    if plan.checkpoint and plan.checkpoint.exists():
        return open_checkpoint(plan.checkpoint, plan.settings, plan.sites)
    listener(Event(warning="There is no checkpoint to resume, so the session starts afresh."))
    return None


class _Rounds:
    def __init__(self, grid: Grid, roster: Roster, plan: Plan, strategies: Strategies) -> None:
        self._grid, self._roster, self._strategies = grid, roster, strategies
        settings = plan.settings
        note = partial(note_sums, plan.checkpoint) if plan.checkpoint else None
        self._outages = outages(settings, roster.expected) if roster.expected else {}
        self._real = bool(registered_names(grid))
        at_once = MAX_SITES if self._real else plan.at_once
        self._dispatcher = Dispatcher(grid, roster.quorum, settings.round_timeout, at_once)
        self._secure = SecureSession(roster, grid.get_node_ids, self._deliver, note)
        self._carried = np.zeros(2, np.int64)  # bytes sent and received in this round

    def run(self, exchange: Exchange, state: SessionState) -> SessionState:
        """One round. `Strategy.start` cannot checkpoint or resume between its rounds."""
        rounds = rounds_by_phase(state.settings)[exchange.phase]
        away = {site for site, missed in self._outages.items() if exchange in missed}
        self._roster.listener(Event(exchange.phase, exchange.round, rounds, sorted(away)))
        self._await_outages(away, state.settings.start_timeout)
        started, roster, kind = time.monotonic(), self._roster, STEPS[exchange.step]
        roster.names |= registered_names(self._grid) if self._real else {}
        roster.excused = {}
        trains = (self._strategies,) if issubclass(kind, TrainingStep) else ()
        step = kind(state, exchange, roster, *trains)
        requests = step.configure_train(exchange.round, step.arrays(), ConfigRecord(), self._grid)
        roster.names |= registered_names(self._grid) if self._real else {}
        self._carried[:] = 0
        if state.settings.secure and isinstance(step, SummingStep):
            step.conclude(self._secure.totals(step, requests))
        else:
            step.aggregate_train(exchange.round, self._deliver(requests))
        sent, received = self._carried.tolist()
        roster.log.timeline.append(step.finished(sent, received, time.monotonic() - started))
        return step.state

    def _deliver(self, requests: Sequence[Message]) -> Iterator[Message]:
        # Keys, and requests that get no answer, depend on the engine, and the bundle must not.
        counted = bool(requests) and wire.read_stage(requests[0]) != "keys"
        sent = map(wire.size, requests)
        for reply in self._dispatcher.deliver(requests, self._roster.smallest_sum):
            if counted and not reply.has_error():
                self._carried += next(sent), wire.size(reply)
            yield reply

    def _await_outages(self, away: set[str], seconds: float) -> None:
        """Real sites are stopped and started by their launcher, which follows our events."""
        leaving, returning = away - self._roster.away, self._roster.away - away
        self._roster.away = away

        def settled() -> bool:
            online = set(registered_names(self._grid).values())
            return returning <= online and not leaving & online

        if (leaving or returning) and self._real:
            wait_until(settled, seconds)

    def take_up(self, saved: Checkpoint, plan: Plan) -> tuple[int, SessionState]:
        """Meet the sites again, and continue only if their data is what it was."""
        assert plan.checkpoint
        self.run(schedule(plan.settings)[0], SessionState.initial(plan.settings))
        check_same_data(plan.checkpoint, saved, self._roster.log.sites)
        self._roster.log = saved.log
        for earlier in saved.log.timeline:
            self._roster.listener(Event(finished=asdict(earlier)))
        current = {name: getattr(plan.settings, name) for name in Settings.named(*_MAY_CHANGE)}
        settings = saved.state.settings.model_copy(update=current)
        return saved.finished, replace(saved.state, settings=settings)


_MAY_CHANGE = ("attendance", "onboarding")
