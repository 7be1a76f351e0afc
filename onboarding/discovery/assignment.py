"""From the groups found in a sample to a label for every record of the pool."""

from collections.abc import Sequence

import numpy as np

from latejoin_core.models.network import chunks
from onboarding.discovery.outcome import UNASSIGNED, Discovery
from onboarding.discovery.search import Cut

STRAY = 3.0  # times the distance within which nine tenths of a group lie


def assign(
    found: Cut, points: np.ndarray, axes: np.ndarray, sampled: np.ndarray, blank: np.ndarray
) -> np.ndarray:
    """A label for every record. One that is wildly far from its group gets none."""
    partition, axes = found.partition, axes @ found.partition.sample.whitening
    parts = [partition.assign(points[rows] @ axes) for rows in chunks(len(points))]
    labels, log_distances = (np.concatenate(each) for each in zip(*parts, strict=True))
    labels[sampled] = partition.labels
    log_distances[sampled] = partition.log_distances[np.arange(len(sampled)), partition.labels]
    labels[strays(labels, log_distances) & blank & (labels >= partition.sample.known)] = UNASSIGNED
    return labels


def strays(labels: np.ndarray, log_distances: np.ndarray) -> np.ndarray:
    """Marks the records that are wildly far from their group, given each one's own distance."""
    far = np.zeros(len(labels), dtype=bool)
    for group in np.unique(labels[labels >= 0]):
        own = log_distances[labels == group]
        far[labels == group] = own > np.quantile(own, 0.9, method="lower") + 2 * np.log(STRAY)
    return far


def plain_members(labels: np.ndarray, p_values: np.ndarray, first: int, least: int) -> np.ndarray:
    """Members that score below the median familiar record, in groups that can spare them.

    Stand-in centres are rough, so a group takes in records of the known class beside it.
    """
    plain = (labels >= first) & (p_values > 0.5)
    others = np.bincount(labels[(labels >= first) & ~plain], minlength=labels.max() + 1)
    return plain & (others[labels] >= least)


def largest_first(
    labels: np.ndarray,
    known: int,
    given: Discovery,
    stabilities: Sequence[float | None],
    warnings: tuple[str, ...],
    unproven: list[int],
) -> Discovery:
    """The named groups keep their places, and the discovered ones follow by size."""
    named = len(given.names)
    sizes = np.bincount(labels[labels >= known] - known, minlength=len(stabilities))
    order = np.append(np.arange(named), named + np.argsort(-sizes[named:], kind="stable"))
    numbers = np.concatenate([np.arange(known), known + np.argsort(order), [UNASSIGNED]])
    order = order[sizes[order] > 0]
    names = given.names + (None,) * (len(order) - named)
    stable = tuple(stabilities[group] for group in order.tolist())
    doubted = tuple(numbers[unproven].tolist())
    return Discovery(numbers[labels], names, stable, warnings=warnings, unproven=doubted)
