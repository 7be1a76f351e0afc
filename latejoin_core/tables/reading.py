"""From any source to a checked `Table`."""

import io
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from latejoin_core.activity import doing
from latejoin_core.errors import InputError
from latejoin_core.files import PathLike
from latejoin_core.limits import check_records
from latejoin_core.names import feature_key, listing, printable
from latejoin_core.parsing.cells import as_text, matching, text_series
from latejoin_core.parsing.numbers import read_numbers
from latejoin_core.preparation import Preparation
from latejoin_core.recordings.recipe import Extraction, spectrum_behind
from latejoin_core.tables.cautions import gap_warnings, identifier_warnings
from latejoin_core.tables.choices import chosen
from latejoin_core.tables.features import read_features
from latejoin_core.tables.frames import frame_sheet, parquet_sheet
from latejoin_core.tables.headers import TableRequest
from latejoin_core.tables.labels import read_labels
from latejoin_core.tables.series_columns import SeriesChoices
from latejoin_core.tables.sheet import Sheet
from latejoin_core.tables.table import Table

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".lvm", ".xlsx", ".xlsm", ".parquet", ".pq")
_OF_RECORDINGS = (".zip", ".wav", ".npy", ".npz", ".mat", ".h5", ".hdf5", ".tdms")


class NoRecords(InputError):  # noqa: N818
    """A table was read whole, and is empty."""


def read_table(
    source: TableSource | np.ndarray,
    *,
    label: str | None = None,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    blank_labels: bool = False,
    optional_label: bool = False,
    name: str | None = None,
    preparation: Preparation | None = None,
) -> Table:
    """Read a file, a DataFrame or recordings, or raise an `InputError` that says what is wrong.

    An array has a column for each of `features`. Failing that, it holds a recording's samples.

    label: the column of classes, if one is wanted.
    features: exactly these columns, in this order and spelling. By default, every column of
        numbers that is not in `ignore`. The rest are carried as identifiers. With none, as for a
        sheet of answers, no row is taken for a footer.
    blank_labels: keep records without a label, in place of dropping them with a warning.
    optional_label: a table without that column has no labels, and is no error.
    name: what messages call the table. By default, the file's name.
    preparation: what a bundle remembers. The user's choices come first.
    """
    if isinstance(source, np.ndarray) and features is not None:
        source = _as_records(source, features)
    elif not isinstance(source, str | os.PathLike | pd.DataFrame):
        raise InputError(f"A table is a path or a DataFrame, not {type(source).__name__}.")
    path = source if isinstance(source, str | os.PathLike) else None
    request = TableRequest(
        name or ("the table" if path is None else Path(path).name),
        None if label is None else str(label),
        None if features is None else tuple(features),
        (ignore,) if isinstance(ignore, str) else tuple(map(str, ignore)),
        optional_label,
        chosen("encoding", path or ""),
    )
    doing(f"reading {request.name}")
    try:
        sheet = _sheet(source, request)
        time, by, dates = (chosen(option, path or "") for option in ("time", "by", "dates"))
        series = SeriesChoices(None if sheet.has_own_clocks else time, by, dates)
        table = _to_table(sheet, request, blank_labels)
        return replace(table, preparation=preparation or Preparation(), series=series)
    except UnicodeError as error:
        problem = "holds text that is not valid Unicode. Read it again with its file's encoding."
        raise request.refusal(problem) from error


def table_stem(path: PathLike) -> str:
    """A file's name without its format: "plant-a.csv.gz" gives "plant-a"."""
    stem = Path(Path(path).stem)
    is_packed = Path(path).suffix.lower() == ".gz" and stem.suffix.lower() in _SUFFIXES
    return stem.stem if is_packed else stem.name


def _sheet(source: TableSource | np.ndarray, request: TableRequest) -> Sheet:
    """A file's first bytes tell its format, since exports often carry the wrong extension."""
    if isinstance(source, pd.DataFrame):
        return frame_sheet(source, request)
    if isinstance(source, np.ndarray):
        return _recordings_sheet(source, request)
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's raises)
    try:
        if path.is_dir() or path.suffix.lower() in _OF_RECORDINGS:
            return _recordings_sheet(source, request)
        with path.open("rb") as file:
            stream: Any = file if file.seekable() else io.BufferedReader(io.BytesIO(file.read()))
            if stream.peek(5).startswith(b"PAR1\x15"):
                return parquet_sheet(stream, request)
            if stream.peek(4).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                from latejoin_core.tables.workbook import workbook_sheet

                return workbook_sheet(stream, request, chosen("sheet", source))
            from latejoin_core.tables.delimited import delimited_sheet

            if path.is_file() and _holds_samples(path, request):
                return _recordings_sheet(source, request)
            return delimited_sheet(stream, request)
    except OSError as error:
        raise InputError(
            f"Cannot read {printable(os.fspath(path))}: {error.strerror or error}. "
            "Give the path of a CSV file, a workbook or a Parquet file."
        ) from error


