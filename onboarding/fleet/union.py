"""The union of bundles' sources, and the classes that follow from it.

Each choice here is the greatest under a fixed order, or a function of the union alone. That is why
the order of the bundles, repeats among them and merging in steps make no difference.
"""

import re
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from itertools import count

from latejoin_core.names import label_key
from latejoin_core.storage.provenance import Naming, PoolSummary, Provenance

Link = tuple[str, str]


def is_placeholder(name: str) -> bool:
    """Whether discovery could have given this name, which then says nothing of the condition."""
    return re.fullmatch(r"new-\d+", label_key(name)) is not None


def united(sources: Sequence[Provenance]) -> Provenance:
    """All of one root. `members` is still to be `resolved`."""
    namings: dict[str, Naming] = {}
    readings: dict[str, list[PoolSummary]] = {}
    for each in sources:
        for key, naming in each.namings.items():
            namings[key] = max(naming, namings.get(key, naming), key=_precedence)
        for pool in each.pools:
            readings.setdefault(pool.mark, []).append(pool)
    pools = [_latest(readings[mark]) for mark in sorted(readings)]
    alike = tuple(sorted({pair for each in sources for pair in each.alike}))
    return replace(sources[0], namings=namings, pools=tuple(pools), alike=alike)


def _latest(readings: Sequence[PoolSummary]) -> PoolSummary:
    """Of several readings of the same records: the site's own, the last, or a steered one."""

    def standing(pool: PoolSummary) -> tuple[object, ...]:
        return not pool.shared, pool.revision, pool.guidance, pool.reading, len(pool.classes)

    return max(readings, key=standing)


def is_unnamed(naming: Naming) -> bool:
    return not naming.revision and is_placeholder(naming.name or "")


def _precedence(naming: Naming) -> tuple[object, ...]:
    """A drop is final. Otherwise a later verdict goes before an earlier one."""
    name = naming.name or ""
    return not name, not is_unnamed(naming), naming.revision, name, naming.joined_to or ""


def resolved(sources: Provenance, kept: Set[str] = frozenset()) -> tuple[Provenance, list[str]]:
    """With the classes that its names and links make, in their order, and the name of each.

    Like the federation's keys, those in `kept` head a class each and give it their name.
    """
    sources = sources.without_dropped()
    counts = record_counts(sources)
    places = {key: place for place, key in enumerate(sources.origin_keys)}
    namings = _still_needed(sources, counts)
    names = {key: naming.name for key, naming in namings.items() if naming.name}
    alike = tuple(pair for pair in sources.alike if set(pair) <= counts.keys())
    federation = set(sources.origin_keys[: sources.federated])
    links = [(key, naming.joined_to) for key, naming in namings.items() if naming.joined_to]
    links += [*_named_alike(namings, federation), *alike]

    def standing(key: str) -> tuple[object, ...]:
        """The least of a class's keys gives it its name."""
        follows = key not in federation | kept
        joined = namings[key].joined_to is not None
        return follows, is_placeholder(names[key]), joined, -counts.get(key, 0), names[key], key

    def order(keys: list[str]) -> tuple[object, ...]:
        name = names[keys[0]]
        place = min(places.get(key, len(places)) for key in keys)
        return place, is_placeholder(name), len(name) * is_placeholder(name), label_key(name), keys

    groups = [sorted(own, key=standing) for own in components([*names], links, federation | kept)]
    groups = sorted((own for own in groups if counts.keys() & own), key=order)
    if kept:  # a link that was refused must not join them in a later merge
        alike = tuple(pair for pair in alike if any(set(pair) <= set(own) for own in groups))
    sources = replace(sources, members=tuple(map(tuple, groups)), namings=namings, alike=alike)
    return sources, _distinct([names[own[0]] for own in groups])


def record_counts(sources: Provenance) -> dict[str, int]:
    """For each key that has records and was not dropped."""
    counts = dict(zip(sources.origin_keys, sources.origin.counts.tolist(), strict=True))
    for pool in sources.pools:
        for summary in pool.classes:
            counts[summary.key] = counts.get(summary.key, 0) + summary.count
    return {key: total for key, total in counts.items() if sources.namings[key].name}


def _still_needed(sources: Provenance, counts: dict[str, int]) -> dict[str, Naming]:
    """A class that stayed at its site leaves not even its name."""
    needed = {*counts, *(key for key, naming in sources.namings.items() if not naming.name)}
    while targets := {sources.namings[key].joined_to or key for key in needed} - needed:
        needed |= targets
    return {key: sources.namings[key] for key in sorted(needed)}


def _named_alike(namings: dict[str, Naming], federation: set[str]) -> list[Link]:
    firsts: dict[str, str] = {}
    return [
        (key, firsts.setdefault(label_key(naming.name), key))
        for key, naming in namings.items()
        if naming.name and not naming.joined_to
        if key in federation or not is_placeholder(naming.name)
    ]


def components(keys: Sequence[str], links: Iterable[Link], apart: Set[str]) -> list[set[str]]:
    """The sets that these links connect. No link may connect two of the keys in `apart`."""
    sets = {key: {key} for key in keys}
    for first, second in links:
        if first in sets and second in sets and len((sets[first] | sets[second]) & apart) < 2:
            both = sets[first] | sets[second]
            sets |= dict.fromkeys(both, both)
    return [own for key, own in sets.items() if key == min(own)]


def _distinct(names: list[str]) -> list[str]:
    """The first to want a name gets it. A second new-1 gets the first free number."""
    wanted, given = set(map(label_key, names)), dict[str, str]()
    for name in names:
        if label_key(name) in given:
            form = "new-{1}" if is_placeholder(name) else "{0} ({1})"
            others = (form.format(name, n) for n in count(1 if is_placeholder(name) else 2))
            name = next(other for other in others if label_key(other) not in wanted | given.keys())
        given[label_key(name)] = name
    return list(given.values())
