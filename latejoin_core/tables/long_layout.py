"""Pivoting a historian's long layout into a sheet with a row for each record."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from latejoin_core import limits
from latejoin_core.activity import doing
from latejoin_core.names import counted, feature_key, listing, quoted, row_listing
from latejoin_core.parsing.cells import as_text, text_series
from latejoin_core.parsing.numbers import read_numbers
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.tables.chronology import Axis, chronology, repeated, runs
from latejoin_core.tables.features import numbers_of
from latejoin_core.tables.headers import TableRequest
from latejoin_core.tables.long_columns import LongColumns, bad_readings, tag_numbers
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


@dataclass(frozen=True, eq=False)
class _Values:
    """For each row of the source."""

    tags: np.ndarray  # its place in `names`, or −1 if it is not wanted
    values: np.ndarray  # for a tag that holds words, the place in `words`
    names: list[str]
    states: set[int]  # the tags that hold words
    words: pd.Index


def pivoted(
    sheet: Sheet,
    roles: LongColumns,
    request: TableRequest,
    choices: SeriesChoices,
    every: float | None,
) -> Pivot:
    doing(f"pivoting {sheet.name}")
    tags, names, prefixes = tag_numbers(sheet.column(roles.tag), request.features)
    readings = _readings(sheet, roles, request, tags, names)
    is_bad = np.zeros(len(tags), bool)
    if roles.quality is not None:
        is_bad = bad_readings(sheet.column(roles.quality)) & (readings.tags >= 0)
        readings = replace(readings, values=np.where(is_bad, np.nan, readings.values))
    if is_bad.any():
        sheet.warnings.append(
            f"{counted(int(is_bad.sum()), 'reading')} of bad quality taken for empty "
            f"({row_listing(sheet.rows[is_bad])})."
        )
    others = {feature_key(sheet.headers[at]): sheet.column(at) for at in roles.others}
    others |= {} if prefixes is None else {"machine": prefixes}
    axis = Axis.of(roles.times)
    times = axis.numbers(roles.times)
    by = choices.by or _machine_choice(others, readings, times, request)
    machines = (
        machine_numbers(named_column(others, by, "--by"))[0]
        if by
        else np.zeros(len(tags), np.int32)
    )
    stretches = _stretches(sheet, readings, machines, times, axis)
    step = step_on(axis, every, sheet.warnings)
    result = merged(sheet.name, stretches, (len(tags), len(readings.names)), step)

    time = str(roles.times.name)
    kept = {time: axis.times(result.times)}
    kept |= _other_columns(others, result, request, sheet.warnings)
    if roles.quality is not None:
        rows = result.first_rows.copy()
        bad_rows = np.flatnonzero(is_bad & (result.record_of >= 0))
        rows[result.record_of[bad_rows]] = bad_rows  # a record is as good as its worst reading
        kept[sheet.headers[roles.quality]] = sheet.column(roles.quality).iloc[rows]
    left_out = [str(column.name) for column in others.values() if column.name not in kept]
    account = [
        f"It has a row for each time and tag: times in {quoted(time)}, tags in "
        f"{quoted(sheet.headers[roles.tag])} and values in {quoted(sheet.headers[roles.value])}.",
        f"Tags: {listing(readings.names, 12)}.",
        *result.sentences(axis, readings.names),
        *([f"Machines: by {quoted(by)}."] if by else []),
        *([f"Left out, for differing within a record: {listing(left_out)}."] if left_out else []),
    ]
    ignore = tuple(name for name in kept if feature_key(name) != feature_key(request.label or ""))
    wide = _wide_sheet(sheet, kept, readings, result)
    return Pivot(wide, SeriesChoices(time, by, choices.dates), ignore, account)


def _readings(
    sheet: Sheet,
    roles: LongColumns,
    request: TableRequest,
    tags: np.ndarray,
    names: list[str],
) -> _Values:
    """A tag that nobody wants sets no clock and causes no error."""
    keys = list(map(feature_key, names))
    label = feature_key(request.label or "")
    if request.features is None:
        unwanted = {"", *map(feature_key, request.ignore)}
        is_wanted = np.array([key not in unwanted for key in keys])
    else:
        wanted = {label, *map(feature_key, request.features)} - {""}
        is_wanted = np.array([key in wanted for key in keys])
    limits.check_features(sheet.name, int(is_wanted.sum()) - 1)
    if nameless := [at for at, key in enumerate(keys) if not key]:
        sheet.warnings.append(
            f"not read, for naming no tag: {row_listing(sheet.rows[tags == nameless[0]])}."
        )
    column = sheet.column(roles.value)
    reading = read_numbers(column)
    is_state = np.array([key == label for key in keys])
    if request.features is None and reading.words.any():
        counts = partial(np.bincount, minlength=len(names))
        is_state |= 2 * counts(tags[reading.words]) > counts(tags[~reading.empty])
    is_state &= is_wanted
    values = numbers_of(sheet, roles.value, reading, request, (is_wanted & ~is_state)[tags])
    words = pd.Index([])
    if len(rows := np.flatnonzero(is_state[tags])):
        codes, words = pd.factorize(text_series(as_text(column.iloc[rows])))
        values = values.copy()
        values[rows] = codes
    places = np.where(is_wanted, np.cumsum(is_wanted) - 1, -1).astype(np.int16)
    kept = [name for name, is_kept in zip(names, is_wanted, strict=True) if is_kept]
    return _Values(places[tags], values, kept, set(places[is_state].tolist()), words)


def _machine_choice(
    others: dict[str, pd.Series], readings: _Values, times: np.ndarray, request: TableRequest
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
    sheet: Sheet, readings: _Values, machines: np.ndarray, times: np.ndarray, axis: Axis
) -> list[list[Tag]]:
    """Each tag of each machine is a series, whose rows are put in order as any other's are."""
    series = np.where(readings.tags < 0, -1, machines * len(readings.names) + readings.tags)
    counts = np.bincount(series + 1)
    order = np.argsort(series.astype(np.min_scalar_type(-len(counts))), stable=True)
    pieces: dict[int, list[list[Tag]]] = defaultdict(list)
    notes: dict[str, str] = {}
    untimed, placed, doubled = [np.arange(0)], [np.arange(0)], 0
    for rows in filter(len, np.split(order, np.cumsum(counts))[1:]):
        own_times, own_values = times[rows], readings.values[rows]
        untimed.append(rows[np.isnan(own_times)])
        if np.isnan(own_times).all():
            continue
        found = chronology(
            own_times, axis, sheet.rows[rows], partial(repeated, own_times, own_values)
        )
        notes = found.notes | notes
        untimed[-1] = rows[found.untimed]
        placed.append(
            rows[np.intersect1d(found.untimed, found.order)] if len(found.untimed) else rows[:0]
        )
        rows, own_values = rows[found.order], own_values[found.order]
        differs = np.abs(np.diff(own_values)) > 0
        doubled += int(np.count_nonzero(differs & (np.diff(found.times) == 0)))
        column = int(readings.tags[rows[0]])
        whole = Tag(column, rows, found.times, own_values, column in readings.states)
        pieces[machines[rows[0]]].append(list(map(whole.part, runs(np.diff(found.times) < 0))))
    notes.pop("order", None)  # a long export may come in any order
    sheet.warnings += [
        *untimed_notes(sheet.rows, np.concatenate(untimed), np.concatenate(placed)),
        *notes.values(),
    ]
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
    sheet: Sheet, kept: dict[str, pd.Series], readings: _Values, result: Merged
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
