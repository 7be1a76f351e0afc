"""The one way to a site's model: the fleet's, with the site's layer over it."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.calibration import ScoreQuantiles, score_quantiles
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.healthy import HealthyScores
from latejoin_core.models.site import Site
from latejoin_core.predictor import Predictor
from onboarding.personal.moving import moved_gaussians
from onboarding.personal.reference import AMPLE_RECORDS


def build(fleet: Predictor, site: Site) -> Predictor:
    """`fleet` has no trace of any site. A layer follows from the site's looks when it is needed."""
    for step in site.personal:
        fleet = fleet.with_parts(moved_gaussians(fleet, step)).deciding_by(Gaussians)
    return with_site(fleet, site)


def with_site(model: Predictor, site: Site) -> Predictor:
    shown = site.visits or site.personal or site.healthy or site.confirmed
    return replace(model, parts=model.parts.without(Site).adding(site if shown else None))


def with_own_healthy(model: Predictor, inputs: np.ndarray) -> Predictor:
    """With its alarms bounded on these records, which the site has labelled healthy."""
    place, plain = model.healthy_place, model.with_healthy(None)
    if place is None or len(inputs) < AMPLE_RECORDS:
        return model
    logits, level = plain.logits(inputs), (1 + model.settings.quantile) / 2
    leads = np.delete(logits - logits[:, [place]], place, axis=1).max(axis=1, initial=0)
    novelty = plain.novelty(inputs) / model.parts[ScoreQuantiles].at(0.5)
    own = HealthyScores(place, score_quantiles(leads, level), score_quantiles(novelty, level))
    return with_site(model, replace(model.site, healthy=own))
