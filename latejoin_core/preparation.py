"""What a bundle remembers of how its tables were read, so that later ones are read alike."""

from dataclasses import dataclass

from latejoin_core.errors import InputError

_SHORTEST_STEP = 1e-3
_LONGEST_STEP = 366 * 86_400


@dataclass(frozen=True)
class Preparation:
    every: float | None = None  # the seconds that one record of a series averages over

    def __post_init__(self) -> None:
        if self.every is not None and not _SHORTEST_STEP <= self.every <= _LONGEST_STEP:
            raise InputError("--every takes a step from a millisecond to a year, such as 10min.")
