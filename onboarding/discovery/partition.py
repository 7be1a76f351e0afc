"""Refining and judging one way of dividing a pool into known classes and new groups.

The metric learns from the pool: each record's residual joins the shared covariance. A record would
then pull the model toward its present label, so it is always scored with itself left out.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.linalg import solve_triangular

from latejoin_core.models.gaussian import mean_log_distances, squared_distances
from latejoin_core.models.leave_one_out import LeftOut
from latejoin_core.models.moments import class_means
from onboarding.discovery.discriminants import Discriminants

REFINEMENTS = 6  # rounds of any alternating fit; later ones move few records
LEAST_INVERSE_TEMPERATURE = 12.0  # of distance against a class's share of the pool
BALANCE = 0.25  # silhouette for a nat of the labels' entropy; without it one group always wins
GROUP_COST = 0.06  # silhouette, for each novel record, that a group near another must add
LABEL_WEIGHT = 3.0  # of a record that an engineer labelled
DISTINCT = 4.0  # deviations between groups; the halves of a bell are 2.7 apart, of a slab 3.5
ISOLATED = 7.0  # deviations from a known class, which its own outliers seldom reach
TAIL_PART = 1 / 3  # of as many records as familiar ones would put above a group's median


def silhouette_widths(log_distances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """1 − D_own / D_next for each record, bounded below so that one stray cannot dominate."""
    rows, others = np.arange(len(labels)), log_distances.copy()
    others[rows, labels] = np.inf
    return 1 - np.exp(np.minimum(log_distances[rows, labels] - others.min(axis=1), 2))


def gap(log_distances: np.ndarray, labels: np.ndarray, first: int, second: int) -> float:
    """Between two labels' records along the line that divides them, in their own deviations."""
    leanings = log_distances[:, second] - log_distances[:, first]
    one, other = leanings[labels == first], leanings[labels == second]
    return float((one.mean() - other.mean()) / np.sqrt((one.var() + other.var()) / 2 + 1e-12))


@dataclass(frozen=True, eq=False)
class Sample:
    """A pool's records and the known centres, where the federation's covariance is the identity."""

    points: np.ndarray  # (records, width), the most novel first
    ranks: np.ndarray  # (records,) each one's place by novelty in the whole pool
    weights: np.ndarray  # (records,) the pool's records that each stands for
    p_values: np.ndarray  # (records,) conformal p-values
    given: np.ndarray  # (records,) an engineer's label, or negative
    centres: np.ndarray  # (known classes, width)
    counts: np.ndarray  # (known classes,)
    degrees_of_freedom: float
    named: int  # groups that an engineer's labels opened, numbered right after the known classes
    novel: int  # about how many of the pool's records are novel
    least: int  # records in a group
    stands_out: float  # standard errors by which a group's novelty ranks must exceed chance

    @property
    def known(self) -> int:
        return len(self.centres)

    @property
    def settled(self) -> int:
        """Classes and groups that exist whatever the search finds."""
        return self.known + self.named

    @cached_property
    def nearest(self) -> np.ndarray:
        return squared_distances(self.points, self.centres).argmin(axis=1)

    @cached_property
    def whitening(self) -> np.ndarray:
        """Of the total scatter about the origin: the federation's records' and these together."""
        rows = np.vstack([self.points, self.centres * np.sqrt(self.counts)[:, None]])
        identity = np.eye(rows.shape[1])
        root = np.linalg.cholesky(rows.T @ rows + self.degrees_of_freedom * identity)
        return solve_triangular(root, identity, lower=True, check_finite=False).T

    @cached_property
    def whitened(self) -> tuple[np.ndarray, np.ndarray]:
        """The points and the known centres."""
        return self.points @ self.whitening, self.centres @ self.whitening


