"""A bundle made afresh from its sources, with the history of all its parents."""

from collections.abc import Sequence
from dataclasses import replace

from latejoin_core.models.calibration import ScoreQuantiles
from latejoin_core.models.experts import Experts
from latejoin_core.predictor import Predictor
from latejoin_core.storage.bundle import Bundle, with_healthy_scores
from latejoin_core.storage.family import Family, family_of, gathering, joined
from latejoin_core.storage.history import Change, Doubt
from latejoin_core.storage.provenance import Provenance
from onboarding.fleet.rebuilding import rebuilt
from onboarding.fleet.union import is_placeholder
from onboarding.review.renaming import with_class_names
from onboarding.site.building import build
from onboarding.site.inherited import site_of

PUBLIC_DETAILS = ("parents", "without")  # of a change: the bundle shows these anyway


def assembled(
    action: str,
    parents: Sequence[Bundle],
    sources: Provenance,
    names: list[str],
    summary: str,
    site: tuple[Bundle, Provenance] | None = None,
) -> Bundle:
    """`site` is the parent whose layer stays, with its sources on the common root."""
    mine = site[0] if site else None
    # The highest quantile raises the fewest alarms, and so surprises no parent's users with more.
    quantile = max(parent.model.settings.quantile for parent in ([mine] if mine else parents))
    origin = sources.origin.with_settings(quantile=quantile)
    model = rebuilt(replace(sources, origin=origin), names)
    healthy = healthy_names([mine] if mine and mine.healthy else parents, sources, names)
    model = model.with_healthy(healthy[0] if len(healthy) == 1 else None)
    model = with_healthy_scores(model, parents[0].history, origin.classes)
    if site:
        model = _under_site(model, sources, *site)
    family = joined(
        _discreet(family_of(parent))
        if parent is not mine and (action == "share" or parent.history.site_private)
        else family_of(parent)
        for parent in parents
    )
    change = gathering(action, [parent.digest for parent in parents], family, summary)
    doubts = {text: Doubt(text) for text in sorted(t for parent in parents for t in parent.doubts)}
    doubts |= {doubt.text: doubt for doubt in (mine.history.doubts if mine else ())}
    change = replace(change, details=change.details | {"doubts": [*doubts]})
    federation, added = names[: sources.federated], names[sources.federated :]
    history = replace(
        with_class_names(
            parents[0].history, dict(zip(parents[0].classes, federation, strict=False))
        ),
        changes=(*family.values(), change),
        added=tuple(added),
        unnamed=tuple(filter(is_placeholder, added)),
        site_private=sources.private or bool(mine and mine.history.site_private),
        doubts=tuple(doubts.values()),
        pools=mine.history.pools if mine else (),
        unsupported={},
        former_fit=None,
    )
    return Bundle(model, history, sources)


def _under_site(fleet: Predictor, merged: Provenance, mine: Bundle, own: Provenance) -> Predictor:
    """The site's looks follow their classes to the merged places."""
    members: list[list[int]] = [[] for _ in fleet.classes]
    for place, keys in enumerate(own.members):
        if heirs := [merged.places[key] for key in keys if key in merged.places]:
            members[heirs[0]].append(place)
    fleet = replace(fleet, scaler=mine.model.scaler)
    if isinstance(fleet.screen, Experts):  # their scores do not depend on the other classes
        fleet = fleet.with_parts(mine.model.parts[ScoreQuantiles])
    return build(fleet, site_of(mine).regrouped(members, fleet.parts))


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
