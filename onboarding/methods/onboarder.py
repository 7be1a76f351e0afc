"""What a method does at a late site."""

from abc import ABC, abstractmethod

import numpy as np

from latejoin_core.predictor import Predictor
from onboarding.discovery.outcome import Discovery
from onboarding.expansion.memory import Memory, choose_memory


class Onboarder(ABC):
    @abstractmethod
    def discover(self, model: Predictor, inputs: np.ndarray, given: Discovery) -> Discovery:
        """Screen and group scaled records. `given` holds an engineer's labels, if any."""

    @abstractmethod
    def expand(
        self, model: Predictor, inputs: np.ndarray, labels: np.ndarray, names: tuple[str, ...]
    ) -> Predictor:
        """With a class for each name. Labels past the model's are new; negative ones are unused."""

    def memory(self, model: Predictor) -> Memory | None:
        """How the network, if there is one, remembers the old classes as it grows."""
        return choose_memory(model)
