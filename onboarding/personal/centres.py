"""Moving class centres toward a site's own records, and which decisions that cannot change.

The rule is FedGRC's (Lin, Qi, Shi and Li, 2026): a class with shared mean b and n local records of
mean m gets the centre b + n/(n+λ)·(m − b). The shared offset s is ours. It joins the objective as

    Σ ‖z − μ‖² over records  +  λ Σ ‖μ − b − s‖² over classes  +  λκ ‖s‖²

whose minimum is linear in the offsets m − b, and so the same under every metric.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# κ: the belief that the site is not shifted at all weighs a quarter of one well-observed class.
OFFSET_RESTRAINT = 0.25
ROUNDING = 1e-9  # a lead this small could be lost to floating point


@dataclass(frozen=True)
class LocalMeans:
    """All that the rule needs to know of a site's records."""

    support: np.ndarray  # (classes,) n
    offsets: np.ndarray  # (classes, features) m − b; zero for an absent class

    def without(self, part: "LocalMeans") -> "LocalMeans":
        """The means of the records that are left when `part` of them is held out."""
        totals = self.support[:, None] * self.offsets - part.support[:, None] * part.offsets
        return self.from_totals(self.support - part.support, totals)

    @classmethod
    def from_totals(cls, support: np.ndarray, totals: np.ndarray) -> "LocalMeans":
        """`totals` are each class's sums of z − b."""
        return cls(support, totals * ((support > 0) / np.maximum(support, 1))[:, None])


def local_weights(support: np.ndarray, strength: float) -> np.ndarray:
    """n/(n+λ), and zero for an absent class even when λ is zero."""
    return np.divide(support, support + strength, out=np.zeros(len(support)), where=support > 0)


def site_offset(local: LocalMeans, strength: float) -> np.ndarray:
    """s, (features,): what the classes' offsets have in common, drawn toward zero."""
    weights = local_weights(local.support, strength)
    return weights @ local.offsets / (weights.sum() + OFFSET_RESTRAINT)


def displacements(local: LocalMeans, strength: float, shared_offset: bool) -> np.ndarray:
    """Each personalized centre less its shared one, (classes, features)."""
    common = site_offset(local, strength) if shared_offset else 0.0
    return common + local_weights(local.support, strength)[:, None] * (local.offsets - common)


def unevenness(support: np.ndarray, offsets: np.ndarray, squares: float) -> float:
    """How badly the other classes' offsets predict a class's own, over the spread within a class.

    `offsets` are whitened, and `squares` is the sum of ‖z − b‖² over all the records.
    """
    counts, own = support[support > 0], offsets[support > 0]
    if len(counts) < 2:
        return 0.0
    # The shared covariance adds one record's worth, so that single records give a spread too.
    scatter = max(squares - counts @ np.square(own).sum(axis=1), 0) + own.shape[1]
    within = scatter / (counts.sum() - len(counts) + 1)
    between = own.var(axis=0, ddof=1).sum() - within * np.mean(1 / counts)
    return float(max(between, 0) * (1 + 1 / len(counts)) / within)


def widening(support: np.ndarray, strength: float, uneven: float) -> np.ndarray:
    """(classes,) what divides each class's squared distance; 1 for the best placed centre.

    The offset misplaces a centre that few local records confirm, so the class's own records lie
    farther from it by a known factor. Dividing by all of that would let it swallow its
    neighbours, and by none would starve it: the square root lies midway on a log scale.
    """
    weights = local_weights(support, strength)
    farther = 1 + (1 - weights) ** 2 * uneven + weights**2 / np.maximum(support, 1)
    return np.sqrt(farther / farther.min())


def recovered_means(
    moved: np.ndarray, support: np.ndarray, strength: float, shared_offset: bool
) -> LocalMeans:
    """Undo `displacements`. That this can be done is why a personalized bundle is site-private."""
    present = support > 0
    mixing = displacements(LocalMeans(support, np.eye(len(support))), strength, shared_offset)
    offsets = np.zeros(moved.shape)
    offsets[present] = np.linalg.solve(mixing[np.ix_(present, present)], moved[present])
    return LocalMeans(support, offsets)


def margins(scores: np.ndarray) -> np.ndarray:
    """The winner's lead over the runner-up, (records,); infinite if there is only one class."""
    if scores.shape[1] < 2:
        return np.full(len(scores), np.inf)
    top = np.partition(scores, -2, axis=1)
    return top[:, -1] - top[:, -2]


def score_range(
    score: Callable[[np.ndarray], np.ndarray], squared_distances: np.ndarray, moved: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most that each score can become, both (records, classes).

    A centre that moves by δ changes its distance to any record by at most δ. `score` takes squared
    distances, and each class's score falls with its own. `moved` is δ for each class.
    Both arrays may have a first axis for several spaces.
    """
    distances = np.sqrt(squared_distances)
    return score((distances + moved) ** 2), score(np.maximum(distances - moved, 0) ** 2)


def certified(
    winners: np.ndarray,
    score: Callable[[np.ndarray], np.ndarray],
    squared_distances: np.ndarray,
    moved: np.ndarray,
) -> np.ndarray:
    """(records,) True where the shared margin over every rival exceeds the bound on score change.

    Such a record keeps its class whichever way the centres moved. That does not make it correct.
    """
    lowest, highest = score_range(score, squared_distances, moved)
    own = np.arange(len(winners)), winners
    highest[own] = -np.inf
    return lowest[own] - highest.max(axis=1) > ROUNDING * (1 + np.abs(lowest[own]))
