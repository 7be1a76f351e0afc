"""How good the federation's model is, from the decisions that each site counted."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from latejoin_core.storage.history import Assessment, Confusion

POOLED = ""  # in place of a site's name, for all that a secure session counts


@dataclass(frozen=True)
class Decisions:
    """One site's `Confusions` under the final model, by name. Those that it lacks are empty."""

    held_out: Confusion
    others_alone: Confusion
    trained: Confusion

    @property
    def joint(self) -> Confusion:
        """Under the federation's model, on as many records as there are."""
        return self.trained or self.held_out


def assessment_of(decisions: Mapping[str, Decisions]) -> Assessment:
    """A class that only one site holds is new to the others' model, and no error of it."""
    holders = Counter(name for own in decisions.values() for name in own.joint)
    alone = {
        site: {
            name: row
            for name, row in own.others_alone.items()
            if site == POOLED or holders[name] > 1
        }
        for site, own in decisions.items()
    }
    return Assessment(
        {site: own.held_out for site, own in decisions.items() if own.held_out},
        {site: confusion for site, confusion in alone.items() if confusion},
    )


def summed(confusions: Iterable[Confusion]) -> Confusion:
    total: dict[str, Counter[str]] = {}
    for confusion in confusions:
        for name, row in confusion.items():
            total.setdefault(name, Counter()).update(row)
    return {name: dict(row) for name, row in total.items()}


def records_in(confusion: Confusion) -> int:
    return sum(sum(row.values()) for row in confusion.values())


def accuracy(confusion: Confusion) -> float | None:
    records = records_in(confusion)
    return sum(row.get(name, 0) for name, row in confusion.items()) / records if records else None


def share(confusion: Confusion, true: str, said: str) -> float:
    """Of one class's records; 0 if there are none."""
    row = confusion.get(true, {})
    return row.get(said, 0) / max(sum(row.values()), 1)
