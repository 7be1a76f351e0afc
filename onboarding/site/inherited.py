"""The site behind a bundle of format 1 or 2, which moved its centres and kept no layer."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.site import Personal, Sighting, Site, Visit
from latejoin_core.models.symmetric import root_of
from latejoin_core.storage.bundle import Bundle
from onboarding.fleet.expectations import fresh_distance
from onboarding.fleet.rebuilding import pooled_centres
from onboarding.personal.moving import shared_centres


def site_of(bundle: Bundle) -> Site:
    """Each class that the site has met becomes a look, and personalized centres stay as moved."""
    model, fitting = bundle.model, bundle.history.former_fit
    if not fitting or bundle.sources.private:
        return model.site
    visits = (_visit(bundle, fitting.labelled),) if isinstance(model.screen, Gaussians) else ()
    personal = _steps(bundle) if fitting.recipe else ()
    return replace(model.site, visits=visits, personal=personal)


def _steps(bundle: Bundle) -> tuple[Personal, ...]:
    """One step that takes the fleet's centres to the bundle's, if they are in the same spaces."""
    fleet, moved = pooled_centres(bundle.sources), shared_centres(bundle.model)
    if not fleet or moved.shape[1] != sum(len(space.ridge) for space in fleet.spaces):
        return ()
    moves = moved - np.hstack([space.moments.means for space in fleet.spaces])
    return (Personal(0, True, fleet.spaces[0].moments.counts, moves, (0,) * len(fleet.spaces)),)


def _visit(bundle: Bundle, labelled: bool) -> Visit:
    model = bundle.model
    space, held_out = model.parts[Gaussians].spaces[0], model.parts[HeldOutScores]
    distances = np.sort(held_out.scores) / np.median(held_out.scores) * fresh_distance(space)
    sightings = tuple(
        Sighting(
            place,
            place,
            count := int(np.ceil(held_out.weights[held_out.classes == place].sum())),
            min(count, int(labelled and name not in bundle.history.unnamed)),
            space.moments.means[place],
            distances[:: len(distances) // count + 1],
            founding=place >= bundle.sources.federated,
        )
        for place, name in enumerate(model.classes)
        if place in held_out.classes
    )
    return Visit("", sightings, root_of(space.moments.scatter), space.degrees_of_freedom)
