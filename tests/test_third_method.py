"""A method that the source has never heard of: nearest class mean, with a step of its own.

It is also the worked example for CONTRIBUTING.md.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import latejoin
from client.answers import ANSWERS
from latejoin_core.methods import METHODS, Method
from latejoin_core.models.calibration import ScoreQuantiles, quantile_levels
from latejoin_core.models.gaussian import squared_distances
from latejoin_core.models.moments import class_means
from latejoin_core.packing import Array, check_shape
from latejoin_core.session.messages import Reply, Request
from onboarding.discovery.outcome import Discovery
from onboarding.methods import ONBOARDERS, Onboarder
from strategies.step import Step
from strategies.steps import STEPS


@dataclass(frozen=True)
class Means:
    kind: ClassVar[str] = "means"

    means: Array

    def class_scores(self, inputs):
        return squared_distances(inputs, self.means)

    def logits(self, inputs):
        return self.class_scores(inputs) * -1.0

    def novelty(self, inputs):
        return np.min(self.class_scores(inputs), axis=1)

    def check_fit(self, features, classes, parts):
        check_shape("means", self.means, classes, features)

    def regrouped(self, members, parts):
        return Means(np.array([self.means[own].mean(axis=0) for own in members]))

    def marginal(self, marginal):
        return Means(self.means[:, marginal.kept])

    def disclosure(self):
        return {"means": "each class's mean"}


class NearestMean(Method):
    classifiers = screens = (Means,)

    def phases(self, settings):
        return {"means": ["means"]}


@dataclass(frozen=True)
class MeansReply(Reply):
    means: Array
    spread: float


def answer(site, request: Request):
    records = site.records(request.schema)
    means = class_means(records.inputs(), records.labels, len(request.schema.classes))
    return MeansReply(site.introduction, means, Means(means).novelty(records.inputs()).max())


class MeansStep(Step[MeansReply]):
    reply_type = MeansReply

    def combine(self, replies):
        levels = quantile_levels(self.state.settings.quantile)
        threshold = ScoreQuantiles(levels, 4 * max(reply.spread for reply in replies) * levels)
        means = Means(np.mean([reply.means for reply in replies], axis=0))
        return self.state.with_parts(means, threshold)


class OneGroup(Onboarder):
    def discover(self, model, inputs, given):
        flagged = model.novelty(inputs) > model.threshold
        labels = np.where(flagged, len(model.classes), model.logits(inputs).argmax(axis=1))
        return Discovery(labels, (None,) * int(flagged.any()), (None,) * int(flagged.any()))

    def expand(self, model, inputs, labels, names):
        own = inputs[labels == len(model.classes)]
        means = Means(np.vstack([model.parts[Means].means, own.mean(axis=0)]))
        counts, parts = np.append(model.counts, len(own)), model.parts.adding(means)
        return replace(model, classes=model.classes + names, counts=counts, parts=parts)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(METHODS, "nearest", NearestMean())
    monkeypatch.setitem(ONBOARDERS, ("nearest", Means.kind), OneGroup())
    monkeypatch.setitem(STEPS, "means", MeansStep)
    monkeypatch.setitem(ANSWERS, "means", answer)


def synthetic(seed, classes):
    labels = np.repeat(list(classes), 10)
    values = np.random.default_rng(seed).normal(size=(len(labels), 3))
    values += 20 * (labels[:, None] == np.array(list("xyz")))
    return pd.DataFrame(values, columns=list("abc")).assign(label=labels)


def test_it_runs_from_federate_to_predict(tmp_path, cli):
    sites, test = [synthetic(seed, "xy") for seed in range(3)], synthetic(9, "xyz")
    latejoin.federate(sites, method="nearest", engine="inprocess").save("base.bundle")
    result = latejoin.onboard("base.bundle", synthetic(5, "xyz").drop(columns="label"))
    latejoin.rename(result.bundle, {"new-1": "z"}).save("site.bundle")
    predicted = latejoin.load("site.bundle").predict(test)
    assert predicted.prediction.tolist() == test.label.tolist()
    assert "each class's mean" in cli("inspect", "site.bundle").out

    latejoin.export("site.bundle", "model.onnx", double=True)
    served = onnxruntime.InferenceSession("model.onnx")
    classes, novelty = served.run(["prediction", "novelty"], {"features": test[list("abc")].values})
    assert classes.tolist() == test.label.tolist()
    np.testing.assert_allclose(novelty, predicted.novelty, rtol=1e-6)
