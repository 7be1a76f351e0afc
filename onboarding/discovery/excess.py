"""Does a pool hold more high novelty scores than familiar records would give it?

A class opens only if it does. The federation's held-out scores are a sample too, often a small
one, so this is a two-sample test: a huge familiar pool does not pass it by being huge.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from latejoin_core.models.calibration import HeldOutScores

SIMULATIONS = 10_000  # they fix a p-value of 0.03 to within 0.002
LEAST_EXCESS = 1.5  # times the expected count; in large samples a trifle would be significant
PLAIN_SHARE = 0.5  # a record below this quantile of its class shows that the class is present
PRIOR_RECORDS = 3  # of each class, on average, that the mix of classes starts from
TAIL_SHARE, MOST_IN_TAIL = 0.2, 200  # the held-out scores from which their tail is extended
RAREST = 0.003  # of a pool; anything rarer must be shown by ranks, with no extended tail
BANDS, BUMP_SHARE = 16, 0.02  # compared with each dense one; their share of the false alarms
RESOLVED = 4  # held-out scores expected above a rank, below which ranks alone can prove nothing


@dataclass(frozen=True)
class Expectation:
    """The scores that a pool would have if all of it were familiar."""

    scores: np.ndarray  # rising
    shares: np.ndarray  # summing to 1
    records: int  # the effective number of held-out records behind them

    @classmethod
    def of(cls, held_out: HeldOutScores, factors: np.ndarray | float = 1.0) -> "Expectation":
        """`factors` reweigh the held-out scores, at a cost in effective records."""
        mass, order = factors * held_out.weights, np.argsort(held_out.scores)
        records = max(round(mass.sum() ** 2 / np.sum(mass * factors)), 1)
        return cls(held_out.scores[order], mass[order] / mass.sum(), records)

    def share_above(self, scores: np.ndarray) -> np.ndarray:
        above = np.append(np.cumsum(self.shares[::-1])[::-1], 0)
        return above[np.searchsorted(self.scores, scores)]

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        """Conformal p-values: how often a familiar record scores as high."""
        return (self.share_above(scores) * self.records + 1) / (self.records + 1)


@dataclass(frozen=True)
class Excess:
    p_value: float  # of so large an excess in a familiar pool
    rank: int  # among how many of the highest scores it is clearest


def expectation(held_out: HeldOutScores, scores: np.ndarray, nearest: np.ndarray) -> Expectation:
    """Weigh the held-out scores by the pool's own mix of classes.

    Some classes are looser than others, and a site that sees mostly those has nothing new.
    """
    classes = np.unique(held_out.classes)
    factors = np.full(len(held_out.scores), PRIOR_RECORDS * len(classes) / held_out.weights.sum())
    for label in classes:
        own = held_out.classes == label
        weights = held_out.weights[own]
        plain = np.quantile(
            held_out.scores[own], PLAIN_SHARE, weights=weights, method="inverted_cdf"
        )
        present = np.count_nonzero(scores[nearest == label] <= plain)
        factors[own] += present / weights.sum()
    return Expectation.of(held_out, factors)


def measure_excess(
    expected: Expectation, scores: np.ndarray, least: int, random: np.random.Generator
) -> Excess:
    """Compare the pool's j-th highest score with chance, for j from `least` up by doubling.

    The smallest of those p-values is itself compared with its simulated distribution, so trying
    several j does not raise the rate of false alarms.
    """
    most = max(0.7 * len(scores), least)
    ranks = np.geomspace(least, most, int(np.log2(most / least)) + 2).round().astype(int)
    rarest = max(least, round(RAREST * len(scores)))
    ranks = np.union1d(ranks, [rarest])
    highest = np.sort(scores)[::-1][ranks - 1]
    shares = expected.share_above(highest)
    large = ranks >= LEAST_EXCESS * shares * len(scores)
    observed = np.where(large, np.round(shares * expected.records), np.inf)

    # Under the null, the familiar share above each of these scores is a uniform order statistic.
    gaps = random.dirichlet(np.diff([0, *ranks, len(scores) + 1]), SIMULATIONS)
    simulated = random.multinomial(expected.records, gaps).cumsum(axis=1)[:, :-1]
    far = (ranks >= rarest) & (ranks * expected.records < RESOLVED * len(scores))
    reach, simulated_reach = _reach(
        expected, highest[far], gaps.cumsum(axis=1)[:, :-1][:, far], random
    )
    observed = np.concatenate([observed, np.where(large[far], -reach, np.inf)])
    trials = np.vstack([observed, np.hstack([simulated, -simulated_reach])])

    p_values = np.array([np.searchsorted(np.sort(each), each, side="right") for each in trials.T])
    smallest = p_values.min(axis=0)
    clearest = np.concatenate([ranks, ranks[far]])[p_values[:, 0] == smallest[0]].max()
    found = [Excess(float(np.mean(smallest <= smallest[0])) / (1 - BUMP_SHARE), int(clearest))]
    candidates = ranks[far & large]
    found += [
        Excess(_bump(expected, scores, rank) * len(candidates) / BUMP_SHARE, int(rank))
        for rank in candidates
    ]
    return min([*found, Excess(1.0, int(clearest))], key=lambda excess: excess.p_value)


def _bump(expected: Expectation, scores: np.ndarray, rank: int) -> float:
    """The chance of so dense a band of high scores above so empty a one, if the tail only thins.

    A large pool shows the shape of the familiar tail better than a small federation can.
    """
    logs = np.log(np.sort(scores).clip(1e-30))
    bottom, top = logs[-rank], logs[-1 - rank // 4]
    edges = bottom - (top - bottom) * np.arange(BANDS + 1)
    edges = edges[expected.share_above(np.exp(edges)) < TAIL_SHARE]
    if top == bottom or len(edges) < 2:
        return 1.0
    dense, sparse = rank - rank // 4 - 2, int(np.min(-np.diff(np.searchsorted(logs, edges))))
    return float(bdtr(sparse, sparse + max(dense, 0), 0.5)) * (len(edges) - 1)


def _reach(
    expected: Expectation, scores: np.ndarray, shares: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """How far into the held-out scores' tail these scores lie, and how far simulated ones do.

    Ranks cannot tell just beyond the highest held-out score from far beyond it. Here the tail is
    taken to follow a power law, with a start and exponent as uncertain as the sample leaves them.
    """
    count = int(np.clip(TAIL_SHARE * expected.records, 1, MOST_IN_TAIL))
    tail = np.cumsum(expected.shares[::-1])[::-1] <= (count + 0.5) / expected.records
    tail[-1] = True
    logs = np.log(expected.scores)
    start = logs[max(tail.argmax() - 1, 0)]
    spread = np.average(logs[tail] - start, weights=expected.shares[tail])
    starts = random.beta(count + 1, max(expected.records - count, 1), (len(shares), 1))
    spreads = random.gamma(count, 1 / count, (len(shares), 1))
    reach = (np.log(np.maximum(scores, 1e-30)) - start) / max(spread, 1e-3)
    return reach, np.log(starts / shares) / spreads


def novel_count(p_values: np.ndarray) -> int:
    """About how many records are novel. Half of the familiar ones have p > ½ (Storey, 2002)."""
    missing = len(p_values) - 2 * np.count_nonzero(p_values > 0.5)
    return int(max(missing, np.count_nonzero(p_values <= 0.05)))
