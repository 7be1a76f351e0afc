"""Which of a maintenance log's columns is which."""

import re
from collections.abc import Collection

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.names import feature_key, label_key, listing, printable, quoted
from latejoin_core.parsing.cells import as_text
from latejoin_core.tables import Table
from latejoin_core.tables.series_columns import MACHINE_NAME

_WORDS = {
    "start": ("start", "started", "begin", "from"),
    "end": ("end", "ended", "finish", "stop", "to", "until"),
    "condition": ("condition", "label", "fault", "finding"),
}
_BESIDE_THEM = {"date", "time", "datetime", "timestamp", "at"}


def log_columns(table: Table, by: str | None, known: Collection[str]) -> dict[str, np.ndarray]:
    """The cells of start, end, condition and machine. `known` has the plant's machines' keys."""
    columns = {
        str(title): np.array([cell.strip() for cell in as_text(cells).to_pylist()])
        for title, cells in table.identifiers.items()
    }
    name = printable(table.name)
    titles = {role: _titles(role, columns) for role in _WORDS}
    if missing := [role for role, own in titles.items() if not own]:
        raise InputError(
            f"{name} has no column {listing(missing)}. A log has the columns start, end, condition "
            f"and, if needed, machine. This one has {listing(columns, 12)}."
        )
    for role, own in titles.items():
        if len(own) > 1:
            raise InputError(
                f"{name} has {listing(own)}. Give the whole {role} in one column, `{role}`."
            )
    found = {role: columns.pop(title) for role, (title,) in titles.items()}
    machine = _machine_title(name, columns, by, known)
    return found | {"machine": columns[machine] if machine else np.full(len(table), "")}


def _titles(role: str, titles: Collection[str]) -> list[str]:
    exact = [title for title in titles if feature_key(title) == role]
    return exact or [title for title in titles if _main_words(title) in _WORDS[role]]


def _main_words(title: str) -> str:
    """Of "StartTime" and "start_date" alike, "start"."""
    words = re.findall(r"[^\W_]+", feature_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title)))
    return " ".join(word for word in words if word not in _BESIDE_THEM)


def _machine_title(
    name: str, columns: dict[str, np.ndarray], by: str | None, known: Collection[str]
) -> str | None:
    """A healthy row with no machine holds for all, so no such column may be overlooked."""
    by_key = {feature_key(title): title for title in columns}
    if exact := by_key.get("machine") or by_key.get(feature_key(by or "")):
        return exact
    naming = [
        title
        for title, cells in columns.items()
        if any(label_key(cell) in known for cell in set(cells) if cell)
    ]
    called_so = [title for key, title in by_key.items() if MACHINE_NAME.fullmatch(key)]
    if both := [title for title in naming if title in called_so]:
        return both[0]
    if naming:
        raise InputError(
            f"{name}: {quoted(naming[0])} seems to name the machines. If it does, call it "
            "`machine`. If not, add an empty column of that name."
        )
    return called_so[0] if called_so else None
