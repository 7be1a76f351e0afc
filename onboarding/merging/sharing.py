"""The part of a site's bundle that is fit to pass on."""

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.models.random_units import CROWD
from latejoin_core.names import counted, listing
from latejoin_core.storage.bundle import Bundle
from latejoin_core.storage.pooling import placed_summaries
from latejoin_core.storage.provenance import Provenance
from onboarding.fleet.union import resolved, united
from onboarding.merging.assembling import assembled
from onboarding.merging.release import released


def shared(bundle: Bundle) -> tuple[Bundle, list[str]]:
    """The federation's model with the late classes in its frame, and any warnings."""
    if bundle.sources.private:
        raise InputError(
            "Nothing can be shared from a bundle in which an earlier release mixed a site's "
            "records with the federation's. Onboard the pool from the federation's bundle instead."
        )
    if bundle.provenance is None:
        return bundle, ["The site has added nothing, so the bundle to share is the one it got."]
    sources, names = resolved(united([released(bundle.sources)]))
    added = names[sources.federated :]
    summary = f"Shared {listing(added)}." if added else "Shared no class."
    warnings = withheld("The site", bundle, bundle.sources, sources)
    if not added:
        warnings.append("The bundle to share has no class that the federation's lacks.")
    share = assembled("share", [bundle], sources, names, summary)
    return share, warnings + indistinct(share)


def indistinct(bundle: Bundle) -> list[str]:
    """A warning of the classes that only their shape set apart, where that stayed at their site."""
    model, sources = bundle.model.fleet, bundle.sources
    if not (model.centres_decide and model.centres and model.centres.units):
        return []
    space = model.centres.spaces[0]
    shaped = {place for place, summary in placed_summaries(sources) if summary.has_shape}
    lost = []
    for place in range(len(sources.origin.classes), len(model.classes)):
        named = space.distances(space.made_up(space.moments.means[place])).argmin(axis=1)
        if place not in shaped and np.mean(named == place) < 1 / 2:
            lost.append(model.classes[place])
    if not lost:
        return []
    return [
        f"Other sites will seldom recognize {listing(lost)}: on average, such records read like "
        f"those of other classes. A class takes its shape along only if it has {CROWD} distinct "
        "records in one pool, at a site that reads as the federation's sites do."
    ]


def withheld(holder: str, bundle: Bundle, own: Provenance, passed_on: Provenance) -> list[str]:
    """A warning of the classes that were too small to leave their site."""
    small = {one.key: one.count for pool in own.pools for one in pool.classes if one.private}
    return [
        f"{holder} has only {counted(sum(small.get(key, 0) for key in keys), 'record')} of "
        f"{listing([name])}, too few distinct ones to pass on, so that class was left out."
        for name, keys in zip(bundle.classes, own.members, strict=True)
        if small.keys() & keys and not passed_on.places.keys() & keys
    ]
