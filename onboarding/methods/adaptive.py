"""`adaptive` at a late site: by the centres, or by the experts if no moments were released."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.network import Network
from latejoin_core.models.site import Site
from latejoin_core.predictor import Predictor
from latejoin_core.storage.provenance import Provenance
from onboarding.discovery.outcome import UNASSIGNED, Discovery
from onboarding.discovery.routing import discover_by_centres, discover_by_experts
from onboarding.expansion.deferred import TRAINED, asks_for_network
from onboarding.expansion.memory import MEMORIES, Memory, has_moved
from onboarding.fleet.rebuilding import rebuilt
from onboarding.fleet.summarizing import Addition, with_pool
from onboarding.methods.onboarder import Onboarder
from onboarding.personal.labelled import Labelled
from onboarding.site.fitting import PoolRecords, visit_of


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
    """The fleet is built afresh from its sources, and the site keeps means of its own."""

    def read(
        self, model: Predictor, pool: PoolRecords, given: Discovery, search: bool = True
    ) -> Discovery:
        return discover_by_centres(model, pool, given, search)

    def memory(self, model: Predictor) -> Memory | None:
        return Onboarder.memory(self, model) if asks_for_network(model.settings) else None

    def with_reference(self, model: Predictor, known: Labelled) -> tuple[Predictor, Labelled]:
        return model, known

    def before_labels(self, model: Predictor) -> Predictor:
        return model.with_site(model.site.depersonalized()) if model.site.personal else model

    def fit(self, model: Predictor, pool: PoolRecords, fingerprint: str) -> Site:
        """Only a class that a label stands behind takes records, and only from a labelled pool."""
        site = super().fit(model, pool, fingerprint)
        if not (pool.told & (pool.labels >= 0)).any():
            return site
        labels = np.where(np.isin(pool.labels, site.confirmed), pool.labels, UNASSIGNED)
        return site.with_visit(visit_of(model, replace(pool, labels=labels), fingerprint))

    def learn(
        self, model: Predictor, site: Site, sources: Provenance, pool: Addition
    ) -> tuple[Predictor, Provenance]:
        sources = with_pool(sources, pool)
        if pool.names and self.memory(model):
            model = self.expand(model, pool.inputs, pool.labels, pool.names)
        fleet = rebuilt(sources, [*model.classes, *pool.names][: len(sources.members)])
        fleet = replace(
            fleet, settings=model.settings, scaler=model.scaler, preparation=model.preparation
        )
        if Network in model.parts and model.classes == fleet.classes:  # it has every class
            fleet = fleet.with_parts(*model.parts.only(*TRAINED))
            fleet = replace(fleet, classifier_kind=model.classifier_kind)
        return fleet.with_site(site), sources
