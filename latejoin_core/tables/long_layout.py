"""Pivoting a historian's long layout into a sheet with a row for each record."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from latejoin_core.activity import doing
from latejoin_core.names import counted, feature_key, listing, quoted
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.tables.chronology import Axis, chronology, repeated, runs
from latejoin_core.tables.headers import TableRequest
from latejoin_core.tables.long_columns import LongColumns
from latejoin_core.tables.long_values import TagValues, tag_values
from latejoin_core.tables.one_clock import Merged, Tag, merged, step_on
from latejoin_core.tables.series_columns import (
    SeriesChoices,
    machine_columns,
    machine_numbers,
    named_column,
)
from latejoin_core.tables.timeline import untimed_notes
from latejoin_core.tables.wide_layout import mixed_labels_note

_MOSTLY = 0.8  # of the rows agree with their record's first in a column that describes records


@dataclass(frozen=True, eq=False)
class Pivot:
    sheet: Sheet
    series: SeriesChoices  # with the sheet's columns of times and machines
    ignore: tuple[str, ...]  # its columns that are no tags
    account: list[str]


def pivoted(
    sheet: Sheet,
    roles: LongColumns,
    request: TableRequest,
    choices: SeriesChoices,
    every: float | None,
) -> Pivot:
    doing(f"pivoting {sheet.name}")
    readings = tag_values(sheet, roles, request)
    others = {feature_key(sheet.headers[at]): sheet.column(at) for at in roles.others}
    if readings.machines is not None:
        others["machine"] = readings.machines
    axis = Axis.of(roles.times)
    times = axis.numbers(roles.times)
    by = choices.by or _machine_choice(others, readings, times, request)
    machines = np.zeros(len(times), np.int32)
    if by:
        machines, _ = machine_numbers(named_column(others, by, "--by"))
    stretches = _stretches(sheet, readings, machines, times, axis)
    step = step_on(axis, every, sheet.warnings)
    result = merged(sheet.name, stretches, (len(times), len(readings.names)), step)

    time = str(roles.times.name)
    kept = {time: axis.times(result.times)} | _other_columns(
        others, result, request, sheet.warnings
    )
    if roles.quality is not None:
        worst = _worst_rows(result, readings.is_bad)
        kept[sheet.headers[roles.quality]] = sheet.column(roles.quality).iloc[worst]
    account = [
        f"Layout: a row for each time and tag, with times in {quoted(time)}, tags in "
        f"{quoted(sheet.headers[roles.tag])} and values in {quoted(sheet.headers[roles.value])}.",
        f"Tags: {listing(readings.names, 12)}.",
        *result.sentences(axis, readings.names, by),
    ]
    if left_out := [str(column.name) for column in others.values() if column.name not in kept]:
        account.append(f"Left out, for differing within a record: {listing(left_out)}.")
    ignore = tuple(name for name in kept if feature_key(name) != feature_key(request.label or ""))
    wide = _wide_sheet(sheet, kept, readings, result)
    return Pivot(wide, SeriesChoices(time, by, choices.dates), ignore, account)


def _worst_rows(result: Merged, is_bad: np.ndarray) -> np.ndarray:
    """For each record, a row of bad quality if it has one."""
    rows = result.first_rows.copy()
    bad_rows = np.flatnonzero(is_bad & (result.record_of >= 0))
    rows[result.record_of[bad_rows]] = bad_rows
    return rows


def _machine_choice(
    others: dict[str, pd.Series], readings: TagValues, times: np.ndarray, request: TableRequest
) -> str | None:
    """Two machines' readings are never merged, whether or not anybody has named their column."""
    if not others:
        return None
    fullest = np.bincount(readings.tags + 1)[1:].argmax()
    rows = np.flatnonzero(readings.tags == fullest)
    label = feature_key(request.label or "")
    columns = {key: column.iloc[rows] for key, column in others.items() if key != label}
    return ",".join(machine_columns(columns, times[rows])) or None


