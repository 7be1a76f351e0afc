"""Bundles of release 0.3.0, restated in today's form. No other module knows its sites.

That release kept several means of a class, some of them guessed, and stored personalized centres as
they were moved. Formats 1 and 2 come through here too: they fitted a site by moving the centres.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from latejoin_core.models.calibration import HeldOutScores, ScoreQuantiles
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.expectations import fresh_distance
from latejoin_core.models.personal import LocalMeans, Personal, displacements
from latejoin_core.models.sightings import Sighting, Visit
from latejoin_core.models.site import Site
from latejoin_core.models.site_centres import SiteCentres
from latejoin_core.models.symmetric import root_of
from latejoin_core.packing import put_together, take_apart
from latejoin_core.predictor import Predictor
from latejoin_core.storage.pooling import pooled_centres
from latejoin_core.storage.provenance import Provenance

Facts = dict[str, Any]
Arrays = dict[str, np.ndarray]


def upgraded(kind: str, facts: Facts, arrays: Arrays) -> tuple[Facts, Arrays]:
    if kind != "bundle":
        return facts, arrays
    history = facts["history"]
    sources = facts.get("provenance") and _provenance(facts["provenance"], history)
    # Only a site had doubts, and a merge copied their words.
    doubts = [doubt | {"of_site": True} for doubt in history["doubts"]]
    typed = {"doubts": doubts, "changes": [_change(each) for each in history["changes"]]}
    facts = facts | {"provenance": sources, "history": history | typed}

    parts = dict(facts["model"]["parts"]["named"])
    site = parts.pop("site", None)
    moved = history.get("former_fit") if sources and not sources["private"] else None
    if not (site or moved):
        return facts, arrays
    model = put_together(Predictor, facts["model"] | {"parts": {"named": parts}}, arrays)
    if moved:
        model = _with_centres_put_back(model, put_together(Provenance, sources, arrays), moved)
    else:
        model = _with_site(model, site, arrays, len(model.classes) - len(history["added"]))
    restated, own = take_apart({"model": model})
    return facts | restated, arrays | own


def _change(stored: Facts) -> Facts:
    """All that a change recorded was among its details."""
    details = stored["details"]
    names = ("renamed", "support", "rehearsed", "made")
    typed = {name: details[name] for name in names if name in details}
    return stored | typed | {"other_parents": details.get("parents", [])[1:]}


def _provenance(sources: Facts, history: Facts) -> Facts:
    namings = {
        key: {
            "name": naming["names"][-1] if naming["names"] else None,
            "revision": max(len(naming["names"]) - 1, 0),
            "joined_to": naming["joined_to"],
        }
        for key, naming in sources["namings"].items()
    }
    # Leaving a sensor out made the site's own classes a part of the origin, exact as they were.
    baked = history["without"] and len(sources["origin"]["classes"]) > sources["federated"]
    private = sources["private"] or bool(baked and history.get("layer_alone"))
    return sources | {"namings": namings, "private": private}


def _with_site(model: Predictor, stored: Facts, arrays: Arrays, federated: int) -> Predictor:
    """A mean that no label stood behind was a guess, and goes."""
    seen = [each for visit in stored["visits"] for each in visit["sightings"]]
    labelled = {each["look"] for each in seen if each["labelled"]}
    visits = [_visit(each, labelled, arrays, federated) for each in stored["visits"]]
    site = put_together(Site, stored | {"visits": []}, arrays)
    for step in reversed(site.personal):
        model = model.with_parts(_unmoved(model.parts[Gaussians], step))
    site = replace(site, visits=tuple(visit for visit in visits if visit.sightings))
    site = _with_broad_distances(site, model)
    if site.personal and len(site.visits) in (0, len(site.personal)):  # each step left one
        pairs = zip(site.personal, site.visits or [None] * len(site.personal), strict=True)
        steps = tuple(replace(step, visit=visit) for step, visit in pairs)
        return model.with_site(replace(site, visits=(), personal=steps))
    return model.with_site(replace(site, personal=()))


def _visit(stored: Facts, labelled: set[int], arrays: Arrays, federated: int) -> Visit:
    sightings = tuple(
        _sighting(each, arrays[each["mean"]], arrays[each["distances"]], federated)
        for each in stored["sightings"]
        if each["look"] in labelled
    )
    residuals = arrays[stored["residuals"]]
    return Visit(stored["fingerprint"], sightings, residuals, stored["degrees_of_freedom"])


def _sighting(counts: Facts, mean: np.ndarray, distances: np.ndarray, federated: int) -> Sighting:
    return Sighting(
        counts["place"],
        counts["count"],
        counts["labelled"],
        mean,
        float(distances.mean()),
        np.column_stack([distances, distances]),
        late=counts["place"] >= federated,
    )


def _with_broad_distances(site: Site, model: Predictor) -> Site:
    """Only the tight ones were kept. The site's scatter says how the two compare."""
    if not site.visits:
        return site
    spaces = SiteCentres.of(site, model.parts).spaces
    tight, broad = (space.whitening.trace(spaces[0].moments.scatter) for space in spaces)
    factors = np.array([1, broad / tight if tight else 1])

    def completed(visit: Visit) -> Visit:
        seen = (replace(each, distances=each.distances * factors) for each in visit.sightings)
        return replace(visit, sightings=tuple(seen))

    return replace(site, visits=tuple(map(completed, site.visits)))


