"""A whole model from the federation's and the pools' summaries. Equal sources give equal models."""

from dataclasses import replace

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.limits import MAX_CLASSES
from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.moments import Moments, pool_moments
from latejoin_core.models.network import Network
from latejoin_core.predictor import Predictor
from latejoin_core.storage.provenance import ClassSummary, Provenance
from onboarding.expansion.deferred import TRAINED
from onboarding.fleet.expectations import typical_scores
from onboarding.fleet.networks import merged_networks
from onboarding.geometry import geometry_of

Placed = list[tuple[int, ClassSummary]]  # each with the place of its class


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
    if isinstance(origin.classifier, Network):
        parts = merged_networks(sources, origin, parts)
    else:
        parts = parts.without(*TRAINED)
    model = replace(origin, classes=tuple(names), counts=counts, parts=parts)
    if HeldOutScores not in parts:
        return model
    return model.calibrated(_held_out(origin, model, placed))


def placed_summaries(sources: Provenance) -> Placed:
    places = sources.places
    return [(places[summary.key], summary) for pool in sources.pools for summary in pool.classes]


def pooled_centres(sources: Provenance) -> Gaussians | None:
    """The moments that all the records would have had, had they been in one place."""
    geometry, placed, pooled = geometry_of(sources.inherited), placed_summaries(sources), []
    for index, space in enumerate(geometry.spaces):
        added = len(sources.members) - len(space.moments.counts)
        counts = np.pad(space.moments.counts, (0, added))
        means = np.pad(space.moments.means, ((0, added), (0, 0)))
        moments = replace(space.moments, counts=counts, means=means)
        for place, summary in placed:
            moments = with_records(moments, place, summary.count, summary.means[index])
        for pool in (pool for pool in sources.pools if pool.axes):
            moments = with_scatter(moments, pool.axes[index], pool.degrees_of_freedom)
        pooled.append(moments)
    return geometry.with_moments(pooled)


def with_records(moments: Moments, place: int, count: int, mean: np.ndarray) -> Moments:
    """With so many more records of one class, all taken to lie at their mean."""
    own = np.arange(len(moments.counts)) == place
    added = Moments(own * count, np.outer(own, mean), np.zeros(moments.scatter.shape), 0)
    pooled = pool_moments([moments, added])
    return replace(
        pooled,
        means=np.where(own[:, None], pooled.means, moments.means),  # not even rounding moves those
        degrees_of_freedom=moments.degrees_of_freedom + int(moments.counts[place] > 0),
    )


def with_scatter(moments: Moments, axes: np.ndarray, degrees_of_freedom: int) -> Moments:
    axes = axes.astype(np.float64)
    return replace(
        moments,
        scatter=moments.scatter + axes.T @ axes,
        degrees_of_freedom=moments.degrees_of_freedom + degrees_of_freedom,
    )


def _held_out(origin: Predictor, model: Predictor, placed: Placed) -> HeldOutScores:
    """Every class's scores, as they would be under the merged model.

    A large pool that varies little tightens the metric, and the origin's records stay as they are.
    """
    own, moved = origin.parts[HeldOutScores], typical_scores(model, like=origin)
    ratios = moved[own.classes] / typical_scores(origin)[own.classes]
    typical = typical_scores(model)
    late = [
        replace(scores.scaled(typical[place]), classes=np.full(len(scores.scores), place))
        for place, summary in placed
        if (scores := summary.held_out)
    ]
    return HeldOutScores.joined([replace(own, scores=own.scores * ratios), *late])
