"""First guesses at the groups: Ward's tree over the most novel records, seen in several ways."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from latejoin_core.models.gaussian import span_of, squared_distances
from latejoin_core.models.moments import class_means
from latejoin_core.models.whitening import Whitening
from onboarding.discovery.partition import Sample

COMPONENTS = 8  # enough directions to hold a handful of new conditions apart

View = Callable[[Sample, np.ndarray], np.ndarray]


def _unit(points: np.ndarray) -> np.ndarray:
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)


def _evened(sample: Sample, rows: np.ndarray) -> np.ndarray:
    """Whitened by the pool's spread too, so that what all novel records share cannot dominate."""
    residuals = sample.points - sample.centres[sample.nearest]
    spread = np.eye(residuals.shape[1]) + residuals.T @ residuals / sample.degrees_of_freedom
    return (sample.points[rows] - sample.centres.mean(axis=0)) @ Whitening.of(spread)


def directions(sample: Sample, rows: np.ndarray) -> np.ndarray:
    """A mild and a severe case of one fault lie in the same direction."""
    return _unit(sample.points[rows] - sample.centres.mean(axis=0))


def departures(sample: Sample, rows: np.ndarray) -> np.ndarray:
    """Novel records leave a known class in one direction, and its own outliers in all."""
    return _unit(sample.points[rows] - sample.centres[sample.nearest[rows]])


def evened_directions(sample: Sample, rows: np.ndarray) -> np.ndarray:
    return _unit(_evened(sample, rows))


def evened_components(sample: Sample, rows: np.ndarray) -> np.ndarray:
    points = _evened(sample, rows)
    points -= points.mean(axis=0)
    return points @ np.linalg.eigh(points.T @ points)[1][:, -COMPONENTS:]


def known_contrasts(sample: Sample, rows: np.ndarray) -> np.ndarray:
    """New classes often differ from each other in the ways that known classes do."""
    return sample.points[rows] @ span_of(sample.centres)


VIEWS: tuple[View, ...] = (
    directions,
    departures,
    evened_components,
    evened_directions,
    known_contrasts,
)


@dataclass(frozen=True)
class Tree:
    sample: Sample
    view: View
    candidate_count: int  # it covers so many of the most novel records, and the labelled groups
    rows: np.ndarray
    points: np.ndarray
    merges: np.ndarray

    @classmethod
    def grown(cls, sample: Sample, view: View, candidate_count: int) -> "Tree":
        candidates = (sample.ranks < candidate_count) | (np.arange(len(sample.ranks)) < 2)
        rows = np.flatnonzero(candidates | (sample.given >= sample.known))
        points = view(sample, rows)
        points = points if points.size else np.zeros((len(rows), 1))
        return cls(sample, view, candidate_count, rows, points, linkage(points, "ward"))

    def cut(self, branches: int, only_named: bool = False) -> np.ndarray:
        """Labels for the whole sample. A branch that holds labelled groups is shared among them."""
        sample, given = self.sample, self.sample.given[self.rows]
        branch_of = fcluster(self.merges, branches, "maxclust") - 1
        proposed = sample.nearest[self.rows] if only_named else sample.settled + branch_of
        named = given >= sample.known
        if named.any():
            anchors = class_means(self.points[named], given[named], sample.settled)
            for branch in np.unique(branch_of[named]):
                inside = branch_of == branch
                groups = np.unique(given[named & inside])
                distances = squared_distances(self.points[inside], anchors[groups])
                proposed[inside] = groups[distances.argmin(axis=1)]
        labels = sample.nearest.copy()
        labels[self.rows] = proposed
        return np.where(sample.given < 0, labels, sample.given)
