"""The site behind a bundle of format 1 or 2, which moved its centres and kept no layer."""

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
    model, fitting, sources = bundle.model, bundle.history.former_fit, bundle.sources
    if not fitting or Gaussians not in model.parts or sources.private:
        return model.site
    if fitting.personalized and (fleet := pooled_centres(sources)):
        spaces = fleet.spaces
        moves = shared_centres(model)
        if moves.shape[1] == sum(len(space.ridge) for space in spaces):
            moves = moves - np.hstack([space.moments.means for space in spaces])
            step = Personal(0, False, np.ones(len(moves), np.int64), moves, (0,) * len(spaces))
            return Site(personal=(step,))
    if not isinstance(model.screen, Gaussians):
        return model.site
    space, held_out = model.screen.spaces[0], model.parts[HeldOutScores]
    distances = np.sort(held_out.scores) / np.median(held_out.scores) * fresh_distance(space)
    sightings = tuple(
        Sighting(
            place,
            place,
            count := int(np.ceil(held_out.weights[held_out.classes == place].sum())),
            min(count, int(fitting.labelled and name not in bundle.history.unnamed)),
            space.moments.means[place],
            distances[:: len(distances) // count + 1],
            founding=place >= sources.federated,
        )
        for place, name in enumerate(model.classes)
        if place in held_out.classes
    )
    residuals = root_of(space.moments.scatter)
    return Site((Visit("", sightings, residuals, space.degrees_of_freedom),))
