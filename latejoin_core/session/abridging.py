"""Saying less about each site when they are many. The bundle and `--json` keep everything."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

MANY_SITES = 20  # up to here, nothing is left out
SHOWN_SITES = 10
SHOWN_WARNINGS = 3  # of each kind
LONGEST_REPLAY = 2000  # characters of flags that are worth printing


def shown_sites(rows: Sequence[T], rank: Callable[[T], Any]) -> list[T]:
    """All of them in their order, or those of the lowest rank."""
    return list(rows) if len(rows) <= MANY_SITES else sorted(rows, key=rank)[:SHOWN_SITES]


class Abridger:
    """Warnings are of one kind if they end alike, names and numbers aside."""

    def __init__(self, sites: int) -> None:
        self._all = sites <= MANY_SITES
        self._kinds: dict[tuple[str, ...], list[str]] = {}

    def admits(self, warning: str) -> bool:
        alike = self._kinds.setdefault(_kind(warning), [])
        alike.append(warning)
        return self._all or len(alike) <= SHOWN_WARNINGS

    def rest(self) -> dict[tuple[str, ...], str]:
        """One line for each kind of which some were not admitted."""
        return {
            kind: f"{alike[-1]} There are {len(alike):,} such warnings, and --json gives them all."
            for kind, alike in self._kinds.items()
            if len(alike) > SHOWN_WARNINGS and not self._all
        }


def _kind(warning: str) -> tuple[str, ...]:
    return tuple(re.sub(r"'[^']*'|\(.*?\)|\S*\d\S*", " ", warning).split()[-4:])


def abridged(warnings: Iterable[str], sites: int) -> list[str]:
    """With one line in place of each kind that is too frequent."""
    abridger = Abridger(sites)
    admitted, rest = [*filter(abridger.admits, warnings)], abridger.rest()
    return [*rest.values(), *(each for each in admitted if _kind(each) not in rest)]
