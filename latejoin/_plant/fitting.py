"""The plant's model: the fleet's bundle, onboarded with the answers that stand.

The labelled stretches are one pool, and the records that questions come from are a second. So an
answer to a question repeats only the second. Each machine's healthy history is added last.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from latejoin._plant import answers, records, sampling
from latejoin._plant.answers import Told
from latejoin._plant.histories import with_own_histories
from latejoin._plant.naming import healthy_name
from latejoin._plant.sampling import RecordSample, Stretches
from latejoin._plant.setup import layout_of, setup_of
from latejoin._plant.store import Database
from latejoin_core.names import label_key
from latejoin_core.preparation import NONE
from latejoin_core.storage.archive import digest
from latejoin_core.storage.bundle import Bundle
from latejoin_core.tables import Table
from latejoin_core.tables.cleaning import cleaned
from latejoin_core.tables.machines import is_running
from latejoin_core.tables.series_columns import SeriesChoices
from onboarding.joining import onboard_table
from onboarding.result import Onboarding

STRETCHES = "the labelled stretches"
QUESTIONS = "the plant's records"
_REMEMBERED = 4  # onboardings


@dataclass(frozen=True)
class Asked:
    """What onboarding made of the records that questions come from."""

    sample: RecordSample
    result: Onboarding


class Fitter:
    """It remembers its last few onboardings, which most steps would only repeat."""

    def __init__(self) -> None:
        self._results: dict[str, Onboarding] = {}

    def model(self, db: Database, fleet: Bundle, earlier: Bundle) -> Bundle:
        """`earlier` only spares work: what it has of machines' histories is not learned again."""
        told = answers.standing(db)
        stretches = sampling.labelled_stretches(db, told)
        horizons = [each.horizon for each in told if each.horizon and each.condition]
        bundle, asked = self._fitted(db, fleet, told, stretches, horizons[-1] if horizons else None)
        bundle = asked.result.bundle if asked else bundle
        return with_own_histories(db, bundle, fleet, stretches, earlier)

    def asking(self, db: Database, fleet: Bundle) -> Asked | None:
        """With all the records so far. None if every one of them lies in a labelled stretch."""
        told = answers.standing(db)
        stretches = sampling.labelled_stretches(db, told)
        return self._fitted(db, fleet, told, stretches, horizon_now(db))[1]

    def _fitted(
        self,
        db: Database,
        fleet: Bundle,
        told: Sequence[Told],
        stretches: Stretches,
        horizon: Mapping[str, float] | None,
    ) -> tuple[Bundle, Asked | None]:
        conditions = [each.condition for each in told if each.condition]
        healthy = healthy_name(fleet, setup_of(db), conditions)
        labelled = sampling.of_stretches(db, stretches)
        result = self._onboarded(db, fleet, labelled, STRETCHES, healthy)
        base = result.bundle if result else fleet
        if horizon is None:
            return base, None
        sample = sampling.to_ask_about(db, stretches, told, horizon)
        result = self._onboarded(db, base, sample, QUESTIONS, healthy)
        return base, Asked(sample, result) if result else None

    def _onboarded(
        self, db: Database, base: Bundle, sample: RecordSample, name: str, healthy: str
    ) -> Onboarding | None:
        pool = pool_of(db, sample, base, name)
        if not pool.usable.any():
            return None
        key = digest([base.digest, name, healthy, pool.values, sample.labels.tolist()])
        if (result := self._results.get(key)) is None:
            names = map(label_key, (*base.classes, *set(sample.labels[pool.usable])))
            settings = {"seed": 0, "healthy": healthy if label_key(healthy) in names else None}
            result = onboard_table(base, cleaned(pool, base.model), None, settings)
        others = [each for each in self._results.items() if each[0] != key]
        self._results = dict([*others, (key, result)][-_REMEMBERED:])
        return result


def horizon_now(db: Database) -> dict[str, float]:
    return {series.key: series.last for series in records.all_series(db)}


def pool_of(db: Database, sample: RecordSample, bundle: Bundle, name: str) -> Table:
    """It has no times, since its records are not in a row. A stopped machine's are emptied."""
    table = layout_of(db, bundle.model).table(sample.records, name)
    return replace(
        table,
        values=np.where(is_running(table)[:, None], table.values, np.nan),
        labels=sample.labels if any(sample.labels) else None,
        series=SeriesChoices(time=NONE),
    )
