"""Which known class is each group of a shifted site, if any?

With D the squared distance from a group's mean to a class's centre, once the site's offset is
taken away, the log odds of that class against a new condition are

    MATCH_ODDS − MATCH_SLOPE · log(D / D₀) + answer odds · labels that say so

D₀ is the geometric mean of three yardsticks: the pool's typical match, the group's distance to its
next class, and the class's to its next group. Two groups are seldom one class, and a pool seldom
holds many new conditions, so groups compete for both. The offset and the typical match are
estimated along with the matches, each time from the other groups alone.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from latejoin_core.models.gaussian import squared_distances
from latejoin_core.models.site_variation import Comparison, common_offset
from onboarding.discovery.partition import REFINEMENTS

MATCH_ODDS, MATCH_SLOPE = 0.8, 3.0  # chosen on real sites; docs/method.md has how
USUALLY_NEW = 1 / 3  # groups for each known class; more must each show more to count as new
SECOND_GROUP = 0.02  # the odds that a class has one more group than it has already
WRONG_ANSWERS = 0.05  # the share of an engineer's labels that is taken to be wrong
LARGEST_LOG_ODDS = 25.0  # keeps sums of odds exact enough to subtract from


def answer_odds(labels: int) -> float:
    """The log odds that one answer gives its label, even if another group has it too."""
    return float(np.log((1 - WRONG_ANSWERS) / WRONG_ANSWERS * labels / SECOND_GROUP))


def match(pair: Comparison, votes: np.ndarray, expected: float | None) -> np.ndarray:
    """(groups, labels) probabilities. What a row lacks of 1 is for a condition with no name.

    They are the likelier of two fixed points: from no offset, and from that of the means.
    `votes` counts each group's labels: known classes first, then the new ones that have names.
    `expected` is the log of a typical match among the established sites, each left out in turn.
    """
    means, centres = pair.means, pair.centres
    apart = np.sort(squared_distances(centres, centres))[:, 1:2]
    spacing = np.median(np.log(apart + 1e-9)) if apart.size else np.log(centres.shape[1])
    # A class that moves further than classes lie apart cannot be recognized anyway.
    prior = float(spacing if expected is None else min(spacing, expected))
    starts = (np.zeros(means.shape[1]), means.mean(axis=0) - centres.mean(axis=0))
    tried = [_settled(pair, votes, prior, start) for start in starts]
    return min(tried, key=lambda each: each[1])[0]


def _settled(
    pair: Comparison, votes: np.ndarray, prior: float, start: np.ndarray
) -> tuple[np.ndarray, float]:
    """The probabilities, and the cost of the best one-to-one matching, which compares starts."""
    means, centres = pair.means, pair.centres
    known, answers = len(centres), answer_odds(votes.shape[1]) * votes
    unnamed = np.where(votes[:, known:] > 0, 0, -np.inf)  # only a label gives a group a new name
    logs = pair.log_distances(start)
    typical, belief = np.full(len(means), np.median(logs.min(axis=1))), None
    crowd = np.zeros(len(means))  # for each group, how many of the others are new
    for _ in range(REFINEMENTS):
        rivals = _least_other(logs)
        contenders = _least_other(logs.T).T if len(means) > 1 else rivals
        odds = MATCH_ODDS - MATCH_SLOPE * (logs - (rivals + contenders + typical[:, None]) / 3)
        odds += MATCH_SLOPE * np.log((1 + crowd) / (1 + USUALLY_NEW * known)).clip(0)[:, None]
        probabilities = marginals(np.hstack([odds, unnamed]) + answers)
        # Averaging with the last round keeps two groups from swapping a class for ever.
        belief = probabilities if belief is None else (belief + probabilities) / 2
        new = 1 - belief.sum(axis=1)
        crowd = new.sum() - new
        shares = belief[:, :known]
        weights, own = shares.sum(axis=1), (shares * logs).sum(axis=1)
        typical = (own.sum() - own + prior) / (weights.sum() - weights + 1)
        displacements = means - shares @ centres / np.maximum(weights, 1e-12)[:, None]
        logs = pair.log_distances(common_offset(displacements, weights)[1])
    return probabilities, float(logs[linear_sum_assignment(logs)].mean())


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
