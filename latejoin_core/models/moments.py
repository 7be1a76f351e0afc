"""Class means and pooled within-class scatter: summaries that add up exactly across sites."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from latejoin_core.models.network import chunks
from latejoin_core.models.symmetric import add_products, principal_axes
from latejoin_core.packing import Array, check, check_shape


@dataclass(frozen=True)
class Moments:
    """A class with no records has a count and a mean of zero."""

    counts: Array  # (classes,)
    means: Array  # (classes, width)
    scatter: Array  # (width, width) the sum of (x − mean)(x − mean)ᵀ over all classes
    degrees_of_freedom: int  # the independent residuals in that sum

    def __post_init__(self) -> None:
        check_shape("means", self.means, None, None)
        classes, width = self.means.shape
        check_shape("counts", self.counts, classes)
        check_shape("scatter", self.scatter, width, width)
        check(self.counts.dtype.kind == "i", "the counts are not whole numbers")
        check((self.counts >= 0).all() and self.degrees_of_freedom >= 0, "a count is negative")
        check((self.scatter.diagonal() >= 0).all(), "a variance is negative")

    @property
    def covariance(self) -> np.ndarray:
        return self.scatter / max(self.degrees_of_freedom, 1)

    def keeping(self, kept: np.ndarray) -> "Moments":
        """The other classes' residuals stay in the scatter, which is shared."""
        return replace(self, counts=self.counts[kept], means=self.means[kept])

    def marginal(self, kept: np.ndarray) -> "Moments":
        """In these coordinates alone."""
        return replace(
            self, means=self.means.take(kept, axis=1), scatter=self.scatter[np.ix_(kept, kept)]
        )

    def without(self, site: "Moments") -> "Moments":
        """The moments of the other sites, given those of one that is among these."""
        counts, means, offsets = means_without(self, site)
        scatter = add_products(self.scatter - site.scatter, offsets, -1)
        np.fill_diagonal(scatter, np.maximum(scatter.diagonal(), 0))  # rounding
        return Moments(counts, means, scatter, int(counts.sum() - np.count_nonzero(counts)))

    def merging(self, source: int, target: int) -> "Moments":
        """As if the records of `source` had been labelled `target`. `source` keeps its place."""
        pair = [source, target]
        counts, means = self.counts.copy(), self.means.copy()
        counts[target] = self.counts[pair].sum()
        means[target] = self.counts[pair] @ self.means[pair] / counts[target]
        offsets = (self.means[pair] - means[target]) * np.sqrt(self.counts[pair])[:, None]
        scatter = add_products(self.scatter.copy(), offsets)
        return Moments(counts, means, scatter, self.degrees_of_freedom + 1)


@dataclass(frozen=True)
class ThinMoments:
    """Moments of far fewer records than coordinates, whose scatter is rootᵀ root.

    The root's rows are the scatter's principal axes, so they tell nothing that it does not.
    """

    counts: Array  # (classes,)
    means: Array  # (classes, width)
    root: Array  # (rank, width)

    def __post_init__(self) -> None:
        check_shape("counts", self.counts, None)
        check_shape("means", self.means, len(self.counts), None)
        check_shape("the root", self.root, None, self.means.shape[1])
        check(len(self.root) <= self.counts.sum(), "the root has more rows than there are records")

    @classmethod
    def of(cls, points: np.ndarray, labels: np.ndarray, classes: int) -> "ThinMoments":
        means = class_means(points, labels, classes)
        variances, axes = principal_axes(points - means[labels])
        root = np.ascontiguousarray((axes * np.sqrt(variances)).T)
        return cls(np.bincount(labels, minlength=classes), means, root)


def means_without(
    pooled: Moments, site: Moments | ThinMoments
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The others' counts and means, and a root of the scatter between them and the site."""
    counts = pooled.counts - site.counts
    sums = pooled.counts[:, None] * pooled.means - site.counts[:, None] * site.means
    means = sums / np.maximum(counts, 1)[:, None]
    weights = counts * site.counts / np.maximum(pooled.counts, 1)
    return counts, means, (site.means - means) * np.sqrt(weights)[:, None]


def class_means(points: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """(classes, width), zero for a class with no records."""
    sums = np.zeros((classes, points.shape[1]))
    for rows in chunks(len(points)):
        sums += (labels[rows] == np.arange(classes)[:, None]).astype(np.float64) @ points[rows]
    return sums / np.maximum(np.bincount(labels, minlength=classes), 1)[:, None]


def scatter_about(means: np.ndarray, points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    # Not `zeros`, whose pages would each fault twice: once when read, and again when written.
    scatter = np.full((points.shape[1], points.shape[1]), 0.0)
    for rows in chunks(len(points)):
        add_products(scatter, points[rows] - means[labels[rows]])
    return scatter


def class_moments(points: np.ndarray, labels: np.ndarray, classes: int) -> Moments:
    counts, means = np.bincount(labels, minlength=classes), class_means(points, labels, classes)
    degrees_of_freedom = len(labels) - int(np.count_nonzero(counts))
    return Moments(counts, means, scatter_about(means, points, labels), degrees_of_freedom)


def pool_moments(sites: Sequence[Moments]) -> Moments:
    """The moments of all the sites' records together."""
    counts = np.sum([site.counts for site in sites], axis=0)
    sums = np.sum([site.counts[:, None] * site.means for site in sites], axis=0)
    means = sums / np.maximum(counts, 1)[:, None]
    scatter = np.full(sites[0].scatter.shape, 0.0)
    for site in sites:
        offsets = (site.means - means) * np.sqrt(site.counts)[:, None]
        scatter += site.scatter
        add_products(scatter, offsets)
    return Moments(counts, means, scatter, int(counts.sum() - np.count_nonzero(counts)))


def extend_moments(known: Moments, added: Moments) -> Moments:
    """Add the classes numbered past the known ones, and every record's residual.

    The known means stay where they are, so that one site cannot pull them away from the others.
    """
    first = len(known.counts)
    offsets = (added.means[:first] - known.means) * np.sqrt(added.counts[:first])[:, None]
    return Moments(
        np.concatenate([known.counts, added.counts[first:]]),
        np.vstack([known.means, added.means[first:]]),
        add_products(known.scatter + added.scatter, offsets),
        known.degrees_of_freedom + int(added.counts.sum()) - (len(added.counts) - first),
    )
