"""A table with a column for each tag, whose tags may still keep clocks of their own."""

from dataclasses import replace

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.names import counted, feature_key
from latejoin_core.tables.chronology import Axis, runs
from latejoin_core.tables.one_clock import Merged, Tag, is_regular, merged, step_on
from latejoin_core.tables.series_columns import find_times, machine_columns
from latejoin_core.tables.table import Table
from latejoin_core.tables.timeline import Timeline, other_columns

_ROWS_EXAMINED = 20_000
_FEWEST_READINGS = 3  # that show a rhythm


def on_one_clock(table: Table, notes: list[str]) -> tuple[Table, list[str]]:
    """If --every or its tags call for it, and with an account of what was done."""
    every = table.preparation.every
    if every is None and not _has_sparse_column(table):
        return table, []
    try:
        table, line = _with_timeline(table)
    except InputError as error:
        if every:
            raise
        if _is_staggered(table):
            notes.append(f"its rows cannot be put on one clock. {error}")
        return table, []  # it may be no series at all, and `monitor` will name the cause
    if line is None:
        if every:
            notes.append("--every is not applied, for no column holds times. Name one with --time.")
        return table, []
    axis = Axis.of(line.times)
    step = step_on(axis, every, notes)
    stretches = _stretches(table, line, axis.numbers(line.times))
    if not stretches or not (step or _keeps_own_clocks(table, stretches)):
        return table, []
    result = merged(table.name, stretches, table.values.shape, step)
    account = list(result.sentences(axis, table.features, table.series.by))
    first_rows = result.first_rows
    if not step and len(first_rows) == (result.record_of >= 0).sum():  # each row is a record
        values = table.values.copy()
        values[first_rows] = result.values
        return replace(table, values=values), account
    notes += line.notes
    return _as_records(table, result, axis.times(result.times), notes), account


def _has_sparse_column(table: Table) -> bool:
    """One that is empty about as often as not, though not throughout."""
    if len(table) < 2 * _FEWEST_READINGS:
        return False
    is_known = ~np.isnan(table.values)
    counts = np.zeros(0) if is_known.all() else is_known.sum(axis=0)
    return bool(((counts >= _FEWEST_READINGS) & (counts < 0.6 * len(table))).any())


def _with_timeline(table: Table) -> tuple[Table, Timeline | None]:
    """Two machines' readings are never merged, whether or not anybody has named their column."""
    columns = other_columns(table)
    times = find_times(columns, table.rows, table.series, lambda: np.zeros(len(table)), [])
    if times is None:
        return table, None
    if not table.series.by:
        fullest = np.isnan(table.values[:_ROWS_EXAMINED]).sum(axis=0).argmin()
        rows = np.flatnonzero(~np.isnan(table.values[:, fullest]))
        taken = set(map(feature_key, (str(times.name), *str(times.name).split(","))))
        others = {key: columns[key].iloc[rows] for key in columns.keys() - taken}
        by = ",".join(sorted(machine_columns(others, Axis.of(times).numbers(times)[rows])))
        table = replace(table, series=replace(table.series, by=by or None))
    return table, Timeline.of(table)


def _stretches(table: Table, line: Timeline, times: np.ndarray) -> list[list[Tag]]:
    """Each lasts until the machine changes or its clock goes back."""
    stretches = []
    for run in runs((np.diff(line.machines) != 0) | (np.diff(times) < 0)):
        rows, own = line.records[run], times[run]
        tags = []
        for column, values in enumerate(table.values[rows].T):
            if (is_known := ~np.isnan(values)).any():
                tags.append(Tag(column, rows[is_known], own[is_known], values[is_known]))
        stretches += [tags] if tags else []
    return stretches


def _is_staggered(table: Table) -> bool:
    """Whether most rows that hold a reading are too empty to be records."""
    has_readings = table.filled < len(table.features)
    return bool(2 * table.usable.sum() < has_readings.sum())


def _keeps_own_clocks(table: Table, stretches: list[list[Tag]]) -> bool:
    """Cells that are empty at random, or for a while, are no rhythm."""
    if _is_staggered(table):
        return True
    for tags in stretches:
        rows = len(np.unique(np.concatenate([tag.rows for tag in tags])))
        fastest = max(tags, key=lambda tag: len(tag.rows))
        for tag in (tag for tag in tags if _FEWEST_READINGS <= len(tag.rows) < 0.6 * rows):
            is_slower = np.median(np.diff(tag.times)) > 1.5 * np.median(np.diff(fastest.times))
            if is_regular(tag.times) and (is_slower or not np.isin(tag.rows, fastest.rows).any()):
                return True
    return False


def _as_records(table: Table, result: Merged, times: pd.Series, notes: list[str]) -> Table:
    """Each has the identifiers of its first row, and the commonest label of its rows."""
    records = table.take(result.first_rows)
    labels = None
    if table.labels is not None:
        codes, names = pd.factorize(table.labels)
        chosen, mixed = result.commonest(np.where(table.labels == "", -1, codes))
        labels = np.append(names, "")[chosen]
        notes += [mixed_labels_note(mixed)] if mixed else []
    name = str(times.name)
    keys = set(map(feature_key, (name, *name.split(","))))
    replaced = [column for column in records.identifiers if feature_key(column) in keys]
    identifiers = records.identifiers.drop(columns=replaced)
    if isinstance(identifiers.index, pd.DatetimeIndex) and not replaced:
        identifiers.index = pd.DatetimeIndex(times, name=identifiers.index.name)
    else:
        identifiers.insert(0, name, times.array)
    series = replace(table.series, time=name)
    return replace(
        records, values=result.values, labels=labels, identifiers=identifiers, series=series
    )


def mixed_labels_note(records: int) -> str:
    return f"the rows of {counted(records, 'record')} differ in their label. The commonest is used."
