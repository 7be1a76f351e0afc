"""A bundle's family tree, read from its history.

In a line of descent each change made the parent of the next. A merge lists the changes of all its
parents before itself, and so says in its details which bundle each of them made.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from latejoin_core.storage.bundle import GATHERING, Bundle
from latejoin_core.storage.history import Change

Family = dict[str, Change]  # by the digest of the bundle that each made; parents come first


def family_of(bundle: Bundle) -> Family:
    """The bundle and its ancestors, but for the federation's own, which no change made."""
    changes = bundle.history.changes
    made = [*(change.parent for change in changes[1:]), bundle.digest][: len(changes)]
    for place, change in enumerate(changes):
        listed = _digests(change, "made")
        if change.action in GATHERING and len(listed) == place:
            made[:place] = listed
    return dict(zip(made, changes, strict=True))


def parents_of(change: Change) -> list[str]:
    return _digests(change, "parents") or [change.parent]


def federation_of(bundle: Bundle) -> str:
    """The digest of the bundle that the federated session wrote."""
    return bundle.history.changes[0].parent if bundle.history.changes else bundle.digest


def ancestors(family: Family, digest: str) -> set[str]:
    """This digest, and that of every bundle that it descends from."""
    found = {digest}
    for made, change in reversed(family.items()):
        if made in found:
            found.update(parents_of(change))
    return found


def joined(families: Iterable[Family]) -> Family:
    """Where two tell of one change, the telling that discloses less."""
    family: Family = {}
    for each in families:
        for made, change in each.items():
            details = {name: value for name, value in change.details.items() if name != "made"}
            told = replace(change, details=details)
            family[made] = min(family.get(made, told), told, key=lambda one: len(one.details))
    return family


def gathering(action: str, parents: Sequence[str], family: Family, summary: str) -> Change:
    """The change that follows those of `family` in a history."""
    return Change(action, parents[0], summary, {"parents": [*parents], "made": [*family]})


def _digests(change: Change, detail: str) -> list[str]:
    listed = change.details.get(detail)
    return [str(digest) for digest in listed] if isinstance(listed, list) else []
