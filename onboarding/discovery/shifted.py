"""Discovery at a site where the known conditions have moved: group the pool, then judge groups."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from latejoin_core.errors import InputError
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.moments import class_means, class_moments
from latejoin_core.models.network import softmax
from latejoin_core.models.site_variation import Comparison, SiteVariation, within_covariance
from latejoin_core.predictor import Predictor
from onboarding.discovery.assignment import strays
from onboarding.discovery.clustering import Clustering, clusterings, local_axes
from onboarding.discovery.drift import MOSTLY
from onboarding.discovery.islands import is_island
from onboarding.discovery.matching import WRONG_ANSWERS, match
from onboarding.discovery.outcome import UNASSIGNED, Discovery, Dispute, GroupVerdict, is_known
from onboarding.discovery.partition import ISOLATED, gap
from onboarding.discovery.sampling import EVEN_DRAWS, HEAD, anchors
from onboarding.discovery.stability import stability

RIVAL_SILHOUETTE = 0.02  # a clustering that falls this far short of the best weighs 1/e as much
MOST_RIVALS = 4  # more would only cost time
BULK = 0.6  # of a pool: more than an even split of two conditions
KNOWN_FROM = 2 / 3  # a class moves only to a group that is twice as likely to be it as not


@dataclass(frozen=True, eq=False)
class _Grouped:
    labels: np.ndarray  # (records,) each one's group, or UNASSIGNED
    sampled: np.ndarray  # the records that were clustered
    rivals: list[Clustering]  # of those records, the chosen one first


def discover_shifted(
    model: Predictor,
    inputs: np.ndarray,
    given: Discovery,
    rows: np.ndarray,
    random: np.random.Generator,
) -> Discovery:
    """Of the records in `rows`; the others stay unassigned."""
    known, count = len(model.classes), model.settings.groups
    grouped = _grouped(model, inputs, given.labels, rows, random)
    probabilities = _matched(model, inputs, given, grouped)
    targets = _targets(probabilities, grouped.labels, given.labels, known, count)
    labels = np.append(targets, UNASSIGNED)[grouped.labels]
    disputes = _disputes(given.labels, grouped.labels, probabilities, targets)
    labels = np.where(given.labels >= 0, given.labels, labels)

    verdicts = []
    for group, target in enumerate(targets.tolist()):
        members, own = np.flatnonzero(grouped.labels == group), probabilities[group]
        if target == UNASSIGNED:
            likeliest = int(own[:known].argmax())
            verdicts.append(GroupVerdict("undecided", members, likeliest, float(own[likeliest])))
        else:
            probability = float(own[target] if target < len(own) else 1 - own.sum())
            verdicts.append(
                GroupVerdict("known" if target < known else "new", members, target, probability)
            )

    added = max(targets.max() + 1 - known, len(given.names))
    stable = _stabilities(grouped.rivals[0], targets - known, added, model, random)
    return Discovery(
        labels,
        given.names + (None,) * (added - len(given.names)),
        stable,
        "every group matches a known one" if (targets >= 0).all() else "none is clearly new",
        matched=tuple(verdicts),
        disputes=disputes,
    )


def _grouped(
    model: Predictor,
    inputs: np.ndarray,
    given: np.ndarray,
    rows: np.ndarray,
    random: np.random.Generator,
) -> _Grouped:
    least, count = model.settings.min_group_records, model.settings.groups or 0
    drawn = random.permutation(rows)[: 2 * EVEN_DRAWS]
    sampled = np.union1d(drawn, np.flatnonzero(anchors(given, random)))
    axes = local_axes(within_covariance(model.parts), inputs[sampled], least + 1)
    rivals = clusterings(inputs[sampled] @ axes, given[sampled], len(model.classes), least, count)
    if not rivals:
        raise InputError(f"The pool does not divide into {count} groups. Ask for fewer.")
    rivals = rivals[:MOST_RIVALS]
    log_distances = rivals[0].log_distances_of(inputs, axes)
    if len(sampled) < len(rows):
        for rare in _rare_groups(rivals[0], inputs, axes, log_distances, rows, sampled, least):
            sampled, points = np.append(sampled, rare), inputs[rare] @ axes
            rivals = [_with_group(each, points).refined(given[sampled], least) for each in rivals]
        log_distances = rivals[0].log_distances_of(inputs, axes)
    log_distances[sampled] = rivals[0].log_distances
    labels = np.full(len(inputs), UNASSIGNED)
    labels[rows] = log_distances[rows].argmin(axis=1)
    labels[sampled] = rivals[0].labels
    own = log_distances[np.arange(len(labels)), labels]
    labels[strays(labels, own) & (given < 0)] = UNASSIGNED
    return _Grouped(labels, sampled, rivals)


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


def _matched(
    model: Predictor, inputs: np.ndarray, given: Discovery, grouped: _Grouped
) -> np.ndarray:
    """Each group's probability of each label, averaged over the clusterings that are about as good
    as the best. A group that holds labels is judged as it stands: they have already shaped it.
    """
    shared, best = model.parts[Gaussians].spaces[0].moments, grouped.rivals[0]
    variation = model.parts.get(SiteVariation)
    total = within_covariance(model.parts) + (variation.between if variation else 0)
    kept = grouped.labels[grouped.sampled] >= 0
    points, answers = inputs[grouped.sampled[kept]], given.labels[grouped.sampled[kept]]
    told, by_group = answers >= 0, []
    for clustering in grouped.rivals:
        present, labels = np.unique(clustering.labels[kept], return_inverse=True)
        pair = Comparison.of(shared, total, class_moments(points, labels, len(present)))
        votes = np.zeros((len(present), len(shared.counts) + len(given.names)))
        np.add.at(votes, (labels[told], answers[told]), 1)
        found = match(pair, votes, variation.log_distance if variation else None)
        by_group.append(class_means(found[labels], best.labels[kept], len(best.sizes)))
    silhouettes = np.array([[each.silhouette for each in grouped.rivals]])
    weights = softmax(silhouettes / RIVAL_SILHOUETTE)[0]
    probabilities, answered = np.average(by_group, axis=0, weights=weights), best.labels[kept][told]
    probabilities[answered] = by_group[0][answered]
    return probabilities


def _targets(
    probabilities: np.ndarray, labels: np.ndarray, given: np.ndarray, known: int, count: int | None
) -> np.ndarray:
    """Each group's class, or a number past the named ones if it opens, or UNASSIGNED.

    `labels` are the records' groups. One that holds a label opens no unnamed class of itself. While
    the bulk of the pool matches nothing, only a label can show where known conditions lie here, and
    so what is new.
    """
    settled, likeliest = probabilities.shape[1], probabilities.argmax(axis=1)
    unnamed, highest = 1 - probabilities.sum(axis=1), probabilities.max(axis=1)
    targets = np.where(
        highest >= np.where(likeliest < known, KNOWN_FROM, 0.5), likeliest, UNASSIGNED
    )
    sizes = np.bincount(labels[(labels >= 0) & (given < 0)], minlength=len(targets))
    opened = np.setdiff1d(np.flatnonzero((unnamed > 0.5) & (sizes > 0)), labels[given >= 0])
    alike = np.bincount(probabilities[:, :known].argmax(axis=1), sizes * (targets < 0))
    unplaced = alike.max() > BULK * len(labels) or sizes[opened].sum() > MOSTLY * len(labels)
    if unplaced and not is_known(given, known).any():
        opened = opened[:0]
    if count is not None:
        ranked, wanted = np.argsort(-unnamed, kind="stable"), count - (settled - known)
        opened = ranked[sizes[ranked] > 0][:wanted]
        if len(opened) < wanted:
            raise InputError(f"The pool does not divide into {count} groups. Ask for fewer.")
    targets[opened[np.argsort(-sizes[opened], kind="stable")]] = settled + np.arange(len(opened))
    return targets


def _disputes(
    given: np.ndarray, groups: np.ndarray, probabilities: np.ndarray, targets: np.ndarray
) -> tuple[Dispute, ...]:
    """The labels that are less sure, given all else, than a label is by itself.

    They stand all the same: a rare fault is easily grouped with the healthy records.
    """
    told = np.flatnonzero((given >= 0) & (groups >= 0))
    disputes = []
    for record in told[probabilities[groups[told], given[told]] < 1 - WRONG_ANSWERS].tolist():
        label, target = int(given[record]), int(targets[groups[record]])
        own = probabilities[groups[record]]
        others = np.append(np.where(np.arange(len(own)) == label, 0, own), 1 - own.sum())
        rival = int(others.argmax()) if others.argmax() < len(own) else UNASSIGNED
        likelier = rival if target in (label, UNASSIGNED) else target
        disputes.append(Dispute(record, label, likelier, overruled=False))
    return tuple(disputes)


def _stabilities(
    clustering: Clustering,
    groups: np.ndarray,
    count: int,
    model: Predictor,
    random: np.random.Generator,
) -> tuple[float | None, ...]:
    """Of the new classes. `groups` numbers them from 0 for each cluster, negative if it is none."""

    def regroup(rows: np.ndarray) -> np.ndarray:
        points, blank = clustering.points[rows], np.full(len(rows), UNASSIGNED)
        cut = fcluster(linkage(points, "ward"), len(clustering.sizes), "maxclust")
        return (
            Clustering.of(points, cut).refined(blank, model.settings.min_group_records - 1).labels
        )

    if not count or len(clustering.labels) < 3:
        return (None,) * count
    overlaps = np.array(stability(clustering.labels, regroup, random))
    return tuple(
        float(overlaps[groups == group].mean()) if group in groups else None
        for group in range(count)
    )
