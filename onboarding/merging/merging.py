"""Merging the bundles of late sites that started from one federation."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from itertools import combinations

from latejoin_core.activity import doing
from latejoin_core.errors import InputError
from latejoin_core.names import counted, listing, quoted
from latejoin_core.storage.bundle import Bundle
from latejoin_core.storage.provenance import Provenance
from onboarding.fleet.union import components, is_placeholder, is_unnamed, resolved, united
from onboarding.geometry import geometry_of
from onboarding.merging.assembling import assembled, healthy_names
from onboarding.merging.kinship import SHOWN, Parent, check_related, on_common_root, youngest
from onboarding.merging.matching import Resemblance, compared, links_between_alike
from onboarding.merging.release import released
from onboarding.merging.sharing import indistinct, withheld
from onboarding.merging.standing import doubles, standing_by
from onboarding.sensors import without_sensors

MATCHES = ("name", "similar")
MOST_NAMED = 4  # classes in one warning


@dataclass(frozen=True)
class Pair:
    """Two sites' classes that look like one condition, or that people named alike."""

    first: str  # as "'crack' of a.bundle"
    second: str
    records: tuple[int, int]
    distance: float | None  # between their means; 1 is usual for two samples of one condition
    limit: float | None  # the most at which they count as alike. None if they cannot be compared
    joined_as: str | None  # the merged class that has both, if one does


@dataclass(frozen=True, eq=False)
class Merge:
    bundle: Bundle
    finding: str  # in plain words
    pairs: list[Pair]  # the most alike first
    made_of: dict[str, list[str]]  # for each late class, the parents' classes that it holds
    warnings: list[str]


def merge_bundles(
    given: Sequence[Parent], match: str, base: Parent | None, site: Parent | None = None
) -> Merge:
    """`site` counts as one of the bundles, and keeps what it has confirmed."""
    if site:
        given = [site, *(_with_sensors_of(site, each) for each in given)]
    if match not in MATCHES:
        raise InputError(f"There is no match {match!r}. Choose from {', '.join(MATCHES)}.")
    if not given:
        raise InputError("There is nothing to merge. Give two bundles or more.")
    parents = youngest(given)
    if site and site not in parents:  # a fleet may descend from what the site shared
        parents.append(site)
    for other in parents[1:]:
        check_related(*sorted([parents[0], other], key=given.index))
    for parent in parents:
        if base and base.bundle.digest not in parent.line:
            raise InputError(
                f"{parent.name} does not descend from {base.name} ({base.bundle.digest[:SHOWN]}). "
                "Give --base the bundle that every site started from: `latejoin inspect` shows it."
            )
    if len(parents) == 1 and (site or _is_public(parents[0].bundle)):
        finding = f"Nothing to merge: {parents[0].name} already holds all that the bundles do."
        warnings = _of_private(given, site)
        return Merge(parents[0].bundle, finding, [], {}, warnings)

    doing("merging")
    own = on_common_root(parents, [*given, base] if base else given)
    mine = own[parents.index(site)] if site else None
    union = united([each if each is mine else released(each) for each in own])
    kept, disagreements = frozenset[str](), list[str]()
    if site and mine:
        union, kept, disagreements = standing_by(site.bundle, mine, union)
    by_name = resolved(replace(union, alike=()), kept)[0]
    comparisons = compared(by_name)
    if match == "similar":
        union = replace(union, alike=links_between_alike(by_name, comparisons))
    sources, names = resolved(union, kept)
    bundles = [parent.bundle for parent in parents]
    labels = _labels(sorted(zip(parents, own, strict=True), key=lambda pair: given.index(pair[0])))
    if site and mine:
        trial = assembled("merge", bundles, sources, names, "", (site.bundle, mine)).model
        twins = doubles(trial, sources, mine, kept)
        disagreements += [
            f"{labels[sources.members[theirs][0]]} was left out: it cannot be told from this "
            f"site's {quoted(names[ours])}, and would take its records. If it is another "
            "condition, label some of its records here."
            for theirs, ours in twins.items()
        ]
        left_out = {key for place in twins for key in sources.members[place]}
        comparisons = [one for one in comparisons if not left_out & {one.first, one.second}]
        sources, names = resolved(union.without_summaries(left_out), kept)
    made_of = {
        name: list(dict.fromkeys(label for key, label in labels.items() if key in keys))
        for name, keys in [*zip(names, sources.members, strict=True)][sources.federated :]
    }
    pairs = [
        _pair(each, labels, sources, names)
        for each in comparisons
        if (each.excess <= 1 or each.namesakes) and labels[each.first] != labels[each.second]
    ]
    finding = _finding(len(parents), sources, made_of)
    finding += f" What {site.name} has confirmed stays as it was." if site else ""
    unnamed = {label for key, label in labels.items() if is_unnamed(union.namings[key])}
    warnings = [*disagreements, *_of_pairs(pairs, unnamed)]
    if match == "similar":
        warnings += geometry_of(sources.origin).caveats(
            "Classes were joined by name alone: comparing them takes the `moments` release, which "
            "this federation lacks. Give those that are one condition one name, and merge again."
        )
    for parent, each in zip(parents, own, strict=True):
        warnings += _of_parent(parent, each, sources, names, kept)
    warnings += _of_repeats(parents, own)
    if len(healthy := healthy_names(bundles, sources, names)) > 1 and not (
        site and site.bundle.healthy
    ):
        warnings.append(
            f"The bundles call {listing(healthy)} healthy, so the merged one names none. Give "
            "--healthy when you next onboard."
        )
    warnings += _of_private(parents, site)
    staying = (site.bundle, mine) if site and mine else None
    bundle = assembled("merge", bundles, sources, names, finding, staying)
    return Merge(bundle, finding, pairs, made_of, [*warnings, *indistinct(bundle), *bundle.doubts])


