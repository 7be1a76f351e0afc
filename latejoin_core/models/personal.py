"""Moving class centres toward a site's own records, as `personalize` does.

The rule is FedGRC's (Lin, Qi, Shi and Li, 2026): a class with shared mean b and n local records of
mean m gets the centre b + n/(n+λ)·(m − b). The shared offset s is ours. It joins the objective as

    Σ ‖z − μ‖² over records  +  λ Σ ‖μ − b − s‖² over classes  +  λκ ‖s‖²

whose minimum is linear in the offsets m − b, and so the same under every metric.
"""

from dataclasses import dataclass, replace

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.parts import Members
from latejoin_core.models.sightings import Visit
from latejoin_core.packing import Array, check_shape

# κ: the belief that the site is not shifted at all weighs a quarter of one well-observed class.
OFFSET_RESTRAINT = 0.25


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


@dataclass(frozen=True)
class Personal:
    """One use of `personalize`: all that its rule needs to move the centres."""

    strength: float
    shared_offset: bool
    support: Array  # (classes,) the site's records
    offsets: Array  # (classes, the spaces' widths together) from each centre to their mean
    unevenness: tuple[float, ...]  # in each space
    visit: Visit | None = None  # the same records, for when `onboard` takes over

    def check_fit(self, features: int, classes: int) -> None:
        check_shape("the offsets", self.offsets, len(self.support), None)
        if self.visit:
            self.visit.check_fit(features, classes)

    def regrouped(self, members: Members) -> "Personal":
        takes = np.array([np.isin(np.arange(len(self.support)), own) for own in members])
        support = takes @ self.support
        offsets = (takes * self.support) @ self.offsets / np.maximum(support, 1)[:, None]
        places = {old: new for new, own in enumerate(members) for old in own}
        visit = self.visit and self.visit.following(places)
        return replace(self, support=support, offsets=offsets, visit=visit)

    def fits(self, centres: Gaussians) -> bool:
        """Whether it was worked out in these spaces."""
        return self.offsets.shape[1] == sum(len(space.ridge) for space in centres.spaces)

    def moved(self, centres: Gaussians) -> Gaussians:
        """The personalized classes, under the same metrics. Those added since count as absent.

        The published rule, with no offset, widens no class.
        """
        added = len(centres.spaces[0].moments.counts) - len(self.support)
        support = np.pad(self.support, (0, added))
        local = LocalMeans(support, np.pad(self.offsets, ((0, added), (0, 0))))
        moves = by_space(centres, displacements(local, self.strength, self.shared_offset))
        spaces = []
        for space, move, uneven in zip(centres.spaces, moves, self.unevenness, strict=True):
            wider = space.widening
            if self.shared_offset:
                wider = widening(support, self.strength, uneven) * (1 if wider is None else wider)
            spaces.append(space.with_means(space.moments.means + move, widening=wider))
        return replace(centres, spaces=tuple(spaces))


def by_space(centres: Gaussians, rows: np.ndarray) -> list[np.ndarray]:
    """Rows in which the spaces stand side by side, cut into one array for each."""
    widths = [len(space.ridge) for space in centres.spaces]
    return [np.ascontiguousarray(part) for part in np.split(rows, np.cumsum(widths)[:-1], axis=1)]
