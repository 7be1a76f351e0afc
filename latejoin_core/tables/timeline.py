"""Each machine's records in the order in which they happened."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from latejoin_core.names import counted, feature_key, listing, printable, row_listing
from latejoin_core.parsing.cells import as_text
from latejoin_core.parsing.times import GAP, when
from latejoin_core.recordings.recipe import are_recorded
from latejoin_core.tables.chronology import MICROSECONDS, Axis, chronology, repeated, runs
from latejoin_core.tables.file_times import (
    count_turns,
    machine_folder,
    path_months,
    path_times,
    times_from_paths,
)
from latejoin_core.tables.series_columns import (
    Columns,
    SeriesChoices,
    find_times,
    machine_numbers,
    named_column,
)
from latejoin_core.tables.table import Table


@dataclass(frozen=True, eq=False)
class Timeline:
    """A table's records by machine, and then by time. Arrays have one entry for each record.

    records: positions in the table. A record is absent only if nothing tells where it belongs.
    machines: each one's place in `names`, which is [""] if no column names machines.
    times: what a person is shown: dates or numbers, or else rows or the names of files. They go
        back where a clock was reset, and are estimated where a cell had none.
    elapsed: since the machine's first record, never going back: in seconds if the table has dates,
        and else in its column's own unit. None if the table has no times.
    """

    records: np.ndarray
    machines: np.ndarray
    names: list[str]
    times: pd.Series
    elapsed: np.ndarray | None
    notes: list[str]  # on how the order was found
    gaps: tuple[str, ...] = ()  # notes on long steps, and on steps of none
    source: str = ""

    @classmethod
    def of(
        cls, table: Table, time: str | None = None, by: str | None = None, dates: str | None = None
    ) -> "Timeline":
        """The arguments come before the choices that the table was read with."""
        chosen = table.series
        choices = SeriesChoices(time or chosen.time, by or chosen.by, dates or chosen.dates)
        columns = other_columns(table)
        notes: list[str] = []
        is_recorded = "file" in columns and are_recorded((*table.features, *table.unused))
        if "file" in columns:
            columns.setdefault("folder", _folders(columns["file"]))
        if choices.by:
            machines, names = machine_numbers(named_column(columns, choices.by, "--by"))
        else:
            machines, names = np.zeros(len(table), int), [""]
        if feature_key(choices.time or "") == "file" and "file" in columns:
            codes, paths = _paths(columns["file"])
            times = times_from_paths(paths, choices.dates, notes).take(codes)
            line = _by_time(table, times, machines, names, notes, columns["file"])
        elif (
            times := find_times(columns, table.rows, choices, lambda: machines, notes)
        ) is not None:
            line = _by_time(table, times, machines, names, notes, None)
        elif is_recorded and not choices.time:
            line = _by_path(table, columns, machines, names, choices, notes)
        else:
            order = np.argsort(machines, stable=True)
            shown = (
                _places(table, columns) if not choices.time else pd.Series(table.rows, name="row")
            )
            line = cls(order, machines[order], names, _taken(shown, order), None, notes)
        return replace(line, source=table.name)

    @property
    def warnings(self) -> list[str]:
        """The notes, each under the table's name."""
        return [
            f"{printable(self.source)}: {note}" for note in dict.fromkeys([*self.notes, *self.gaps])
        ]

    @property
    def has_dates(self) -> bool:
        return self.times.dtype.kind == "M"

    def each_machine(self) -> Iterator[tuple[str, slice]]:
        """Each name, and where its records stand in the arrays."""
        for own in runs(np.diff(self.machines) != 0) if len(self.machines) else ():
            yield self.names[self.machines[own.start]], own

    def keeping(self, is_kept: np.ndarray) -> "Timeline":
        """With only the records that this mask of the table's records chooses."""
        places = np.flatnonzero(is_kept[self.records])
        return replace(
            self,
            records=self.records[places],
            machines=self.machines[places],
            times=_taken(self.times, places),
            elapsed=None if self.elapsed is None else self.elapsed[places],
        )


def other_columns(table: Table) -> Columns:
    """What --time and --by can name: the identifiers, and a DataFrame's index."""
    index = table.identifiers.index
    columns = {}
    for level in map(index.get_level_values, range(index.nlevels)):
        if level.name or isinstance(level, pd.DatetimeIndex):
            name = str(level.name or "time")
            columns[feature_key(name)] = level.to_series(name=name)
    return columns | {feature_key(name): column for name, column in table.identifiers.items()}


