"""One site's records, seen through its policy."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from client.vault import Vault
from latejoin_core.errors import InputError
from latejoin_core.models.disclosure import has_distinct
from latejoin_core.models.network import chunks
from latejoin_core.models.scaling import Scaler
from latejoin_core.names import label_key
from latejoin_core.packing import take_apart
from latejoin_core.randomness import stream
from latejoin_core.schema import Schema
from latejoin_core.session.messages import RELEASES, Introduction, Release, Request
from latejoin_core.session.schedule import Exchange
from latejoin_core.settings import Settings
from latejoin_core.tables import Table

T = TypeVar("T")


class RefusalError(InputError):
    """The site's policy forbids an answer. The server may hear why, but not the advice."""

    def __init__(self, reason: str, advice: str = "") -> None:
        super().__init__(f"{reason}. {advice}".strip())
        self.reason = reason


@dataclass(frozen=True)
class Policy:
    """What may leave. No request changes it."""

    releases: tuple[Release, ...] = ()
    min_class_records: int = 3
    secure_releases: tuple[Release, ...] = ()  # these go into secure sums, and nowhere else
    secure_only: bool = False  # the site takes no part in a plain session
    min_sites: int = 3  # in a secure sum
    min_class_sites: int = 1  # of those, that hold each of the site's classes
    withholds_variation: bool = False


