"""`adaptive` at a late site: by the centres, or by the experts if no moments were released."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.network import Network
from latejoin_core.models.site import Site
from latejoin_core.predictor import Predictor
from latejoin_core.storage.provenance import Provenance
from onboarding.discovery.outcome import Discovery
from onboarding.discovery.routing import discover_by_centres, discover_by_experts
from onboarding.expansion.deferred import TRAINED, asks_for_network
from onboarding.expansion.memory import MEMORIES, Memory, has_moved
from onboarding.fleet.rebuilding import rebuilt
from onboarding.fleet.summarizing import Addition, with_pool
from onboarding.methods.onboarder import Onboarder
from onboarding.personal.labelled import Labelled
from onboarding.site.building import build
from onboarding.site.fitting import Shown, fit_site


class ExpertsOnboarder(Onboarder):
    """The network decides, and a replay that needs no release is its best memory."""

    def discover(self, model: Predictor, inputs: np.ndarray, given: Discovery) -> Discovery:
        return discover_by_experts(model, inputs, given)

    def memory(self, model: Predictor) -> Memory | None:
        if model.settings.memory or has_moved(model):
            return super().memory(model)
        like = MEMORIES["dual" if model.settings.retain else "global"]
        return replace(like, name="replay", replay=True)


class CentresOnboarder(ExpertsOnboarder):
    """The fleet is built afresh from its sources, under the site's layer."""

    def discover(self, model: Predictor, inputs: np.ndarray, given: Discovery) -> Discovery:
        return discover_by_centres(model, inputs, given)

    def memory(self, model: Predictor) -> Memory | None:
        return Onboarder.memory(self, model) if asks_for_network(model.settings) else None

    def with_reference(self, model: Predictor, known: Labelled) -> tuple[Predictor, Labelled]:
        return model, known

    def fit(self, model: Predictor, pool: Shown, fingerprint: str) -> tuple[Site, np.ndarray]:
        site, labels = fit_site(model, pool, fingerprint)
        return site.confirming(pool.labels[pool.told]), labels

    def learn(
        self, model: Predictor, site: Site, sources: Provenance, pool: Addition
    ) -> tuple[Predictor, Provenance]:
        sources = with_pool(sources, pool)
        if pool.names and self.memory(model):
            model = self.expand(model, pool.inputs, pool.labels, pool.names)
        return self.restated(model, site, sources, pool.names), sources

    def restated(
        self, model: Predictor, site: Site, sources: Provenance, names: tuple[str, ...] = ()
    ) -> Predictor:
        """It keeps the network if that has every class."""
        fleet = rebuilt(sources, [*model.classes, *names][: len(sources.members)])
        fleet = replace(fleet, settings=model.settings, scaler=model.scaler)
        if Network in model.parts and model.classes == fleet.classes:
            fleet = fleet.with_parts(*model.parts.only(*TRAINED))
            fleet = replace(fleet, classifier_kind=model.classifier_kind)
        return build(fleet, site)
