"""Reading a table by what the plant was told, and by what its records have shown."""

import os
from contextlib import suppress
from dataclasses import replace

from latejoin._plant import records
from latejoin._plant.setup import Setup, clock_of, keep, setup_of
from latejoin._plant.store import Database
from latejoin_core.errors import InputError
from latejoin_core.names import feature_key
from latejoin_core.parsing.cells import cell_text
from latejoin_core.parsing.numbers import read_numbers
from latejoin_core.parsing.stamps import ORDERS, is_date
from latejoin_core.parsing.times import DAY, named_for_time
from latejoin_core.predictor import Predictor
from latejoin_core.tables import Table, TableSource, Timeline
from latejoin_core.tables.choices import choosing, chosen
from latejoin_core.tables.machines import is_running, machine_timeline, read_series
from latejoin_core.tables.series_columns import MACHINE_NAME
from latejoin_core.tables.timeline import other_columns

_ONLY_AT_THE_START = ("--by", "--running")

Reading = tuple[Table, Timeline, str | None]  # with the column that names the machines


def read_records(db: Database, source: TableSource, model: Predictor) -> tuple[Table, Timeline]:
    """By the plant's choices, unless the running command makes others."""
    setup = setup_of(db)
    path = source if isinstance(source, str | os.PathLike) else ""
    with choosing(**{name: one for name, one in setup.choices.items() if not chosen(name, path)}):
        try:
            table, line, by = _read(db, source, setup, model)
        except InputError as error:
            found = [] if chosen("dates", path) else _following_on(db, source, setup, model)
            if len(found) != 1:
                raise _for_a_plant(error) from None
            table, line, by = found[0]
    if by and not setup.by:  # a later table may hold one machine, and show nothing
        keep(db, replace(setup, by=by))
    return table, line


def _read(db: Database, source: TableSource, setup: Setup, model: Predictor) -> Reading:
    preparation = setup.preparation(model)
    table = read_series(source, setup.by, features=model.features, preparation=preparation)
    is_running(table)  # refuses a table that lacks the column
    line, by = machine_timeline(table, model.classes)
    is_first = not records.all_series(db)
    if is_first and not (by or setup.by or any(line.names)):
        by = _column_called_machine(table)
        line = Timeline.of(table, by=by) if by else line
    lacks_times = line.elapsed is None and not table.series.time
    if lacks_times and (time := _time_column(db, table, line)):
        line = Timeline.of(table, time, by)
    return table, line, by


def _following_on(
    db: Database, source: TableSource, setup: Setup, model: Predictor
) -> list[Reading]:
    """An hour's export cannot tell whether 02/04 is in April, but the plant's newest record can."""
    clock = clock_of(db)
    if not (clock.has_dates and (every := records.all_series(db))):
        return []
    newest = max(series.last for series in every)
    found = []
    for order in ORDERS:
        with suppress(InputError), choosing(dates=order):
            table, line, by = _read(db, source, setup, model)
            if line.times.dtype.kind == "M":
                times = clock.numbers(line.times)
                if times.min() - DAY <= newest <= times.max() + DAY:
                    found.append((table, line, by))
    return found


def _column_called_machine(table: Table) -> str | None:
    """A first table may be one machine's, and then only its title shows that column."""
    titles = [
        str(column.name)
        for key, column in other_columns(table).items()
        if MACHINE_NAME.fullmatch(key) and column.dtype.kind not in "biuf"
        if not read_numbers(column).is_numeric
    ]
    return titles[0] if len(titles) == 1 else None


def _time_column(db: Database, table: Table, line: Timeline) -> str | None:
    """With one record of each machine, the times do not change, and so look like no clock."""
    columns = other_columns(table)
    if records.all_series(db):
        clock = clock_of(db)
        is_there = columns.keys() >= set(map(feature_key, clock.name.split(",")))
        return clock.name if clock.kind != "order" and is_there else None
    titles = [
        str(column.name)
        for column in columns.values()
        if named_for_time(column.name) and is_date(cell_text(column.iloc[0]))
    ]
    return titles[0] if len(titles) == 1 and len(line.names) == len(table) else None


def _for_a_plant(error: InputError) -> InputError:
    """The reader's remedy may be a flag that `add` does not have."""
    for flag in _ONLY_AT_THE_START:
        if flag in str(error):
            return InputError(
                f"{error} A plant takes {flag} only at `plant init`, so export the table as it "
                "expects, or make a new plant."
            )
    return error
