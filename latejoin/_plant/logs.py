"""A maintenance log: a start, an end, a condition and a machine on each row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from latejoin._plant import records
from latejoin._plant.answers import Told
from latejoin._plant.clock import PlantClock
from latejoin._plant.records import Series
from latejoin._plant.setup import clock_of, setup_of
from latejoin._plant.store import Database
from latejoin_core.errors import InputError
from latejoin_core.names import feature_key, label_key, listing, printable, quoted, row_listing
from latejoin_core.parsing.cells import as_text
from latejoin_core.parsing.stamps import ORDERS
from latejoin_core.parsing.times import DAY, read_times
from latejoin_core.tables import Table, TableSource, read_table
from latejoin_core.tables.choices import chosen
from onboarding.review.answers import CANNOT_TELL

MAX_ROWS = 100_000
_TICK = 1e-6  # seconds


def read_log(db: Database, source: TableSource, healthy: str) -> tuple[list[Told], list[str]]:
    """Its rows as answers, and any warnings."""
    table = read_table(source, features=(), blank_labels=True)
    name = printable(table.name)
    if len(table) > MAX_ROWS:
        raise InputError(f"{name} has more than {MAX_ROWS:,} rows, the limit for a log. Split it.")
    if not (every := records.all_series(db)):
        raise InputError("The plant has no records to label yet. Add them first.")
    columns = {
        feature_key(str(title)): np.array([cell.strip() for cell in as_text(cells).to_pylist()])
        for title, cells in table.identifiers.items()
    }
    if missing := [title for title in ("start", "end", "condition") if title not in columns]:
        raise InputError(
            f"{name} has no column {listing(missing)}. A log has the columns start, end, condition "
            f"and, if needed, machine. This one has {listing(table.identifiers, 12)}."
        )
    by = feature_key(setup_of(db).by or "")
    machines = columns.get("machine", columns.get(by, np.full(len(table), "")))
    conditions = columns["condition"]
    is_told = np.array(
        [one != "" and not CANNOT_TELL.fullmatch(label_key(one)) for one in conditions]
    )
    if not is_told.any():
        raise InputError(f"{name} names no condition. Fill in that column.")
    warnings = list(table.warnings)
    if not is_told.all():
        warnings.append(f"{name}: left out for naming no condition: {_rows(table, ~is_told)}.")
    table = table.take(is_told)
    starts, ends = _stretches(db, table, columns["start"][is_told], columns["end"][is_told], every)
    if (is_open := np.isnan(ends)).any():
        ends[is_open] = np.maximum(max(series.last for series in every), starts[is_open])
        warnings.append(f"{name}: taken to last until the newest record: {_rows(table, is_open)}.")
    told = [
        Told(_machine(str(machine), every), start, end, str(condition), logged=str(condition))
        for machine, start, end, condition in zip(
            machines[is_told], starts.tolist(), ends.tolist(), conditions[is_told], strict=True
        )
    ]
    is_fault = np.array([label_key(each.condition) != label_key(healthy) for each in told])
    is_of_all = np.array([each.machine is None for each in told])
    if len(every) > 1 and (is_fault & is_of_all).any():
        raise InputError(
            f"{name} names no machine in {_rows(table, is_fault & is_of_all)}. Only "
            f"{quoted(healthy)} may hold for all of them at once. Name it in a column `machine`."
        )
    known = {series.key for series in every}
    if strangers := sorted(
        {e.machine for e in told if e.machine and label_key(e.machine) not in known}
    ):
        warnings.append(
            f"{name}: the plant has no records of {listing(strangers)}. Its machines are "
            f"{listing(series.name for series in every)}."
        )
    return told, warnings


def typed_stretch(db: Database, start: str, end: str) -> tuple[float, float]:
    """Two times that a person typed, read as a row of a log is."""
    if not (start.strip() and end.strip()):
        raise InputError("Give both the start and the end of the stretch.")
    if not (every := records.all_series(db)):
        raise InputError("The plant has no records to label yet. Add them first.")
    table = Table(
        "The stretch", (), np.empty((1, 0)), None, pd.DataFrame(index=[0]), np.ones(1, int)
    )
    name = clock_of(db).name
    cells = (np.array([text.strip().removeprefix(name).strip()]) for text in (start, end))
    first, last = _stretches(db, table, next(cells), next(cells), every)
    return float(first[0]), float(last[0])


def _rows(table: Table, chosen: np.ndarray) -> str:
    return row_listing(table.rows[chosen])


def _machine(name: str, every: list[Series]) -> str | None:
    """As the plant spells it."""
    if not name:
        return None
    return next((series.name for series in every if series.key == label_key(name)), name)


def _stretches(
    db: Database, table: Table, starts: np.ndarray, ends: np.ndarray, every: list[Series]
) -> tuple[np.ndarray, np.ndarray]:
    """An end is NaN where its cell is empty."""
    name = printable(table.name)
    clock = clock_of(db)
    if (starts == "").any():
        raise InputError(f"{name} has no start in {_rows(table, starts == '')}. Fill it in.")
    files = records.file_times(db) if clock.kind == "order" else {}
    if files.keys() & set(starts):
        starts, ends = (
            np.array([str(files.get(one, one)) for one in own]) for own in (starts, ends)
        )
    clock = replace(clock, dates=chosen("dates", table.name) or clock.dates)
    first, last = _times(table, clock, starts, ends, every)
    if (first > last).any():
        raise InputError(f"{name} has an end before its start in {_rows(table, first > last)}.")
    return first, last


def _times(
    table: Table, clock: PlantClock, starts: np.ndarray, ends: np.ndarray, every: list[Series]
) -> tuple[np.ndarray, np.ndarray]:
    """A log's dates follow no rhythm, so only the plant's records can tell days from months."""
    readings: dict[bytes, np.ndarray] = {}
    errors = []
    for order in [clock.dates] if clock.dates or not clock.has_dates else ORDERS:
        own = replace(clock, dates=order)
        try:
            times = np.array(
                [_column(table, own, "start", starts), _column(table, own, "end", ends)]
            )
            readings[times.tobytes()] = times
        except InputError as error:
            errors.append(error)
    if not readings:
        raise InputError(f"{printable(table.name)}: {errors[0]}")
    earliest = min(series.first for series in every)
    latest = max(series.last for series in every)
    fitting = [
        times
        for times in readings.values()
        if not ((times[0] > latest) | (times[1] < earliest) | (times[0] > times[1])).any()
    ]
    if len(readings) > 1 and len(fitting) != 1:
        raise InputError(
            f"{printable(table.name)}: a date such as {quoted(str(starts[0]))} can be read in "
            "several ways. Give --dates dmy, mdy or ymd."
        )
    first, last = fitting[0] if fitting else next(iter(readings.values()))
    return first, last


def _column(table: Table, clock: PlantClock, title: str, cells: np.ndarray) -> np.ndarray:
    """People type some times with a clock and some without. A day as an end is the whole day."""
    times = np.full(len(cells), np.nan)
    colons = np.char.count(cells, ":")
    for count in np.unique(colons[cells != ""]):
        own = (colons == count) & (cells != "")
        column = pd.Series(cells[own], name=title)
        read = read_times(column, table.rows[own], clock.dates, [])
        if (read.dtype.kind == "M") != clock.has_dates:
            wanted = "dates" if clock.has_dates else f"numbers, as in {clock.text(7)}"
            raise InputError(
                f"{quoted(title)} holds {quoted(column[0])}, but the plant's times are {wanted}."
            )
        times[own] = clock.numbers(read)
        if title == "end" and clock.has_dates and not count:
            times[own] += (read == read.dt.normalize()).to_numpy() * (DAY - _TICK)
    if (is_unread := np.isnan(times) & (cells != "")).any():
        raise InputError(f"{quoted(title)} holds no possible time in {_rows(table, is_unread)}.")
    return times
