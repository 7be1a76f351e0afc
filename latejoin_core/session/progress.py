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


Listener = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener for when nobody listens."""


class StatusFile:
    """Events as JSON lines: the server appends, and whoever started it follows."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.ending: Event | None = None
        self._offset = 0

    def append(self, event: Event) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(asdict(event)) + "\n")

    def relay(self, listener: Listener) -> bool:
        """Pass on the events written since the last call, and say whether there were any."""
        unread = self.path.read_bytes()[self._offset :] if self.path.exists() else b""
        lines = unread.split(b"\n")[:-1]  # the last piece is empty, or still being written
        for line in lines:
            self._offset += len(line) + 1
            event = Event(**json.loads(line))
            if event.exit_status is None:
                listener(event)
            else:
                self.ending = event
        return bool(lines)

    def raise_failure(self) -> None:
        """Raise the error that ended the session, if one did."""
        if self.ending and self.ending.exit_status:
            bad_input = self.ending.exit_status == LatejoinError.exit_status
            raise (InputError if bad_input else FederationError)(self.ending.error)
