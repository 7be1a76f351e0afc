"""A session's progress: what the rounds so far have produced. Only the server holds it."""

from dataclasses import dataclass

import numpy as np

from latejoin_core.models.parts import Parts
from latejoin_core.models.scaling import Scaler
from latejoin_core.predictor import Predictor
from latejoin_core.schema import Fitted, Schema
from latejoin_core.settings import Settings


@dataclass(frozen=True)
class SessionState(Fitted):
    @classmethod
    def initial(cls, settings: Settings) -> "SessionState":
        """Nothing agreed yet."""
        nothing = np.zeros(0)
        return cls(settings, (), (), nothing.astype(np.int64), Scaler(nothing, nothing), Parts())

    @property
    def schema(self) -> Schema:
        """What every request carries."""
        agreed = (self.settings, self.features, self.classes, self.counts, self.scaler)
        return Schema(*agreed, preparation=self.preparation)

    def finished(self) -> Predictor:
        """The best classifier and screen that the session gave its method."""
        classifier, screen = (
            next(each.kind for each in choices if each in self.parts)
            for choices in (self.method.classifiers, self.method.screens)
        )
        schema = (self.settings, self.features, self.classes, self.counts, self.scaler)
        return Predictor(*schema, self.parts, classifier, screen, preparation=self.preparation)
