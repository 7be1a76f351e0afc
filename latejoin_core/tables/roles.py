"""From a sheet to a `Table`: each column gets its role, and the records get one clock."""

from dataclasses import replace

import numpy as np
import pandas as pd

from latejoin_core.limits import check_records
from latejoin_core.names import feature_key, listing, printable
from latejoin_core.parsing.cells import as_text, matching, text_series
from latejoin_core.parsing.numbers import read_numbers
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.preparation import Preparation
from latejoin_core.recordings.mismatch import new_names
from latejoin_core.recordings.recipe import Extraction, spectrum_behind
from latejoin_core.tables.cautions import gap_warnings
from latejoin_core.tables.choices import audience
from latejoin_core.tables.features import Features, read_features
from latejoin_core.tables.headers import TableRequest
from latejoin_core.tables.labels import read_labels, without_unlabelled
from latejoin_core.tables.long_columns import long_columns
from latejoin_core.tables.long_layout import Pivot, pivoted
from latejoin_core.tables.paired_layout import stacked
from latejoin_core.tables.series_columns import SeriesChoices
from latejoin_core.tables.table import Table
from latejoin_core.tables.wide_layout import on_one_clock


def table_of(
    sheet: Sheet,
    request: TableRequest,
    series: SeriesChoices,
    preparation: Preparation,
    blank_labels: bool,
) -> Table:
    if pivot := _pivot(sheet, request, series, preparation):
        sheet, series = pivot.sheet, pivot.series
        request = replace(request, ignore=(*request.ignore, *pivot.ignore))
    elif request.features is None:
        _note_absent(sheet, request.ignore)
    check_records(sheet.name, len(sheet.rows))
    request = replace(request, ignore=(*request.ignore, *series.columns))
    table = replace(_with_roles(sheet, request, series), series=series, preparation=preparation)
    notes = sheet.warnings
    table, account = (table, pivot.account) if pivot else on_one_clock(table, notes)
    if not blank_labels:
        table = without_unlabelled(table, str(request.label), notes)
    if account and (tell := audience.get()):
        tell(f"Read {sheet.name}. {' '.join(account)}")
    elif account:
        notes = [f"read as a series. {' '.join(account)}", *notes]
    warnings = (f"{printable(sheet.name)}: {note}" for note in (*notes, *gap_warnings(table)))
    return replace(table, warnings=tuple(warnings))


def _pivot(
    sheet: Sheet, request: TableRequest, series: SeriesChoices, preparation: Preparation
) -> Pivot | None:
    paired = None if series.time else stacked(sheet)
    if not (roles := long_columns(paired or sheet, request, series)):
        return None
    pivot = pivoted(paired or sheet, roles, request, series, preparation.every)
    if paired:  # one of its rows holds readings of several records, so those are counted instead
        pivot.sheet.rows = np.arange(len(pivot.sheet.rows)) + 1
    return pivot


def _note_absent(sheet: Sheet, ignored: tuple[str, ...]) -> None:
    present = set(map(feature_key, sheet.headers))
    if absent := [name for name in ignored if feature_key(name) not in present]:
        sheet.warnings.append(f"there is no column {listing(absent)} to ignore.")


def _with_roles(sheet: Sheet, request: TableRequest, series: SeriesChoices) -> Table:
    label = request.label_column(sheet.headers)
    labels = None if label is None else read_labels(sheet, label)
    features = read_features(sheet, request, series.dates)
    identifiers, unused = _identifiers(sheet, request, label, features)
    names = request.features or tuple(sheet.headers[at] for at in features.positions)
    no_sensors = tuple(sheet.headers[at] for at in features.no_sensors)
    table = Table(sheet.name, names, features.values, labels, identifiers, sheet.rows)
    table = replace(table, unused=unused, no_sensors=no_sensors)
    return table if request.features else _with_aliases(table, request.channels)


def _with_aliases(table: Table, channels: tuple[str, ...]) -> Table:
    if not (names := new_names(table.features, channels)):
        return table
    present = set(table.features)
    recorded = [name for name in names if name in present]
    table = table.with_features([*recorded, *(one for one in table.features if one not in names)])
    return replace(table, features=tuple(names.get(name, name) for name in table.features))


def _identifiers(
    sheet: Sheet, request: TableRequest, label: int | None, features: Features
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """And the names of those that hold numbers, and are no features only for not being wanted."""
    present = set(map(feature_key, sheet.headers))
    open_columns = set(request.open_columns(sheet.headers))
    taken = {label, *features.positions, *_other_spectra(sheet, request)}
    carried, unused = {}, []
    for at in sorted({*sheet.columns, *features.no_sensors} - taken):
        name, column = sheet.headers[at], sheet.column(at)
        if not name and matching(as_text(column), r"\s*").all():
            continue
        # An unnamed first column is the index that pandas and R write.
        if request.features is None and at and not name and read_numbers(column).is_numeric:
            sheet.warnings.append(
                f"column {at + 1} holds numbers but has no name, so it is not used as a feature. "
                "Name it to use it."
            )
        is_unwanted = request.features is not None and at in open_columns
        if is_unwanted and read_numbers(column.iloc[:1000]).is_numeric:
            unused.append(name)
        if not name:
            name = f"column {at + 1}_" if f"column {at + 1}" in present else f"column {at + 1}"
        is_text = sheet.index is None or at in sheet.numeric
        carried[name] = (text_series(as_text(column)) if is_text else column).array
    index = pd.RangeIndex(len(sheet.rows)) if sheet.index is None else sheet.index
    return pd.DataFrame(carried or None, index), tuple(unused)


def _other_spectra(sheet: Sheet, request: TableRequest) -> list[int]:
    """Columns of a kind of spectrum that the bundle was trained without. They name no record."""
    if not request.features or not Extraction.of(request.features):
        return []
    wanted = {None, *map(spectrum_behind, request.features)}
    return [at for at in sheet.columns if spectrum_behind(sheet.headers[at]) not in wanted]
