"""Taking a table's records into the plant, each of them once."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from latejoin._plant import overlap, records
from latejoin._plant.clock import PlantClock
from latejoin._plant.records import Series, StoredRecords
from latejoin._plant.setup import clock_of, column_places, keep
from latejoin._plant.store import Database
from latejoin_core.errors import InputError
from latejoin_core.names import counted, feature_key, listing, printable
from latejoin_core.parsing.numbers import read_numbers
from latejoin_core.parsing.times import DAY
from latejoin_core.recordings.recipe import are_recorded
from latejoin_core.tables import Table, Timeline
from latejoin_core.tables.chronology import usual_step
from latejoin_core.tables.timeline import other_columns

MAX_MACHINES = 10_000
_HOUR = 3_600  # the most that the end of summer time sets a clock back
_RESET = 5 * 366 * 86_400  # seconds before a machine's first record: no history, but a reset clock
_KINDS = {"dates": "dates", "numbers": "numbers for times", "order": "no times"}


@dataclass
class Intake:
    """What some tables have changed."""

    changed: dict[int, int] = field(default_factory=dict)  # by series: its first changed position
    counts: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)


def take_in(db: Database, table: Table, line: Timeline, step: int, intake: Intake) -> None:
    clock = _agreed_clock(db, table, line)
    _check_machines(db, table, line)
    features = column_places(db, list(table.features))
    readings = _readings(db, table, features)
    files = np.full(len(table), "", object)
    if "file" in table.identifiers and are_recorded((*table.features, *table.unused)):
        files = table.identifiers["file"].to_numpy(object)
    times = np.zeros(len(line.records)) if line.elapsed is None else clock.numbers(line.times)

    before = intake.counts.copy()
    if (now := clock.now()) is not None:
        intake.counts["ahead"] += int(np.sum(times > now + DAY))  # no zone is further ahead
    for name, own in line.each_machine():
        rows = line.records[own]
        new = StoredRecords(times[own], np.full(len(rows), step), files[rows], readings[rows])
        series = records.series_named(db, name)
        placing = _Placing(db, series, clock, features, intake)
        placing.add(new, is_averaged=table.preparation.every is not None)
    notes = _notes(intake.counts - before, clock)
    intake.warnings += [*table.warnings, *line.warnings]
    intake.warnings += [f"{printable(table.name)}: {note}" for note in notes]


def _readings(db: Database, table: Table, features: list[int]) -> np.ndarray:
    """Of the model's features and of the table's other numbers, as the plant stores them."""
    columns = other_columns(table)
    names = [*table.unused, *filter(None, [table.preparation.running_column])]
    names = [name for name in names if feature_key(name) in columns]
    places = column_places(db, names)
    readings = np.full((len(table), max(features + places) + 1), np.nan)
    readings[:, features] = table.values
    for place, name in zip(places, names, strict=True):
        column = columns[feature_key(name)]
        is_number = column.dtype.kind in "biuf"
        readings[:, place] = (
            column.to_numpy(float, na_value=np.nan)
            if is_number
            else read_numbers(column).likeliest()
        )
    return readings


def _agreed_clock(db: Database, table: Table, line: Timeline) -> PlantClock:
    own = PlantClock() if line.elapsed is None else PlantClock.of(line.times, table.series.dates)
    if records.all_series(db):
        plant = clock_of(db)
        if own.kind != plant.kind:
            raise InputError(
                f"{printable(table.name)} has {_KINDS[own.kind]}, but the plant's records have "
                f"{_KINDS[plant.kind]}. Export it as the others were, or give --time. If the "
                "earlier ones were read wrongly, take them out with `plant undo --step`."
            )
        both_zoned = own.zone is not None and plant.zone is not None
        own = replace(plant, zone=own.zone) if both_zoned else plant
    keep(db, own)
    return own


def _check_machines(db: Database, table: Table, line: Timeline) -> None:
    known = [series.name for series in records.all_series(db)]
    if len({*known, *line.names}) > MAX_MACHINES:
        raise InputError(
            f"{printable(table.name)} would take the plant past its limit of {MAX_MACHINES:,} "
            "machines. Check that --by names the column of machines."
        )
    if known and ("" in known) != ("" in line.names):
        named = listing(line.names if "" in known else known, 3)
        raise InputError(
            f"{printable(table.name)} and the plant's records differ: only one names machines "
            f"({named}). Give every table that column, and name it with --by at `plant init`."
        )


def _notes(counts: Counter[str], clock: PlantClock) -> list[str]:
    notes = {
        "late": "older than their machine's newest, and took their place by time.",
        "clashing": "at the time of an earlier one, with other readings. Both count. If they are "
        "another machine's, make a new plant, and name that column with --by.",
        "ahead": "with a time in the future. If a clock was wrong, undo this step with --step, or "
        "the other machines will seem silent.",
        "displaced": f"stamped by a clock that {'was reset' if clock.has_dates else 'began again'}"
        ". They were given the times that follow their machine's last record.",
    }
    return [
        f"{counted(counts[name], 'record')} came {note}"
        for name, note in notes.items()
        if counts[name]
    ]


@dataclass
class _Placing:
    """Puts one machine's new records among its stored ones."""

    db: Database
    series: Series
    clock: PlantClock
    features: list[int]
    intake: Intake

    def add(self, new: StoredRecords, is_averaged: bool) -> None:
        if self.clock.kind == "order":
            self._append(new)
            return
        is_displaced = self._displaced(new)
        edges = np.flatnonzero(np.diff(is_displaced)) + 1
        for own in np.split(np.arange(len(new)), edges):
            part = new[own[0] : own[-1] + 1]
            if is_displaced[own[0]]:
                self.intake.counts["displaced"] += self._append(part)
            else:
                self._insert(part, is_averaged)

    def _displaced(self, new: StoredRecords) -> np.ndarray:
        """Marks the records whose times say nothing of their place, since the clock was reset."""
        latest = np.maximum.accumulate(new.times)
        is_behind = new.times < latest - (_HOUR if self.clock.has_dates else 0)
        if not self.series.records:
            return is_behind
        if self.clock.has_dates:
            return is_behind | (new.times < self.series.first - _RESET)
        return is_behind | self._begins_again(new[~is_behind])

    def _begins_again(self, new: StoredRecords) -> bool:
        """Times such as the seconds of a run begin where the first table's did."""
        if new.times[0] > self.series.first or new.times[-1] < self.series.first:
            return False
        stored = records.read(self.db, self.series, range(min(len(new), self.series.records)))
        is_timed_alike = overlap.by_time(new.times, stored.times) != overlap.NEW
        is_new = self._matches(new, stored) == overlap.NEW
        return bool(2 * np.sum(is_timed_alike & is_new) > is_timed_alike.sum())

    def _matches(self, new: StoredRecords, stored: StoredRecords) -> np.ndarray:
        return overlap.by_time_and_readings(
            new.times, new.values(self.features), stored.times, stored.values(self.features)
        )

    def _append(self, new: StoredRecords) -> int:
        """After the last record, a usual step apart. Returns how many were no repeats."""
        stored = records.read(self.db, self.series, range(self.series.records))
        if len(stored):
            sequences = (overlap.hashes(each.values(self.features)) for each in (new, stored))
            is_new = overlap.by_sequence(*sequences) == overlap.NEW
            self.intake.counts["repeated"] += int(np.sum(~is_new))
            new = new[is_new]
        if not len(new):
            return 0
        turns = new.recordings + 1
        interval = self.series.interval or usual_step(new.times) or 1
        last = self.series.last if self.series.records else 0
        self.intake.counts["added"] += len(new)
        self._write(self.series.records, replace(new, times=last + turns * interval))
        return len(new)

    def _insert(self, new: StoredRecords, is_averaged: bool) -> None:
        counts = self.intake.counts
        if (np.diff(new.times) < 0).any():
            new = new[np.argsort(new.times, stable=True)]
        is_copy = overlap.repeated_within(new.times, new.values(self.features))
        counts["repeated"] += int(is_copy.sum())
        new = new[~is_copy] if is_copy.any() else new
        if not self.series.records or new.times[0] > self.series.last:
            counts["added"] += len(new)
            self._write(self.series.records, new)
            return

        start = records.position(self.db, self.series, new.times[0])
        stored = records.read(self.db, self.series, range(start, self.series.records))
        same_time = overlap.by_time(new.times, stored.times)
        places = same_time if is_averaged else self._matches(new, stored)
        is_new = places == overlap.NEW
        counts["added"] += int(is_new.sum())
        counts["repeated"] += int(np.sum(~is_new))
        counts["clashing"] += int(np.sum(is_new & (same_time != overlap.NEW)))
        counts["late"] += int(
            np.sum(is_new & (same_time == overlap.NEW) & (new.times < self.series.last))
        )

        stored, completed = _completed(stored, new[~is_new], places[~is_new], is_averaged)
        inserted = np.searchsorted(stored.times, new.times[is_new], "right")
        if len(changes := np.append(completed, inserted)):
            both = StoredRecords.joined([stored, new[is_new]])
            first = int(changes.min())
            self._write(start + first, both[np.argsort(both.times, stable=True)[first:]])

    def _write(self, start: int, new: StoredRecords) -> None:
        self.series = records.write(self.db, self.series, start, new)
        changed = self.intake.changed
        changed[self.series.id] = min(start, changed.get(self.series.id, start))