def _with_sensors_of(site: Parent, other: Parent) -> Parent:
    """A site that does without a sensor still takes in the classes of those that have it."""
    if lost := set(site.bundle.history.without) & set(other.bundle.features):
        return Parent(without_sensors(other.bundle, sorted(lost)), other.name)
    return other


def _is_public(bundle: Bundle) -> bool:
    """Whether it holds nothing but what may leave a site."""
    all_shared = all(pool.shared for pool in bundle.sources.pools)
    return all_shared and not (bundle.history.site_private or bundle.history.pools)


def _labels(parents: Sequence[tuple[Parent, Provenance]]) -> dict[str, str]:
    """For each key, its class in the first bundle that has it."""
    labels: dict[str, str] = {}
    for parent, sources in parents:
        for key, place in sources.places.items():
            labels.setdefault(key, f"{quoted(parent.bundle.classes[place])} of {parent.name}")
    return labels


def _pair(
    found: Resemblance, labels: dict[str, str], sources: Provenance, names: list[str]
) -> Pair:
    keys, records = (found.first, found.second), found.records
    if [*labels].index(found.first) > [*labels].index(found.second):
        keys, records = keys[::-1], records[::-1]
    first, second = (sources.places[key] for key in keys)
    joined_as = names[first] if first == second else None
    return Pair(labels[keys[0]], labels[keys[1]], records, found.distance, found.limit, joined_as)


def _finding(parents: int, sources: Provenance, made_of: dict[str, list[str]]) -> str:
    opening = f"Merged {counted(parents, 'bundle')}"
    if not made_of:
        return f"{opening}. None has a class that the federation's lacks."
    late = sources.members[sources.federated :]
    pools = [{summary.key for summary in pool.classes} for pool in sources.pools]
    several = sum(sum(not pool.isdisjoint(keys) for pool in pools) > 1 for keys in late)
    conditions = counted(len(made_of), "late condition")
    return f"{opening}: {conditions}, {several or 'none'} of them seen in more than one pool."


def _of_pairs(pairs: Sequence[Pair], unnamed: set[str]) -> list[str]:
    """Two names that people chose say more for two conditions than a distance does for one."""
    warnings, apart = [], []
    for pair in pairs:
        if pair.distance is None or pair.limit is None:
            continue
        both = f"{pair.first} and {pair.second}"
        if pair.joined_as and pair.distance > pair.limit:
            warnings.append(
                f"{both} have one name and were joined, but look like two conditions (distance "
                f"{pair.distance:.1f}, against a limit of {pair.limit:.1f}). If they are, rename "
                "one of them and merge again."
            )
        elif not pair.joined_as and unnamed & {pair.first, pair.second}:
            apart.append((pair.first, pair.second))
    order = list(dict.fromkeys(label for link in apart for label in link))
    for alike in components(order, apart, set()):
        *others, last = sorted(alike, key=order.index)
        if len(others) > MOST_NAMED:
            others, last = others[:MOST_NAMED], f"{len(alike) - MOST_NAMED} more"
        warnings.append(
            f"{', '.join(others)} and {last} look like one condition, but were kept apart. If they "
            "are, merge with --match similar, or give them one name with `latejoin rename`."
        )
    return warnings


def _of_parent(
    parent: Parent, own: Provenance, merged: Provenance, names: list[str], kept: Set[str]
) -> list[str]:
    """What became of this parent's work that its site would not expect."""
    bundle, places = parent.bundle, merged.places
    warnings = withheld(parent.name, bundle, own, merged)
    for name, (key, *_) in zip(bundle.classes, own.members, strict=True):
        mine = own.namings[key]
        theirs = merged.namings.get(key, mine)
        which = f"{quoted(name)} of {parent.name}"
        if theirs.name is None:
            warnings.append(f"{which} was left out, because another of the bundles dropped it.")
        elif key not in places or key in kept or is_placeholder(name):
            continue
        elif theirs.name != mine.name and (mine.revision or theirs.joined_to):
            warnings.append(
                f"{which} was named {quoted(theirs.name)} in another of the bundles, and is now "
                f"{quoted(names[places[key]])}. `latejoin rename` can change that."
            )
        elif places[key] < merged.federated and names[places[key]] != theirs.name:
            warnings.append(f"{which} is now {quoted(names[places[key]])}: its name was taken.")
    return warnings


def _of_private(parents: Sequence[Parent], site: Parent | None) -> list[str]:
    """One warning for all, since every bundle that `onboard` writes for its own site is private."""
    others = [each for each in parents if each is not site]
    if not (private := [each.name for each in others if each.bundle.history.site_private]):
        return []
    offer = not (site and site.bundle.history.site_private)
    subject = f"{private[0]} is" if len(private) == 1 else f"{len(private)} of the bundles are"
    return [
        f"{subject} site-private, so only what `onboard --share` would have passed on was taken."
        + " To keep a site's own fit, name it with --site." * offer
    ]


def _of_repeats(parents: Sequence[Parent], own: Sequence[Provenance]) -> list[str]:
    readings = [{pool.mark: pool for pool in sources.pools} for sources in own]
    return [
        f"{listing([parents[one].name, parents[other].name])} read the same "
        f"{counted(pool.records, 'record')} in different ways. Only one reading was counted."
        for one, other in combinations(range(len(parents)), 2)
        for mark, pool in readings[one].items()
        if pool.reading != readings[other].get(mark, pool).reading
    ]
