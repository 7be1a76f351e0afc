"""Which late classes of different sites are one condition.

A pair's distance is the squared Mahalanobis distance between its means, over what two samples of
one condition would show. At sites that are alike only sampling parts them, which is Hotelling's
T² over its mean. At sites that differ, a condition also lies elsewhere at each, by about as much
as the federation's own classes were seen to.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import chdtri

from latejoin_core.models.expectations import fresh_distance, site_metric
from latejoin_core.models.site_variation import DIFFERENCE_LEVEL, SAMPLING_LIMIT
from latejoin_core.storage.pooling import pooled_centres
from latejoin_core.storage.provenance import ClassSummary, PoolSummary, Provenance
from onboarding.fleet.union import Link, components
from onboarding.geometry import geometry_of

# Across sites one condition and two overlap. This joins most of the first and few of the second.
SITE_LIMIT = 1.25
# A name is evidence too, so two namesakes are doubted only this many times further out.
NAMESAKE_ALLOWANCE = 2.0


@dataclass(frozen=True)
class Resemblance:
    first: str  # a key of each class
    second: str
    records: tuple[int, int]
    distance: float | None  # None without moments
    limit: float | None
    namesakes: bool  # they are joined by their names, whatever the distance

    @property
    def excess(self) -> float:
        return np.inf if self.distance is None or self.limit is None else self.distance / self.limit


@dataclass(frozen=True)
class _ClassRecords:
    """The records of one class, from one pool or several."""

    keys: frozenset[str]
    parts: tuple[tuple[PoolSummary, ClassSummary], ...]

    @cached_property
    def key(self) -> str:
        return min(summary.key for _, summary in self.parts)

    @cached_property
    def counts(self) -> list[int]:
        return [summary.count for _, summary in self.parts]

    @cached_property
    def mean(self) -> np.ndarray:
        return np.average([summary.means[0] for _, summary in self.parts], 0, self.counts)

    def sampling(self, usual: float) -> float:
        """The variance of that mean, in units of `usual`, which is that of a known class's record.

        Blurring adds the average of that and the class's own.
        """
        total = 0.0
        for pool, summary in self.parts:
            own = max(summary.variance / usual, 1)
            total += summary.count * (own + (own + 1) / 2 if pool.shared else own)
        return total / sum(self.counts) ** 2

    @cached_property
    def displacement(self) -> float:
        return float(np.average([pool.displacement for pool, _ in self.parts], 0, self.counts))

    def was_told_from(self, other: "_ClassRecords") -> bool:
        """Whether some site had both before it, and kept them apart."""
        return any(
            other.keys.intersection([*pool.known, *(summary.key for summary in pool.classes)])
            for pool, summary in self.parts
            if summary.key not in pool.known
        )


def compared(sources: Provenance) -> list[Resemblance]:
    """Each pair of classes that no site has seen together, and of namesakes: the closest first.

    `sources` have been joined by name alone.
    """
    late = sources.members[sources.federated :]
    pairs = [(*pair, False) for pair in combinations(_samples(sources, late), 2)]
    for keys in late:
        verdicts = [(key, sources.namings[key].joined_to or key) for key in keys]
        namesakes = _samples(sources, components(keys, verdicts, set()))
        pairs += [(*pair, True) for pair in combinations(namesakes, 2)]
    measure = _Measure(sources) if pairs and geometry_of(sources.origin).spaces else None
    comparisons = []
    for first, second, named in pairs:
        if named or not (first.was_told_from(second) or second.was_told_from(first)):
            distance, limit = measure.between(first, second) if measure else (None, None)
            limit = limit and limit * (NAMESAKE_ALLOWANCE if named else 1)
            records = sum(first.counts), sum(second.counts)
            comparisons.append(Resemblance(first.key, second.key, records, distance, limit, named))
    return sorted(comparisons, key=lambda each: (each.excess, each.first, each.second))


def links_between_alike(
    sources: Provenance, comparisons: Sequence[Resemblance]
) -> tuple[Link, ...]:
    """Closest first, and only where most pairs across two groups are alike and none is known to
    differ: a class that lies between two others must not chain them together.
    """
    places = sources.places
    excess = {
        frozenset((places[each.first], places[each.second])): each.excess for each in comparisons
    }
    groups, links = {place: {place} for place in places.values()}, []
    for each in comparisons:
        first, second = groups[places[each.first]], groups[places[each.second]]
        across = [excess.get(frozenset((a, b)), np.inf) for a in first for b in second]
        if first != second and each.excess <= 1 and np.mean(across) <= 1:
            groups |= dict.fromkeys(first | second, first | second)
            links.append((each.first, each.second))
    return tuple(sorted(links))


def _samples(
    sources: Provenance, classes: Sequence[Sequence[str] | set[str]]
) -> list[_ClassRecords]:
    parts = [(pool, summary) for pool in sources.pools for summary in pool.classes]
    samples = [
        _ClassRecords(frozenset(keys), tuple(part for part in parts if part[1].key in keys))
        for keys in classes
    ]
    return [sample for sample in samples if sample.parts]


def chance_limit(width: int) -> float:
    """The most that two samples of one condition lie apart, in times their expected distance."""
    # With under 16 features, chance alone would often pass SAMPLING_LIMIT.
    return max(SAMPLING_LIMIT, float(chdtri(width, DIFFERENCE_LEVEL)) / width)


class _Measure:
    def __init__(self, sources: Provenance) -> None:
        # Every class apart, so that the metric does not depend on which are taken to be one.
        keys = dict.fromkeys([*sources.origin_keys, *sources.places])
        centres = pooled_centres(replace(sources, members=tuple((key,) for key in keys)))
        assert centres is not None
        self._within = centres.spaces[0].whitening
        self._sampling = fresh_distance(centres.spaces[0])
        self._usual = fresh_distance(sources.origin.fleet_metric)
        self._limit = chance_limit(self._within.width)
        self._across, self._sampling_across, _ = site_metric(sources.origin.parts)

    def between(self, first: _ClassRecords, second: _ClassRecords) -> tuple[float, float]:
        """The distance and its limit, by whichever account brings the two closer."""
        difference = first.mean - second.mean
        share = first.sampling(self._usual) + second.sampling(self._usual)
        accounts = [(self._within, self._sampling * share, self._limit)]
        if displacement := first.displacement + second.displacement:
            accounts.append(
                (self._across, self._sampling_across * share + displacement, SITE_LIMIT)
            )
        found = [
            (float(np.square(difference @ whitening).sum()) / expected, limit)
            for whitening, expected, limit in accounts
        ]
        return min(found, key=lambda pair: pair[0] / pair[1])
