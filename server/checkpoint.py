"""The state of a session after a round, and whether a later run may take it up."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from latejoin_core.errors import InputError
from latejoin_core.names import listing
from latejoin_core.session.messages import Introduction
from latejoin_core.settings import Settings, as_text, dashed
from latejoin_core.storage.archive import read_archive, write_archive
from strategies.memory import Memory
from strategies.roster import SessionLog
from strategies.state import SessionState


@dataclass(frozen=True)
class Checkpoint:
    requested: Settings
    finished: int  # exchanges
    state: SessionState
    log: SessionLog
    optimizers: dict[str, Memory] = field(default_factory=dict)  # by network

    def save(self, path: Path) -> None:
        write_archive(path, "checkpoint", self)


def open_checkpoint(path: Path, settings: Settings, expected: Collection[str]) -> Checkpoint:
    """Refuses one made with other settings or sites. Quorum, deadlines and outages may differ."""
    checkpoint = read_archive(path, "checkpoint", Checkpoint).contents
    for name in Settings.named("session", "disclosure"):
        then, now = getattr(checkpoint.requested, name), getattr(settings, name)
        if then != now:
            raise _refusal(path, f"{dashed(name)} was {as_text(then)!r} and is {as_text(now)!r}")
    before = {*checkpoint.log.sites, *checkpoint.log.absent}
    if expected and before != set(expected):
        raise _refusal(path, f"its sites were {listing(sorted(before))}")
    return checkpoint


def check_same_data(path: Path, checkpoint: Checkpoint, sites: dict[str, Introduction]) -> None:
    before = checkpoint.log.sites
    if strangers := sorted(sites.keys() - before.keys() - checkpoint.log.absent.keys()):
        raise _refusal(path, f"{listing(strangers)} took no part in it")
    if changed := [name for name, site in sites.items() if before.get(name, site) != site]:
        raise _refusal(path, f"the records or policy of {listing(changed)} have changed")


def _refusal(path: Path, difference: str) -> InputError:
    return InputError(
        f"The checkpoint {path} belongs to another session: {difference}. "
        "Restore that, or run without --resume to start again."
    )