def _by_time(
    table: Table,
    times: pd.Series,
    machines: np.ndarray,
    names: list[str],
    notes: list[str],
    files: pd.Series | None,
) -> Timeline:
    """Rows that stand in the order of their `files` are no evidence of when those were recorded."""
    axis = Axis.of(times)
    numbers = axis.numbers(times)
    given = np.argsort(machines, stable=True) if files is None else np.lexsort((numbers, machines))
    records, ordered, elapsed, untimed = [], [], [], []
    remarks: dict[str, str] = {}
    for own in (given[run] for run in runs(np.diff(machines[given]) != 0)):
        repeats = partial(_repeats, table.values, numbers, own)
        found = chronology(numbers[own], axis, table.rows[own], repeats)
        records.append(own[found.order])
        ordered.append(found.times)
        elapsed.append(found.elapsed / (MICROSECONDS if axis.has_dates else 1))
        untimed.append(own[found.untimed])
        remarks = found.notes | remarks
    order = np.concatenate(records)
    shown = axis.times(np.concatenate(ordered))
    line = Timeline(order, machines[order], names, shown, np.concatenate(elapsed), [])
    notes = [*notes, *untimed_notes(table.rows, np.concatenate(untimed), order), *remarks.values()]
    return replace(line, notes=notes, gaps=tuple(_irregularities(line, table.recordings[order])))


def untimed_notes(rows: np.ndarray, untimed: np.ndarray, kept: np.ndarray) -> Iterator[str]:
    if not len(untimed):
        return
    is_kept = np.isin(untimed, kept)
    if is_kept.any():
        places = row_listing(np.sort(rows[untimed[is_kept]]))
        yield f"no time, or an impossible one, in {places}. It is estimated from the rows around."
    if not is_kept.all():
        places = row_listing(np.sort(rows[untimed[~is_kept]]))
        yield f"left out for having no time, among rows that are in no order: {places}."


def _repeats(values: np.ndarray, times: np.ndarray, own: np.ndarray) -> np.ndarray:
    return repeated(times[own], values[own])


def _by_path(
    table: Table,
    columns: Columns,
    machines: np.ndarray,
    names: list[str],
    choices: SeriesChoices,
    notes: list[str],
) -> Timeline:
    """Recordings, by the dates or the months in their paths, and then as they are listed."""
    codes, paths = _paths(columns["file"])
    times = path_times(paths, choices.dates, notes) if len(paths) > 1 else None
    if times is None:
        months = path_months(paths)
        moments = np.zeros(len(paths)) if months is None else months
    else:
        moments = Axis.of(times).numbers(times)
        if undated := [path for path, time in zip(paths, moments, strict=True) if np.isnan(time)]:
            notes.append(f"taken for the newest, for having no date: {listing(undated)}.")
    if not choices.by:
        in_folders, folders = machine_numbers(columns["folder"])
        is_dated = times is not None
        are_machines = (
            _overlap(moments[codes], in_folders) if is_dated else not count_turns(folders)
        )
        if len(folders) > 1 and are_machines:
            machines, names = in_folders, folders
            notes.append(
                f"each folder is taken for a machine: {listing(folders)}. If they are one "
                "machine's, follow the files in their order with --time row."
            )
    order = np.lexsort((moments[codes], machines))
    shown = _taken(_places(table, columns), order)
    return Timeline(order, machines[order], names, shown, None, notes)


def _paths(files: pd.Series) -> tuple[np.ndarray, list[str]]:
    encoded = as_text(files).combine_chunks().dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def _folders(files: pd.Series) -> pd.Series:
    codes, paths = _paths(files)
    return pd.Series(list(map(machine_folder, paths)), name="folder").take(codes)


def _overlap(times: np.ndarray, groups: np.ndarray) -> bool:
    """Whether some group begins before another has ended."""
    spans = pd.Series(times).groupby(groups).agg(["min", "max"]).sort_values("min")
    return bool((spans["min"].to_numpy()[1:] <= spans["max"].to_numpy()[:-1]).any())


def _places(table: Table, columns: Columns) -> pd.Series:
    """What tells records apart where no time does: files, the windows of one file, or rows."""
    has_several = 0 < table.recordings.max() < len(table) - 1
    if "file" in columns and (has_several or columns["file"].is_unique):
        return columns["file"]
    if "window" in columns and columns["window"].is_unique:
        return columns["window"]
    return pd.Series(table.rows, name="row")


def _taken(column: pd.Series, places: np.ndarray) -> pd.Series:
    return column.iloc[places].reset_index(drop=True)


def _irregularities(line: Timeline, recordings: np.ndarray) -> Iterator[str]:
    assert line.elapsed is not None
    is_step = (np.diff(line.machines) == 0) & (np.diff(recordings) != 0)
    steps = pd.Series(np.diff(line.elapsed)).where(is_step)
    usual = steps.where(steps > 0).groupby(line.machines[1:]).transform("median")
    if len(gaps := steps[steps > GAP * usual]):
        start, end = map(when, line.times.iloc[gaps.idxmax() :][:2])
        yield (
            f"{counted(len(gaps), 'gap')} in the records, the longest from {start} to {end}. "
            "An alarm that is open before a gap stays open in it."
        )
    if len(repeated := np.flatnonzero(steps == 0)):
        advice = " If they are of several machines, name that column with --by."
        yield (
            f"{counted(len(repeated), 'record')} with the same time as another, first at "
            f"{when(line.times.iloc[repeated[0]])}. They count in the order of their rows."
            f"{advice if len(line.names) == 1 else ''}"
        )