def _completed(
    stored: StoredRecords, repeats: StoredRecords, places: np.ndarray, is_averaged: bool
) -> tuple[StoredRecords, np.ndarray]:
    """With the empty cells that the repeats fill, and the positions that changed.

    The last average of an export may be of a part of its step, so the next export's replaces it.
    """
    readings = records.widened(stored.readings, repeats.readings.shape[1]).copy()
    old = readings[places]
    new = records.widened(repeats.readings, readings.shape[1])
    is_open = np.isnan(old) | (is_averaged & (places == len(stored) - 1))[:, None]
    is_filled = is_open & ~np.isnan(new) & (old != new)
    readings[places] = np.where(is_filled, new, old)
    return replace(stored, readings=readings), places[is_filled.any(axis=1)]


def take_out(db: Database, step: int) -> dict[int, int]:
    """Remove the records that a step brought. Gives each changed series' first changed position."""
    changed = {}
    for series in records.all_series(db):
        rows = db.execute("SELECT steps FROM blocks WHERE machine = ? ORDER BY number", [series.id])
        steps = np.frombuffer(b"".join(own for (own,) in rows), "<u4")
        if (steps == step).any():
            start = changed[series.id] = int(np.argmax(steps == step))
            later = records.read(db, series, range(start, series.records))
            records.write(db, series, start, later[later.steps != step])
    return changed
