"""Each round's figures: as a DataFrame, as a CSV file that grows, and for a user's callback."""

import io
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from latejoin_core.files import explained
from latejoin_core.session.progress import Event, Listener
from latejoin_core.storage.history import Round
from latejoin_core.tables import write_csv

Callback = Callable[[dict[str, Any]], object]
COLUMNS = {
    "step": int,
    "phase": str,
    "round": int,
    "loss": float,
    "accuracy": float,
    "sites": int,
    "away": str,
    "bytes_sent": int,
    "bytes_received": int,
    "seconds": float,
}


def _row(step: int, finished: Round) -> dict[str, Any]:
    away = "; ".join(f"{site} ({why})" for site, why in finished.away.items())
    return {"step": step} | asdict(finished) | {"away": away}


def _frame(rows: Sequence[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)


def metrics_frame(rounds: Sequence[Round]) -> pd.DataFrame:
    return _frame([_row(step, each) for step, each in enumerate(rounds, start=1)])


def _append_row(path: Path, row: dict[str, Any]) -> None:
    """A session's first row begins the file afresh. A resumed one tells its rounds again."""
    text, first = io.StringIO(), row["step"] == 1
    write_csv(_frame([row]), text)
    with explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w" if first else "a", encoding="utf-8") as file:
            file.write(text.getvalue() if first else text.getvalue().partition("\n")[2])


class Recorder:
    """A listener that keeps the finished rounds, for the callbacks, and passes the rest on."""

    def __init__(
        self, listener: Listener, file: Path | None, callback: Callback | None = None
    ) -> None:
        self.rounds: list[Round] = []
        self._listener = listener
        self._callbacks = [each for each in (file and partial(_append_row, file), callback) if each]

    def __call__(self, event: Event) -> None:
        if not event.finished:
            self._listener(event)
            return
        self.rounds.append(Round(**event.finished))
        for callback in self._callbacks:
            callback(_row(len(self.rounds), self.rounds[-1]))
