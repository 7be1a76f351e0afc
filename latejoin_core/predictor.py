"""The finished product of a session: raw features in, a decision and a novelty score out."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from latejoin_core.models.calibration import HeldOutScores, ScoreQuantiles
from latejoin_core.models.network import chunks, softmax
from latejoin_core.models.parts import Classifier, Members, Screen
from latejoin_core.packing import check
from latejoin_core.schema import Fitted


@dataclass(frozen=True)
class Verdicts:
    """For each record, all of shape (records,)."""

    classes: np.ndarray
    confidence: np.ndarray
    novelty: np.ndarray


@dataclass(frozen=True)
class Predictor(Fitted):
    """It cannot be built without a classifier, a screen and a threshold.

    One part may fill both roles. The other parts are there for late sites to build on.
    """

    classifier_kind: str
    screen_kind: str

    def __post_init__(self) -> None:
        super().__post_init__()
        check(self.features and self.classes, "the model has no features or no classes")
        method, parts = self.method, self.parts.named
        check(isinstance(parts.get(self.classifier_kind), method.classifiers), "nothing decides")
        check(isinstance(parts.get(self.screen_kind), method.screens), "nothing screens")
        check(ScoreQuantiles in self.parts, "it has no threshold")

    @property
    def classifier(self) -> Classifier:
        return cast(Classifier, self.parts.named[self.classifier_kind])

    @property
    def screen(self) -> Screen:
        return cast(Screen, self.parts.named[self.screen_kind])

    @property
    def threshold(self) -> float:
        """τ: a record whose novelty is higher is unfamiliar."""
        return self.parts[ScoreQuantiles].at(self.settings.quantile)

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        return self.classifier.logits(inputs)

    def novelty(self, inputs: np.ndarray) -> np.ndarray:
        return self.screen.novelty(inputs)

    def judge(self, values: np.ndarray) -> Verdicts:
        """Classify and screen raw records, in memory that does not grow with the features."""
        count = len(values)
        verdicts = Verdicts(np.empty(count, dtype=np.intp), np.empty(count), np.empty(count))
        for rows in chunks(count):
            inputs = self.scaler.transform(values[rows])
            probabilities = softmax(self.logits(inputs))
            verdicts.classes[rows] = probabilities.argmax(axis=1)
            verdicts.confidence[rows] = probabilities.max(axis=1)
            verdicts.novelty[rows] = self.novelty(inputs)
        return verdicts

    def deciding_by(self, kind: type[Classifier]) -> "Predictor":
        return replace(self, classifier_kind=kind.kind)

    def calibrated(self, held_out: HeldOutScores) -> "Predictor":
        """With these held-out scores, and the threshold that follows from them."""
        return self.with_parts(held_out, held_out.quantiles(self.settings.quantile))

    def regrouped(self, members: Members) -> "Predictor":
        model = super().regrouped(members)
        held_out = model.parts.get(HeldOutScores)
        changed = len(members) < len(self.classes)
        return model.calibrated(held_out) if held_out and changed else model

    def disclosure(self) -> dict[str, str]:
        """What anybody who holds the bundle can read in it."""
        return {
            "names and counts": "feature, class and site names, and records per class",
            "scaling": "each feature's mean and deviation",
            **{name: text for part in self.parts for name, text in part.disclosure().items()},
        }
