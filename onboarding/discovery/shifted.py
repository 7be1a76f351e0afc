"""Discovery at a site where the known conditions have moved: group the pool, then judge groups."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from latejoin_core.errors import InputError
from latejoin_core.models.moments import Moments, class_moments
from latejoin_core.models.site_variation import (
    Comparison,
    Offset,
    SiteVariation,
    within_covariance,
)
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from onboarding.discovery.assignment import strays
from onboarding.discovery.clustering import Clustering, clusterings, local_axes
from onboarding.discovery.islands import is_island
from onboarding.discovery.matching import match
from onboarding.discovery.outcome import UNASSIGNED, Discovery
from onboarding.discovery.partition import ISOLATED, gap
from onboarding.discovery.sampling import EVEN_DRAWS, HEAD, anchors
from onboarding.discovery.stability import stability

LIKELY = 0.6  # that a cluster is no known condition, for it to be reported as a group
WELL_BEYOND = 6.0  # times the squared distance by which a known class moves between sites


@dataclass(frozen=True)
class _Matches:
    """Of each cluster."""

    novel: np.ndarray  # the probability that it is no known condition
    proven: np.ndarray  # whether it could become a class by itself
    offset: Offset


def discover_shifted(
    model: Predictor, inputs: np.ndarray, given: np.ndarray, found: Discovery, rows: np.ndarray
) -> Discovery:
    """`found` with the groups among `rows` that no label explains. A person gave `given`."""
    count, least = model.settings.groups, model.settings.min_group_records
    named = len(found.names)
    if count == named or len(rows) < least:
        too_few = f"a group takes {least} records"
        return replace(found, reason=too_few if count is None else "no group was asked for")
    random = stream(model.settings.seed, "shifted")
    clusters, sampled, clustering = _clustered(model, inputs, given, rows, random)
    said = model.judge_inputs(inputs)
    recognized = np.where((found.labels < 0) & said.confirmed, said.classes, found.labels)
    pinned = _pinned(clusters, given, recognized)
    sampled = sampled[clusters[sampled] >= 0]
    own = class_moments(inputs[sampled], clusters[sampled], len(pinned))
    matches = _matches(model, own, pinned)

    free = (clusters >= 0) & (found.labels < 0)
    sizes = np.bincount(clusters[free], minlength=len(pinned))
    unfamiliar = np.bincount(clusters[free], said.novelty[free] > model.threshold, len(pinned))
    # Only a federation whose own sites differ has seen how far a known condition moves.
    novel = matches.novel if SiteVariation in model.parts else unfamiliar / np.maximum(sizes, 1)
    chosen = np.flatnonzero((pinned < 0) & (novel > LIKELY) & (sizes >= least))
    if count is not None:
        ranked = np.argsort(-matches.novel, kind="stable")
        chosen = ranked[(pinned[ranked] < len(model.classes)) & (sizes[ranked] > 0)][
            : count - named
        ]
        if len(chosen) < count - named:
            raise InputError(f"The pool does not divide into {count} groups. Ask for fewer.")
    chosen = chosen[np.argsort(-sizes[chosen], kind="stable")]

    labels, numbers = found.labels.copy(), len(model.classes) + named + np.arange(len(chosen))
    for cluster, number in zip(chosen, numbers, strict=True):
        labels[free & (clusters == cluster)] = number
    earlier = np.where(said.confirmed, said.classes, UNASSIGNED)
    unreached = np.flatnonzero(_pinned(clusters, given, earlier) < 0)
    overlaps = _stabilities(clustering, least, random) if len(chosen) else []
    return replace(
        found,
        labels=labels,
        names=found.names + (None,) * len(chosen),
        stability=found.stability + tuple(overlaps[cluster] for cluster in chosen),
        reason="every group matches a known one",
        unproven=tuple(numbers[~matches.proven[chosen]].tolist()),
        offset=matches.offset,
        unreached=tuple(np.flatnonzero(clusters == cluster) for cluster in unreached),
    )


def _pinned(clusters: np.ndarray, given: np.ndarray, recognized: np.ndarray) -> np.ndarray:
    """Each cluster's class: that of a person's label in it, or of most of its records."""
    pinned = np.full(clusters.max() + 1, UNASSIGNED)
    for cluster in range(len(pinned)):
        members = clusters == cluster
        told = given[members & (given >= 0)]
        votes = told if len(told) else recognized[members]
        pinned[cluster] = np.bincount(votes + 1, minlength=1).argmax() - 1
    return pinned


def _matches(model: Predictor, own: Moments, pinned: np.ndarray) -> _Matches:
    """A cluster is proven new only beside known classes that lie where they may be expected."""
    fleet, variation = model.fleet_metric.moments, model.parts.get(SiteVariation)
    rest = np.flatnonzero((pinned < len(model.classes)) & (own.counts > 0))
    novel, proven = np.zeros(len(pinned)), np.zeros(len(pinned), dtype=bool)
    if not len(rest):
        return _Matches(novel, proven, Offset(np.zeros(len(own.scatter))))
    own, pinned = own.keeping(rest), pinned[rest]
    total = within_covariance(model.parts) + (variation.between if variation else 0)
    pair = Comparison.of(fleet, total, own)
    usual = variation.log_distance if variation else None
    probabilities, logs = match(pair, pinned[:, None] == np.arange(len(fleet.counts)), usual)
    novel[rest] = 1 - probabilities.sum(axis=1)

    likeliest = probabilities.argmax(axis=1)
    moves = logs[np.arange(len(rest)), likeliest]
    placed = pinned >= 0
    if usual is not None:
        # The metric is that of two records' difference, so one's own scatter is half the width.
        expected = max(usual, np.log(len(own.scatter) / 2))
        placed |= (probabilities.max(axis=1) > 0.5) & (moves < expected)
    if 2 * own.counts[placed].sum() > own.counts.sum():
        typical = max(np.median(moves[placed]), -np.inf if usual is None else usual)
        proven[rest] = logs.min(axis=1) > typical + np.log(WELL_BEYOND)
    displacements = own.means[placed] - fleet.means[likeliest[placed]]
    return _Matches(novel, proven, Offset.of(displacements, own.counts[placed]))


def _clustered(
    model: Predictor,
    inputs: np.ndarray,
    given: np.ndarray,
    rows: np.ndarray,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, Clustering]:
    """Each record's cluster or UNASSIGNED, the sample that was clustered, and its clustering."""
    least, count = model.settings.min_group_records, model.settings.groups or 0
    drawn = random.permutation(rows)[: 2 * EVEN_DRAWS]
    sampled = np.union1d(drawn, np.flatnonzero(anchors(given, random)))
    axes = local_axes(within_covariance(model.parts), inputs[sampled], least + 1)
    tried = clusterings(inputs[sampled] @ axes, given[sampled], len(model.classes), least, count)
    if not tried:
        raise InputError(f"The pool does not divide into {count} groups. Ask for fewer.")
    best = tried[0]
    log_distances = best.log_distances_of(inputs, axes)
    if len(sampled) < len(rows):
        for rare in _rare_groups(best, inputs, axes, log_distances, rows, sampled, least):
            sampled = np.append(sampled, rare)
            best = _with_group(best, inputs[rare] @ axes).refined(given[sampled], least)
        log_distances = best.log_distances_of(inputs, axes)
    log_distances[sampled] = best.log_distances
    labels = np.full(len(inputs), UNASSIGNED)
    labels[rows] = log_distances[rows].argmin(axis=1)
    labels[sampled] = best.labels
    own = log_distances[np.arange(len(labels)), labels]
    labels[strays(labels, own) & (given < 0)] = UNASSIGNED
    return labels, sampled, best


