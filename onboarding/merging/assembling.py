"""A bundle made afresh from its sources, with the history of all its parents."""

from collections.abc import Sequence
from dataclasses import replace

from latejoin_core.models.calibration import ScoreQuantiles
from latejoin_core.predictor import Predictor
from latejoin_core.storage.bundle import Bundle, with_healthy_scores
from latejoin_core.storage.family import family_of, gathering, joined
from latejoin_core.storage.history import Doubt
from latejoin_core.storage.provenance import Provenance
from onboarding.fleet.rebuilding import rebuilt
from onboarding.fleet.union import is_placeholder
from onboarding.merging.release import UNCONFIRMED, released_family, released_history
from onboarding.review.renaming import with_class_names


def assembled(
    action: str,
    parents: Sequence[Bundle],
    sources: Provenance,
    names: list[str],
    summary: str,
    site: tuple[Bundle, Provenance] | None = None,
) -> Bundle:
    """`site` is the parent that keeps its own part, with its sources on the common root."""
    mine = site[0] if site else None
    # The highest quantile raises the fewest alarms, and so surprises no parent's users with more.
    quantile = max(parent.model.settings.quantile for parent in ([mine] if mine else parents))
    origin = sources.origin.with_settings(quantile=quantile)
    model = rebuilt(replace(sources, origin=origin), names)
    healthy = healthy_names([mine] if mine and mine.healthy else parents, sources, names)
    model = model.with_healthy(healthy[0] if len(healthy) == 1 else None)
    model = with_healthy_scores(model, parents[0].history, origin.classes)
    if site:
        model = _at_site(model, sources, *site)

    others = [parent for parent in parents if parent is not mine]
    family = joined(released_family(family_of(parent)) for parent in others)
    family |= joined([family_of(mine)] if mine else [])
    change = gathering(action, [parent.digest for parent in parents], family, summary)
    inherited = released_history(parents[0].history)
    doubts = [*inherited.doubts, *(mine.history.doubts if mine else ())]
    doubts += [Doubt(UNCONFIRMED) for parent in others if _passes_on_a_guess(parent)]
    federation, added = names[: sources.federated], names[sources.federated :]
    history = replace(
        with_class_names(inherited, dict(zip(parents[0].classes, federation, strict=False))),
        changes=(*family.values(), change),
        added=tuple(added),
        unnamed=tuple(filter(is_placeholder, added)),
        site_private=sources.private or bool(mine and mine.history.site_private),
        doubts=tuple(dict.fromkeys(doubts)),
        pools=mine.history.pools if mine else (),
    )
    return Bundle(model, history, sources)


def _passes_on_a_guess(bundle: Bundle) -> bool:
    in_doubt = any(doubt.of_site for doubt in bundle.history.doubts)
    return bool(in_doubt and bundle.history.unnamed) or UNCONFIRMED in bundle.doubts


def _at_site(fleet: Predictor, merged: Provenance, mine: Bundle, own: Provenance) -> Predictor:
    """What the site has shown follows its classes to their merged places."""
    members: list[list[int]] = [[] for _ in fleet.classes]
    for place, keys in enumerate(own.members):
        if heirs := [merged.places[key] for key in keys if key in merged.places]:
            members[heirs[0]].append(place)
    fleet = replace(fleet, scaler=mine.model.scaler, preparation=mine.model.preparation)
    if not fleet.centres_screen:  # the experts' scores do not depend on the other classes
        fleet = fleet.with_parts(mine.model.parts[ScoreQuantiles])
    return fleet.with_site(mine.model.site.regrouped(members, fleet.parts))


def healthy_names(parents: Sequence[Bundle], sources: Provenance, names: list[str]) -> list[str]:
    """The classes that the parents call healthy, as they are named now."""
    named = [(each, each.classes.index(each.healthy)) for each in parents if each.healthy]
    places = {
        place if place < sources.federated else sources.places.get(each.sources.members[place][0])
        for each, place in named
    }
    return [name for place, name in enumerate(names) if place in places]