def _unmoved(centres: Gaussians, step: Personal) -> Gaussians:
    spaces = []
    for space, twice in zip(centres.spaces, step.moved(centres).spaces, strict=True):
        means = 2 * space.moments.means - twice.moments.means
        widening = space.widening
        if widening is not None and twice.widening is not None:
            widening = widening**2 / twice.widening
        spaces.append(space.with_means(means, widening=widening))
    return replace(centres, spaces=tuple(spaces))


def _with_centres_put_back(model: Predictor, sources: Provenance, moved: Facts) -> Predictor:
    """Format 2. The centres that it had moved become the site's own means."""
    fleet = pooled_centres(sources)
    if fleet is None:
        return model
    visit = _visit_of_centres(model, sources.federated) if model.centres_screen else None
    restored = model.with_parts(fleet)
    if step := moved["recipe"] and _step(model, fleet, moved["recipe"]):
        return restored.with_site(Site(personal=(replace(step, visit=visit),)))
    if visit is None:
        return model
    calibration = sources.inherited.parts.only(HeldOutScores, ScoreQuantiles)
    restored = restored.with_parts(*calibration)
    site = Site((visit,) if moved["labelled"] else ())
    return restored.with_site(_with_broad_distances(site, restored))


def _step(model: Predictor, fleet: Gaussians, recipe: Facts) -> Personal | None:
    """The step that takes the fleet's centres to the model's, unless they had moved before it."""
    centres = model.parts[Gaussians]
    if len(centres.spaces) != len(fleet.spaces):
        return None
    pairs = zip(centres.spaces, fleet.spaces, strict=True)
    moves = np.hstack([ours.moments.means - theirs.moments.means for ours, theirs in pairs])
    support = np.array([recipe["support"].get(name, 0) for name in model.classes])
    rule = recipe["strength"], recipe["shared_offset"]
    mixing = displacements(LocalMeans(support, np.eye(len(support))), *rule)
    offsets = np.linalg.lstsq(mixing, moves)[0]
    if not np.allclose(mixing @ offsets, moves, atol=1e-6):
        return None
    unevenness = tuple(recipe.get("unevenness") or [0.0] * len(fleet.spaces))
    return Personal(*rule, support, offsets, unevenness)


def _visit_of_centres(model: Predictor, federated: int) -> Visit:
    space, held_out = model.parts[Gaussians].spaces[0], model.parts[HeldOutScores]
    distances = np.sort(held_out.scores) / np.median(held_out.scores) * fresh_distance(space)
    sightings = []
    for place in np.unique(held_out.classes).tolist():
        count = int(np.ceil(held_out.weights[held_out.classes == place].sum()))
        counts = {"place": place, "count": count, "labelled": 0}
        ranked = distances[:: len(distances) // count + 1]
        sightings.append(_sighting(counts, space.moments.means[place], ranked, federated))
    return Visit("", tuple(sightings), root_of(space.moments.scatter), space.degrees_of_freedom)
