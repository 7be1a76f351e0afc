"""Whether bundles can be merged, and their sources on one common root."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from latejoin_core.errors import InputError
from latejoin_core.names import listing
from latejoin_core.storage.bundle import Bundle
from latejoin_core.storage.family import Family, ancestors, family_of, federation_of, joined
from latejoin_core.storage.provenance import KEY_LENGTH, Provenance, concealed

SHOWN = 12  # digits of a digest, as `inspect` prints them


@dataclass(frozen=True, eq=False)
class Parent:
    bundle: Bundle
    name: str  # for messages

    @cached_property
    def family(self) -> Family:
        return family_of(self.bundle)

    @cached_property
    def line(self) -> set[str]:
        return ancestors(self.family, self.bundle.digest)


def youngest(parents: Sequence[Parent]) -> list[Parent]:
    """Those that no other descends from, once each, in an order of their own."""
    distinct = {parent.bundle.digest: parent for parent in reversed(parents)}
    return [
        parent
        for digest, parent in sorted(distinct.items())
        if not any(digest in other.line for other in distinct.values() if other is not parent)
    ]


def check_related(first: Parent, second: Parent) -> None:
    one, other, both = first.bundle, second.bundle, f"{first.name} and {second.name}"
    if one.method != other.method:
        raise InputError(
            f"{both} use different methods, {one.method} and {other.method}. Only bundles that "
            "come from one federated session can be merged."
        )
    if one.features != other.features:
        unshared = [
            name
            for name in one.features + other.features
            if name not in one.features or name not in other.features
        ]
        how = f"only one has {listing(unshared)}" if unshared else "their order differs"
        remedy = (
            "Onboard both pools from one bundle, with the same --without."
            if federation_of(one) == federation_of(other)
            else "Only bundles that come from one federated session can be merged."
        )
        raise InputError(f"{both} have different features: {how}. {remedy}")
    if federation_of(one) != federation_of(other):
        raise InputError(
            f"{both} have no common ancestor: they come from different federated sessions "
            f"({federation_of(one)[:SHOWN]} and {federation_of(other)[:SHOWN]}). Onboard one "
            "site's pool from the other's bundle instead."
        )


def on_common_root(parents: Sequence[Parent], elders: Sequence[Parent]) -> list[Provenance]:
    """`elders` are further bundles at hand. One of format 1 needs its parent among them."""
    family = joined(parent.family for parent in parents)
    own = [parent.bundle.sources for parent in parents]
    common = set.intersection(*(ancestors(family, sources.root) for sources in own))
    at_hand = {each.bundle.sources.root: each.bundle.sources for each in (*elders, *parents)}
    latest = max(sorted(common), key=lambda digest: len(ancestors(family, digest)))
    later = (_since(family, latest, sources.root).values() for sources in own)
    if any(change.action == "narrow" for changes in later for change in changes):
        raise InputError(
            "The bundles left out their sensors at different points in their histories. Onboard "
            "both pools from one bundle, with the same --without."
        )
    if latest not in at_hand:
        old = next(each for each in parents if each.bundle.sources.root != latest)
        raise InputError(
            f"{old.name} does not say what its site added, because it is of format 1 or comes "
            "from such a bundle. Name the bundles' last common parent with --base: it has the "
            f"digest {latest[:SHOWN]}, which `latejoin inspect` shows."
        )
    root = at_hand[latest]
    _check_apart(family, own, latest)
    if all(sources.root == latest for sources in own):
        return own
    from onboarding.merging.differencing import rebased  # it imports all of discovery

    return [
        sources
        if sources.root == latest
        else rebased(sources, root, _since(family, latest, sources.root))
        for sources in own
    ]


def _since(family: Family, ancestor: str, digest: str) -> Family:
    between = ancestors(family, digest) - ancestors(family, ancestor)
    return {made: change for made, change in family.items() if made in between}


def _check_apart(family: Family, own: Sequence[Provenance], root: str) -> None:
    """All that a format-1 bundle added is one lump, so two of them must have no part in common."""
    marks = {pool.mark for sources in own for pool in sources.pools}
    lumps = {made for made in family if concealed(made[:KEY_LENGTH]) in marks}
    lumps |= {sources.root for sources in own}
    for first, second in combinations(sorted(lumps), 2):
        if shared := [
            made for made in _since(family, root, first) if made in _since(family, root, second)
        ]:
            raise InputError(
                f"Two of the format-1 bundles share a later parent, {shared[-1][:SHOWN]}, whose "
                "records would count twice. Merge its descendants first, with it as --base."
            )
