"""Is a new name only another word, or a slip, for one that is in use?

Words cannot settle that in every language, so the records do.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from latejoin_core.models.displacement import FEWEST_RECORDS, LEAST_SAMPLING
from latejoin_core.models.gaussian import squared_distances
from latejoin_core.models.site_variation import SAMPLING_LIMIT
from latejoin_core.names import label_key, quoted
from latejoin_core.predictor import Predictor
from latejoin_core.tables import Table
from onboarding.discovery.sampling import thinned
from onboarding.fleet.union import is_placeholder

SLIP_LEVEL = 0.01  # how often a record lies so far from its class that a slip passes for a name
CODE_LEVEL = 0.25  # likewise for names that differ only in a number, as a series of codes does


@dataclass(frozen=True)
class Layout:
    """Where each name lies: at the mean of its records in the pool, or at the model's centre."""

    model: Predictor
    pool: Table
    keys: np.ndarray  # each record's label or answer as a `label_key`, or ""

    def lookalike(self, key: str, near: list[str]) -> str:
        """Why to hold this new name back, if at all. It is spelled much like those in `near`."""
        for name in near:
            if self._may_be_a_slip(key, label_key(name)):
                return f"may be a slip for {quoted(name)}"
        known = [name for name in self.model.classes if not is_placeholder(name)]
        if reason := self.synonym(key, known):
            return reason
        if self.model.healthy and self._displaces(key, label_key(self.model.healthy)):
            healthy = quoted(self.model.healthy)
            return f"would leave no record for {healthy}, and may be another word for it"
        return ""

    def synonym(self, key: str, known: list[str]) -> str:
        """The same, going by the records alone."""
        for name in sorted(known, key=lambda name: self._apart(key, label_key(name))):
            if self._looks_like(key, label_key(name)) and self._has_shape_of(key, name):
                return f"has records that look like {quoted(name)}, and may be another word for it"
        return ""

    def _has_shape_of(self, key: str, name: str) -> bool:
        """Records can have a class's mean and still lie around it, or spread much further."""
        rows = thinned(np.flatnonzero(self.keys == key), 0)
        distances = np.square(self._points(rows) - self._places[label_key(name)]).sum(axis=1)
        if np.median(distances) > self._reach(SLIP_LEVEL):
            return False
        if not (self.model.centres and self.model.centres.units):
            return True
        said = self.model.judge(self.pool.values[rows])
        return bool(np.mean(said.classes == self.model.classes.index(name)) > 1 / 2)

    def _may_be_a_slip(self, key: str, other: str) -> bool:
        """Real codes such as IR014 and IR021 are near misses too, but their records lie apart."""
        if other not in self._places:
            return True
        is_code = re.sub(r"\d", "", key) == re.sub(r"\d", "", other)
        sampling = 1 / self._count(key) + 1 / max(self._count(other), 1)
        reach = self._reach(CODE_LEVEL if is_code else SLIP_LEVEL)
        return self._apart(key, other) <= max(sampling, 1) * reach

    def _looks_like(self, key: str, other: str) -> bool:
        sampling = 1 / self._count(key) + (1 / self._count(other) if other in self._moved else 0)
        return self._apart(key, other) <= self._by_chance(sampling)

    def _by_chance(self, sampling: float) -> float:
        """How far two means of one class may lie apart, given the sum of their 1 / records."""
        reach = self._reach(SLIP_LEVEL)
        typical = max(SAMPLING_LIMIT * self._usual, reach) * max(sampling, LEAST_SAMPLING)
        return min(typical, max(sampling, 1) * reach)

    def _displaces(self, key: str, healthy: str) -> bool:
        """At a site that differs, healthy records lie off their centre until one is labelled."""
        is_placed = healthy in self._answered or self.model.confirmed[self.model.healthy_place]
        if is_placed or healthy not in self._places:
            return False
        distances = squared_distances(self._sample, np.array([*self._places.values()]))
        counts = np.bincount(distances.argmin(axis=1), minlength=len(self._places))
        taken = dict(zip(self._places, counts, strict=True))
        nearest = min(self._centres, key=lambda other: self._apart(key, other))
        is_usual = nearest == healthy or 2 * taken[key] > len(distances)
        return bool(is_usual and taken[healthy] < FEWEST_RECORDS <= taken[key])

    def _count(self, key: str) -> int:
        return int(np.sum(self.keys == key))

    def _apart(self, key: str, other: str) -> float:
        if other not in self._places:
            return np.inf
        return float(np.square(self._places[key] - self._places[other]).sum())

    def _reach(self, level: float) -> float:
        """The squared distance within which all but that share of a class's records lie."""
        width = len(self.model.features)
        return float(self._usual * chdtri(width, level) / chdtri(width, 0.5))

    def _points(self, rows: np.ndarray) -> np.ndarray:
        metric = self.model.metric or self.model.fleet_metric
        return self.model.inputs(self.pool.values[thinned(rows, 0)]) @ metric.whitening

    @cached_property
    def _sample(self) -> np.ndarray:
        return self._points(np.arange(len(self.pool)))

    @cached_property
    def _centres(self) -> dict[str, np.ndarray]:
        centres = self.model.metric.centres if self.model.metric else ()
        return dict(zip(map(label_key, self.model.classes), centres, strict=False))

    @cached_property
    def _answered(self) -> dict[str, np.ndarray]:
        keys = sorted(set(self.keys) - {""})
        return {key: self._points(np.flatnonzero(self.keys == key)).mean(axis=0) for key in keys}

    @cached_property
    def _moved(self) -> dict[str, np.ndarray]:
        """The answers' means that no centre accounts for. A centre rests on more records."""
        return {
            key: mean
            for key, mean in self._answered.items()
            if key not in self._centres
            or np.square(mean - self._centres[key]).sum() > self._by_chance(1 / self._count(key))
        }

    @cached_property
    def _places(self) -> dict[str, np.ndarray]:
        return self._centres | self._moved

    @cached_property
    def _usual(self) -> float:
        """The squared distance of the pool's median record from the nearest of all those."""
        every = np.array([*self._centres.values(), *self._answered.values()])
        return float(np.median(squared_distances(self._sample, every).min(axis=1)))
