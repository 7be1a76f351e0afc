"""One notion of a clock for every format: a stated rate or step, or else a column of times."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from latejoin_core.names import feature_key, quoted
from latejoin_core.parsing.settings_rows import RATE_NAME, STEP_NAME
from latejoin_core.parsing.times import SECONDS, stated_unit
from latejoin_core.recordings.columns import BLOCK, Column, spans

STAMPS = "dates"  # the unit of a column of dates and times, which is read as seconds

_RATE_TOLERANCE = 0.005  # a stored bundle's names may keep only three digits of its rate
_TIME = re.compile(
    r"(.*[\W_])?((time|zeit|temps|tiempo)(stamp)?s?|elapsed|seconds|millis|micros)([\W_].*)?"
    rf"|(t|ts|x[_-](value|axis)|second)([\W_]+({'|'.join(SECONDS)})\W*|\s*[\[(].*)?"
)
_INDEX = re.compile(r"index|idx|n|#|record|samples?( no\.?)?")
_EPOCH = 6e8, 4e9  # seconds from 1970 to 1989 and to 2096. LabVIEW's, from 1904, lie there too.
_VAGUEST = 0.05  # times that leave the rate more in doubt than this give none


@dataclass(frozen=True)
class Timing:
    rate: float | None = None
    rate_from: str | None = None
    clock: str | None = None  # the column
    doubt: float = 0  # as a share of the rate
    gaps: tuple[int, ...] = ()  # the samples that follow one
    choice: str | None = None  # the user's, if it made a difference

    def agrees(self, rate: float | None) -> bool:
        tolerance = max(_RATE_TOLERANCE, 2 * self.doubt) * (rate or 0)
        return abs((self.rate or 0) - (rate or 0)) <= tolerance


def stated_rate(numbers: Iterable[tuple[str, Any]]) -> tuple[float | None, str]:
    """Among named numbers, and its name. A bare `rate` comes last: it may be a shaft's."""
    for name, value in sorted(numbers, key=lambda pair: pair[0].lower().split(".")[-1] == "rate"):
        key = name.lower().split(".")[-1]
        number = np.ravel(value)[0] if np.size(value) else None
        if isinstance(number, Real) and 0 < float(number) < np.inf:
            if re.fullmatch(rf"{RATE_NAME}(_hz)?", key):
                return float(number), name
            if re.fullmatch(STEP_NAME, key):
                return roundest(1 / float(number)), name
    return None, ""


def roundest(rate: float, doubt: float = 0) -> float:
    """The fewest digits that the evidence allows, since every site must arrive at one number.

    A crystal is off by less than 0.05%, so 1000.3 is 1000. No power of two lies so near to a
    number of three digits.
    """
    for digits in range(1, 8):
        rounded = float(f"{rate:.{digits}g}")
        if abs(rounded / rate - 1) <= max(doubt, 5e-4 if digits <= 3 else 1e-5):
            break
    return rounded


def is_time(column: Column) -> bool:
    """Whether it is named like a clock, and runs forwards but for a rare reset."""
    name = feature_key(column.name.rpartition(".")[2])
    if column.unit == STAMPS:
        return True
    if name == "t" and 2 * np.count_nonzero(steps := _steps(next(column.blocks()))) < len(steps):
        return False  # a temperature that creeps up
    return bool(_TIME.fullmatch(name) and rises(column))


def is_index(column: Column) -> bool:
    return bool(_INDEX.fullmatch(feature_key(column.name)) and rises(column))


def is_even(values: np.ndarray, jitter: float = 0.05) -> bool:
    """Whether it rises in like steps, but for a few gaps."""
    steps = _steps(values)
    if not (steps > 0).sum() >= 0.9 * len(steps) > 0:
        return False
    return np.mean(abs(steps - np.median(steps)) <= jitter * np.median(steps)) >= 0.9


def read_clock(column: Column, is_chosen: bool) -> Timing:
    """The first block gives the step. A gap is a step back, or one beyond the clock's jitter."""
    times = next(column.blocks())
    steps = _steps(times)
    if not (steps > 0).any():
        return Timing(clock=column.name)
    tick = np.quantile(steps[steps > 0], 0.5, method="lower")
    slowest = np.quantile(steps[(steps > 0) & (steps < 3 * tick)], 0.98, method="lower")
    longest, gaps = tick + max(tick / 2, 2 * (slowest - tick)), list[int]()
    for start, stop in spans(0, column.length, BLOCK):
        block = column.read((first := max(start - 1, 0), stop))
        own, after = _steps(block), first + np.flatnonzero(np.isfinite(block))[1:]
        gaps += after[(own < 0) | (own > longest)].tolist()
    # A line through the steady steps evens out rounding and jitter, which the median would keep.
    elapsed = np.cumsum(np.r_[0, steps[(steps >= 0) & (steps <= longest)]])
    counts = np.arange(len(elapsed)) - (len(elapsed) - 1) / 2
    step = counts @ elapsed / (counts @ counts)
    errors, strides = elapsed - step * counts, np.diff(elapsed)
    doubt = 2 * errors.std() / elapsed[-1]
    if np.ptp(errors) > 1.5 * np.ptp(strides):  # the errors add up, as a program's pauses do
        doubt = max(doubt, 3 * strides.std() * np.sqrt(len(strides)) / elapsed[-1])
    unit = _unit(column, np.nanmax(times), step) if is_chosen or is_time(column) else ""
    if not (unit and doubt < _VAGUEST):
        return Timing(clock=column.name, gaps=tuple(gaps))
    rate = roundest(1 / (step * SECONDS[unit]), doubt)
    source = f"the column {quoted(column.name)} (in {unit})"
    return Timing(rate, source, column.name, doubt, tuple(gaps))


def _unit(column: Column, latest: float, step: float) -> str:
    """As written, or as the size of a time since 1970 shows. Whole steps could be of any unit."""
    key = feature_key(f"{column.name} {column.unit}")
    if column.unit == STAMPS or stated_unit(key):
        return "s" if column.unit == STAMPS else stated_unit(key)
    for unit in ("s", "ms", "us", "ns"):
        if _EPOCH[0] < latest * SECONDS[unit] < _EPOCH[1]:
            return unit
    return "s" if step < 0.99 and not column.unit and not re.search(r"[\[(]", key) else ""


def rises(column: Column) -> bool:
    steps = _steps(next(column.blocks()))
    return (steps > 0).sum() > 20 * (steps < 0).sum()


def _steps(values: np.ndarray) -> np.ndarray:
    known = np.flatnonzero(np.isfinite(values))
    return np.diff(values[known]) / np.diff(known)
