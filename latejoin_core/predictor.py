"""The finished product of a session: raw features in, a decision and a novelty score out."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from latejoin_core.models.calibration import HeldOutScores, ScoreQuantiles
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.graph import Tensor, Value, look_up
from latejoin_core.models.healthy import HealthyScores
from latejoin_core.models.healthy_band import FEWEST_FOR_SPREAD, Bounds, HealthyBand
from latejoin_core.models.missing import Imputer
from latejoin_core.models.network import chunks, softmax
from latejoin_core.models.parts import ClassifierPart, Members, Part, ScreenPart
from latejoin_core.models.provisional import memberships
from latejoin_core.models.site import Site
from latejoin_core.models.site_centres import SiteCentres, centres_at
from latejoin_core.models.spread import Spread, with_drift
from latejoin_core.packing import check
from latejoin_core.schema import Fitted


class Verdicts(NamedTuple):
    """For each record, all of shape (records,)."""

    classes: np.ndarray
    confidence: np.ndarray
    novelty: np.ndarray
    confirmed: np.ndarray  # familiar, and of a class that a label has verified at this site
    groups: np.ndarray  # a place among the site's provisional groups, or −1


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
        return cast(ClassifierPart, self._at_site(self.classifier_kind))

    @property
    def screen(self) -> ScreenPart:
        return cast(ScreenPart, self._at_site(self.screen_kind))

    def _at_site(self, kind: str) -> Part | None:
        return self.centres if kind == Gaussians.kind else self.parts.named[kind]

    @cached_property
    def threshold(self) -> float:
        """τ: a record whose novelty is higher is unfamiliar."""
        return self.parts[ScoreQuantiles].at(self.settings.quantile)

    @cached_property
    def site(self) -> Site:
        return self.parts.get(Site) or Site()

    def with_site(self, site: Site) -> "Predictor":
        """The same fleet at this site. It is the only way to a site's model."""
        return replace(self, parts=self.parts.without(Site).adding(site or None))

    @cached_property
    def fleet(self) -> "Predictor":
        """With nothing of the site, and no favour to the healthy class."""
        if not (self.healthy or Site in self.parts):
            return self
        return replace(self.with_healthy(None), parts=self.parts.without(Site, HealthyScores))

    @cached_property
    def centres(self) -> Gaussians | None:
        """The classes as they lie at this site. None without moments."""
        if Gaussians not in self.parts:
            return None
        centres = centres_at(self.site, self.parts)
        if not all(step.fits(centres) for step in self.site.personal):
            return centres_at(self.site.depersonalized(), self.parts)
        for step in self.site.personal:
            centres = step.moved(centres)
        return centres

    @property
    def site_centres(self) -> SiteCentres | None:
        """None unless the site differs, and labels have shown how."""
        return self.centres if isinstance(self.centres, SiteCentres) else None

    @property
    def centres_decide(self) -> bool:
        return self.classifier_kind == Gaussians.kind

    @property
    def centres_screen(self) -> bool:
        return self.screen_kind == Gaussians.kind

    @cached_property
    def confirmed(self) -> np.ndarray:
        """(classes,) whether a label has verified each at this site."""
        return np.isin(np.arange(len(self.classes)), self.site.confirmed)

    @cached_property
    def _favour(self) -> tuple[np.ndarray, np.ndarray] | None:
        """By class: what is added to its logit, and what multiplies its records' novelty.

        A site's own centres have limits of their own, which the fleet's scores say nothing of.
        """
        place = self.healthy_place
        if place is None or (self.site_centres and self.centres_screen):
            return None
        level = (1 + self.settings.quantile) / 2
        quantiles, held_out = self.parts[ScoreQuantiles], self.parts.get(HeldOutScores)
        measured = (self.site.healthy, self.parts.get(HealthyScores))
        own = next((each for each in measured if each and each.place == place), None)
        if own and own.novelty:
            limit = own.novelty.at(level) * quantiles.at(0.5)
        elif held_out and place in held_out.classes:
            limit = held_out.regrouped([[place]], self.parts).quantiles(level).at(level)
        else:
            limit = quantiles.at(level)
        bias = np.zeros(len(self.classes))
        # Where healthy records overlap a fault, an unlimited favour would hide that fault.
        most = max(np.log(self.settings.quantile / (1 - self.settings.quantile)), 0)
        bias[place] = np.clip(own.leads.at(level), 0, most) if own else 0
        scale = np.ones(len(self.classes))
        scale[place] = self.threshold / max(limit, 1e-30)
        return bias, scale

    def band_of(self, place: int) -> HealthyBand:
        """A class's readings: as this site's labels have shown them, or else as the fleet's are."""
        variances = self._fleet_variances(place)
        own = self.site.spread_of(place)
        if own and own.records >= FEWEST_FOR_SPREAD:
            shown = own.variances_or(variances)
            if Spread in self.parts:
                shown = with_drift(shown, own.records, variances)
            return HealthyBand.of(self.scaler, own.mean, shown)
        if not self.metric:
            return HealthyBand(self.scaler.means[None], self.scaler.scales)
        mean = self.metric.moments.means[place]
        if own:  # too few to narrow the band, but a label says that they lie within it
            variances = np.maximum(variances, own.variances + np.square(own.mean - mean))
        return HealthyBand.of(self.scaler, mean, variances)

    def _fleet_variances(self, place: int) -> np.ndarray:
        """The class's own, or those pooled over the classes, or else those of all records."""
        pooled = (self.metric or self.fleet_metric).covariance.diagonal()
        spread = self.parts.get(Spread)
        if spread and spread.place == place:
            return spread.within(self.fleet_metric).variances_or(pooled)
        return pooled

    @cached_property
    def _healthy_bounds(self) -> Bounds | None:
        place = self.healthy_place
        return None if place is None else Bounds.of(self.scaler, self.band_of(place))

    def _favoured(self, logits: Tensor) -> Tensor:
        logits = logits.astype(np.float64, copy=False)
        return logits + self._favour[0] if self._favour else logits

    def logits(self, inputs: Tensor) -> Tensor:
        return self._favoured(self.classifier.logits(inputs))

    def novelty(self, inputs: np.ndarray) -> np.ndarray:
        if not self.healthy:
            return self.screen.novelty(inputs)
        return self.judge_inputs(inputs).novelty

    def class_scores(self, inputs: np.ndarray) -> np.ndarray:
        """How badly each class fits, (records, classes). A record's lowest is its novelty."""
        scores = np.maximum(self.screen.class_scores(inputs), 1e-30)
        return scores * (self.novelty(inputs) / scores.min(axis=1))[:, None]

    @property
    def metric(self) -> Gaussian | None:
        """The classes in the inputs' space, under the covariance that suits this site."""
        return self.centres.spaces[0] if self.centres else None

    @cached_property
    def imputer(self) -> Imputer | None:
        """Without moments, an empty cell can only be given the federation's mean."""
        return Imputer(self.metric) if self.metric else None

    def inputs(self, values: np.ndarray) -> np.ndarray:
        """Raw records as scaled inputs. An empty cell gets the value that suits its record best."""
        inputs, empty = self.scaler.transform(values), np.isnan(values)
        gappy = np.flatnonzero(empty.any(axis=1))
        if len(gappy) and self.imputer:
            for rows in (gappy[part] for part in chunks(len(gappy))):
                inputs[rows] = self.imputer.completions(inputs[rows], empty[rows]).likeliest
        return inputs

    def scores(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scaled inputs and the logits of raw records, with empty cells marginalized."""
        inputs = self.inputs(values)
        return inputs, self._marginalized(self.logits(inputs), inputs, np.isnan(values))

    def _marginalized(
        self, logits: np.ndarray, inputs: np.ndarray, empty: np.ndarray
    ) -> np.ndarray:
        gappy = empty.any(axis=1)
        if gappy.any() and self.imputer and self.centres_decide:
            completions = self.imputer.completions(inputs[gappy], empty[gappy])
            logits[gappy] = completions.logits(self.logits)
        return logits

    def _assessed(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The logits and the screen's score."""
        if self.centres and self.centres_decide and self.centres_screen:
            logits, novelty = self.centres.judged(inputs)
            return self._favoured(logits), novelty
        return self.logits(inputs), self.screen.novelty(inputs)

    def screened(self, inputs: Tensor, novelty: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        """Each record's novelty as a member of its class, and whether it is confirmed.

        A healthy record has every reading within bounds, however well the others fit.
        """
        if self._favour:
            novelty = novelty * look_up(self._favour[1], classes)
        if self._healthy_bounds:
            is_healthy = np.arange(len(self.classes)) == self.healthy_place
            extremity = self._healthy_bounds.extremity(inputs) * look_up(1.0 * is_healthy, classes)
            by_bounds = np.where(extremity > 1.0, extremity * extremity * self.threshold, 0.0)
            novelty = np.maximum(novelty, by_bounds)
        verified = look_up(self.confirmed.astype(np.float64), classes) > 0.0
        return novelty, np.logical_and(verified, np.logical_not(novelty > self.threshold))

    def traced(self, values: Value, completing: bool = True) -> tuple[Value, Value, Value]:
        """The inputs, the logits and the screen's score as nodes of a graph.

        Complete records pay nothing for the others.
        """
        inputs = self.scaler.transform(values)
        if not (completing and self.imputer):
            return inputs, *self._assessed(inputs)
        empty = values.then("IsNaN").astype(np.float64)
        counts = empty.then("ReduceSum", [1], keepdims=0)
        gappy = (counts > 0.0).then("NonZero").then("Transpose")
        completions, likeliest = self.imputer.traced(
            inputs.then("GatherND", gappy), empty.then("GatherND", gappy)
        )
        inputs = inputs.with_rows(gappy, likeliest)
        logits, novelty = self._assessed(inputs)
        if self.centres_decide:
            classes = len(self.classes)
            every = self.logits(completions.then("Flatten", axis=2))
            own = every.then("Reshape", [-1, classes, classes]) * np.eye(classes)
            logits = logits.with_rows(gappy, np.sum(own, axis=2))
        return inputs, logits, novelty

    def judge(self, values: np.ndarray) -> Verdicts:
        """Classify and screen raw records, in memory that does not grow with the features."""
        parts = (values[rows] for rows in chunks(len(values)))
        return _joined([self._judged(self.inputs(part), np.isnan(part)) for part in parts])

    def judge_inputs(self, inputs: np.ndarray) -> Verdicts:
        parts = (inputs[rows] for rows in chunks(len(inputs)))
        return _joined([self._judged(part, np.isnan(part)) for part in parts])

    def _judged(self, inputs: np.ndarray, empty: np.ndarray) -> Verdicts:
        logits, novelty = self._assessed(inputs)
        probabilities = softmax(self._marginalized(logits, inputs, empty))
        classes = probabilities.argmax(axis=1)
        novelty, confirmed = self.screened(inputs, novelty, classes)
        explained = confirmed if self.metric else novelty <= self.threshold
        groups = np.where(explained, -1, self.groups_of(inputs))
        return Verdicts(classes, probabilities.max(axis=1), novelty, confirmed, groups)

    @cached_property
    def fleet_metric(self) -> Gaussian:
        """The fleet's classes in the inputs. Without moments, each feature's own deviation."""
        if centres := self.parts.get(Gaussians):
            return centres.spaces[0]
        return Gaussian.standard(len(self.features))

    def groups_of(self, inputs: np.ndarray) -> np.ndarray:
        """Each record's provisional group, or −1."""
        if not self.site.groups:
            return np.full(len(inputs), -1)
        rivals = self.metric.moments.means if self.metric else inputs[:0]
        return memberships(self.site.groups, self.fleet_metric, rivals, inputs)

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
