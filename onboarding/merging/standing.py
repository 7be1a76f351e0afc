"""What a site has confirmed changes only by its own act, whatever other plants say of it."""

from collections.abc import Set
from dataclasses import replace

import numpy as np

from latejoin_core.models.displacement import LEAST_SAMPLING
from latejoin_core.models.expectations import fresh_distance
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.names import label_key, quoted
from latejoin_core.predictor import Predictor
from latejoin_core.storage.bundle import Bundle
from latejoin_core.storage.pooling import placed_summaries
from latejoin_core.storage.provenance import Provenance
from onboarding.fleet.union import is_placeholder
from onboarding.merging.matching import chance_limit

HARMLESS = 16.0  # squared distance: a mean four deviations away takes one record in forty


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


def doubles(
    model: Predictor, sources: Provenance, own: Provenance, kept: Set[str]
) -> dict[int, int]:
    """The place of each other plant's class that is only another word for one in `kept`, and that.

    Their means are as close as two samples of one condition, so it would take that class's records.
    """
    if not (model.centres_decide and model.centres):
        return {}
    mine = [place for place, keys in enumerate(sources.members) if kept & set(keys)]
    shaped = {place for place, summary in placed_summaries(sources) if summary.has_shape}
    found = {}
    for place, keys in enumerate(sources.members):
        if mine and not own.places.keys() & keys:
            in_units = model.centres.spaces[1:] if place in shaped and model.centres.units else ()
            spaces = (model.centres.spaces[0], *in_units)
            excess = np.max([_excess(space, place, mine) for space in spaces], axis=0)
            if excess.min() <= 1:
                found[place] = mine[int(excess.argmin())]
    return found


def _excess(space: Gaussian, place: int, others: list[int]) -> np.ndarray:
    """The squared distance of a shared mean from each other one, over what chance allows."""
    counts = space.moments.counts
    squares = np.square(space.centres[others] - space.centres[place]).sum(axis=1)
    sampling = np.maximum(2.5 / counts[place] + 1 / counts[others], LEAST_SAMPLING)  # it is blurred
    by_chance = sampling * chance_limit(len(space.ridge)) * fresh_distance(space)
    return squares / np.minimum(by_chance, HARMLESS)
