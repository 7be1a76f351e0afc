"""The shaft's speed, where a recording states it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.names import feature_key, listing, quoted
from latejoin_core.recordings.channels import SPEED
from latejoin_core.recordings.columns import Column, Recording
from latejoin_core.recordings.folders import SUFFIX
from latejoin_core.recordings.machine import Speed

FROM_NAME = "name"

# From two shares of the recording's length, the turns a minute between them. 0 if unknown.
Tachometer = Callable[[float, float], float]

_IN_HERTZ = re.compile(r".*[\W_]hz\W*")
_MOST_READINGS = 1000  # of which a median is taken


def tachometer_of(recording: Recording, speed: Speed, file: str) -> tuple[Tachometer, list[Column]]:
    """And the columns, in which the one that holds the speed is no channel."""
    columns = list(recording.columns)
    if not isinstance(speed, str):
        return _steady(speed), columns
    names = [column.name or f"column {at + 1}" for at, column in enumerate(columns)]
    names += recording.numbers
    at = _position(names, speed)
    if at is None and feature_key(speed) == FROM_NAME:
        return _steady(_closing_number(file)), columns
    if at is None:
        raise InputError(
            f"has no column or variable {quoted(speed)}, only {listing(names, 12)}. Give --speed "
            "one of those, or the shaft's turns a minute."
        )
    factor = 60 if _IN_HERTZ.fullmatch(feature_key(names[at])) else 1
    if at >= len(columns):
        return _steady(factor * abs(recording.numbers[names[at]])), columns
    column = columns[at]
    columns[at] = replace(column, unfit=SPEED)
    return _following(
        column, 60 if feature_key(column.unit).strip("[()]") == "hz" else factor
    ), columns


def _steady(speed: float) -> Tachometer:
    return lambda start, stop: speed if np.isfinite(speed) else 0


def _following(column: Column, factor: float) -> Tachometer:
    """The column may be logged more slowly than the channels are."""

    def median(start: float, stop: float) -> float:
        first = min(int(start * column.length), column.length - 1)
        last = max(round(stop * column.length), first + 1)
        readings = column.read((first, last))[:: (last - first) // _MOST_READINGS + 1]
        readings = readings[np.isfinite(readings)]
        return factor * abs(float(np.median(readings))) if len(readings) else 0

    return median


def _position(names: Sequence[str], wanted: str) -> int | None:
    """By the name, or by a part of it: "speed" finds "Speed [rpm]", and "RPM" finds "X097RPM"."""
    key = re.escape(feature_key(wanted))
    for pattern in (key, rf"{key}[\W_].*", rf".*{key}([\W_].*)?"):
        found = [at for at, name in enumerate(names) if re.fullmatch(pattern, feature_key(name))]
        if len(found) == 1:
            return found[0]
    return None


def _closing_number(file: str) -> float:
    stem = re.sub(f"{SUFFIX}$", "", file.removesuffix(".gz"))
    found = re.search(r"(\d+(?:\.\d+)?)[ _-]?(rpm|hz)?$", stem.lower())
    if not found:
        raise InputError("has no speed at the end of its name. Give --speed the turns a minute.")
    return float(found[1]) * (60 if found[2] == "hz" else 1)
