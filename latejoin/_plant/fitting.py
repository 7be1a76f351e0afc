"""The plant's model: the fleet's bundle, onboarded with the answers that stand.

The labelled stretches are one pool, and the records that questions come from are a second. So an
answer to a question repeats only the second. Each machine's healthy history is added last.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from latejoin._plant import answers, records, sampling
from latejoin._plant.histories import histories_of, with_own_histories
from latejoin._plant.naming import healthy_name
from latejoin._plant.sampling import RecordSample, Stretches
from latejoin._plant.setup import layout_of, setup_of
from latejoin._plant.store import Database
from latejoin_core.names import label_key
from latejoin_core.preparation import NONE
from latejoin_core.storage.bundle import Bundle
from latejoin_core.tables import Table
from latejoin_core.tables.cleaning import cleaned
from latejoin_core.tables.machines import is_running
from latejoin_core.tables.series_columns import SeriesChoices
from onboarding.joining import onboard_table
from onboarding.result import Onboarding

T = TypeVar("T")

STRETCHES = "the labelled stretches"
QUESTIONS = "the plant's records"


@dataclass(frozen=True)
class Asked:
    """What onboarding made of the records that questions come from."""

    sample: RecordSample
    result: Onboarding


@dataclass(frozen=True)
class _Lessons:
    """All that the model rests on, but for the records."""

    fleet: Bundle
    healthy: str
    told: list[answers.Told]
    stretches: Stretches
    key: tuple[object, ...]  # equal if the fleet, the stretches and their records are

    @classmethod
    def of(cls, db: Database, fleet: Bundle, without: Collection[int] = ()) -> "_Lessons":
        told = [each for each in answers.standing(db) if each.condition and each.id not in without]
        healthy = healthy_name(fleet, setup_of(db), [each.condition for each in told])
        stretches = sampling.labelled_stretches(db, told, healthy)
        spans = [(series.id, series.edition, own) for series, own in stretches.items() if own]
        return cls(fleet, healthy, told, stretches, (fleet.digest, healthy, spans))


class Fitter:
    """It remembers the last result of each stage, which most steps would only repeat."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[object, Any]] = {}

    def model(
        self, db: Database, fleet: Bundle, earlier: Bundle, without: Collection[int] = ()
    ) -> Bundle:
        """Of all answers but those whose ids are in `without`.

        `earlier` only spares work: what it has of machines' histories is not learned again.
        """
        lessons = _Lessons.of(db, fleet, without)
        horizons = [each.horizon for each in lessons.told if each.horizon]
        asked = self._asked(db, lessons, horizons[-1]) if horizons else None
        bundle = asked.result.bundle if asked else self._labelled(db, lessons)
        histories = self._once(
            "histories",
            lessons.key,
            lambda: histories_of(
                db, self._labelled(db, lessons), fleet, lessons.stretches, earlier
            ),
        )
        return with_own_histories(bundle, histories)

    def asking(self, db: Database, fleet: Bundle) -> Asked | None:
        """With all the records so far. None if every one of them lies in a labelled stretch."""
        return self._asked(db, _Lessons.of(db, fleet), horizon_now(db))

    def _labelled(self, db: Database, lessons: _Lessons) -> Bundle:
        def work() -> Bundle:
            sample = sampling.of_stretches(db, lessons.stretches)
            result = _onboarded(db, lessons.fleet, sample, STRETCHES, lessons.healthy)
            return result.bundle if result else lessons.fleet

        return self._once(STRETCHES, lessons.key, work)

    def _asked(self, db: Database, lessons: _Lessons, horizon: Mapping[str, float]) -> Asked | None:
        def work() -> Asked | None:
            sample = sampling.to_ask_about(db, lessons.stretches, lessons.told, horizon)
            result = _onboarded(db, self._labelled(db, lessons), sample, QUESTIONS, lessons.healthy)
            return Asked(sample, result) if result else None

        editions = [series.edition for series in lessons.stretches]
        answered = [each for each in lessons.told if each.tie is not None]
        return self._once(QUESTIONS, (lessons.key, editions, answered, horizon), work)

    def _once(self, stage: str, key: object, work: Callable[[], T]) -> T:
        last = self._last.get(stage)
        if last is None or last[0] != key:
            last = self._last[stage] = (key, work())
        return last[1]


def _onboarded(
    db: Database, base: Bundle, sample: RecordSample, name: str, healthy: str
) -> Onboarding | None:
    pool = pool_of(db, sample, base, name)
    if not pool.usable.any():
        return None
    names = map(label_key, (*base.classes, *set(sample.labels[pool.usable])))
    settings = {"seed": 0, "healthy": healthy if label_key(healthy) in names else None}
    return onboard_table(base, cleaned(pool, base.model), None, settings)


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