def _as_records(array: np.ndarray, features: Sequence[str]) -> pd.DataFrame | np.ndarray:
    is_recorded, rows = Extraction.of(features), np.atleast_2d(array)
    if rows.shape[1:] == (len(features),) and (array.ndim == 2 or not is_recorded):
        return pd.DataFrame(rows, columns=list(features))
    if not is_recorded:
        raise InputError(
            f"The array's shape is {array.shape}. Give it one column for each of the bundle's "
            f"{len(features):,} features, in their order."
        )
    return array


def _holds_samples(path: Path, request: TableRequest) -> bool:
    """Whether features of recordings are wanted, and a text file names none."""
    from latejoin_core.tables.delimited import decoded

    if not Extraction.of(request.features or ()):
        return False
    with path.open("rb") as stream, decoded(stream, request, 2**20) as text:
        text.seek(0)
        head = text.read(2**18).lower()
    return not any(word in head for word in (" rms of ", " kurtosis"))


def _recordings_sheet(source: PathLike | np.ndarray, request: TableRequest) -> Sheet:
    from latejoin_core.recordings.as_table import recordings_sheet

    return recordings_sheet(source, request)


def _to_table(sheet: Sheet, request: TableRequest, blank_labels: bool) -> Table:
    if not len(sheet.rows):
        raise NoRecords(f"{printable(request.name)} has a header but no records. Add some rows.")
    check_records(sheet.name, len(sheet.rows))
    label, infer = request.label_column(sheet.headers), request.features is None
    labels = None if label is None else read_labels(sheet, label, blank_labels)
    present = set(map(feature_key, sheet.headers))
    if infer and (absent := [name for name in request.ignore if feature_key(name) not in present]):
        sheet.warnings.append(f"there is no column {listing(absent)} to ignore.")
    positions, values = read_features(sheet, request)
    carried, unused, open_columns = {}, [], set(request.open_columns(sheet.headers))
    for at in sorted({*sheet.columns} - {label, *positions, *_other_spectra(sheet, request)}):
        name, column = sheet.headers[at], sheet.columns[at]
        if not name and matching(as_text(column), r"\s*").all():
            continue
        # An unnamed first column is the index that pandas and R write.
        if infer and at and not name and read_numbers(column).is_numeric:
            sheet.warnings.append(
                f"column {at + 1} holds numbers but has no name, so it is not used as a feature. "
                "Name it to use it."
            )
        if not infer and at in open_columns and read_numbers(column.iloc[:1000]).is_numeric:
            unused.append(name)
        name = name or f"column {at + 1}" + "_" * (f"column {at + 1}" in present)
        carried[name] = (text_series(as_text(column)) if sheet.index is None else column).array
    index = pd.RangeIndex(len(values)) if sheet.index is None else sheet.index
    names = request.features or tuple(sheet.headers[at] for at in positions)
    identifiers = pd.DataFrame(carried or None, index)
    table = Table(sheet.name, names, values, labels, identifiers, sheet.rows)
    doubts = identifier_warnings(table, list(map(sheet.columns.get, positions))) if infer else ()
    notes = (*sheet.warnings, *gap_warnings(table), *doubts)
    warnings = tuple(f"{printable(sheet.name)}: {note}" for note in notes)
    return replace(table, warnings=warnings, unused=tuple(unused), excerpts=sheet.excerpts)


def _other_spectra(sheet: Sheet, request: TableRequest) -> list[int]:
    """Columns of a kind of spectrum that the bundle was trained without. They name no record."""
    if not request.features or not Extraction.of(request.features):
        return []
    wanted = {None, *map(spectrum_behind, request.features)}
    return [at for at in sheet.columns if spectrum_behind(sheet.headers[at]) not in wanted]
