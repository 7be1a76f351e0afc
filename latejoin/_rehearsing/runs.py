"""One session of a rehearsal. It shares with the unbroken one every round that it can."""

import tempfile
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from latejoin._federating import run_federation
from latejoin._rehearsing.records import Judges
from latejoin._rehearsing.sweep import Loss
from latejoin._rehearsing.untrained import UNTRAINED
from latejoin_core.errors import FederationError, InputError
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.summaries import Fisher, Prototypes
from latejoin_core.names import label_key
from latejoin_core.session.federation import Federation
from latejoin_core.session.schedule import planned, schedule
from latejoin_core.settings import Settings
from latejoin_core.storage.archive import digest
from latejoin_core.storage.bundle import Bundle
from server.checkpoint import Checkpoint
from simulation import simulate_in_process

_RELEASES = {"moments": Gaussians, "prototypes": Prototypes, "fisher": Fisher}


@dataclass(frozen=True)
class Outcome:
    accuracy: float = np.nan
    own_accuracy: float = np.nan  # on the records of the lost sites
    classes_lost: tuple[str, ...] = ()
    releases_lost: tuple[str, ...] = ()
    rounds_added: int | None = None
    stopped: bool = False
    note: str = ""  # why it stopped, or the bundle's doubts


@dataclass(frozen=True)
class Unbroken:
    """The session with no loss, under one seed."""

    federation: Federation
    judges: Judges
    bundle: Bundle
    starts: dict[str, Checkpoint]  # from just before each phase but the first
    marks: dict[int, tuple[str, int]]  # by exchanges finished: the model's hash, and rounds asked

    @classmethod
    def run(cls, federation: Federation, judges: Judges) -> "Unbroken":
        starts: dict[str, Checkpoint] = {}
        marks: dict[int, tuple[str, int]] = {}

        def keep(checkpoint: Checkpoint) -> None:
            following = schedule(checkpoint.state.settings)[checkpoint.finished]
            starts.setdefault(following.phase, checkpoint)
            marks[checkpoint.finished] = _model_hash(checkpoint), len(checkpoint.log.timeline)

        bundle = _in_process(federation, None, keep)
        starts.pop("schema", None)  # a session that went back to its very start has one
        return cls(federation, judges, bundle, starts, marks)

    @cached_property
    def baseline(self) -> Outcome:
        return self.outcome(self.bundle, (), 0)

    def settings_under(self, loss: Loss) -> Settings:
        """A long outage would otherwise give the experts more rounds than the unbroken run's."""
        usual = self.federation.settings
        settings = usual.updated({"disconnect": (*usual.disconnect, *loss.outages)})
        lengths = planned(usual).model_dump(include={"expert_rounds", "expert_epochs"})
        same = planned(settings).expert_rounds == lengths["expert_rounds"]
        return settings if same else settings.updated(lengths)

    def outcome(self, bundle: Bundle, lost: tuple[str, ...], rounds_added: int) -> Outcome:
        kept = set(map(label_key, bundle.classes))
        return Outcome(
            self.judges.accuracy(bundle),
            self.judges.accuracy_at(bundle, lost),
            tuple(name for name in self.bundle.classes if label_key(name) not in kept),
            tuple(name for name in _releases(self.bundle) if name not in _releases(bundle)),
            rounds_added,
            note=" ".join(bundle.doubts),
        )


class _RejoinedError(Exception):
    """The outage is over and has left no trace, so the rest is the unbroken session."""

    def __init__(self, rounds_added: int) -> None:
        self.rounds_added = rounds_added


def run_loss(unbroken: Unbroken, loss: Loss, engine: str) -> Outcome:
    federation = unbroken.federation.changed(settings=unbroken.settings_under(loss))
    start = unbroken.starts.get(loss.phase)
    usual = unbroken.federation.settings
    undisturbed = not (usual.dropout or usual.slow or usual.disconnect)

    def keep(checkpoint: Checkpoint) -> None:
        log = checkpoint.log
        if undisturbed and not (log.absent or log.missed):
            model, asked = unbroken.marks.get(checkpoint.finished, ("", 0))
            if model == _model_hash(checkpoint):
                raise _RejoinedError(len(log.timeline) - asked)

    try:
        if engine == "inprocess":
            bundle = _in_process(federation, start, keep)
        else:
            bundle = _on_engine(federation, start, engine)
    except _RejoinedError as rejoined:
        return unbroken.outcome(unbroken.bundle, loss.sites, rejoined.rounds_added)
    except (FederationError, InputError) as error:  # such as the loss of the healthy class
        return Outcome(stopped=True, note=str(error))
    added = len(bundle.history.rounds) - len(unbroken.bundle.history.rounds)
    return unbroken.outcome(bundle, loss.sites, added)


def _in_process(
    federation: Federation, start: Checkpoint | None, keep: Callable[[Checkpoint], None]
) -> Bundle:
    """A user's own strategy or mods may do anything with the weights, so those are trained."""
    plain = federation.strategy is None and not federation.mods
    strategy = deepcopy(federation.strategy)  # it learns as it goes
    own = federation.changed(strategy=strategy)
    return simulate_in_process(own, start, keep, UNTRAINED if plain else None)


def _on_engine(federation: Federation, start: Checkpoint | None, engine: str) -> Bundle:
    with tempfile.TemporaryDirectory(prefix="latejoin-") as folder:
        checkpoint = Path(folder) / "checkpoint"
        if start:
            start.save(checkpoint)
        return run_federation(federation.changed(checkpoint=checkpoint, resume=bool(start)), engine)


def _model_hash(checkpoint: Checkpoint) -> str:
    state = checkpoint.state
    learned = state.classes, state.counts, state.scaler, state.parts, checkpoint.optimizers
    return digest((state.features, state.settings.withhold, *learned))


def _releases(bundle: Bundle) -> list[str]:
    parts = bundle.model.parts
    held = [name for name, kind in _RELEASES.items() if kind in parts]
    return [*held, "random units"] if Gaussians in parts and parts[Gaussians].units else held
