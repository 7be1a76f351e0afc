"""Which outages a rehearsal tries."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, product

from latejoin_core.errors import InputError
from latejoin_core.names import counted, label_key, quoted
from latejoin_core.randomness import stream
from latejoin_core.session.federation import Federation
from latejoin_core.session.schedule import rounds_by_phase

MOST_SETS = 20  # of lost sites, for each number of them
MOST_RUNS = 10_000
FOR_GOOD = "all"  # in place of a number of rounds


@dataclass(frozen=True)
class Loss:
    """These sites are away from the first round of a phase."""

    sites: tuple[str, ...]
    phase: str
    rounds: int | None  # None: to the end

    @property
    def outages(self) -> tuple[str, ...]:
        """As the setting `disconnect` takes them."""
        length = f":{self.rounds}" if self.rounds else ""
        return tuple(f"{site}:{self.phase}:1{length}" for site in self.sites)


@dataclass(frozen=True)
class Sweep:
    losses: tuple[Loss, ...]
    seeds: range
    warnings: tuple[str, ...]


def plan_sweep(
    federation: Federation,
    lose: Iterable[object] | int,
    phases: Iterable[str] | None,
    rounds: Iterable[object] | int | None,
    seeds: int,
) -> Sweep:
    sites = len(federation.tables)
    numbers = [_whole("lose", each, sites) for each in _distinct("lose", lose)]
    lengths = [
        None if each in (None, FOR_GOOD) else _whole("rounds", each)
        for each in _distinct("rounds", rounds)
    ]
    sets = [lost for number in numbers for lost in _lost_sets(federation, number)]
    cases = product(sets, _phases(federation, phases), lengths)
    losses = tuple(dict.fromkeys(Loss(*case) for case in cases))
    if (runs := (len(losses) + 1) * _whole("seeds", seeds)) > MOST_RUNS:
        raise InputError(
            f"That makes {runs:,} sessions, and a rehearsal takes up to {MOST_RUNS:,}. "
            "Ask for fewer phases, lengths or seeds."
        )
    warnings = tuple(
        f"Of the {math.comb(sites, number):,} ways to lose {counted(number, 'site')}, {MOST_SETS} "
        "are tried: half with the sites that hold most of some class, and the rest at random."
        for number in numbers
        if math.comb(sites, number) > MOST_SETS
    )
    first = federation.settings.seed
    return Sweep(losses, range(first, first + int(seeds)), warnings)


def _distinct(name: str, given: object) -> list[object]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [given]
    values = list(dict.fromkeys(given))
    if not values:
        raise InputError(f"`{name}` is empty, so there is nothing to rehearse.")
    return values


def _whole(name: str, value: object, most: float = math.inf) -> int:
    if not (str(value).isdecimal() and 1 <= int(str(value)) <= most):
        allowed = "from 1" if most == math.inf else f"from 1 to {most}, the number of sites"
        allowed += f", or {FOR_GOOD}" if name == "rounds" else ""
        raise InputError(f"`{name}` takes whole numbers {allowed}, but got {quoted(str(value))}.")
    return int(str(value))


def _phases(federation: Federation, given: Iterable[str] | None) -> Sequence[str]:
    known = [phase for phase in rounds_by_phase(federation.settings) if phase != "close"]
    if given is None:
        return known
    asked = _distinct("phases", given)
    if unknown := [phase for phase in asked if phase not in known]:
        raise InputError(
            f"This session has no phase {quoted(str(unknown[0]))} to rehearse. "
            f"Choose from {', '.join(known)}."
        )
    return [phase for phase in known if phase in asked]


def _lost_sets(federation: Federation, number: int) -> list[tuple[str, ...]]:
    names = sorted(federation.tables)
    if math.comb(len(names), number) <= MOST_SETS:
        return list(combinations(names, number))
    ranked = _by_largest_share(federation)
    windows = (ranked[at : at + number] for at in range(MOST_SETS // 2))
    sets = {tuple(sorted(window)) for window in windows if len(window) == number}
    random = stream(federation.settings.seed, "rehearsal", number)
    while len(sets) < MOST_SETS:
        sets.add(tuple(sorted(random.choice(names, number, replace=False).tolist())))
    return sorted(sets)


def _by_largest_share(federation: Federation) -> list[str]:
    """First the site that holds the largest share of some class."""
    held = {
        name: Counter(map(label_key, () if table.labels is None else table.labels))
        for name, table in federation.tables.items()
    }
    totals = sum(held.values(), Counter[str]())
    largest = {name: max(own[label] / totals[label] for label in own) for name, own in held.items()}
    return sorted(largest, key=lambda name: (-largest[name], name))
