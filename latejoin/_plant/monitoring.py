"""The plant's one way into `monitor`: stored records to verdicts, and verdicts to alarms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from latejoin._monitoring.alarms import Raised, alarms_in
from latejoin._monitoring.episodes import Rule
from latejoin._monitoring.judging import MachineMemory, judged
from latejoin._monitoring.states import UNFAMILIAR, Criteria
from latejoin._plant import records
from latejoin._plant.clock import PlantClock
from latejoin._plant.records import Series, StoredRecords
from latejoin._plant.setup import ColumnLayout, clock_of, layout_of, setup_of
from latejoin._plant.store import Database, fact, set_fact
from latejoin_core.models.healthy_band import EDGE
from latejoin_core.tables import Timeline

FURTHER_WINDOW = -100  # in place of a state: a recording's verdict stands at its first window
VERDICT = np.dtype(
    [
        ("state", "<i2"),
        ("confirmed", "?"),
        ("severity", "<f4"),
        ("frozen", "<i2"),
        ("frozen_for", "<i4"),
    ]
)


@dataclass(frozen=True)
class Monitor:
    """A stored state from 0 is a place in `conditions`, so it outlives the model that gave it."""

    criteria: Criteria
    rule: Rule
    layout: ColumnLayout
    clock: PlantClock
    conditions: list[str]

    @classmethod
    def of(cls, db: Database, criteria: Criteria) -> "Monitor":
        """It writes only if the model has a class or a feature that the plant has not met."""
        known = fact(db, "conditions", [])
        conditions = list(dict.fromkeys([*known, UNFAMILIAR, *criteria.model.classes]))
        if conditions != known:
            set_fact(db, "conditions", conditions)
        rule = Rule(*setup_of(db).alarm)
        return cls(criteria, rule, layout_of(db, criteria.model), clock_of(db), conditions)

    def band(self, machine: str) -> np.ndarray | None:
        """(2, features): where each sensor reads in any healthy way of running."""
        if not self.criteria.healthy:
            return None
        band = self.criteria.band_of(machine)
        margin = EDGE * band.deviations
        return np.array([band.levels.min(axis=0) - margin, band.levels.max(axis=0) + margin])

    def judge(
        self, pieces: Mapping[Series, StoredRecords], memories: Mapping[Series, bytes]
    ) -> dict[Series, tuple[np.ndarray, bytes]]:
        """A verdict for each record, and each machine's memory after them. None is empty."""
        whole = StoredRecords.joined(list(pieces.values()))
        sizes = list(map(len, pieces.values()))
        machines = np.repeat(np.arange(len(pieces)), sizes)
        names = [series.name for series in pieces]
        elapsed = None if self.clock.kind == "order" else whole.times
        times = self.clock.column(whole.times)
        line = Timeline(np.arange(len(whole)), machines, names, times, elapsed, [])
        before = {
            series.name: MachineMemory.from_bytes(memory)
            for series, memory in memories.items()
            if memory
        }
        found = judged(self.criteria, self.layout.table(whole, "the new records"), line, before)

        verdicts = np.zeros(len(whole), VERDICT)
        verdicts[:] = (FURTHER_WINDOW, False, np.nan, -1, 0)
        for column in VERDICT.names or ():
            verdicts[column][found.line.records] = found.verdicts[column]
        verdicts["state"] = _renumbered(verdicts["state"], self._names, self.conditions)
        return {
            series: (own, found.memories[series.name].to_bytes())
            for series, own in zip(pieces, np.split(verdicts, np.cumsum(sizes)[:-1]), strict=True)
        }

    def alarms(
        self, db: Database, tails: Mapping[Series, tuple[np.ndarray, np.ndarray]]
    ) -> list[tuple[Series, np.ndarray, Raised]]:
        """A tail is some positions and their verdicts. Each alarm comes with its own positions."""
        every = list(tails)
        positions = np.concatenate([own for own, _ in tails.values()])
        machines = np.repeat(np.arange(len(every)), [len(own) for own, _ in tails.values()])
        verdicts = pd.DataFrame(np.concatenate([own for _, own in tails.values()]))
        verdicts["state"] = _renumbered(verdicts.state.to_numpy(), self.conditions, self._names)

        def values_at(rows: np.ndarray) -> np.ndarray:
            own = records.read_at(db, every[machines[rows[0]]], positions[rows])
            return own.values(self.layout.places)

        names = [series.name for series in every]
        return [
            (every[machines[one.start]], positions[[one.start, one.raised, one.end]], one)
            for one in alarms_in(self.criteria, verdicts, machines, names, values_at, self.rule)
        ]

    @cached_property
    def _names(self) -> list[str]:
        return [*self.criteria.model.classes, UNFAMILIAR]


def _renumbered(states: np.ndarray, old: Sequence[str], new: Sequence[str]) -> np.ndarray:
    """A class that is no longer there counts as unfamiliar."""
    places = np.array([new.index(name if name in new else UNFAMILIAR) for name in old])
    return np.where(states >= 0, places[np.maximum(states, 0)], states)
