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
    score: Callable[[np.ndarray], np.ndarray], squared_distances: np.ndarray, moved: np.ndarray
) -> np.ndarray:
    """(records,) True where the shared margin over every rival exceeds the bound on score change.

    Such a record keeps its class whichever way the centres moved. That does not make it correct.
    """
    scores = score(squared_distances)
    winners = np.arange(len(scores)), scores.argmax(axis=1)
    lowest, highest = score_range(score, squared_distances, moved)
    highest[winners] = -np.inf
    return lowest[winners] - highest.max(axis=1) > ROUNDING * (1 + np.abs(lowest[winners]))