@dataclass(frozen=True)
class SiteRecords:
    """A site's records of the model's classes, in the model's order of features."""

    values: np.ndarray  # (records, features) in their own units
    labels: np.ndarray  # (records,) places in the model's classes
    scaler: Scaler
    recordings: np.ndarray  # (records,) a number that the windows of one recording share

    @cached_property
    def windowed(self) -> bool:
        return len(np.unique(self.recordings)) < len(self.recordings)

    def inputs(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self._inputs[rows]

    @cached_property
    def _inputs(self) -> np.ndarray:
        """Scaled once. Every round reads them, so none may write to them."""
        inputs = np.empty(self.values.shape)
        for rows in chunks(len(inputs)):
            inputs[rows] = self.scaler.transform(self.values[rows])
        inputs.flags.writeable = False
        return inputs

    def rows_by_class(self) -> dict[int, np.ndarray]:
        return {
            int(label): np.flatnonzero(self.labels == label) for label in np.unique(self.labels)
        }


@dataclass(frozen=True)
class EstablishedSite:
    name: str
    table: Table
    policy: Policy
    ledger: Path | None = None
    closed: Path | None = None  # touched when the session closes, for whoever supervises the site
    away: frozenset[Exchange] = frozenset()  # a rehearsed outage
    vault: Vault = field(default_factory=Vault)
    attended: bool = False  # whether an operator reads its log

    @cached_property
    def secured(self) -> "EstablishedSite":
        """The site as it answers under masks, where it may release more."""
        allowed = {*self.policy.releases, *self.policy.secure_releases}
        releases = tuple(kind for kind in RELEASES if kind in allowed)
        return replace(self, policy=replace(self.policy, releases=releases))

    @cached_property
    def _rows(self) -> dict[str, np.ndarray]:
        """The usable rows of each class."""
        usable = np.flatnonzero(self.table.usable)
        codes, names = pd.factorize(np.asarray(self.table.labels)[usable], sort=True)
        return {str(name): usable[codes == code] for code, name in enumerate(names)}

    @cached_property
    def _recordings(self) -> np.ndarray:
        return self.table.recordings

    @cached_property
    def introduction(self) -> Introduction:
        values, least = self.table.values, self.policy.min_class_records
        counts = {
            name: len(rows)
            for name, rows in self._rows.items()
            if has_distinct(values, rows, least)
        }
        digest = hashlib.sha256(repr((self.table.features, counts)).encode())
        filled = {}  # by class: the cells in each column
        for name in counts:
            own = np.ascontiguousarray(values[self._rows[name]])
            filled[name] = len(own) - np.isnan(own).sum(axis=0)
            own[np.isnan(own)] = np.inf  # NaN has many spellings
            digest.update(own.data)
        scarce = tuple(name for name in self._rows if name not in counts)
        policy = self.policy
        terms = policy.releases, policy.min_sites, policy.min_class_sites, policy.secure_only
        sparse, columns = sum(filled.values()) < least, self.table.features
        empty = {name: tuple(compress(columns, sparse | (n == 0))) for name, n in filled.items()}
        gaps = {name: names for name, names in empty.items() if names}
        return Introduction(
            self.name, digest.hexdigest(), counts, scarce, *terms, policy.withholds_variation, gaps
        )

    @cached_property
    def _memo(self) -> dict[Callable[..., Any], tuple[object, Any]]:
        return {}

    def memoized(self, compute: Callable[..., T], *arguments: object) -> T:
        """`compute(self, *arguments)`, kept until it is asked for with other values.

        This only saves time where a process outlives a message. No answer depends on it.
        """
        facts, arrays = take_apart(arguments)
        key = facts, [(array.shape, array.tobytes()) for array in arrays.values()]
        if compute not in self._memo or self._memo[compute][0] != key:
            self._memo[compute] = key, compute(self, *arguments)
        return cast(T, self._memo[compute][1])

    def random(self, request: Request) -> np.random.Generator:
        exchange = request.exchange
        return stream(request.schema.settings.seed, self.name, exchange.phase, exchange.round)

    def held_back(self, records: SiteRecords, settings: Settings) -> np.ndarray:
        """(records,) True where `validate` keeps a record from the network's training.

        Recordings stay whole, and each class trains on as many distinct records as the policy asks.
        The releases take every record: two means over different shares would give the rest away.
        """
        held = np.zeros(len(records.labels), dtype=bool)
        if not settings.validate:
            return held
        random, least = stream(settings.seed, self.name, "validate"), self.policy.min_class_records
        for rows in records.rows_by_class().values():
            recordings = random.permutation(np.unique(records.recordings[rows]))
            count = min(max(round(settings.validate * len(recordings)), 1), len(rows) - least)
            chosen = np.isin(records.recordings[rows], recordings[:count])
            held[rows[chosen]] = has_distinct(records.values, rows[~chosen], least)
        return held

    def describable(self, schema: Schema) -> np.ndarray:
        """The raw records of every class that the policy lets the site describe."""
        values = self._values(schema)
        rows = np.sort(np.concatenate([self._rows[name] for name in self.introduction.records]))
        return values if len(rows) == len(values) else values[rows]

    def _values(self, schema: Schema) -> np.ndarray:
        """A column with too few filled cells counts as empty, for its mean is nearly a cell."""
        own, table = self.introduction, self.table
        if not own.records:
            raise InputError(f"{self.name} has too few distinct records of every class.")
        if sparse := set(table.features).intersection(*(own.gaps.get(n, ()) for n in own.records)):
            emptied = np.where(np.isin(table.features, [*sparse]), np.nan, table.values)
            table = replace(table, values=emptied)
        return table.with_features(schema.features).values

    def records(self, schema: Schema) -> SiteRecords:
        """Records of a scarce class take part in nothing.

        Were they in the feature means, subtracting the other classes' means would reveal them.
        """
        return self.memoized(EstablishedSite._records, schema)

    def _records(self, schema: Schema) -> SiteRecords:
        places = {label_key(name): place for place, name in enumerate(schema.classes)}
        labels = np.full(len(self.table), -1)
        for name in self.introduction.records:
            labels[self._rows[name]] = places.get(label_key(name), -1)
        used = labels >= 0
        if not used.any():
            raise InputError(f"{self.name} may describe none of the model's classes.")
        values = self._values(schema) if used.all() else self._values(schema)[used]
        own_scaling = schema.settings.scaling == "site"
        scaler = schema.scaler.refitted(values) if own_scaling else schema.scaler
        return SiteRecords(values, labels[used], scaler, self._recordings[used])
