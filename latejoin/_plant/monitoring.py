"""The plant's one way into `monitor`: records to verdicts, and verdicts to alarms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from latejoin._monitoring import monitoring
from latejoin._monitoring.episodes import HEALTHY, Rule, episodes
from latejoin._plant.records import Series, StoredRecords
from latejoin._plant.setup import Setup
from latejoin_core.storage.bundle import Bundle
from latejoin_core.tables import Table

UNFAMILIAR = monitoring.UNFAMILIAR
SILENT = "silent"
FROZEN = "frozen"
UNJUDGED = -1
VERDICT = np.dtype(
    [("condition", "<i2"), ("healthy", "?"), ("confirmed", "?"), ("severity", "<f4")]
)


@dataclass(frozen=True)
class Monitor:
    bundle: Bundle
    setup: Setup
    features: list[int]  # the places of the model's among the stored columns
    conditions: list[str]  # all that a stored verdict may name

    @property
    def look_back(self) -> int:
        return 2 * Rule.of(self.setup.alarm).memory

    def band(self, machine: str) -> np.ndarray | None:
        return None

    def judge(
        self, batch: Sequence[tuple[Series, StoredRecords, bytes]]
    ) -> list[tuple[np.ndarray, bytes]]:
        model = self.bundle.model
        table, owners = self._table([own for _, own, _ in batch])
        healthy, _ = monitoring._healthy_classes(self.bundle, None)
        judged = monitoring._judged(model, table, healthy, owners)
        codes = np.array([self.conditions.index(one) for one in (*model.classes, UNFAMILIAR)])
        verdicts = np.zeros(len(table), VERDICT)
        verdicts["condition"] = UNJUDGED
        verdicts["severity"] = np.nan
        verdicts["condition"][judged.index] = codes[judged.condition]
        verdicts["healthy"][judged.index] = judged.state == HEALTHY
        verdicts["confirmed"][judged.index] = judged.confirmed
        verdicts["severity"][judged.index] = judged.novelty
        edges = np.cumsum([len(own) for _, own, _ in batch])[:-1]
        return [(own, b"") for own in np.split(verdicts, edges)]

    def alarms(self, batch: Sequence[tuple[Series, StoredRecords, np.ndarray]]) -> list[tuple]:
        table, owners = self._table([own for _, own, _ in batch])
        verdicts = np.concatenate([own for _, _, own in batch])
        rows = np.flatnonzero(verdicts["condition"] != UNJUDGED)
        times = np.concatenate([own.times for _, own, _ in batch])[rows]
        verdicts = verdicts[rows]
        states = np.where(verdicts["healthy"], HEALTHY, verdicts["condition"])
        spells = episodes(states, owners[rows], Rule.of(self.setup.alarm))
        shown = pd.DataFrame(
            {
                "machine": np.array([series.id for series, _, _ in batch])[owners[rows]],
                "time": times,
                "condition": np.array(self.conditions)[verdicts["condition"]],
            }
        )
        judged = pd.DataFrame({"state": states, "confirmed": verdicts["confirmed"]}, rows)
        healthy, _ = monitoring._healthy_classes(self.bundle, None)
        found = monitoring._alarms(spells, judged, shown, self.bundle.model, healthy, table)
        found = found.assign(machine=found.machine.astype(int), rising=False)
        found["severity"] = verdicts["severity"][spells.end].astype(float)
        columns = (
            "machine condition start end raised records open confirmed severity rising features"
        )
        return list(found[columns.split()].itertuples(index=False, name=None))

    def _table(self, parts: Sequence[StoredRecords]) -> tuple[Table, np.ndarray]:
        whole = StoredRecords.joined(parts)
        identifiers = pd.DataFrame({"file": whole.files})
        values = whole.values(self.features)
        rows = np.arange(len(whole)) + 1
        table = Table("the plant", self.bundle.model.features, values, None, identifiers, rows)
        return table, np.repeat(np.arange(len(parts)), list(map(len, parts)))
