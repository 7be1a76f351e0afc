"""A bundle made afresh from its sources, with the history of all its parents."""

from collections.abc import Sequence
from dataclasses import replace

from latejoin_core.storage.bundle import Bundle
from latejoin_core.storage.family import Family, family_of, gathering, joined
from latejoin_core.storage.history import Change
from latejoin_core.storage.provenance import Provenance
from onboarding.merging.rebuilding import rebuilt
from onboarding.merging.union import is_placeholder
from onboarding.review.renaming import with_class_names

PUBLIC_DETAILS = ("parents", "without")  # of a change: the bundle shows these anyway


def assembled(
    action: str, parents: Sequence[Bundle], sources: Provenance, names: list[str], summary: str
) -> Bundle:
    # The highest quantile raises the fewest alarms, and so surprises no parent's users with more.
    quantile = max(parent.model.settings.quantile for parent in parents)
    origin = sources.origin.with_settings(quantile=quantile)
    model = rebuilt(replace(sources, origin=origin), names)
    healthy = healthy_names(parents, sources, names)
    model = model.with_healthy(healthy[0] if len(healthy) == 1 else None)
    family = joined(
        _discreet(family_of(parent))
        if action == "share" or parent.history.site_private
        else family_of(parent)
        for parent in parents
    )
    change = gathering(action, [parent.digest for parent in parents], family, summary)
    doubts = sorted({doubt for parent in parents for doubt in parent.doubts})
    change = replace(change, details=change.details | {"doubts": [*doubts]})
    federation, added = names[: sources.federated], names[sources.federated :]
    history = replace(
        with_class_names(
            parents[0].history, dict(zip(parents[0].classes, federation, strict=False))
        ),
        changes=(*family.values(), change),
        added=tuple(added),
        unnamed=tuple(filter(is_placeholder, added)),
        site_private=sources.private,
    )
    return Bundle(model, history, sources)


def healthy_names(parents: Sequence[Bundle], sources: Provenance, names: list[str]) -> list[str]:
    """The classes that the parents call healthy, as they are named now."""
    named = [(each, each.classes.index(each.healthy)) for each in parents if each.healthy]
    places = {
        place if place < sources.federated else sources.places.get(each.sources.members[place][0])
        for each, place in named
    }
    return [name for place, name in enumerate(names) if place in places]


def _discreet(family: Family) -> Family:
    """Who descends from whom, without what the changes say of a site's records."""
    return {
        made: Change(
            change.action,
            change.parent,
            "Its details stayed at the site.",
            {name: value for name, value in change.details.items() if name in PUBLIC_DETAILS},
        )
        for made, change in family.items()
    }
