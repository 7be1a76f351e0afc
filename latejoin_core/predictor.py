"""The finished product of a session: raw features in, a decision and a novelty score out."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from latejoin_core.models.calibration import HeldOutScores, ScoreQuantiles
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.graph import Value
from latejoin_core.models.healthy import HealthyScores
from latejoin_core.models.layer import Layer
from latejoin_core.models.missing import Imputer
from latejoin_core.models.network import chunks, softmax
from latejoin_core.models.parts import ClassifierPart, Members, ScreenPart
from latejoin_core.models.site import Site
from latejoin_core.packing import check
from latejoin_core.schema import Fitted


class Verdicts(NamedTuple):
    """For each record, all of shape (records,)."""

    classes: np.ndarray
    confidence: np.ndarray
    novelty: np.ndarray
    confirmed: np.ndarray  # familiar, and of a class that a label has verified at this site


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
    def classifier(self) -> ClassifierPart:
        return cast(ClassifierPart, self.parts.named[self.classifier_kind])

    @property
    def screen(self) -> ScreenPart:
        return cast(ScreenPart, self.parts.named[self.screen_kind])

    @cached_property
    def threshold(self) -> float:
        """τ: a record whose novelty is higher is unfamiliar."""
        return self.parts[ScoreQuantiles].at(self.settings.quantile)

    @cached_property
    def site(self) -> Site:
        return self.parts.get(Site) or Site()

    @cached_property
    def fleet(self) -> "Predictor":
        """What lies beneath the site's layer, with no favour to the healthy class."""
        if not (self.healthy or Site in self.parts):
            return self
        return replace(self.with_healthy(None), parts=self.parts.without(Site, HealthyScores))

    @cached_property
    def layer(self) -> Layer | None:
        """None unless the centres screen, and some look of this site's has a say."""
        if self.site.personal or not (self.site.visits and isinstance(self.screen, Gaussians)):
            return None
        layer = Layer(self.site, self.parts, self.healthy_place)
        return layer if len(layer.speaking) else None

    @cached_property
    def confirmed(self) -> np.ndarray:
        """(classes,) whether a label has verified each at this site."""
        return np.isin(np.arange(len(self.classes)), self.site.confirmed)

    @cached_property
    def _favour(self) -> tuple[np.ndarray, np.ndarray]:
        """By class: what is added to its logit, and what multiplies its records' novelty."""
        bias, scale = np.zeros(len(self.classes)), np.ones(len(self.classes))
        place, level = self.healthy_place, (1 + self.settings.quantile) / 2
        if place is None:
            return bias, scale
        quantiles, held_out = self.parts[ScoreQuantiles], self.parts.get(HeldOutScores)
        moved = self.layer if self.layer and self.layer.differs else None
        measured = (self.site.healthy, None if moved else self.parts.get(HealthyScores))
        own = next((each for each in measured if each and each.place == place), None)
        if moved:
            limit = moved.novelty_at(level)
        elif own and own.novelty:
            limit = own.novelty.at(level) * quantiles.at(0.5)
        elif held_out and place in held_out.classes:
            limit = held_out.regrouped([[place]], self.parts).quantiles(level).at(level)
        else:
            limit = quantiles.at(level)
        bias[place] = max(own.leads.at(level), 0) if own else 0
        scale[place] = self.threshold / max(limit, 1e-30)
        return bias, scale

    @property
    def _deciding_layer(self) -> Layer | None:
        return self.layer if isinstance(self.classifier, Gaussians) else None

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        return (self._deciding_layer or self.classifier).logits(inputs) + self._favour[0]

    def novelty(self, inputs: np.ndarray) -> np.ndarray:
        if not (self.layer or self.healthy):
            return self.screen.novelty(inputs)
        return self.judge_inputs(inputs).novelty

    def class_scores(self, inputs: np.ndarray) -> np.ndarray:
        """How badly each class fits, (records, classes). A record's lowest is its novelty."""
        if layer := self.layer:
            scores = np.exp(-layer.logits(inputs) / layer.fleet.inverse_temperature)
        else:
            scores = np.maximum(self.screen.class_scores(inputs), 1e-30)
        return scores * (self.novelty(inputs) / scores.min(axis=1))[:, None]

    @property
    def metric(self) -> Gaussian | None:
        """Every centre in the inputs' space, under the covariance that suits this site."""
        centres = self.parts.get(Gaussians)
        return self.layer.all_centres if self.layer else centres.spaces[0] if centres else None

    @cached_property
    def _imputer(self) -> Imputer | None:
        """Without moments, an empty cell can only be given the federation's mean."""
        return Imputer(self.metric) if self.metric else None

    @property
    def _owners(self) -> np.ndarray:
        """The class of each of the imputer's centres."""
        return self.layer.owners if self.layer else np.arange(len(self.classes))

    def inputs(self, values: np.ndarray) -> np.ndarray:
        """Raw records as scaled inputs. An empty cell gets the value that suits its record best."""
        inputs, empty = self.scaler.transform(values), np.isnan(values)
        gappy = np.flatnonzero(empty.any(axis=1))
        if len(gappy) and self._imputer:
            for rows in (gappy[part] for part in chunks(len(gappy))):
                inputs[rows] = self._imputer.completions(inputs[rows], empty[rows]).likeliest
        return inputs

    def scores(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scaled inputs and the logits of raw records, with empty cells marginalized."""
        inputs = self.inputs(values)
        return inputs, self._marginalized(self.logits(inputs), inputs, np.isnan(values))

    def _marginalized(
        self, logits: np.ndarray, inputs: np.ndarray, empty: np.ndarray
    ) -> np.ndarray:
        gappy = empty.any(axis=1)
        if gappy.any() and self._imputer and isinstance(self.classifier, Gaussians):
            completions = self._imputer.completions(inputs[gappy], empty[gappy])
            own = completions.logits(self.logits, self._owners)
            logits[gappy] = self.layer.by_class(own) if self.layer else own
        return logits

    def _traced_logits(self, inputs: Value) -> Value:
        logits = (self._deciding_layer or self.classifier).traced_logits(inputs)
        return logits + self._favour[0] if self.healthy else logits

    def traced_scores(self, values: Value, completing: bool = True) -> tuple[Value, Value]:
        """The same as nodes of a graph. Complete records pay nothing for the others."""
        inputs, classes = self.scaler.traced(values), len(self.classes)
        if not (completing and self._imputer):
            return inputs, self._traced_logits(inputs)
        empty = values.then("IsNaN").cast(np.float64)
        counts = empty.then("ReduceSum", [1], keepdims=0)
        gappy = counts.then("Greater", 0.0).then("NonZero").then("Transpose")
        completions, likeliest = self._imputer.traced(
            inputs.then("GatherND", gappy), empty.then("GatherND", gappy)
        )
        inputs = inputs.with_rows(gappy, likeliest)
        logits = self._traced_logits(inputs)
        if isinstance(self.classifier, Gaussians):
            every = self._traced_logits(completions.then("Flatten", axis=2))
            own = every.then("Reshape", [-1, len(self._owners), classes])
            own = (own * np.eye(classes)[self._owners]).then("ReduceSum", [2], keepdims=0)
            logits = logits.with_rows(gappy, self.layer.traced_by_class(own) if self.layer else own)
        return inputs, logits

    def traced_screened(self, inputs: Value, classes: Value) -> tuple[Value, Value]:
        """Novelty, and whether a label stands behind the class; both (records,), as `classes`."""
        confirmed = classes.indexing(self.confirmed.astype(np.float64))
        if self.layer:
            novelty, vouched = self.layer.traced_screened(inputs)
            confirmed *= vouched.then("Squeeze", [1])
        else:
            novelty = self.screen.traced_novelty(inputs)
        novelty = novelty.then("Squeeze", [1])
        if self.healthy:
            novelty *= classes.indexing(self._favour[1])
        return novelty, confirmed.then("Greater", 0.0)

    def judge(self, values: np.ndarray) -> Verdicts:
        """Classify and screen raw records, in memory that does not grow with the features."""
        parts = (values[rows] for rows in chunks(len(values)))
        return _joined([self._judged(self.inputs(part), np.isnan(part)) for part in parts])

    def judge_inputs(self, inputs: np.ndarray) -> Verdicts:
        parts = (inputs[rows] for rows in chunks(len(inputs)))
        return _joined([self._judged(part, np.isnan(part)) for part in parts])

    def _judged(self, inputs: np.ndarray, empty: np.ndarray) -> Verdicts:
        if self.layer:
            logits, novelty, vouched = self.layer.judged(inputs)
        else:
            novelty, vouched = self.screen.novelty(inputs), np.ones(len(inputs), bool)
        logits = logits + self._favour[0] if self._deciding_layer else self.logits(inputs)
        probabilities = softmax(self._marginalized(logits, inputs, empty))
        classes = probabilities.argmax(axis=1)
        novelty = novelty * self._favour[1][classes]
        confirmed = self.confirmed[classes] & vouched & (novelty <= self.threshold)
        return Verdicts(classes, probabilities.max(axis=1).astype(np.float64), novelty, confirmed)

    def deciding_by(self, kind: type[ClassifierPart]) -> "Predictor":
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


def _joined(parts: list[Verdicts]) -> Verdicts:
    if len(parts) == 1:
        return parts[0]
    return Verdicts(*map(np.concatenate, zip(*parts, strict=True)))
