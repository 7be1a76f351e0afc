"""Everything that turns raw features into a decision and a novelty score."""

from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np

from latejoin_core.limits import MAX_CLASSES, MAX_FEATURES
from latejoin_core.models.calibration import HeldOutScores, ScoreQuantiles
from latejoin_core.models.experts import Experts
from latejoin_core.models.gaussian import Gaussians
from latejoin_core.models.network import Network, chunks, softmax
from latejoin_core.models.scaling import Scaler
from latejoin_core.models.summaries import Prototypes
from latejoin_core.packing import Array, check, check_shape
from latejoin_core.settings import Settings

T = TypeVar("T")


def needed(part: T | None, name: str) -> T:
    """A part of a model or a reply that must be there by now."""
    if part is None:
        raise ValueError(f"it has no {name}")
    return part


@dataclass(frozen=True)
class Verdicts:
    """For each record, all of shape (records,)."""

    classes: np.ndarray
    confidence: np.ndarray
    novelty: np.ndarray


@dataclass(frozen=True)
class Model:
    """A federated session fills in the parts one phase at a time."""

    settings: Settings
    features: tuple[str, ...]
    classes: tuple[str, ...]
    counts: Array  # (classes,) the records behind each class
    scaler: Scaler
    network: Network | None = None
    experts: Experts | None = None
    familiar_scores: ScoreQuantiles | None = None
    prototypes: Prototypes | None = None  # in the experts' φ
    fisher: Network | None = None
    gaussians: Gaussians | None = None  # from the `moments` release
    held_out: HeldOutScores | None = None  # what `adaptive` takes `familiar_scores` from
    decider: Literal["network", "gaussians"] = "network"

    def __post_init__(self) -> None:
        features, classes = len(self.features), len(self.classes)
        check(features <= MAX_FEATURES and classes <= MAX_CLASSES, "the model is too large")
        check(len(set(self.features)) == features, "two features share a name")
        check(len(set(self.classes)) == classes, "two classes share a name")
        check_shape("counts", self.counts, classes)
        check_shape("the scaler", self.scaler.means, features)
        if self.network:
            widths = self.network.widths
            fits = len(widths) > 2 and (widths[0], widths[-1]) == (features, classes)
            check(fits, "the network does not fit the features and classes")
        if self.experts:
            covered = len(set(self.experts.classes))
            fits = (self.experts.encoder.widths[0], covered) == (features, classes)
            check(fits, "the experts do not fit the features and classes")
        if self.prototypes:
            width = needed(self.experts, "experts").encoder.widths[-1]
            check_shape("prototypes", self.prototypes.means, None, width)
            check(set(self.prototypes.classes) <= set(range(classes)), "a prototype has no class")
        if self.fisher:
            fits = self.fisher.widths == needed(self.network, "network").widths
            check(fits and (self.fisher.parameters >= 0).all(), "the Fisher information is unsound")
        if self.gaussians:
            check_shape("class means", self.gaussians.spaces[0].moments.means, classes, features)
        if self.held_out:
            check(set(self.held_out.classes) <= set(range(classes)), "a score has no class")

    def check_complete(self) -> None:
        """Raise ValueError unless the model can classify and screen."""
        check(self.features and self.classes, "the model has no features or no classes")
        self.judge(self.scaler.means[None])
        needed(self.familiar_scores, "threshold")
        if self.settings.method == "adaptive":
            needed(self.held_out, "held-out scores")

    @property
    def threshold(self) -> float:
        """τ: a record whose novelty is higher is unfamiliar."""
        return needed(self.familiar_scores, "threshold").at(self.settings.quantile)

    @property
    def classifier(self) -> Network | Gaussians:
        """The part that decides."""
        if self.decider == "gaussians":
            return needed(self.gaussians, "moments")
        return needed(self.network, "network")

    @property
    def screen(self) -> Experts | Gaussians:
        """The part that scores novelty."""
        if self.settings.method == "adaptive" and self.gaussians:
            return self.gaussians
        return needed(self.experts, "experts")

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        """Log-probabilities up to a constant, (records, classes), from scaled inputs."""
        part = self.classifier
        return part.outputs(inputs) if isinstance(part, Network) else part.logits(inputs)

    def novelty(self, inputs: np.ndarray) -> np.ndarray:
        """How unlike every known class each record is, (records,), from scaled inputs."""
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

    def keeping(self, kept: np.ndarray) -> "Model":
        """The model with only the classes at these positions."""
        return replace(
            self,
            classes=tuple(self.classes[index] for index in kept),
            counts=self.counts[kept],
            network=self.network and self.network.keeping_outputs(kept),
            experts=self.experts and self.experts.keeping(kept),
            prototypes=self.prototypes and self.prototypes.keeping(kept),
            fisher=self.fisher and self.fisher.keeping_outputs(kept),
            gaussians=self.gaussians and self.gaussians.keeping(kept),
            held_out=self.held_out and self.held_out.keeping(kept),
        )

    def calibrated(self, held_out: HeldOutScores) -> "Model":
        """The model with these held-out scores, and the threshold that follows from them."""
        quantiles = held_out.quantiles(self.settings.quantile)
        return replace(self, held_out=held_out, familiar_scores=quantiles)

    def with_settings(self, **settings: object) -> "Model":
        return replace(self, settings=self.settings.updated(settings))


def empty_model(settings: Settings) -> Model:
    """Where a session starts: nothing agreed yet."""
    return Model(settings, (), (), np.zeros(0, dtype=np.int64), Scaler(np.zeros(0), np.ones(0)))
