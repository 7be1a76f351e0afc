"""A verdict on each record of a series. Each machine's memory lets it go on with later ones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from latejoin._monitoring.naming import by_vote, named
from latejoin._monitoring.repeats import Runs, repeats_in
from latejoin._monitoring.states import EMPTY, HEALTHY, HELD, REPEATED, STOPPED, UNDECIDED, Criteria
from latejoin_core.activity import doing
from latejoin_core.models.healthy_state import HealthyState
from latejoin_core.models.network import chunks
from latejoin_core.tables import Table, Timeline
from latejoin_core.tables.machines import (
    by_recording,
    is_running,
    recording_numbers,
    relative_steps,
)


@dataclass(frozen=True)
class MachineMemory:
    """All that a machine's next verdicts need of its earlier records."""

    seconds: float  # since 1970, of the last record that was judged; NaN without dates
    average: np.ndarray  # the moving average of its departures from the healthy level
    runs: Runs

    @classmethod
    def none(cls, sensors: int) -> "MachineMemory":
        return cls(np.nan, np.zeros(sensors), Runs.none(sensors))

    def to_bytes(self) -> bytes:
        sensors, runs = len(self.average), self.runs
        rows = [np.append(self.average, self.seconds), np.append(runs.last, 0)]
        table = np.vstack([*rows, runs.lengths, runs.longest, runs.changes])
        return table.reshape(-1, sensors + 1).astype("<f8").tobytes()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "MachineMemory":
        table = np.frombuffer(stored, "<f8").reshape(7, -1)
        counts = table[2:].astype(np.int64)
        runs = Runs(table[1, :-1], counts[:3], counts[3], counts[4])
        return cls(float(table[0, -1]), table[0, :-1], runs)


@dataclass(frozen=True, eq=False)
class Judged:
    """One entry for each record or recording, by machine and then by time.

    `verdicts` has the columns of `named`, `severity`, and `frozen` and `frozen_for` of `Repeats`.
    """

    line: Timeline
    values: np.ndarray
    verdicts: pd.DataFrame
    memories: dict[str, MachineMemory]


def judged(
    criteria: Criteria,
    table: Table,
    line: Timeline,
    memories: Mapping[str, MachineMemory] | None = None,
) -> Judged:
    """`memories` are by machine. If they are given, even a lone recording gets one verdict."""
    doing(f"judging {table.name}")
    recordings = recording_numbers(line, table, lone=memories is not None)
    windows = line
    line, values = by_recording(line, table, recordings)
    if recordings is None:
        said = named(criteria, values)
    else:
        said = by_vote(named(criteria, table.values[windows.records]), recordings)

    columns = {name: column.to_numpy(copy=True) for name, column in said.items()}
    columns["state"][2 * np.isnan(values).sum(axis=1) > values.shape[1]] = EMPTY
    columns["state"][~is_running(table)[line.records]] = STOPPED
    is_read = ~np.isin(columns["state"], (EMPTY, STOPPED))
    columns["novelty"][~is_read] = np.nan
    columns["severity"] = np.full(len(values), np.nan)
    columns["frozen"] = np.full(len(values), -1)
    columns["frozen_for"] = np.zeros(len(values), dtype=np.int64)

    after, clock = dict(memories or {}), _seconds(line)
    for machine, own in line.each_machine():
        memory = after.get(machine) or MachineMemory.none(values.shape[1])
        read = own.start + np.flatnonzero(is_read[own])
        moments = _moments(line, clock, read, memory)
        for part in chunks(len(read)) if len(read) else ():
            rows = read[part]
            found = {name: column[rows] for name, column in columns.items()}
            memory = _follow(criteria, machine, values[rows], moments[part], memory, found)
            for name, column in found.items():
                columns[name][rows] = column
        after[machine] = replace(memory, seconds=clock[read[-1]]) if len(read) else memory
    columns["confirmed"] &= (columns["state"] >= HEALTHY) & (columns["state"] < criteria.unfamiliar)
    return Judged(line, values, pd.DataFrame(columns), after)