@dataclass(frozen=True)
class Partition:
    sample: Sample
    labels: np.ndarray  # (records,) known classes first, then groups
    discriminants: Discriminants  # under the covariance that includes the pool
    centres: np.ndarray  # of the classes and groups, in their coordinates
    log_distances: np.ndarray  # (records, classes and groups), each record left out

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(self.centres))

    @property
    def groups(self) -> int:
        return len(self.centres) - self.sample.known

    @cached_property
    def silhouette(self) -> float:
        """Like a silhouette: how much nearer records are to their own centre than to any other.

        Likelihood would do worse. It pays for splitting any group that is not Gaussian.
        """
        sample, widths = self.sample, silhouette_widths(self.log_distances, self.labels)
        width = np.average(widths, weights=np.where(sample.given < 0, 1, LABEL_WEIGHT))
        entropy = -np.log(self.sizes[self.labels] / len(widths)).mean()
        discovered = range(sample.settled, len(self.centres))
        crowded = sum(self._apart(group) < 2 * DISTINCT for group in discovered)
        cost = GROUP_COST * crowded * np.mean(sample.ranks < sample.novel)
        return float(width + BALANCE * entropy - cost)

    @cached_property
    def sound(self) -> bool:
        """Whether every discovered group stands out as novel, and apart from the other groups."""
        discovered = range(self.sample.settled, len(self.centres))
        return all(
            self.stands_out(group) and self._apart(group) >= DISTINCT for group in discovered
        )

    def _apart(self, group: int) -> float:
        """Its least separation from the groups numbered before it."""
        earlier = range(self.sample.known, group)
        return min((self._separation(other, group) for other in earlier), default=np.inf)

    def stands_out(self, group: int) -> bool:
        """A rank-sum test, and more records than a corner of the familiar classes' tail holds."""
        sample, members = self.sample, self.labels == group
        p_values, weights = sample.p_values[members], sample.weights[members]
        familiar = sample.weights[self.labels < sample.known].sum()
        beyond_null = np.median(p_values) - sample.p_values.min()
        return bool(
            (0.5 - p_values.mean()) * np.sqrt(12 * len(p_values)) >= sample.stands_out
            and weights.sum() / 2 >= TAIL_PART * familiar * beyond_null
        )

    def isolated(self, group: int) -> bool:
        """Whether empty space lies between the group and every known class."""
        present = np.flatnonzero(self.sizes[: self.sample.known] > 2)
        gaps = (gap(self.log_distances, self.labels, group, known) for known in present.tolist())
        return all(each >= ISOLATED for each in gaps)

    def _separation(self, first: int, second: int) -> float:
        """The gap counts for less if two groups lie much nearer to each other than to any known
        class, as two stages of one fault do.
        """
        width = gap(self.log_distances, self.labels, first, second)
        apart = squared_distances(self.centres[[first, second]], self.centres)
        from_known = apart[:, : self.sample.known].min(axis=1).max()
        # Bounded below, so that two tight groups stay two however far out they lie.
        return float(width * np.sqrt(np.clip(apart[0, second] / max(from_known, 1e-12), 0.2, 1)))

    def assign(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For whitened points outside the sample: a label, and the log distance to its centre."""
        distances = squared_distances(self.discriminants.coordinates(points), self.centres)
        log_distances = mean_log_distances([distances])
        labels = self._scores(log_distances).argmax(axis=1)
        return labels, log_distances[np.arange(len(labels)), labels]

    def reassigned(self) -> np.ndarray:
        """Every record moves to its best class, and a group that is too small dissolves."""
        scores, given = self._scores(self.log_distances), self.sample.given
        scores[:, self.too_small] = -np.inf
        return np.where(given < 0, scores.argmax(axis=1), given)

    @property
    def too_small(self) -> np.ndarray:
        return (self.sizes < self.sample.least) & (
            np.arange(len(self.sizes)) >= self.sample.settled
        )

    @cached_property
    def _inverse_temperature(self) -> float:
        """Gaussian records in d dimensions call for d / 2, and their log D has variance 2 / d."""
        own = self.log_distances[np.arange(len(self.labels)), self.labels]
        lower, upper = np.quantile(own, [0.16, 0.84])  # one deviation each way
        return max(LEAST_INVERSE_TEMPERATURE, float(4 / ((upper - lower) ** 2 + 1e-3)))

    def _scores(self, log_distances: np.ndarray) -> np.ndarray:
        shares = np.bincount(self.labels, self.sample.weights, len(self.centres)) + 1
        return np.log(shares) - self._inverse_temperature * log_distances


def fit(sample: Sample, labels: np.ndarray) -> Partition:
    """The moments of the federation's records and the sample's together, under these labels."""
    found = labels >= sample.settled
    labels = labels.astype(np.intp)
    labels[found] = sample.settled + np.unique(labels[found], return_inverse=True)[1]
    return _fitted(sample, labels.tobytes())


@lru_cache(maxsize=32)  # different proposals are often refined to the same labels
def _fitted(sample: Sample, packed_labels: bytes) -> Partition:
    labels = np.frombuffer(packed_labels, np.intp).copy()
    known, classes = sample.known, max(sample.settled, int(labels.max()) + 1)
    counts = np.bincount(labels, minlength=classes).astype(np.float64)
    points, known_centres = sample.whitened
    sums = class_means(points, labels, classes) * counts[:, None]
    counts[:known] += sample.counts
    sums[:known] += sample.counts[:, None] * known_centres
    means = sums / np.maximum(counts, 1)[:, None]
    degrees_of_freedom = sample.degrees_of_freedom + len(labels) - (classes - known)
    discriminants = Discriminants.of(means, counts, degrees_of_freedom)
    centres = discriminants.centres(means)
    held = LeftOut(discriminants.coordinates(points), labels, centres, counts, degrees_of_freedom)
    return Partition(sample, labels, discriminants, centres, mean_log_distances([held.distances]))


def refine(sample: Sample, labels: np.ndarray, keep_groups: bool = False) -> Partition:
    """Alternate fitting and reassigning. With `keep_groups`, stop before one would be lost."""
    partition, rounds = fit(sample, labels), 0
    while rounds < REFINEMENTS or partition.too_small.any():
        labels = partition.reassigned()
        if np.array_equal(labels, partition.labels):
            break
        following = fit(sample, labels)
        if keep_groups and (following.groups < partition.groups or following.too_small.any()):
            break
        partition, rounds = following, rounds + 1
    return partition
