"""What a bundle remembers of how its tables were read, so that later ones are read alike."""

import re
from dataclasses import dataclass, field, replace

from latejoin_core.errors import InputError
from latejoin_core.names import quoted
from latejoin_core.recordings.machine import Machine

_SHORTEST_STEP = 1e-3
_LONGEST_STEP = 366 * 86_400
_UNITS = {"ms": 1e-3, "s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hrs?|hours?": 3_600}
_UNITS |= {"d|days?": 86_400, "w|weeks?": 7 * 86_400}


@dataclass(frozen=True)
class Preparation:
    every: float | None = None  # the seconds that one record of a series averages over
    machine: Machine = field(default_factory=Machine)  # behind one site's recordings

    def __post_init__(self) -> None:
        if self.every is not None and not _SHORTEST_STEP <= self.every <= _LONGEST_STEP:
            raise InputError("--every takes a step from a millisecond to a year, such as 10min.")

    @property
    def shared(self) -> "Preparation":
        """What may hold for other sites too."""
        return replace(self, machine=Machine())


def seconds_in(step: str) -> float:
    """pandas would take a bare 10 for nanoseconds."""
    for unit, seconds in _UNITS.items():
        if found := re.fullmatch(rf"(\d+(?:\.\d+)?)? ?(?:{unit})", step.strip().lower()):
            return float(found[1] or 1) * seconds
    raise InputError(f"--every takes a step such as 30s, 10min, 1h or 1d, not {quoted(step)}.")
