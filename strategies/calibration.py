"""The last two steps of `adaptive`: the sites try the pooled moments on their own records."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.model import Model, needed
from latejoin_core.models.tuning import (
    LEAST_HIDDEN_SHRINKAGE,
    SHARPNESSES,
    SHRINKAGES,
    best_sharpness,
    best_shrinkage,
)
from latejoin_core.packing import check, check_shape
from latejoin_core.session.messages import Reply


class Step(NamedTuple):
    examine: Callable[[Model, Reply], None]
    aggregate: Callable[[Model, list[Reply]], Model]


def examine_scores(model: Model, reply: Reply) -> None:
    sent, counts = needed(reply.held_out, "held-out scores"), reply.site.counts(model.classes)
    check(set(sent.classes) <= set(np.flatnonzero(counts)), "it scored a class that it lacks")
    check(sent.weights.sum() <= counts.sum(), "it scored more records than it has")


def _summed_losses(replies: list[Reply]) -> np.ndarray:
    return np.sum([needed(reply.losses, "losses") for reply in replies], axis=0)


def _examine_trials(model: Model, reply: Reply) -> None:
    spaces = len(needed(model.gaussians, "moments").spaces)
    check_shape("losses", needed(reply.losses, "losses"), spaces, len(SHRINKAGES), len(SHARPNESSES))


def _aggregate_trials(model: Model, replies: list[Reply]) -> Model:
    gaussians = needed(model.gaussians, "moments")
    trials = zip(
        gaussians.spaces, _summed_losses(replies), (0, LEAST_HIDDEN_SHRINKAGE), strict=False
    )
    inputs, *hidden = (
        Gaussian.shrunk(space.moments, best_shrinkage(losses, least))
        for space, losses, least in trials
    )
    return replace(model, gaussians=replace(gaussians, spaces=(inputs.screening(), *hidden)))


def _examine_calibration(model: Model, reply: Reply) -> None:
    examine_scores(model, reply)
    check_shape("losses", needed(reply.losses, "losses"), len(SHARPNESSES))


def _aggregate_calibration(model: Model, replies: list[Reply]) -> Model:
    sharpness = best_sharpness(_summed_losses(replies))
    gaussians = replace(needed(model.gaussians, "moments"), sharpness=sharpness)
    scores = HeldOutScores.joined([needed(reply.held_out, "held-out scores") for reply in replies])
    return replace(model, gaussians=gaussians).calibrated(scores)


CALIBRATION_STEPS = {
    "trials": Step(_examine_trials, _aggregate_trials),
    "calibration": Step(_examine_calibration, _aggregate_calibration),
}
