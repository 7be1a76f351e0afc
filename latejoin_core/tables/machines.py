"""A table as the series of its machines: who they are, when they run, and how their time passes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.names import feature_key, label_key, listing, printable, quoted
from latejoin_core.parsing.numbers import read_numbers
from latejoin_core.preparation import NONE, Running
from latejoin_core.tables.choices import choosing
from latejoin_core.tables.chronology import Axis
from latejoin_core.tables.reading import TableSource, read_table
from latejoin_core.tables.series_columns import machine_columns
from latejoin_core.tables.table import Table
from latejoin_core.tables.timeline import Timeline, other_columns

_OF_RECORDINGS = ("file", "folder", "window")  # the timeline finds their machines itself


def read_series(source: TableSource, by: str | None, **options: Any) -> Table:
    """`read_table`, told the machines' column: a series gets one clock for each machine."""
    if not by:
        return read_table(source, **options)
    if feature_key(by) == NONE:
        table = read_table(source, **options)
        return replace(table, series=replace(table.series, by=NONE))
    with choosing(by=by):
        return read_table(source, **options)


def machine_timeline(table: Table, classes: Sequence[str]) -> tuple[Timeline, str | None]:
    """And the column that tells its machines apart: the chosen, the remembered or the plain one."""
    columns, chosen, remembered = other_columns(table), table.series.by, table.preparation.by
    if chosen == NONE:
        return Timeline.of(replace(table, series=replace(table.series, by=None))), None
    if not chosen and remembered and columns.keys() >= {*map(feature_key, remembered.split(","))}:
        chosen = remembered
    line = Timeline.of(table, by=chosen)
    if chosen or len(line.names) > 1 or not (found := _machine_column(table, line, classes)):
        return line, chosen or remembered
    line = Timeline.of(table, by=found)
    line.notes.append(
        f"{quoted(found)} is taken to name the machines: {listing(line.names)}. If the records are "
        f"all one machine's, add --by {NONE}."
    )
    return line, found


def _machine_column(table: Table, line: Timeline, classes: Sequence[str]) -> str:
    """A column of conditions may take turns too, but it names no machine."""
    conditions = set(map(label_key, classes))
    passed_over = {*_OF_RECORDINGS, *map(feature_key, str(line.times.name).split(","))}
    columns = {
        key: column.iloc[line.records]
        for key, column in other_columns(table).items()
        if key not in passed_over and not conditions & set(map(label_key, map(str, column[:50])))
    }
    if not columns:
        return ""
    is_timed = line.elapsed is not None
    times = Axis.of(line.times).numbers(line.times) if is_timed else np.arange(len(line.records))
    names = machine_columns(columns, times)
    return max(names, key=lambda name: columns[feature_key(name)].nunique(), default="")


def is_running(table: Table) -> np.ndarray:
    """(records,) by the table's preparation. A record with no such reading is taken to run."""
    if not table.preparation.running:
        return np.ones(len(table), dtype=bool)
    rule = Running.of(table.preparation.running)
    key, features = feature_key(rule.column), list(map(feature_key, table.features))
    if key in features:
        readings = table.values[:, features.index(key)]
    elif (column := other_columns(table).get(key)) is None:
        raise InputError(
            f"{printable(table.name)} has no column {quoted(rule.column)}, which tells when the "
            f"machine runs. Add it, or give --running another, or --running {NONE}."
        )
    elif column.dtype.kind in "biuf":
        readings = column.to_numpy(float, na_value=np.nan)
    elif (numbers := read_numbers(column)).is_numeric:
        readings = numbers.likeliest()
    else:
        raise InputError(
            f"--running takes a column of numbers, and {quoted(rule.column)} has none."
        )
    return rule.holds(readings) | np.isnan(readings)


def recording_numbers(line: Timeline, table: Table, lone: bool = False) -> np.ndarray | None:
    """Each entry's recording, numbered in order of time. None if there is nothing to group.

    Unless `lone`, the windows of a table's only recording are followed one by one.
    """
    recordings = table.recordings
    if recordings.max() + 1 == len(table):
        return None
    numbers = pd.factorize(recordings[line.records] + line.machines * len(table))[0]
    return numbers if lone or numbers.any() else None  # two machines' files may share a name


def by_recording(
    line: Timeline, table: Table, numbers: np.ndarray | None
) -> tuple[Timeline, np.ndarray]:
    """With one entry for each recording, and its values: the medians of its windows."""
    values = table.values[line.records]
    if numbers is None:
        return line, values
    is_first = np.zeros(len(table), dtype=bool)
    is_first[line.records[np.unique(numbers, return_index=True)[1]]] = True
    return line.keeping(is_first), pd.DataFrame(values).groupby(numbers).median().to_numpy()


def relative_steps(moments: np.ndarray, usual: float | None) -> np.ndarray:
    """The time since each record's predecessor, in usual steps. A tie counts as one."""
    return np.where(moments > 0, moments / usual, 1.0) if usual else np.ones(len(moments))
