"""`adaptive` at a late site: find the pool's groups, judge them, then move and add centres."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.predictor import Predictor
from onboarding.discovery.outcome import Discovery
from onboarding.discovery.routing import discover
from onboarding.expansion.deferred import asks_for_network
from onboarding.expansion.expanding import expand
from onboarding.expansion.memory import MEMORIES, Memory, has_moved
from onboarding.methods.onboarder import Onboarder


class AdaptiveOnboarder(Onboarder):
    def discover(self, model: Predictor, inputs: np.ndarray, given: Discovery) -> Discovery:
        return discover(model, inputs, given)

    def expand(
        self, model: Predictor, inputs: np.ndarray, labels: np.ndarray, names: tuple[str, ...]
    ) -> Predictor:
        expanded = expand(model, self.memory(model), inputs, labels, names)
        return expanded.deciding_by(Gaussians) if Gaussians in model.parts else expanded

    def memory(self, model: Predictor) -> Memory | None:
        """None where the centres decide. Without them, a replay that needs no release is best."""
        if Gaussians in model.parts and not asks_for_network(model.settings):
            return None
        if model.settings.memory or Gaussians in model.parts or has_moved(model):
            return super().memory(model)
        like = MEMORIES["dual" if model.settings.retain else "global"]
        return replace(like, name="replay", replay=True)
