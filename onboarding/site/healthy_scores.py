"""Where the fleet's model judges, a site's own healthy records bound its false alarms."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.calibration import ScoreQuantiles, score_quantiles
from latejoin_core.models.healthy import HealthyScores
from latejoin_core.models.healthy_band import FEWEST_FOR_SPREAD
from latejoin_core.models.spread import Spread
from latejoin_core.predictor import Predictor


def with_own_healthy(model: Predictor, inputs: np.ndarray) -> Predictor:
    """`inputs` are the records that the site has labelled healthy."""
    place = model.healthy_place
    if place is None or len(inputs) < FEWEST_FOR_SPREAD or model.site_centres:
        return model
    plain = model.with_healthy(None)
    logits = plain.logits(inputs)
    leads = np.delete(logits - logits[:, [place]], place, axis=1).max(axis=1, initial=0)
    novelty = plain.novelty(inputs) / model.parts[ScoreQuantiles].at(0.5)
    level = (1 + model.settings.quantile) / 2
    own = HealthyScores(place, score_quantiles(leads, level), score_quantiles(novelty, level))
    spread = None if model.site.visits else Spread.of(place, inputs)
    return model.with_site(replace(model.site, healthy=own, spread=spread))
