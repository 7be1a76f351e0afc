"""The plant's model: the fleet's bundle, onboarded with the answers that stand.

The labelled stretches are one pool, and the records that questions come from are a second. So an
answer to a question repeats only the second.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from latejoin._plant import answers, records, sampling
from latejoin._plant.answers import Told
from latejoin._plant.naming import healthy_name
from latejoin._plant.sampling import RecordSample
from latejoin._plant.setup import clock_of, column_places, setup_of
from latejoin._plant.store import Database
from latejoin_core.names import label_key
from latejoin_core.storage.archive import digest
from latejoin_core.storage.bundle import Bundle
from latejoin_core.tables import Table
from latejoin_core.tables.cleaning import cleaned
from latejoin_core.tables.series_columns import SeriesChoices
from onboarding.joining import onboard_table
from onboarding.result import Onboarding

STRETCHES = "the labelled stretches"
QUESTIONS = "the plant's records"


@dataclass(frozen=True)
class Asked:
    """What onboarding made of the records that questions come from."""

    sample: RecordSample
    result: Onboarding
    horizon: Mapping[str, float]


class Fitter:
    """It remembers its last few onboardings, which most steps would only repeat."""

    def __init__(self) -> None:
        self._results: dict[str, Onboarding] = {}

    def model(self, db: Database, fleet: Bundle) -> Bundle:
        told = answers.standing(db)
        horizons = [each.horizon for each in told if each.horizon and each.condition]
        base, asked = self._fitted(db, fleet, told, horizons[-1] if horizons else None)
        return asked.result.bundle if asked else base

    def asking(self, db: Database, fleet: Bundle) -> Asked | None:
        """With all the records so far. None if every one of them lies in a labelled stretch."""
        return self._fitted(db, fleet, answers.standing(db), horizon_now(db))[1]

    def _fitted(
        self, db: Database, fleet: Bundle, told: Sequence[Told], horizon: Mapping[str, float] | None
    ) -> tuple[Bundle, Asked | None]:
        conditions = [each.condition for each in told if each.condition]
        healthy = healthy_name(fleet, setup_of(db), conditions)
        stretches = sampling.labelled_stretches(db, told)
        labelled = sampling.of_stretches(db, stretches, healthy, len(fleet.features))
        result = self._onboarded(db, fleet, labelled, STRETCHES, healthy)
        base = result.bundle if result else fleet
        if horizon is None:
            return base, None
        sample = sampling.to_ask_about(db, stretches, told, horizon)
        result = self._onboarded(db, base, sample, QUESTIONS, healthy)
        return base, Asked(sample, result, horizon) if result else None

    def _onboarded(
        self, db: Database, base: Bundle, sample: RecordSample, name: str, healthy: str
    ) -> Onboarding | None:
        pool = table_of(db, sample, base, name)
        if not pool.usable.any():
            return None
        key = digest([base.digest, name, healthy, pool.values, sample.records.times])
        key += digest([sample.labels.tolist(), sample.machines.tolist()])
        if (result := self._results.get(key)) is None:
            names = map(label_key, (*base.classes, *set(sample.labels[pool.usable])))
            settings = {"seed": 0, "healthy": healthy if label_key(healthy) in names else None}
            result = onboard_table(base, cleaned(pool, base.model), None, settings)
        others = [each for each in self._results.items() if each[0] != key]
        self._results = dict([*others[-3:], (key, result)])
        return result


def horizon_now(db: Database) -> dict[str, float]:
    return {series.key: series.last for series in records.all_series(db)}


def table_of(db: Database, sample: RecordSample, bundle: Bundle, name: str) -> Table:
    own = sample.records
    identifiers = pd.DataFrame({"time": clock_of(db).column(own.times)})
    is_named = any(sample.machines)
    if is_named:
        identifiers["machine"] = sample.machines
    if any(own.files):
        identifiers["file"] = sample.machines + "/" + own.files
    table = Table(
        name,
        bundle.model.features,
        own.values(column_places(db, bundle.features)),
        sample.labels if any(sample.labels) else None,
        identifiers,
        np.arange(len(sample)) + 1,
    )
    series = SeriesChoices("time", "machine" if is_named else None)
    return replace(table, preparation=bundle.model.preparation, series=series)
