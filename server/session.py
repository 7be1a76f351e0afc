"""One federated session, from waiting for the sites to letting them go."""

from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy

from latejoin_core.limits import check_sites
from latejoin_core.names import counted
from latejoin_core.session.attendance import slow_sites
from latejoin_core.session.disagreement import disagreements
from latejoin_core.session.progress import Event, Listener, ignore
from latejoin_core.session.schedule import Exchange, planned, resumed, schedule
from latejoin_core.settings import Settings
from latejoin_core.storage.bundle import Bundle, with_healthy_scores
from server.checkpoint import Checkpoint, Progress, check_same_data, note_sums, open_checkpoint
from server.dispatch import wait_for_nodes
from server.rounds import Rounds
from strategies.catalogue import Strategies
from strategies.exposure import check_securable
from strategies.losses import doubts_of
from strategies.roster import Roster, default_quorum
from strategies.state import SessionState

MOST_RETURNS = 3  # to an earlier round, so that a site which comes and goes cannot stall a session
_MAY_CHANGE = ("attendance", "onboarding")


@dataclass(frozen=True)
class Plan:
    settings: Settings
    sites: tuple[str, ...] = ()  # the expected names; empty takes whichever nodes connect
    bundle: Path | None = None
    checkpoint: Path | None = None
    resume: bool = False
    strategy: Strategy | None = None  # the user's own, in place of one that the settings name
    at_once: int = 64  # simulated sites that are asked at a time. Real ones are all asked at once
    start: Checkpoint | None = None  # in place of a file to resume
    keep: Callable[[Checkpoint], None] | None = None  # is given each round's checkpoint


def run_session(grid: Grid, plan: Plan, listener: Listener = ignore) -> Bundle:
    """Run every phase over the grid's nodes. Raises FederationError below the quorum."""
    saved = plan.start or _saved_checkpoint(plan, listener)
    settings = resumed(plan.settings, saved.requested) if saved else planned(plan.settings)
    strategies = Strategies(settings, plan.strategy)
    slow_sites(settings, plan.sites or None)
    if settings.secure:
        check_securable(settings, strategies)
    size = wait_for_nodes(grid, len(plan.sites), settings.quorum or 1, settings.start_timeout)
    size = len(plan.sites) or size
    check_sites(max(size, 1), settings.secure)
    roster = Roster(plan.sites, size, settings.quorum or default_quorum(size) or 1, listener)
    session = _Session(grid, replace(plan, settings=settings), roster, strategies)
    if saved:
        session.take_up(saved)
    return session.run()


def _saved_checkpoint(plan: Plan, listener: Listener) -> Checkpoint | None:
    if not plan.resume:
        return None
    if plan.checkpoint and plan.checkpoint.exists():
        return open_checkpoint(plan.checkpoint, plan.settings, plan.sites)
    listener(Event(warning="There is no checkpoint to resume, so the session starts afresh."))
    return None


class _Session:
    """If a site comes back after the model has gone on without it, the session goes back too.

    A secure one cannot: two sums that differ by a site would show that site's part.
    """

    def __init__(self, grid: Grid, plan: Plan, roster: Roster, strategies: Strategies) -> None:
        self._plan = plan
        self._roster = roster
        self._strategies = strategies
        note = partial(note_sums, plan.checkpoint) if plan.checkpoint else None
        self._rounds = Rounds(grid, roster, plan.settings, strategies, plan.at_once, note)
        self._finished = 0  # exchanges of the schedule
        self._state = SessionState.initial(plan.settings)
        self._whole = self._progress()  # as it was when last no site was away or had missed a round
        self._returns_left = 0 if plan.settings.secure else MOST_RETURNS

    @property
    def _next(self) -> Exchange:
        return schedule(self._state.settings)[self._finished]

    def run(self) -> Bundle:
        while self._next.phase != "close":
            self._state = self._rounds.run(self._next, self._state)
            self._finished += 1
            self._go_back_for(self._roster.returned())
            self._keep_progress()
        bundle = self._bundle()
        if self._plan.bundle:  # before the sites leave, so that a failure to write can be resumed
            bundle.save(self._plan.bundle)
        self._rounds.ask_once(self._next, SessionState.initial(self._state.settings))
        return bundle

    def take_up(self, saved: Checkpoint) -> None:
        """Meet the sites again, and continue only if their data is what it was."""
        settings = self._plan.settings
        self._rounds.ask_once(schedule(settings)[0], SessionState.initial(settings))
        present = self._roster.log.sites
        if self._plan.checkpoint:
            check_same_data(self._plan.checkpoint, saved, present)
        self._restore(saved.progress)
        self._whole = saved.whole or saved.progress
        for earlier in saved.log.timeline:
            self._roster.listener(Event(finished=asdict(earlier)))
        back = saved.log.missed.keys() & present.keys()
        self._go_back_for(back - self._rounds.away_from(self._next))

    def _progress(self) -> Progress:
        log = self._roster.log.copy()
        return Progress(self._finished, self._state, log, self._strategies.memories())

    def _restore(self, progress: Progress) -> None:
        current = {
            name: getattr(self._plan.settings, name) for name in Settings.named(*_MAY_CHANGE)
        }
        settings = progress.state.settings.model_copy(update=current)
        self._finished = progress.finished
        self._state = replace(progress.state, settings=settings)
        self._roster.log = progress.log.copy()
        self._strategies.restore(progress.optimizers)

    def _go_back_for(self, sites: Collection[str]) -> None:
        if not (sites and self._returns_left):
            return
        self._returns_left -= 1
        later = self._roster.log
        self._restore(self._whole)
        self._roster.log.timeline = later.timeline
        self._roster.log.spared = later.spared
        for site in sorted(sites):
            missed = later.missed[site]
            self._roster.warn(
                f"{site} is back after missing {missed.first} ({missed.cause}). "
                f"So that it still counts, the session went back to {self._next}."
            )

    def _keep_progress(self) -> None:
        log, progress = self._roster.log, self._progress()
        if not (log.timeline[-1].away or log.missed):
            self._whole = progress
        can_go_back = self._whole is not progress and not self._plan.settings.secure
        checkpoint = Checkpoint.of(
            self._plan.settings, progress, self._whole if can_go_back else None
        )
        if self._plan.checkpoint:
            checkpoint.save(self._plan.checkpoint)
        if self._plan.keep:
            self._plan.keep(checkpoint)

    def _bundle(self) -> Bundle:
        roster = self._roster
        for warning in () if self._plan.settings.secure else disagreements(roster.log.decisions):
            roster.warn(warning)
        if spared := roster.log.spared:
            roster.warn(
                f"In {counted(spared, 'round')}, fewer sites were lost than dropout and slow drew, "
                "because the round needed them. Lower the quorum, or min-sites, to lose more."
            )
        model = self._state.finished()
        history = replace(roster.log.history(), doubts=doubts_of(roster.log, self._state))
        return Bundle(with_healthy_scores(model, history, model.classes), history)