def _with_group(clustering: Clustering, points: np.ndarray) -> Clustering:
    labels = np.append(clustering.labels, np.full(len(points), len(clustering.sizes)))
    return Clustering(np.vstack([clustering.points, points]), labels)


def _rare_groups(
    clustering: Clustering,
    inputs: np.ndarray,
    axes: np.ndarray,
    log_distances: np.ndarray,
    rows: np.ndarray,
    sampled: np.ndarray,
    least: int,
) -> list[np.ndarray]:
    """Records of the conditions that an even sample misses, from among those that fit it worst.

    Outliers cluster too, so empty space must part such a group from the rest of the whole pool.
    """
    rest = np.setdiff1d(rows, sampled)
    worst = rest[np.argsort(-log_distances[rest].min(axis=1))[: 2 * HEAD]]
    if len(worst) < 2 * least:
        return []
    points = inputs[worst] @ axes
    best = clusterings(points, np.full(len(worst), UNASSIGNED), 0, least)[0]
    found = []
    for branch in np.argsort(-best.sizes):
        trial = _with_group(clustering, points[best.labels == branch])
        scores, added = trial.log_distances_of(inputs, axes), len(clustering.sizes)
        labels = np.full(len(inputs), UNASSIGNED)
        labels[rows] = scores[rows].argmin(axis=1)
        others = [each for each in np.unique(labels[rows]).tolist() if each != added]
        if np.count_nonzero(labels == added) >= least and (
            all(gap(scores, labels, added, other) >= ISOLATED for other in others)
            or is_island(inputs, axes, clustering.means, labels, labels == added)
        ):
            clustering = trial
            found.append(worst[best.labels == branch])
    return found


def _stabilities(clustering: Clustering, least: int, random: np.random.Generator) -> list[float]:
    def regroup(rows: np.ndarray) -> np.ndarray:
        points, blank = clustering.points[rows], np.full(len(rows), UNASSIGNED)
        if len(rows) < 2:
            return np.zeros(len(rows), dtype=int)
        cut = fcluster(linkage(points, "ward"), len(clustering.sizes), "maxclust")
        return Clustering.of(points, cut).refined(blank, least - 1).labels

    return stability(clustering.labels, regroup, random)
