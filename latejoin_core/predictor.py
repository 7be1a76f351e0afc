"""The finished product of a session: raw features in, a decision and a novelty score out."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from latejoin_core.models.calibration import HeldOutScores, ScoreQuantiles
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.graph import Value
from latejoin_core.models.missing import Imputer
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

    @cached_property
    def _imputer(self) -> Imputer | None:
        """Without moments, an empty cell can only be given the federation's mean."""
        centres = self.parts.get(Gaussians)
        return Imputer(centres.spaces[0]) if centres else None

    def inputs(self, values: np.ndarray) -> np.ndarray:
        """Raw records as scaled inputs. An empty cell gets the value that suits its record best."""
        inputs, empty = self.scaler.transform(values), np.isnan(values)
        gappy = np.flatnonzero(empty.any(axis=1))
        if self._imputer and len(gappy):
            for rows in (gappy[part] for part in chunks(len(gappy))):
                inputs[rows] = self._imputer.completions(inputs[rows], empty[rows]).likeliest
        return inputs

    def scores(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scaled inputs and the logits of raw records, with empty cells marginalized."""
        inputs, empty = self.inputs(values), np.isnan(values)
        logits, gappy = self.logits(inputs), empty.any(axis=1)
        if self._imputer and gappy.any() and isinstance(self.classifier, Gaussians):
            completions = self._imputer.completions(inputs[gappy], empty[gappy])
            logits[gappy] = completions.logits(self.logits)
        return inputs, logits

    def traced_scores(self, values: Value, completing: bool = True) -> tuple[Value, Value]:
        """The same as nodes of a graph. Complete records pay nothing for the others."""
        inputs, classes = self.scaler.traced(values), len(self.classes)
        if not (completing and self._imputer):
            return inputs, self.classifier.traced_logits(inputs)
        empty = values.then("IsNaN").cast(np.float64)
        counts = empty.then("ReduceSum", [1], keepdims=0)
        gappy = counts.then("Greater", 0.0).then("NonZero").then("Transpose")
        completions, likeliest = self._imputer.traced(
            inputs.then("GatherND", gappy), empty.then("GatherND", gappy)
        )
        inputs = inputs.with_rows(gappy, likeliest)
        logits = self.classifier.traced_logits(inputs)
        if isinstance(self.classifier, Gaussians):
            every = self.classifier.traced_logits(completions.then("Flatten", axis=2))
            own = every.then("Reshape", [-1, classes, classes]) * np.eye(classes)
            logits = logits.with_rows(gappy, own.then("ReduceSum", [2], keepdims=0))
        return inputs, logits

    def judge(self, values: np.ndarray) -> Verdicts:
        """Classify and screen raw records, in memory that does not grow with the features."""
        count = len(values)
        verdicts = Verdicts(np.empty(count, dtype=np.intp), np.empty(count), np.empty(count))
        for rows in chunks(count):
            inputs, logits = self.scores(values[rows])
            probabilities = softmax(logits)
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
        return model.calibrated(held_out) if held_out and model is not self else model

    def disclosure(self) -> dict[str, str]:
        """What anybody who holds the bundle can read in it."""
        return {
            "names and counts": "feature, class and site names, and records per class",
            "scaling": "each feature's mean and deviation",
            **{name: text for part in self.parts for name, text in part.disclosure().items()},
        }
