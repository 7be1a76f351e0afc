"""The fleet's moments, from the federation's and each pool's summary."""

from dataclasses import replace

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.moments import Moments, pool_moments
from latejoin_core.storage.provenance import ClassSummary, Provenance

Placed = list[tuple[int, ClassSummary]]  # each with the place of its class


def placed_summaries(sources: Provenance) -> Placed:
    places = sources.places
    return [(places[summary.key], summary) for pool in sources.pools for summary in pool.classes]


def pooled_centres(sources: Provenance) -> Gaussians | None:
    """The moments that all the records would have had, had they been in one place."""
    centres = sources.inherited.parts.get(Gaussians)
    if centres is None:
        return None
    placed = [
        (place, summary.count, _in_each_space(centres, summary))
        for place, summary in placed_summaries(sources)
    ]
    pooled = []
    for index, space in enumerate(centres.spaces):
        added = len(sources.members) - len(space.moments.counts)
        counts = np.pad(space.moments.counts, (0, added))
        means = np.pad(space.moments.means, ((0, added), (0, 0)))
        moments = replace(space.moments, counts=counts, means=means)
        for place, count, own in placed:
            moments = _with_records(moments, place, count, own[index])
        for pool in sources.pools:
            if index < len(pool.axes):
                moments = _with_scatter(moments, pool.axes[index], pool.degrees_of_freedom)
        pooled.append(moments)
    return centres.with_moments(pooled)


def _in_each_space(centres: Gaussians, summary: ClassSummary) -> list[np.ndarray]:
    """Made-up records give the means that a shared class left at its site."""
    if len(summary.means) == len(centres.spaces):
        return list(summary.means)
    means = centres.means_about(summary.means[0])
    if summary.blurred_in_units is not None:
        means[-1] = summary.blurred_in_units
    return means


def _with_records(moments: Moments, place: int, count: int, mean: np.ndarray) -> Moments:
    """With so many more records of one class, all taken to lie at their mean."""
    own = np.arange(len(moments.counts)) == place
    added = Moments(own * count, np.outer(own, mean), np.zeros(moments.scatter.shape), 0)
    pooled = pool_moments([moments, added])
    return replace(
        pooled,
        means=np.where(own[:, None], pooled.means, moments.means),  # not even rounding moves those
        degrees_of_freedom=moments.degrees_of_freedom + int(moments.counts[place] > 0),
    )


def _with_scatter(moments: Moments, axes: np.ndarray, degrees_of_freedom: int) -> Moments:
    axes = axes.astype(np.float64)
    return replace(
        moments,
        scatter=moments.scatter + axes.T @ axes,
        degrees_of_freedom=moments.degrees_of_freedom + degrees_of_freedom,
    )
