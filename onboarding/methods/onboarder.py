"""What a method does at a late site."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from latejoin_core.models.site import Site
from latejoin_core.predictor import Predictor
from latejoin_core.storage.provenance import Provenance
from onboarding.discovery.outcome import Discovery
from onboarding.expansion.expanding import grown_in_place
from onboarding.expansion.memory import Memory, choose_memory
from onboarding.fleet.summarizing import Addition, with_pool
from onboarding.personal.labelled import Labelled
from onboarding.personal.reference import meeting_the_experts
from onboarding.site.fitting import PoolRecords


class Onboarder(ABC):
    """By default a model grows in place, as a network must, and a site only confirms classes."""

    @abstractmethod
    def discover(self, model: Predictor, inputs: np.ndarray, given: Discovery) -> Discovery:
        """Screen and group scaled records. `given` holds an engineer's labels, if any."""

    def read(
        self, model: Predictor, pool: PoolRecords, given: Discovery, search: bool = True
    ) -> Discovery:
        """What the pool holds. Without `search`, only the classes are wanted, and no groups."""
        return self.discover(model.fleet, pool.inputs, given)

    def expand(
        self, model: Predictor, inputs: np.ndarray, labels: np.ndarray, names: tuple[str, ...]
    ) -> Predictor:
        """With a class for each name. Labels past the model's are new; negative ones are unused."""
        return grown_in_place(model, self.memory(model), inputs, labels, names)

    def memory(self, model: Predictor) -> Memory | None:
        """How the network, if there is one, remembers the old classes as it grows."""
        return choose_memory(model)

    def with_reference(self, model: Predictor, known: Labelled) -> tuple[Predictor, Labelled]:
        """The model to read the pool with, and the reference records that join the pool."""
        return meeting_the_experts(model, known), known.take(np.arange(0))

    def before_labels(self, model: Predictor) -> Predictor:
        """The model that a labelled pool adds to."""
        return model

    def fit(self, model: Predictor, pool: PoolRecords, fingerprint: str) -> Site:
        """The model's site after this pool."""
        return model.site.confirming(pool.labels[pool.told & (pool.labels >= 0)])

    def learn(
        self, model: Predictor, site: Site, sources: Provenance, pool: Addition
    ) -> tuple[Predictor, Provenance]:
        """The model with the pool's new classes under that site, and its sources."""
        grown = self.expand(model, pool.inputs, pool.labels, pool.names) if pool.names else model
        memory = (
            self.memory(replace(sources.origin, settings=model.settings)) if pool.names else None
        )
        return grown.with_site(site), with_pool(sources, pool, grown, memory)
