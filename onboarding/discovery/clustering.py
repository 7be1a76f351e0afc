"""Dividing a whole pool into its conditions, with no regard to where the known classes lie.

Conditions stay apart inside a site however far the site has moved.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from latejoin_core.models.gaussian import mean_log_distances, squared_distances
from latejoin_core.models.leave_one_out import LeftOut
from latejoin_core.models.moments import class_means
from latejoin_core.models.network import chunks
from latejoin_core.models.site_variation import WITHIN_SHRINKAGE
from latejoin_core.models.symmetric import add_products, root_of
from latejoin_core.models.whitening import Whitening
from onboarding.discovery.partition import BALANCE, DISTINCT, REFINEMENTS, gap, silhouette_widths
from onboarding.discovery.sampling import MOST_DIMENSIONS

PRIOR_SHARE = 0.25  # the weight of the first metric against the residuals of a clustering
# Of a wide table's principal axes. With as many as records, a covariance that is fitted to the pool
# makes any division of it look alike.
RECORDS_PER_DIMENSION = 4
FEATURES_PER_RECORD = 2  # with more, a pool is wide: its neighbours differ only by chance
MOST_NEW = 7  # branches tried beyond the number of known classes


def local_axes(within: np.ndarray, points: np.ndarray, neighbours: int) -> np.ndarray:
    """Takes points to coordinates in which one condition at this site is about round.

    A record's nearest neighbours are of its own condition, so their differences show how this
    site's records vary before any group is known.
    """
    whitening = Whitening.shrunk(within, WITHIN_SHRINKAGE)
    if len(within) > min(MOST_DIMENSIONS, FEATURES_PER_RECORD * len(points)):
        kept = min(MOST_DIMENSIONS, len(points) // RECORDS_PER_DIMENSION + 1)
        axes = _principal_axes(whitening, points, kept)
        return axes @ local_axes(np.eye(kept), points @ axes, neighbours)
    neighbours = min(neighbours, len(points) - 1)
    for _ in range(2 if neighbours else 0):
        whitened = points @ whitening
        nearest = np.argsort(squared_distances(whitened, whitened), axis=1)[:, 1 : neighbours + 1]
        blend = add_products(within / 2, _differences(points, nearest), 1 / (4 * nearest.size))
        whitening = Whitening.shrunk(blend, WITHIN_SHRINKAGE)
    if len(within) <= len(points):
        return whitening.matrix
    return _principal_axes(whitening, points, len(points))


def _principal_axes(whitening: Whitening, points: np.ndarray, count: int) -> np.ndarray:
    axes = np.linalg.svd((points - points.mean(axis=0)) @ whitening, full_matrices=False)[2]
    return whitening @ axes[:count].T


def _differences(points: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """Rows with the scatter of each point's differences from its nearest, and no more than points.

    That scatter is pointsᵀ L points, with L the Laplacian of the graph of neighbours.
    """
    links = np.zeros((len(points), len(points)))
    np.put_along_axis(links, nearest, 1, axis=1)
    links = links + links.T
    return root_of(np.diag(links.sum(axis=1)) - links) @ (points - points.mean(axis=0))


@dataclass(frozen=True, eq=False)
class Clustering:
    points: np.ndarray  # (records, width) in local coordinates
    labels: np.ndarray  # (records,) from 0, with none unused

    @classmethod
    def of(cls, points: np.ndarray, labels: np.ndarray) -> "Clustering":
        return cls(points, np.unique(labels, return_inverse=True)[1])

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels)

    @cached_property
    def means(self) -> np.ndarray:
        return class_means(self.points, self.labels, len(self.sizes))

    @property
    def _degrees_of_freedom(self) -> float:
        return (1 + PRIOR_SHARE) * len(self.points) - len(self.sizes)

    @cached_property
    def _whitening(self) -> Whitening:
        residuals = self.points - self.means[self.labels]
        prior = PRIOR_SHARE * len(self.points)
        return Whitening.of(residuals.T @ residuals, prior, self._degrees_of_freedom)

    @cached_property
    def log_distances(self) -> np.ndarray:
        """(records, groups), each record left out."""
        points, centres = self.points @ self._whitening, self.means @ self._whitening
        held = LeftOut(points, self.labels, centres, self.sizes, self._degrees_of_freedom)
        return mean_log_distances([held.distances])

    def log_distances_of(self, inputs: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """The same for other records, which `axes` take to local coordinates."""
        axes, centres = axes @ self._whitening, self.means @ self._whitening
        parts = [squared_distances(inputs[rows] @ axes, centres) for rows in chunks(len(inputs))]
        return mean_log_distances([np.concatenate(parts) * self.sizes / (self.sizes + 1)])

    @cached_property
    def silhouette(self) -> float:
        if len(self.sizes) == 1:
            return 0.0
        entropy = -np.log(self.sizes[self.labels] / len(self.labels)).mean()
        return float(silhouette_widths(self.log_distances, self.labels).mean() + BALANCE * entropy)

    def refined(self, given: np.ndarray, least: int) -> "Clustering":
        """Records move to their nearest group, and groups of fewer than `least` dissolve.

        A labelled record stays where it is, and the last group that holds a label is kept.
        """
        current = self
        for round_ in range(REFINEMENTS):
            sizes, labels = current.sizes, current.labels
            small = (sizes < least) & (round_ > 0)
            small[sizes.argmax()] = False
            for label in np.unique(given[given >= 0]):
                holders = np.unique(labels[given == label])
                small[holders[sizes[holders].argmax()]] &= not small[holders].all()
            nearest = np.where(small, np.inf, current.log_distances).argmin(axis=1)
            moved = np.where((given >= 0) & ~small[labels], labels, nearest)
            if not np.array_equal(moved, labels):
                current = Clustering.of(self.points, moved)
            elif round_:
                break
        return current

    def without_false_splits(self, given: np.ndarray) -> "Clustering":
        """Groups with no valley between them are joined, unless their labels differ."""
        labels, told = self.labels, given >= 0
        nearest = np.argsort(self.log_distances, axis=1)[:, :2]
        bordering = {tuple(pair) for pair in np.unique(np.sort(nearest), axis=0).tolist()}
        gaps = {
            pair: gap(self.log_distances, labels, *pair)
            for pair in combinations(range(len(self.sizes)), 2)
            if pair in bordering
            and self.sizes[list(pair)].min() > 1
            and len(np.unique(given[told & np.isin(labels, pair)])) < 2
        }
        if min(gaps.values(), default=np.inf) >= DISTINCT:
            return self
        first, second = min(gaps, key=gaps.__getitem__)
        joined = Clustering.of(self.points, np.where(labels == second, first, labels))
        return joined.without_false_splits(given)


def clusterings(
    points: np.ndarray, given: np.ndarray, known: int, least: int, fewest: int = 0
) -> list[Clustering]:
    """Cuts of Ward's tree, refined, the best first. `fewest` groups are kept apart if asked for."""
    if len(points) < 2:
        return [Clustering.of(points, np.zeros(len(points)))]
    tree, found = linkage(points, "ward"), {}
    for branches in range(max(2, known // 2, fewest), known + max(MOST_NEW, fewest) + 1):
        labels = _split_by_label(points, fcluster(tree, branches, "maxclust"), given)
        refined = Clustering.of(points, labels).refined(given, least)
        joined = refined.without_false_splits(given)
        each = joined if len(joined.sizes) >= fewest else refined
        found[np.unique(each.labels, return_index=True)[1][each.labels].tobytes()] = each
    enough = [each for each in found.values() if len(each.sizes) >= fewest]
    return sorted(enough, key=lambda each: -each.silhouette)


def _split_by_label(points: np.ndarray, branches: np.ndarray, given: np.ndarray) -> np.ndarray:
    """A branch that holds several labels is shared among them."""
    labels = branches.copy()
    for branch in np.unique(branches[given >= 0]):
        rows = np.flatnonzero(branches == branch)
        told = given[rows] >= 0
        names, own = np.unique(given[rows[told]], return_inverse=True)
        anchors = class_means(points[rows[told]], own, len(names))
        nearest = squared_distances(points[rows], anchors).argmin(axis=1)
        nearest[told] = own
        labels[rows] = labels.max() + 1 + nearest
    return labels
