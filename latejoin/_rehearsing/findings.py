"""What a rehearsal's runs come to."""

from dataclasses import dataclass

import pandas as pd

from latejoin_core.names import counted, listing
from latejoin_core.settings import split_list

NEGLIGIBLE = 0.0005  # a change in accuracy that rounds to none


@dataclass(frozen=True)
class Cell:
    """The runs that lost so many sites in one phase for one length."""

    lost: int
    phase: str
    rounds: int | None
    runs: int
    stopped: int
    change: float | None  # the mean, over the runs that finished
    worst_change: float | None  # of one choice of sites, as a mean over the seeds
    rounds_added: float | None
    classes_lost: tuple[str, ...]  # in any run
    releases_lost: tuple[str, ...]
    flags: str  # of the worst run

    @property
    def length(self) -> str:
        return length_in_words(self.rounds)


@dataclass(frozen=True)
class Dependence:
    """How the fleet does without one site, at the worst time to lose it."""

    site: str
    change: float | None  # as a mean over the seeds, where the session finishes
    stops: int  # runs
    classes_lost: tuple[str, ...]

    @property
    def rank(self) -> tuple[int, float, int]:
        """Lowest for the site that is needed most."""
        return -self.stops, round(self.change or 0.0, 3), -len(self.classes_lost)


def length_in_words(rounds: int | None) -> str:
    return "to the end" if rounds is None else f"for {counted(rounds, 'round')}"


def cells_of(runs: pd.DataFrame) -> list[Cell]:
    cells = []
    broken = runs[runs.lost > 0]
    for key, own in broken.groupby(["lost", "rounds", "phase"], sort=False, dropna=False):
        lost, rounds, phase = key
        worst = own.sort_values(["stopped", "change"], ascending=[False, True]).iloc[0]
        cell = Cell(
            int(lost),
            phase,
            None if pd.isna(rounds) else int(rounds),
            len(own),
            int(own.stopped.sum()),
            _figure(own.change.mean()),
            _figure(own.groupby("sites").change.mean().min()),
            _figure(own.rounds_added.mean()),
            _names_in(own.classes_lost),
            _names_in(own.releases_lost),
            worst["flags"],
        )
        cells.append(cell)
    return sorted(cells, key=lambda cell: (cell.lost, cell.rounds is None, cell.rounds))


def dependences(runs: pd.DataFrame) -> list[Dependence]:
    """The most needed site first, from the runs that lost the fewest sites at once."""
    broken = runs[runs.lost > 0]
    fewest = broken[broken.lost == broken.lost.min()]
    by_site = fewest.assign(site=fewest.sites.map(split_list)).explode("site").groupby("site")
    found = [
        Dependence(
            site,
            _figure(own.groupby(["phase", "rounds"], dropna=False).change.mean().min()),
            int(own.stopped.sum()),
            _names_in(own.classes_lost),
        )
        for site, own in by_site
    ]
    return sorted(found, key=lambda each: each.rank)


def finding(runs: pd.DataFrame) -> str:
    """In plain words. Its first clause can stand as a headline."""
    first, *others = dependences(runs)
    costs = []
    if first.stops:
        costs.append(f"stops {counted(first.stops, 'session')}")
    if (first.change or 0) <= -NEGLIGIBLE:
        costs.append(f"costs up to {-(first.change or 0):.3f} in accuracy")
    if first.classes_lost:
        noun = "class" if len(first.classes_lost) == 1 else "classes"
        costs.append(f"takes away the {noun} {listing(first.classes_lost)}")
    fewest = counted(int(runs.lost[runs.lost > 0].min()), "site")
    if not costs:
        return f"Losing {fewest} cost no accuracy: every such session finished, with every class."
    cost = ", ".join(costs[:-1]) + " and " + costs[-1] if len(costs) > 1 else costs[0]
    alike = [first.site, *(each.site for each in others if each.rank == first.rank)]
    if others and len(alike) > len(others):
        return f"The fleet needs all its sites alike: losing any one {cost}."
    if len(alike) > 1:
        return f"The fleet can least do without {listing(alike)}: losing any of them {cost}."
    return f"The fleet can least do without {listing(alike)}: losing it {cost}."


def _figure(value: float) -> float | None:
    return None if pd.isna(value) else float(value)


def _names_in(lists: pd.Series) -> tuple[str, ...]:
    return tuple(sorted({name for text in lists.unique() for name in split_list(text)}))
