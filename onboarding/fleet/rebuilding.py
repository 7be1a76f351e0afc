"""A whole model from the federation's and the pools' summaries. Equal sources give equal models."""

from dataclasses import replace

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.limits import MAX_CLASSES
from latejoin_core.models.calibration import MOST_QUANTILES, HeldOutScores
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.expectations import fresh_distance, median_novelty
from latejoin_core.models.network import Network
from latejoin_core.predictor import Predictor
from latejoin_core.storage.pooling import Placed, placed_summaries, pooled_centres
from latejoin_core.storage.provenance import ClassSummary, Provenance
from onboarding.expansion.deferred import TRAINED
from onboarding.fleet.networks import merged_networks


def rebuilt(sources: Provenance, names: list[str]) -> Predictor:
    """With a class for each of `sources.members`. Those of the origin must come first."""
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"Together the bundles have {len(names)} classes, past the limit of {MAX_CLASSES}. "
            "Join some with --match similar or `latejoin rename`, or drop some."
        )
    origin, placed = sources.inherited, placed_summaries(sources)
    if not placed:
        return replace(origin, classes=tuple(names))
    counts = np.pad(origin.counts, (0, len(names) - len(origin.classes)))
    for place, summary in placed:
        counts[place] += summary.count
    parts = origin.parts.adding(pooled_centres(sources))
    if origin.classifier_kind == Network.kind:
        parts = merged_networks(sources, origin, parts)
    else:
        parts = parts.without(*TRAINED)
    model = replace(origin, classes=tuple(names), counts=counts, parts=parts)
    if HeldOutScores not in parts:
        return model
    return model.calibrated(_held_out(origin, model, placed))


def typical_scores(model: Predictor, like: Predictor | None = None) -> np.ndarray:
    """(classes,) the unit in which held-out novelty scores carry over from one model to another.

    More records tighten the metric and more classes bring rivals nearer. Both move every score,
    and they move those of made-up records alike. An expert's scores depend on neither.
    """
    if not model.centres_screen:
        return np.ones(len(model.classes))
    part = like.parts[Gaussians].spaces[0].moments if like else None
    return median_novelty(model.parts[Gaussians].spaces[0], part)


def _held_out(origin: Predictor, model: Predictor, placed: Placed) -> HeldOutScores:
    """Every class's scores, as they would be under the merged model.

    A large pool that varies little tightens the metric, and the origin's records stay as they are.
    """
    own, before = origin.parts[HeldOutScores], typical_scores(origin)
    ratios = typical_scores(model, like=origin)[own.classes] / before[own.classes]
    typical, late = typical_scores(model), []
    for place, summary in placed:
        scores = summary.held_out
        if scores is None and summary.blurred is None and place >= len(origin.classes):
            scores = _like(own.scaled(1 / before[own.classes]), summary, origin)
        if scores:
            scores = scores.scaled(typical[place])
            late.append(replace(scores, classes=np.full(len(scores.scores), place)))
    return HeldOutScores.joined([own.scaled(ratios), *late])


def _like(usual: HeldOutScores, summary: ClassSummary, origin: Predictor) -> HeldOutScores:
    """A shared class brings no scores. It gets the federation's, raised as far as it is wider."""
    records = min(summary.count, usual.weights.sum() / len(origin.classes))
    ranks = (np.arange(MOST_QUANTILES) + 0.5) / MOST_QUANTILES
    scores = np.quantile(usual.scores, ranks, weights=usual.weights, method="inverted_cdf")
    wider = 1.0
    if origin.centres_screen:  # its variance was rounded up to a power of two
        wider = max(summary.variance / fresh_distance(origin.fleet_metric) / np.sqrt(2), 1)
    return HeldOutScores(
        scores * wider, np.zeros(len(scores), int), np.full(len(scores), records / len(scores))
    )
