"""How two bundles are related, read from their histories."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.storage.bundle import GATHERING, Bundle
from latejoin_core.storage.family import family_of, federation_of
from latejoin_core.storage.history import Change


@dataclass(frozen=True)
class Lineage:
    """The way from one bundle to another, through the last ancestor that they share."""

    undone: tuple[Change, ...]  # only the first bundle has these
    done: tuple[Change, ...]  # only the second has these
    heirs: dict[str, str] | None  # across a merge, what the second calls the first's classes

    @property
    def rivals(self) -> bool:
        """Each found classes of its own, so that one name may stand for two conditions."""
        return self.heirs is None and all(
            any(change.action == "onboard" for change in changes)
            for changes in (self.undone, self.done)
        )

    def names(self, classes: Sequence[str]) -> list[str]:
        """The first bundle's classes, as the second calls them."""
        if self.heirs is not None:
            return [self.heirs[name] for name in classes]
        names = list(classes)
        for change in reversed(self.undone):
            names = _renamed(names, {new: old for old, new in _renamings(change).items()})
        return _followed(names, self.done)

    def support(self, classes: Sequence[str]) -> np.ndarray:
        """The local records of each class in the last change that had any; NaN if not recorded."""
        counts: dict[str, int] = {}
        one_site = self.done if self.heirs is None else ()  # after a merge no records are local
        for place, change in enumerate(one_site):
            if change.support:
                names = _followed(list(change.support), self.done[place + 1 :])
                counts = dict(zip(names, change.support.values(), strict=True))
        return np.array([counts.get(name, np.nan) for name in classes])


def lineage(before: Bundle, after: Bundle) -> Lineage:
    """Raises InputError unless both come from the same federated session."""
    if federation_of(before) != federation_of(after):
        raise InputError(
            "The two bundles are not related: they come from different federated sessions. Audit "
            "a bundle against one that was made from it, or compare these with `latejoin evaluate`."
        )
    first, second = family_of(before), family_of(after)
    undone = tuple(change for made, change in first.items() if made not in second)
    done = tuple(change for made, change in second.items() if made not in first)
    gathered = any(change.action in GATHERING for change in (*undone, *done))
    return Lineage(undone, done, _heirs(before, after) if gathered else None)


def _heirs(before: Bundle, after: Bundle) -> dict[str, str]:
    """A merge renumbers the groups, so there a class is followed by its keys."""
    places, federated = after.sources.places, before.sources.federated
    heirs = dict(zip(before.classes[:federated], after.classes, strict=False))
    for name, keys in [*zip(before.classes, before.sources.members, strict=True)][federated:]:
        if found := [places[key] for key in keys if key in places]:
            heirs[name] = after.classes[found[0]]
        elif name in after.classes and name not in before.history.unnamed:
            heirs[name] = name
    firsts = {heir: name for name, heir in reversed(heirs.items())}
    kept = {name: heir for heir, name in firsts.items()}
    return {
        name: kept.get(name, f"{name} (before)" if name in after.classes else name)
        for name in before.classes
    }


def _renamings(change: Change) -> dict[str, str]:
    return {old: new for old, new in change.renamed.items() if new is not None}


def _followed(names: list[str], changes: Sequence[Change]) -> list[str]:
    for change in changes:
        names = _renamed(names, _renamings(change))
    return names


def _renamed(names: list[str], renamings: dict[str, str]) -> list[str]:
    """A class that was merged into another keeps its name: its records did change class."""
    taken = {name for name in names if renamings.get(name, name) == name}
    result = []
    for name in names:
        wanted = renamings.get(name, name)
        result.append(name if wanted in taken else wanted)
        taken.add(wanted)
    return result
