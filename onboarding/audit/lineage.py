"""How two bundles are related, read from their histories."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.storage.bundle import Bundle
from latejoin_core.storage.history import Change


@dataclass(frozen=True)
class Lineage:
    """The way from one bundle to another, through the last ancestor that they share."""

    undone: tuple[Change, ...]  # only the first bundle has these
    done: tuple[Change, ...]  # only the second has these

    @property
    def rivals(self) -> bool:
        """Each found classes of its own, so that one name may stand for two conditions."""
        return all(
            any(change.action == "onboard" for change in changes)
            for changes in (self.undone, self.done)
        )

    def names(self, classes: Sequence[str]) -> list[str]:
        """The first bundle's classes, as the second calls them."""
        names = list(classes)
        for change in reversed(self.undone):
            names = _renamed(names, {new: old for old, new in _renamings(change).items()})
        return _followed(names, self.done)

    def support(self, classes: Sequence[str]) -> np.ndarray:
        """The local records of each class in the last change that had any; NaN if not recorded."""
        counts: dict[str, object] = {}
        for place, change in enumerate(self.done):
            if isinstance(recorded := change.details.get("support"), dict):
                names = _followed(list(recorded), self.done[place + 1 :])
                counts = dict(zip(names, recorded.values(), strict=True))
        found = [counts.get(name) for name in classes]
        return np.array([n if isinstance(n, int) and 0 <= n < 2**53 else np.nan for n in found])


def lineage(before: Bundle, after: Bundle) -> Lineage:
    """Raises InputError unless both come from the same federated session."""
    if _origin(before) != _origin(after) or before.features != after.features:
        raise InputError(
            "The two bundles are not related: they come from different federated sessions. Audit "
            "a bundle against one that was made from it, or compare these with `latejoin evaluate`."
        )
    first, second = before.history.changes, after.history.changes
    common = 0
    while common < min(len(first), len(second)) and first[common] == second[common]:
        common += 1
    # Two changes can read alike and yet give different bundles. Only a digest settles it.
    if common and _digest_at(before, common) != _digest_at(after, common):
        common -= 1
    return Lineage(first[common:], second[common:])


def _origin(bundle: Bundle) -> str:
    return _digest_at(bundle, 0)


def _digest_at(bundle: Bundle, changes: int) -> str:
    """The digest of this bundle's ancestor that had had so many changes."""
    later = bundle.history.changes[changes:]
    return later[0].parent if later else bundle.digest


def _renamings(change: Change) -> dict[str, str]:
    recorded = change.details.get("renamed")
    pairs = recorded.items() if isinstance(recorded, dict) else ()
    return {old: new for old, new in pairs if isinstance(new, str)}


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
