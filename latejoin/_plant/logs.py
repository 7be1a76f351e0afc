"""A maintenance log: a start, an end, a condition and a machine on each row."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from latejoin._plant import answers, records
from latejoin._plant.answers import Told
from latejoin._plant.clock import PlantClock
from latejoin._plant.log_columns import log_columns
from latejoin._plant.records import Series
from latejoin._plant.setup import clock_of, setup_of
from latejoin._plant.store import Database
from latejoin_core.errors import InputError
from latejoin_core.names import label_key, listing, printable, quoted, row_listing
from latejoin_core.parsing.cells import EMPTY
from latejoin_core.parsing.stamps import ORDERS
from latejoin_core.parsing.times import DAY, read_times
from latejoin_core.tables import Table, TableSource, read_table
from latejoin_core.tables.choices import chosen
from onboarding.review.answers import CANNOT_TELL

MAX_ROWS = 100_000
_TICK = 1e-6  # seconds
_ONLY_FOR_RECORDS = re.compile(r" in the order \w+|, or use --time row")  # in the reader's errors


def read_log(db: Database, source: TableSource, healthy: str) -> tuple[list[Told], list[str]]:
    """Its rows as answers, and any warnings."""
    table = read_table(source, features=(), blank_labels=True)
    name = printable(table.name)
    if len(table) > MAX_ROWS:
        raise InputError(f"{name} has more than {MAX_ROWS:,} rows, the limit for a log. Split it.")
    if not (every := records.all_series(db)):
        raise InputError("The plant has no records to label yet. Add them first.")
    known = {series.key for series in every}
    columns = log_columns(table, setup_of(db).by, known)
    machines = columns["machine"]
    if known == {""} and len(set(map(label_key, machines)) - {""}) == 1:
        machines = np.full(len(table), "")  # the plant's only one, which its records do not name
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
    typed_ends = np.array(["" if cell.lower() in EMPTY else cell for cell in columns["end"]])
    starts, ends = _stretches(db, table, columns["start"][is_told], typed_ends[is_told], every)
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
    if strangers := sorted(
        {e.machine for e in told if e.machine and label_key(e.machine) not in known}
    ):
        own = listing(series.name for series in every if series.name) or "not named"
        warnings.append(
            f"{name}: the plant has no records of {listing(strangers)}. Its machines are {own}. "
            "A row names one of them, or is left blank for all."
        )
    told = _with_ends(db, told, is_fault, max(series.last for series in every))
    is_open = np.isnan(ends)
    if (is_open & is_fault).any():
        rows = _rows(table, is_open & is_fault)
        warnings.append(f"{name}: taken to last until the newest record: {rows}.")
    if (is_open & ~is_fault).any():
        rows = _rows(table, is_open & ~is_fault)
        warnings.append(f"{name}: taken to end at the newest record when first given: {rows}.")
    return _longest(told), warnings


def _with_ends(db: Database, rows: list[Told], is_fault: np.ndarray, newest: float) -> list[Told]:
    """A fault with no end goes on. A healthy row does not, or it would take in each new fault."""
    earlier = {told.entry: told.end for told in answers.standing(db) if told.logged}
    ended = []
    for told, goes_on in zip(rows, is_fault, strict=True):
        latest = max(newest, told.start)
        end = latest if goes_on else earlier.get(told.entry, latest)
        ended.append(replace(told, end=end) if np.isnan(told.end) else told)
    return ended


def _longest(rows: list[Told]) -> list[Told]:
    """Of those that differ only in their end."""
    ends = {told.entry: told.end for told in sorted(rows, key=lambda told: told.end)}
    return [told for told in rows if told.end == ends[told.entry]]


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
        raise InputError(f"{printable(table.name)}: {_ONLY_FOR_RECORDS.sub('', str(errors[0]))}")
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
            "several ways. Write it as in 2025-03-31, or give `plant label` --dates dmy or mdy."
        )
    first, last = fitting[0] if fitting else next(iter(readings.values()))
    return first, last


def _column(table: Table, clock: PlantClock, title: str, cells: np.ndarray) -> np.ndarray:
    """People type times in several forms, so each is read apart. A day as an end is all of it."""
    times = np.full(len(cells), np.nan)
    forms = np.array([_form(cell) if clock.has_dates else "" for cell in cells])
    for form in np.unique(forms[cells != ""]):
        own = (forms == form) & (cells != "")
        column = pd.Series(cells[own], name=title)
        read = read_times(column, table.rows[own], clock.dates, [])
        if (read.dtype.kind == "M") != clock.has_dates:
            wanted = "dates" if clock.has_dates else f"numbers, as in {clock.text(7)}"
            raise InputError(
                f"{quoted(title)} holds {quoted(column[0])}, but the plant's times are {wanted}."
            )
        times[own] = clock.numbers(read)
        if title == "end" and clock.has_dates and ":" not in form:
            times[own] += (read == read.dt.normalize()).to_numpy() * (DAY - _TICK)
    if (is_unread := np.isnan(times) & (cells != "")).any():
        raise InputError(f"{quoted(title)} holds no possible time in {_rows(table, is_unread)}.")
    return times


def _form(time: str) -> str:
    """Such as "0/0/00 0:0" for "23/3/2025 22:00"."""
    return re.sub(r"\d\d?", "0", re.sub(r"[^\W\d]+", "a", time))
