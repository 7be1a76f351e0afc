"""A bundle's family tree, read from its history.

In a line of descent each change made the parent of the next. A merge lists the changes of all its
parents before itself, and so says which bundle each of them made.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from latejoin_core.storage.bundle import Bundle
from latejoin_core.storage.history import Change

Family = dict[str, Change]  # by the digest of the bundle that each made; parents come first


def family_of(bundle: Bundle) -> Family:
    """The bundle and its ancestors, but for the federation's own, which no change made."""
    changes = bundle.history.changes
    made = [*(change.parent for change in changes[1:]), bundle.digest][: len(changes)]
    for place, change in enumerate(changes):
        if len(change.made) == place:
            made[:place] = change.made
    return dict(zip(made, changes, strict=True))


def federation_of(bundle: Bundle) -> str:
    """The digest of the bundle that the federated session wrote."""
    return bundle.history.changes[0].parent if bundle.history.changes else bundle.digest


def ancestors(family: Family, digest: str) -> set[str]:
    """This digest, and that of every bundle that it descends from."""
    found = {digest}
    for made, change in reversed(family.items()):
        if made in found:
            found.update(change.parents)
    return found


def joined(families: Iterable[Family]) -> Family:
    """Where two tell of one change, the telling that discloses less."""
    family: Family = {}
    for each in families:
        for made, change in each.items():
            told = replace(change, made=())
            family[made] = min(family.get(made, told), told, key=_facts_disclosed)
    return family


def gathering(action: str, parents: Sequence[str], family: Family, summary: str) -> Change:
    """The change that follows those of `family` in a history."""
    return Change(action, parents[0], summary, other_parents=tuple(parents[1:]), made=tuple(family))


def _facts_disclosed(change: Change) -> int:
    return len(change.details) + len(change.renamed) + len(change.support)
