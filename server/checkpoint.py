"""The state of a session after a round, and whether a later run may take it up."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter

from latejoin_core.errors import InputError
from latejoin_core.files import replacing
from latejoin_core.models.centres import Gaussians
from latejoin_core.names import listing
from latejoin_core.session.messages import Introduction
from latejoin_core.session.run_config import sums_beside
from latejoin_core.session.schedule import resumed, schedule
from latejoin_core.session.senders import Taken
from latejoin_core.settings import Settings, as_text, dashed
from latejoin_core.storage.archive import read_archive, write_archive
from strategies.memory import Memory
from strategies.session_log import SessionLog
from strategies.state import SessionState


@dataclass(frozen=True)
class Progress:
    finished: int  # exchanges of the schedule
    state: SessionState
    log: SessionLog
    optimizers: dict[str, Memory] = field(default_factory=dict)  # by network


@dataclass(frozen=True, kw_only=True)
class Checkpoint(Progress):
    requested: Settings
    whole: Progress | None = None  # from before an absence, to go back to if it has cost something

    @classmethod
    def of(cls, requested: Settings, progress: Progress, whole: Progress | None) -> "Checkpoint":
        return cls(**vars(progress), requested=requested, whole=whole)

    @property
    def progress(self) -> Progress:
        return Progress(self.finished, self.state, self.log, self.optimizers)

    def save(self, path: Path) -> None:
        write_archive(path, "checkpoint", self)
        sums_beside(path).unlink(missing_ok=True)


def note_sums(path: Path, summed: Taken) -> None:
    """The senders of a secure sum that is about to be opened, until a checkpoint has them."""
    with replacing(sums_beside(path)) as draft:
        draft.write_text(json.dumps(summed), "utf-8")


def _noted_sums(path: Path) -> Taken:
    noted = sums_beside(path)
    try:
        return TypeAdapter(Taken).validate_json(noted.read_bytes()) if noted.exists() else {}
    except (OSError, ValueError):
        raise _refusal(path, f"{noted} cannot be read") from None


def open_checkpoint(path: Path, settings: Settings, expected: Collection[str]) -> Checkpoint:
    """Refuses one made with other settings or sites. Quorum, deadlines and outages may differ."""
    checkpoint = read_archive(path, "checkpoint", Checkpoint).contents
    settings = resumed(settings, checkpoint.requested)
    for name in Settings.named("session", "disclosure"):
        then, now = getattr(checkpoint.requested, name), getattr(settings, name)
        if then != now:
            raise _refusal(path, f"{dashed(name)} was {as_text(then)!r} and is {as_text(now)!r}")
    before = {*checkpoint.log.sites, *checkpoint.log.absent}
    if expected and before != set(expected):
        raise _refusal(path, f"its sites were {listing(sorted(before))}")
    checkpoint.log.summed |= _noted_sums(path)
    return _without_hidden_space(checkpoint)


def _without_hidden_space(checkpoint: Checkpoint) -> Checkpoint:
    """Up to format 3 the moments were also taken in φ, which the sites no longer tune."""
    state = checkpoint.state
    centres = state.parts.get(Gaussians)
    if not (centres and centres.encoder):
        return checkpoint
    if schedule(state.settings)[checkpoint.finished].phase == "close":
        return checkpoint
    inputs, _, *in_units = centres.spaces
    centres = replace(centres, spaces=(inputs, *in_units), encoder=None)
    return replace(checkpoint, state=state.with_parts(centres))


def check_same_data(path: Path, checkpoint: Checkpoint, sites: dict[str, Introduction]) -> None:
    before = checkpoint.log.sites
    if strangers := sorted(sites.keys() - before.keys() - checkpoint.log.absent.keys()):
        raise _refusal(path, f"{listing(strangers)} took no part in it")
    if changed := [
        name for name, site in sites.items() if not site.continues(before.get(name, site))
    ]:
        raise _refusal(path, f"the records or policy of {listing(changed)} have changed")


def _refusal(path: Path, difference: str) -> InputError:
    return InputError(
        f"The checkpoint {path} belongs to another session: {difference}. "
        "Restore that, or run without --resume to start again."
    )
