"""A model with its class centres moved.

A model keeps a centre for each class in each of its spaces. Here they stand side by side as one
row, since the rule that moves them is the same in every space.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import squared_distances
from latejoin_core.models.moments import class_means
from latejoin_core.models.network import chunks
from latejoin_core.models.personal import LocalMeans, Personal, by_space, unevenness
from latejoin_core.predictor import Predictor
from latejoin_core.storage.archive import digest
from onboarding.geometry import geometry_of
from onboarding.personal.certificates import certified


@dataclass(frozen=True)
class SiteSummary:
    """Sums over some of a site's labelled records."""

    means: LocalMeans
    squares: np.ndarray  # (spaces,) the sum of squared distances to the records' shared centres

    def without(self, part: "SiteSummary") -> "SiteSummary":
        return SiteSummary(self.means.without(part.means), self.squares - part.squares)


def gaussians_of(model: Predictor) -> Gaussians:
    return model.centres or geometry_of(model).centres  # which says why there are none


def shared_centres(model: Predictor) -> np.ndarray:
    """(classes, the spaces' widths together)."""
    return np.hstack([space.moments.means for space in gaussians_of(model).spaces])


def summarize(
    model: Predictor, inputs: np.ndarray, labels: np.ndarray, rows: np.ndarray | None = None
) -> SiteSummary:
    """Of these rows, or of all."""
    rows = np.arange(len(labels)) if rows is None else rows
    gaussians, shared = gaussians_of(model), shared_centres(model)
    totals, squares = np.zeros(shared.shape), np.zeros(len(gaussians.spaces))
    for part in chunks(len(rows)):
        own = labels[rows[part]]
        residuals = np.hstack(gaussians.points(inputs[rows[part]])) - shared[own]
        counts = np.bincount(own, minlength=len(shared))
        totals += counts[:, None] * class_means(residuals, own, len(shared))
        squares += np.square(lengths(model, residuals)).sum(axis=1)
    support = np.bincount(labels[rows], minlength=len(shared))
    return SiteSummary(LocalMeans.from_totals(support, totals), squares)


def personal_step(model: Predictor, site: SiteSummary, shared_offset: bool) -> Personal:
    """At strength 0."""
    support, offsets = site.means.support, site.means.offsets
    pairs = zip(_whitened(gaussians_of(model), offsets), site.squares, strict=True)
    uneven = tuple(unevenness(support, *pair) for pair in pairs)
    return Personal(0.0, bool(shared_offset), support, offsets, uneven)


def _whitened(gaussians: Gaussians, rows: np.ndarray) -> list[np.ndarray]:
    pairs = zip(gaussians.spaces, by_space(gaussians, rows), strict=True)
    return [part @ space.whitening for space, part in pairs]


def lengths(model: Predictor, rows: np.ndarray) -> np.ndarray:
    """(spaces, rows) in pooled within-class deviations."""
    return np.array([np.linalg.norm(part, axis=1) for part in _whitened(gaussians_of(model), rows)])


def logits_by_strength(
    model: Predictor, inputs: np.ndarray, step: Personal, strengths: Iterable[float]
) -> Iterator[np.ndarray]:
    """The personalized model's logits at each strength, whitening the records only once."""
    gaussians = gaussians_of(model)
    whitened = _whitened(gaussians, np.hstack(gaussians.points(inputs)))
    for strength in strengths:
        spaces = replace(step, strength=strength).moved(gaussians).spaces
        distances = [
            squared_distances(points, space.centres) * space.predictive_factor
            for space, points in zip(spaces, whitened, strict=True)
        ]
        yield gaussians.logits_from(distances)


def centre_displacements(
    before: Predictor, after: Predictor, old: np.ndarray, new: np.ndarray
) -> np.ndarray:
    """From the centres `old` of one model to the centres `new` of another, in the scaled inputs."""
    if not (before.metric and after.metric):
        return np.full(len(old), np.nan)
    ends = after.metric.moments.means[new]
    if digest(before.scaler) != digest(after.scaler):
        ends = before.scaler.transform(after.scaler.restore(ends))
    moves = ends - before.metric.moments.means[old]
    return np.linalg.norm(moves @ before.metric.whitening, axis=1)


def count_certified(before: Predictor, after: Predictor, values: np.ndarray) -> int | None:
    """How many raw records provably keep their class. None unless the centres alone differ."""
    if not _only_centres_differ(before, after):
        return None
    gaussians = gaussians_of(before)
    moved = lengths(before, shared_centres(after) - shared_centres(before))[:, None]
    factors = np.array([space.predictive_factor for space in gaussians_of(after).spaces])[:, None]

    def score(distances: np.ndarray) -> np.ndarray:
        return gaussians.logits_from(list(distances * factors))

    count = 0
    for rows in chunks(len(values)):
        inputs = before.inputs(values[rows])
        pairs = zip(gaussians.spaces, gaussians.points(inputs), strict=True)
        distances = np.array(
            [space.distances(points) / space.predictive_factor for space, points in pairs]
        )
        count += int(certified(before.logits(inputs).argmax(axis=1), score, distances, moved).sum())
    return count


def _only_centres_differ(before: Predictor, after: Predictor) -> bool:
    if not (before.centres_decide and after.centres_decide):
        return False
    if before.site_centres or after.site_centres or before.healthy or after.healthy:
        return False
    first, second = gaussians_of(before), gaussians_of(after)
    if shared_centres(before).shape != shared_centres(after).shape:
        return False
    pairs = zip(first.spaces, second.spaces, strict=True)
    put_back = tuple(
        new.with_means(old.moments.means, old.moments.counts, old.widening) for old, new in pairs
    )
    same = digest(replace(second, spaces=put_back)) == digest(first)
    return same and digest(before.scaler) == digest(after.scaler)
