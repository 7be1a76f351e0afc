"""What a site has confirmed changes only by its own act, whatever other plants say of it."""

from dataclasses import replace

from latejoin_core.names import label_key, quoted
from latejoin_core.storage.bundle import Bundle
from latejoin_core.storage.provenance import Provenance
from onboarding.fleet.union import is_placeholder


def standing_by(
    site: Bundle, own: Provenance, union: Provenance
) -> tuple[Provenance, frozenset[str], list[str]]:
    """The union with the site's word on its classes, the first key of each, and what differed.

    Those classes are the ones that its labels have verified, and the one that it calls healthy.
    """
    places = {*site.model.site.confirmed, *_named_here(site, own)}
    if site.model.healthy_place is not None:
        places.add(site.model.healthy_place)
    namings, disagreements = dict(union.namings), []
    for place in sorted(places):
        name, keys = site.classes[place], own.members[place]
        others = {union.namings[key].name for key in keys} - {own.namings[key].name for key in keys}
        disagreements += [_disagreement(name, other) for other in sorted(others, key=str)]
        namings |= {key: own.namings[key] for key in keys}
        namings[keys[0]] = replace(own.namings[keys[0]], name=name)
    heads = frozenset(own.members[place][0] for place in places)
    taken = {label_key(site.classes[place]) for place in places}
    for key in own.origin_keys[: own.federated]:  # such a class would take the name from the site's
        if key not in heads and label_key(namings[key].name or "") in taken:
            namings[key] = own.namings[key]
    return replace(union, namings=namings), heads, disagreements


def _named_here(site: Bundle, own: Provenance) -> set[int]:
    """The classes that this site found and gave a name."""
    found = {one.key for pool in own.pools if not pool.shared for one in pool.classes}
    return {
        place
        for place, keys in enumerate(own.members)
        if site.history.pools and found.intersection(keys)
        if not is_placeholder(site.classes[place])
    }


def _disagreement(name: str, theirs: str | None) -> str:
    act = "has dropped it" if theirs is None else f"now calls it {quoted(theirs)}"
    return (
        f"This site keeps {quoted(name)} as it was, but another plant {act}. Ask them why. If "
        "they are right, `latejoin rename` makes the same change here."
    )
