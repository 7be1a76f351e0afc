"""`paper` at a late site: DBSCAN on the flagged records, then retraining with a memory."""

from dataclasses import replace

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from onboarding.discovery.density import discover_by_density
from onboarding.discovery.outcome import Discovery
from onboarding.discovery.routing import scores_differ
from onboarding.methods.onboarder import Onboarder


class PaperOnboarder(Onboarder):
    def discover(self, model: Predictor, inputs: np.ndarray, given: Discovery) -> Discovery:
        if model.settings.groups is not None:
            raise InputError(
                "DBSCAN, which `paper` groups with, takes no count. Leave --groups out."
            )
        found = given
        if (given.labels < 0).all():
            found = discover_by_density(model, inputs, stream(model.settings.seed, "discover"))
        return replace(found, differs=scores_differ(model, inputs, found.labels))
