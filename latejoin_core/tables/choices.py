"""The user's choices for every file that one piece of work reads."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeAlias

from latejoin_core.files import PathLike
from latejoin_core.recordings.machine import lines_text

_Value: TypeAlias = str | float | Sequence[str | int]
Choice: TypeAlias = _Value | Mapping[str, _Value] | None

CHOICES = (
    "encoding",
    "sheet",
    "window",
    "rate",
    "resample",
    "speed",
    "lines",
    "label_from",
    "channels",
    "time",
    "dates",
    "every",
    "use",
)
ALL_COLUMNS = "all"  # as a choice of `use`

_choices: ContextVar[Mapping[str, Choice]] = ContextVar("choices")
# Hears how recordings were read.
audience: ContextVar[Callable[[str], None] | None] = ContextVar("audience", default=None)


@contextmanager
def table_options(
    *,
    encoding: Choice = None,
    sheet: Choice = None,
    window: Choice = None,
    rate: Choice = None,
    resample: Choice = None,
    speed: Choice = None,
    lines: str | Mapping[str, Any] | None = None,
    label_from: Choice = None,
    channels: Choice = None,
    time: Choice = None,
    dates: Choice = None,
    every: Choice = None,
    use: Choice = None,
) -> Iterator[None]:
    """Read the files inside the `with` block with these choices.

    encoding: of a text file, such as "cp1250". By default it is detected.
    sheet: of a workbook, by name or by number from 1. By default, the one that holds the table.
    window, rate, resample, speed, lines, label_from, channels: for recordings, as for `features`.
    time: the column of times. By default it is found by its content.
    dates: "dmy", "mdy" or "ymd", for dates such as 01/03/25.
    every: a step such as "10min". Each record is then the mean of that much time.
    use: columns that are features though they look like no sensor's, or "all".
    Each may be a mapping from file names to choices, in which "" stands for any other file.
    """
    recordings = {"window": window, "rate": rate, "label_from": label_from, "channels": channels}
    recordings |= {"resample": resample, "speed": speed, "lines": _lines_by_file(lines)}
    series = {"time": time, "dates": dates, "every": every}
    with choosing(encoding=encoding, sheet=sheet, use=use, **recordings, **series):
        yield


def _lines_by_file(lines: str | Mapping[str, Any] | None) -> Choice:
    """A mapping holds one machine's lines, or else each file's."""
    if not isinstance(lines, Mapping):
        return lines
    if not all(isinstance(own, Mapping) or "=" in str(own) for own in lines.values()):
        return lines_text(lines)
    return {file: own if isinstance(own, str) else lines_text(own) for file, own in lines.items()}


@contextmanager
def choosing(**choices: Choice) -> Iterator[None]:
    """Like `table_options`, but the other choices stand."""
    token = _choices.set({**_choices.get({}), **choices})
    try:
        yield
    finally:
        _choices.reset(token)


def has_choices() -> bool:
    return any(choice is not None for choice in _choices.get({}).values())


def chosen(option: str, path: PathLike) -> str | None:
    choice = _choices.get({}).get(option)
    if isinstance(choice, Mapping):
        by_path = {Path(name): value for name, value in choice.items()}
        names = (Path(path), Path(Path(path).name), Path())
        choice = next((by_path[name] for name in names if name in by_path), None)
    if isinstance(choice, list | tuple):
        return ",".join(map(str, choice))
    return None if choice is None else str(choice)
