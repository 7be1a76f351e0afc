"""One site's records, seen through its policy."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from flwr.clientapp.typing import Mod

from client.cells import blurred, readings_of, with_stand_ins
from client.vault import Vault
from latejoin_core.errors import InputError
from latejoin_core.models.disclosure import has_distinct
from latejoin_core.models.network import chunks
from latejoin_core.models.scaling import Scaler
from latejoin_core.names import label_key
from latejoin_core.packing import take_apart
from latejoin_core.randomness import stream
from latejoin_core.schema import Schema
from latejoin_core.session.enough_records import scaling_would_tell
from latejoin_core.session.messages import RELEASES, Introduction, Release, Request
from latejoin_core.session.terms import Terms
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

    @classmethod
    def of(cls, terms: Terms) -> "Policy":
        """A kind that is named both ways goes into secure sums alone."""
        open_kinds = {*terms.release} - {*terms.secure_release}
        return cls(
            tuple(kind for kind in RELEASES if kind in open_kinds),
            terms.min_class_records,
            tuple(kind for kind in RELEASES if kind in terms.secure_release),
            terms.secure or terms.min_class_sites > 1,  # a plain session would show the class
            terms.min_sites,
            terms.min_class_sites,
            terms.withhold_variation,
        )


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
    vault: Vault = field(default_factory=Vault)
    mods: Sequence[Mod] = ()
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
    def _describable(self) -> dict[str, np.ndarray]:
        """The rows of each class that the policy lets the site describe."""
        values, least = self.table.values, self.policy.min_class_records
        return {
            name: rows for name, rows in self._rows.items() if has_distinct(values, rows, least)
        }

    @cached_property
    def _readings(self) -> np.ndarray:
        return readings_of(self.table, self._describable.values(), self.policy.min_class_records)

    @cached_property
    def introduction(self) -> Introduction:
        counts = {name: len(rows) for name, rows in self._describable.items()}
        digest = hashlib.sha256(repr((self.table.features, counts)).encode())
        empty = np.isnan(self._readings)
        gaps = {}
        for name, rows in self._describable.items():
            own = np.ascontiguousarray(self.table.values[rows])
            own[np.isnan(own)] = np.inf  # NaN has many spellings
            digest.update(own.data)
            if columns := tuple(compress(self.table.features, empty[rows].all(axis=0))):
                gaps[name] = columns
        policy = self.policy
        return Introduction(
            self.name,
            digest.hexdigest(),
            counts,
            tuple(name for name in self._rows if name not in counts),
            policy.releases,
            policy.min_sites,
            policy.min_class_sites,
            policy.secure_only,
            policy.withholds_variation,
            gaps,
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

    def values_to_scale(self, schema: Schema) -> np.ndarray:
        """Of every class that the site may describe, whichever classes the request lists.

        Otherwise a request that lists one class would get its mean, which only `moments` releases.
        A secure sum takes the model's classes alone: one that is held back would show by
        subtraction.
        """
        modelled = self._labels(schema) >= 0
        described = np.zeros(len(self.table), dtype=bool)
        described[np.concatenate(list(self._describable.values()))] = True
        values = self._readings
        counts = np.array(list(self.introduction.records.values()))
        if schema.method.squash and scaling_would_tell(counts, values.shape[1]):
            values = values.copy()
            values[described] = blurred(values[described])
        return self._selected(values, modelled if schema.settings.secure else described, schema)

    def _labels(self, schema: Schema) -> np.ndarray:
        """(records,) places in the model's classes, and −1 for a record that takes no part."""
        if not self._describable:
            raise InputError(f"{self.name} has too few distinct records of every class.")
        places = {label_key(name): place for place, name in enumerate(schema.classes)}
        labels = np.full(len(self.table), -1)
        for name, rows in self._describable.items():
            labels[rows] = places.get(label_key(name), -1)
        return labels

    def _selected(self, values: np.ndarray, rows: np.ndarray, schema: Schema) -> np.ndarray:
        """The rows that a mask marks, in the model's features."""
        if not rows.any():
            raise InputError(f"{self.name} may describe none of the model's classes.")
        values = replace(self.table, values=values).with_features(schema.features).values
        return values if rows.all() else values[rows]

    def records(self, schema: Schema) -> SiteRecords:
        """Records of a scarce class take part in nothing.

        Were they in the feature means, subtracting the other classes' means would reveal them.
        """
        return self.memoized(EstablishedSite._records, schema)

    def _records(self, schema: Schema) -> SiteRecords:
        labels = self._labels(schema)
        used = labels >= 0
        completed = with_stand_ins(self.table, self._readings, self._describable.values())
        values = self._selected(completed, used, schema)
        scaler = schema.scaler
        if schema.settings.scaling == "site":
            scaler = scaler.refitted(self.values_to_scale(schema))
        return SiteRecords(values, labels[used], scaler, self._recordings[used])
