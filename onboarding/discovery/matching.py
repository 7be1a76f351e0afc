"""Which known class is each group of a shifted site, if any?

With D the squared distance from a group's mean to a class's centre, once the site's offset is
taken away, the log odds of that class against a new condition are

    MATCH_ODDS − MATCH_SLOPE · log(D / D₀)

D₀ is the geometric mean of three yardsticks: the pool's typical match, the group's distance to its
next class, and the class's to its next group. Two groups are seldom one class, and a pool seldom
holds many new conditions, so groups compete for both. The offset and the typical match are
estimated along with the matches, each time from the other groups alone.
"""

import numpy as np

from latejoin_core.models.gaussian import squared_distances
from latejoin_core.models.site_variation import Comparison, common_offset
from latejoin_core.models.tuning import LARGEST_LOG_ODDS
from onboarding.discovery.partition import REFINEMENTS

MATCH_ODDS, MATCH_SLOPE = 0.8, 3.0  # chosen on real sites; docs/method.md has how
USUALLY_NEW = 1 / 3  # groups for each known class; more must each show more to count as new
SECOND_GROUP = 0.02  # the odds that a class has one more group than it has already


def match(
    pair: Comparison, pinned: np.ndarray, expected: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities and log D, each (groups, classes). A row lacks of 1 what is for a new one.

    They are the likelier of two fixed points: from no offset, and from that of the means.
    `pinned` marks the class of each group that labels have settled.
    `expected` is the log of a typical match among the established sites, each left out in turn.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import, and most pools do without

    means, centres = pair.means, pair.centres
    apart = np.sort(squared_distances(centres, centres))[:, 1:2]
    spacing = np.median(np.log(apart + 1e-9)) if apart.size else np.log(centres.shape[1])
    # A class that moves further than classes lie apart cannot be recognized anyway.
    prior = float(spacing if expected is None else min(spacing, expected))
    starts = (np.zeros(means.shape[1]), means.mean(axis=0) - centres.mean(axis=0))
    tried = [_settled(pair, pinned, prior, start) for start in starts]
    return min(tried, key=lambda each: each[1][linear_sum_assignment(each[1])].mean())


def _settled(
    pair: Comparison, pinned: np.ndarray, prior: float, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    means, centres = pair.means, pair.centres
    known = len(centres)
    logs = pair.log_distances(start)
    typical, belief = np.full(len(means), np.median(logs.min(axis=1))), None
    crowd = np.zeros(len(means))  # for each group, how many of the others are new
    for _ in range(REFINEMENTS):
        rivals = _least_other(logs)
        contenders = _least_other(logs.T).T if len(means) > 1 else rivals
        odds = MATCH_ODDS - MATCH_SLOPE * (logs - (rivals + contenders + typical[:, None]) / 3)
        odds += MATCH_SLOPE * np.log((1 + crowd) / (1 + USUALLY_NEW * known)).clip(0)[:, None]
        probabilities = marginals(odds + 2 * LARGEST_LOG_ODDS * pinned)
        # Averaging with the last round keeps two groups from swapping a class for ever.
        belief = probabilities if belief is None else (belief + probabilities) / 2
        new = 1 - belief.sum(axis=1)
        crowd = new.sum() - new
        weights, own = belief.sum(axis=1), (belief * logs).sum(axis=1)
        typical = (own.sum() - own + prior) / (weights.sum() - weights + 1)
        displacements = means - belief @ centres / np.maximum(weights, 1e-12)[:, None]
        logs = pair.log_distances(common_offset(displacements, weights)[1])
    return probabilities, logs


def _least_other(values: np.ndarray) -> np.ndarray:
    """For each cell, the least of the other cells in its row."""
    rising = np.sort(values)
    least, second = rising[:, :1], rising[:, :2].max(axis=1, keepdims=True)
    return np.where(values == least, second, least)


def marginals(log_odds: np.ndarray) -> np.ndarray:
    """Each row takes one column or none, and a column's every further row costs SECOND_GROUP.

    Belief propagation, which is exact if no two rows contend for the same two columns.
    """
    surplus = np.maximum(log_odds.max(axis=1, keepdims=True) - LARGEST_LOG_ODDS, 0)
    odds, free = np.exp(log_odds - surplus), np.ones(log_odds.shape)
    for _ in range(2 * REFINEMENTS):
        weighed = odds * free
        claims = odds / (1 + np.maximum(weighed.sum(axis=1, keepdims=True) - weighed, 0))
        logs = np.log1p(SECOND_GROUP * claims)
        unclaimed = np.exp(logs - logs.sum(axis=0))
        free = 1 / (unclaimed + (1 - unclaimed) / SECOND_GROUP)
    weighed = odds * free
    return weighed / (1 + weighed.sum(axis=1, keepdims=True))