def _seconds(line: Timeline) -> np.ndarray:
    if not line.has_dates:
        return np.full(len(line.records), np.nan)
    return pd.DatetimeIndex(line.times).as_unit("us").asi8 / 1e6


def _moments(
    line: Timeline, clock: np.ndarray, rows: np.ndarray, memory: MachineMemory
) -> np.ndarray:
    """The seconds since each record's predecessor, or NaN."""
    if line.elapsed is None or not line.has_dates:
        return np.full(len(rows), np.nan)
    return np.append(clock[rows[:1]] - memory.seconds, np.diff(line.elapsed[rows]))


def _follow(
    criteria: Criteria,
    machine: str,
    values: np.ndarray,
    moments: np.ndarray,
    memory: MachineMemory,
    verdicts: dict[str, np.ndarray],
) -> MachineMemory:
    """Completes the classifier's `verdicts` on some of one machine's records.

    Severity says whether a record has left the healthy state, and the classifier names it. A known
    fault counts by itself.
    """
    repeats = repeats_in(values, memory.runs, criteria.machines.longest_runs(machine))
    verdicts["frozen"], verdicts["frozen_for"] = repeats.frozen, repeats.frozen_for
    states, conditions, average = verdicts["state"], verdicts["condition"], memory.average
    if healthy := criteria.state_of(machine):
        steps = relative_steps(moments, healthy.step)
        distances, average = healthy.distances(values, steps, average)
        severities = verdicts["severity"] = np.sqrt(distances.max(axis=1))
        unmeasured = np.where(healthy.variation.measured, np.nan, values)
        is_covered = np.isnan(unmeasured).all(axis=1)
        if not is_covered.all():
            np.fmax(severities, _by_band(criteria, machine, unmeasured), out=severities)
        # The history takes the screen's place if it knows every reading, and how they go together.
        is_ample = healthy.variation.records > values.shape[1]
        is_strange = conditions == criteria.unfamiliar
        is_usual = is_covered & (states >= 0) & np.where(is_strange, is_ample, severities <= 1)
        is_usual[is_usual] = _is_nearest_healthy(criteria, healthy, values[is_usual])
        states[is_usual], conditions[is_usual] = HEALTHY, criteria.usual
        is_compared = (conditions == criteria.usual) | (states == UNDECIDED)
    else:
        severities = verdicts["severity"] = _by_band(criteria, machine, values)
        is_compared = states < 0
    has_left = is_compared & (severities > 1)
    states[has_left] = conditions[has_left] = criteria.unfamiliar

    may_be_stale = (states >= 0) & repeats.held.any(axis=1) & ~(bool(healthy) & (severities > 1))
    if len(doubted := np.flatnonzero(may_be_stale)):
        fresh = np.where(repeats.held[doubted], np.nan, values[doubted])
        is_out = (named(criteria, fresh).state >= 0) | (_by_band(criteria, machine, fresh) > 1)
        states[doubted[~is_out]] = HELD
    states[repeats.frozen == values.shape[1]] = REPEATED
    return replace(memory, average=average, runs=repeats.runs)


def _is_nearest_healthy(
    criteria: Criteria, healthy: HealthyState, values: np.ndarray
) -> np.ndarray:
    """The classifier has one healthy mean for the site, so each record is moved there from its
    machine's level. A machine that always runs a little toward a fault then does not show it.
    """
    model = criteria.model
    if not len(values):
        return np.zeros(0, dtype=bool)
    if model.metric:
        level = model.scaler.restore(model.metric.moments.means[criteria.usual])
        values = values - healthy.band.nearest_levels(values) + level
    return np.isin(model.judge(values).classes, criteria.healthy)


def _by_band(criteria: Criteria, machine: str, values: np.ndarray) -> np.ndarray:
    """The severity where there is no history: that of each record's furthest reading."""
    if not criteria.healthy:
        return np.full(len(values), np.nan)
    return criteria.band_of(machine).departures(values)
