"""What a bundle remembers of how its tables were read, so that later ones are read alike."""

import operator
import re
from dataclasses import dataclass, field, replace
from typing import Any

from latejoin_core.errors import InputError
from latejoin_core.names import quoted
from latejoin_core.recordings.machine import Machine

NONE = "none"  # as a choice of --by or --running, it sets aside what the bundle remembers

_SHORTEST_STEP = 1e-3
_LONGEST_STEP = 366 * 86_400
_UNITS = {"ms": 1e-3, "s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hrs?|hours?": 3_600}
_UNITS |= {"d|days?": 86_400, "w|weeks?": 7 * 86_400}
_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_COMPARISONS |= {"=": operator.eq, "==": operator.eq, "!=": operator.ne}
_RULE = re.compile(
    r"""\s*(['"`]?)([^<>=!]+?)\1\s*([<>=!]=|[<>=])\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"""
)


@dataclass(frozen=True)
class Running:
    """When a machine runs: a column, compared with a number."""

    column: str
    sign: str
    number: float

    @classmethod
    def of(cls, text: str) -> "Running":
        if not (found := _RULE.fullmatch(text)):
            raise InputError(
                f'--running compares one column with a number, as in "speed > 100", but '
                f"{quoted(text)} came. Put it in quotes, and use one of > >= < <= == !=."
            )
        return cls(found[2], found[3], float(found[4]))

    def holds(self, readings: Any) -> Any:
        return _COMPARISONS[self.sign](readings, self.number)


@dataclass(frozen=True)
class Preparation:
    every: float | None = None  # the seconds that one record of a series averages over
    machine: Machine = field(default_factory=Machine)  # behind one site's recordings
    by: str | None = None  # the column that names one site's machines
    running: str | None = None  # a rule for when they run

    def __post_init__(self) -> None:
        if self.running is not None:
            Running.of(self.running)
        if self.every is not None and not _SHORTEST_STEP <= self.every <= _LONGEST_STEP:
            raise InputError("--every takes a step from a millisecond to a year, such as 10min.")

    @property
    def shared(self) -> "Preparation":
        """What may hold for other sites too."""
        return Preparation(self.every)

    @property
    def running_column(self) -> str | None:
        return self.running and Running.of(self.running).column

    def running_when(self, rule: str | None) -> "Preparation":
        """With no rule given, the remembered one stands."""
        if rule is None:
            return self
        return replace(self, running=None if str(rule).strip().lower() == NONE else str(rule))


def seconds_in(step: str) -> float:
    """pandas would take a bare 10 for nanoseconds."""
    for unit, seconds in _UNITS.items():
        if found := re.fullmatch(rf"(\d+(?:\.\d+)?)? ?(?:{unit})", step.strip().lower()):
            return float(found[1] or 1) * seconds
    raise InputError(f"--every takes a step such as 30s, 10min, 1h or 1d, not {quoted(step)}.")