def _stretches(
    sheet: Sheet, readings: TagValues, machines: np.ndarray, times: np.ndarray, axis: Axis
) -> list[list[Tag]]:
    """Each tag of each machine is a series, whose rows are put in order as any other's are."""
    series = np.where(readings.tags < 0, -1, machines * len(readings.names) + readings.tags)
    counts = np.bincount(series + 1)
    order = np.argsort(series.astype(np.min_scalar_type(-len(counts))), stable=True)
    pieces: dict[int, list[list[Tag]]] = defaultdict(list)
    notes: dict[str, str] = {}
    is_untimed = np.isnan(times) & (series >= 0)
    is_placed = np.zeros(len(times), bool)
    doubled = 0
    for rows in np.split(order, np.cumsum(counts))[1:]:
        own_times, own_values = times[rows], readings.values[rows]
        if np.isnan(own_times).all():
            continue
        repeats = partial(repeated, own_times, own_values)
        found = chronology(own_times, axis, sheet.rows[rows], repeats)
        notes = found.notes | notes
        if len(found.untimed):
            is_untimed[rows[found.untimed]] = True
            is_placed[rows[found.order]] = True
        rows, own_values = rows[found.order], own_values[found.order]
        differs = np.abs(np.diff(own_values)) > 0
        doubled += int(np.count_nonzero(differs & (np.diff(found.times) == 0)))
        column = int(readings.tags[rows[0]])
        whole = Tag(column, rows, found.times, own_values, column in readings.states)
        pieces[machines[rows[0]]].append(list(map(whole.part, runs(np.diff(found.times) < 0))))
    notes.pop("order", None)  # a long export may come in any order
    sheet.warnings += untimed_notes(
        sheet.rows, np.flatnonzero(is_untimed), np.flatnonzero(is_placed)
    )
    sheet.warnings += notes.values()
    if doubled:
        sheet.warnings.append(
            f"{counted(doubled, 'reading')} with the tag and the time of another, but another "
            "value. Their mean is used. If they are of several machines, add a column 'machine'."
        )
    return [stretch for own in pieces.values() for stretch in _by_stretch(own)]


def _by_stretch(tags: list[list[Tag]]) -> list[list[Tag]]:
    """From each tag's stretches to each stretch's tags.

    A slow tag may not show that the clock went back. Its readings go where their times fit first.
    """
    guide = max(tags, key=lambda pieces: (len(pieces), sum(len(one.rows) for one in pieces)))
    stretches: list[list[Tag]] = [[] for _ in guide]
    for pieces in tags:
        if len(pieces) == len(guide):
            for stretch, piece in zip(stretches, pieces, strict=True):
                stretch.append(piece)
            continue
        for piece in pieces:
            beyond = [
                np.maximum(one.times[0] - piece.times, piece.times - one.times[-1]) for one in guide
            ]
            nearest = np.argmin(np.clip(beyond, 0, None), axis=0)
            for place in np.unique(nearest):
                stretches[place].append(piece.part(nearest == place))
    return stretches


def _other_columns(
    others: dict[str, pd.Series], result: Merged, request: TableRequest, notes: list[str]
) -> dict[str, pd.Series]:
    """Those that describe a record, and not a tag as its unit does."""
    kept = {}
    first_rows = result.first_rows
    for key, column in others.items():
        codes, names = pd.factorize(column)
        if key == feature_key(request.label or ""):
            is_blank = np.array([not str(name).strip() for name in names] + [True])
            chosen, mixed = result.commonest(np.where(is_blank[codes], -1, codes))
            kept[str(column.name)] = pd.Series(names).reindex(chosen)
            notes += [mixed_labels_note(mixed)] if mixed else []
        elif (
            np.mean(codes == codes[first_rows][result.record_of], where=result.record_of >= 0)
            > _MOSTLY
        ):
            kept[str(column.name)] = column.iloc[first_rows]
    return kept


def _wide_sheet(
    sheet: Sheet, kept: dict[str, pd.Series], readings: TagValues, result: Merged
) -> Sheet:
    taken = set(map(feature_key, readings.names))
    headers = [f"{name} (column)" if feature_key(name) in taken else name for name in kept]
    columns = dict(enumerate(kept.values()))
    for tag in readings.states:
        codes = np.nan_to_num(result.values[:, tag], nan=-1).astype(int)
        columns[len(kept) + tag] = pd.Series(readings.words).reindex(codes)
    measured = [tag for tag in range(len(readings.names)) if tag not in readings.states]
    first_rows = result.first_rows
    return replace(
        sheet,
        headers=[*headers, *readings.names],
        rows=sheet.rows[first_rows],
        numbers=result.values[:, measured] if readings.states else result.values,
        numeric=[len(kept) + tag for tag in measured],
        columns={at: column.reset_index(drop=True) for at, column in columns.items()},
        index=pd.RangeIndex(len(first_rows)),
    )
