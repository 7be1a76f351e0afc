"""Telling the user how a session goes, also from another process."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from latejoin_core.errors import FederationError, InputError, LatejoinError


@dataclass(frozen=True)
class Event:
    """A round that is starting or has finished, a warning, or the session's end."""

    phase: str = ""
    round: int = 0
    rounds: int = 0
    away: Sequence[str] = ()  # the sites that a rehearsed outage takes from this round
    finished: dict[str, Any] | None = None  # the fields of a `Round`
    warning: str = ""
    exit_status: int | None = None  # set by the last event alone
    error: str = ""

    @classmethod
    def failure(cls, error: LatejoinError) -> "Event":
        return cls(exit_status=error.exit_status, error=str(error))

    def raise_failure(self) -> None:
        if self.exit_status:
            bad_input = self.exit_status == LatejoinError.exit_status
            raise (InputError if bad_input else FederationError)(self.error)


Listener = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener for when nobody listens."""


def append_event(status: Path, event: Event) -> None:
    """A status file has events as JSON lines. Whoever started the server follows it."""
    with status.open("a", encoding="utf-8") as file:
        file.write(json.dumps(asdict(event)) + "\n")


class Tail:
    """Follows a file that another process writes, from its present end."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, path.stat().st_size if path.exists() else 0

    def new_lines(self) -> list[bytes]:
        if not self._path.exists():
            return []
        with self._path.open("rb") as file:
            file.seek(self._offset)
            lines = file.read().split(b"\n")[:-1]  # the last piece is empty or half written
        self._offset += sum(len(line) + 1 for line in lines)
        return lines
