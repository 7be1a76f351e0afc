"""The records that a rehearsal's models are judged on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.evaluation.scoring import in_spelling_of
from latejoin_core.models.disclosure import has_distinct
from latejoin_core.randomness import stream
from latejoin_core.session.federation import Federation
from latejoin_core.session.terms import simulated_terms
from latejoin_core.storage.bundle import Bundle, predictions
from latejoin_core.tables import Table

HELD_BACK_SHARE = 0.2


@dataclass(frozen=True)
class Judges:
    tests: Sequence[Table]
    by_site: Mapping[str, Table]  # what was held back there, or else the site's whole table

    @property
    def records(self) -> int:
        return sum(map(len, self.tests))

    def accuracy(self, bundle: Bundle) -> float:
        return _accuracy(bundle, self.tests)

    def accuracy_at(self, bundle: Bundle, sites: Collection[str]) -> float:
        return _accuracy(bundle, [self.by_site[site] for site in sites])


def _accuracy(bundle: Bundle, tables: Sequence[Table]) -> float:
    """A record of a class that the model has lost counts as wrong."""
    right = [
        predictions(bundle.model, table.with_features(bundle.features)).prediction.to_numpy(object)
        == in_spelling_of(bundle.classes, table.labels)
        for table in tables
        if len(table) and table.labels is not None
    ]
    return float(np.concatenate(right).mean()) if right else np.nan


def with_judges(federation: Federation, test: Table | None) -> tuple[Federation, Judges]:
    """Without a test table, each site holds some of its records back."""
    if test is not None:
        return federation, Judges([test], federation.tables)
    kept, held = {}, {}
    for name, table in federation.tables.items():
        least = simulated_terms(federation.settings, name).min_class_records
        chosen = _held_back(table, least, stream(federation.settings.seed, name, "rehearsal"))
        kept[name] = table.take(~chosen)
        held[name] = table.take(chosen)
    judges = Judges(list(held.values()), held)
    if not judges.records:
        raise InputError("The sites have too few records to hold any back. Give a table as --test.")
    return replace(federation, tables=kept), judges


def _held_back(table: Table, least: int, random: np.random.Generator) -> np.ndarray:
    """Recordings stay whole, and each class keeps the `least` records that its site needs."""
    assert table.labels is not None
    held = np.zeros(len(table), dtype=bool)
    recordings = table.recordings
    for label in np.unique(table.labels):
        rows = np.flatnonzero(table.labels == label)
        own = random.permutation(np.unique(recordings[rows]))
        chosen = np.isin(recordings[rows], own[: max(round(HELD_BACK_SHARE * len(own)), 1)])
        held[rows[chosen]] = has_distinct(table.values, rows[~chosen], least)
    return held
