"""From any source to a checked `Table`."""

import io
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from latejoin_core.activity import doing
from latejoin_core.errors import InputError
from latejoin_core.files import PathLike
from latejoin_core.limits import MAX_MAGNITUDE, MAX_RECORDS
from latejoin_core.names import feature_key, printable
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.preparation import Preparation, seconds_in
from latejoin_core.recordings.columns import UFF_SUFFIXES
from latejoin_core.recordings.machine import channel_list
from latejoin_core.recordings.recipe import are_recorded, line_names
from latejoin_core.tables.choices import chosen, has_choices
from latejoin_core.tables.convertible import Convertible, as_frame
from latejoin_core.tables.frames import frame_sheet, parquet_sheet
from latejoin_core.tables.headers import TableRequest
from latejoin_core.tables.roles import table_of
from latejoin_core.tables.series_columns import BETWEEN_FILES, SeriesChoices
from latejoin_core.tables.table import Table

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Convertible

_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".lvm", ".xlsx", ".xlsm", ".parquet", ".pq")
_OF_RECORDINGS = (".zip", ".wav", ".npy", ".npz", ".mat", ".h5", ".hdf5", ".tdms", *UFF_SUFFIXES)
_FEATURE_WORDS = (" rms of ", " kurtosis", " line in the ")
_PARQUET = b"PAR1\x15"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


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
    preparation = preparation or Preparation()
    if isinstance(source, np.ndarray) and features is not None:
        if not (label or ignore or preparation.every or has_choices()) and _is_clean(
            source, features
        ):
            return _as_it_is(source, features, name or "the table", preparation)
        source = _as_records(source, features)
    elif isinstance(source, Convertible):
        source = as_frame(source)
    elif not isinstance(source, str | os.PathLike | pd.DataFrame):
        raise InputError(f"A table is a path or a DataFrame, not {type(source).__name__}.")
    path = source if isinstance(source, str | os.PathLike) else None
    choice = partial(chosen, path=path or name or "")
    series = SeriesChoices(choice("time"), choice("by"), choice("dates"))
    if every := choice("every"):
        preparation = replace(preparation, every=seconds_in(every))
    request = TableRequest(
        name or ("the table" if path is None else Path(path).name),
        choice("encoding"),
        label=None if label is None else str(label),
        features=None if features is None else tuple(features),
        ignore=(ignore,) if isinstance(ignore, str) else tuple(map(str, ignore)),
        optional_label=optional_label,
        use=choice("use") or "",
        channels=channel_list(choice("channels")),
    )
    doing(f"reading {request.name}")
    try:
        excerpts = None
        if isinstance(source, pd.DataFrame):
            sheet = frame_sheet(source, request)
        elif isinstance(source, np.ndarray) or _holds_recordings(source, request):
            from latejoin_core.tables.recorded import recordings_sheet

            sheet, excerpts, machine = recordings_sheet(source, request, preparation.machine)
            preparation = replace(preparation, machine=machine)
            if feature_key(series.time or "") not in BETWEEN_FILES:
                series = replace(series, time=None)
        else:
            sheet = _file_sheet(source, request)
        if line_names(sheet.headers):  # also of a table, for the recordings that come later
            preparation = replace(preparation, machine=preparation.machine.updated(choice))
        if not len(sheet.rows):
            raise NoRecords(
                f"{printable(request.name)} has a header but no records. Add some rows."
            )
        table = table_of(sheet, request, series, preparation, blank_labels)
    except UnicodeError as error:
        problem = "holds text that is not valid Unicode. Read it again with its file's encoding."
        raise request.refusal(problem) from error
    return replace(table, excerpts=excerpts) if excerpts else table


def table_stem(path: PathLike) -> str:
    """A file's name without its format: "plant-a.csv.gz" gives "plant-a"."""
    stem = Path(Path(path).stem)
    is_packed = Path(path).suffix.lower() == ".gz" and stem.suffix.lower() in _SUFFIXES
    return stem.stem if is_packed else stem.name


def _file_sheet(source: PathLike, request: TableRequest) -> Sheet:
    """A file's first bytes tell its format, since exports often carry the wrong extension."""
    path = _expanded(source)
    try:
        with path.open("rb") as file:
            stream: Any = file if file.seekable() else io.BufferedReader(io.BytesIO(file.read()))
            if stream.peek(5).startswith(_PARQUET):
                return parquet_sheet(stream, request)
            if stream.peek(4).startswith(_WORKBOOKS):
                from latejoin_core.tables.workbook import workbook_sheet

                return workbook_sheet(stream, request, chosen("sheet", source))
            from latejoin_core.tables.delimited import delimited_sheet

            return delimited_sheet(stream, request)
    except OSError as error:
        raise InputError(
            f"Cannot read {printable(os.fspath(path))}: {error.strerror or error}. "
            "Give the path of a CSV file, a workbook or a Parquet file."
        ) from error


def _expanded(source: PathLike) -> Path:
    return Path(os.path.expanduser(source))  # noqa: PTH111 (Path's raises)


def _is_clean(array: np.ndarray, features: Sequence[str]) -> bool:
    """Whether it holds whole records, in which reading would find nothing to mend or to remark."""
    fits = array.shape[1:] == (len(features),) and array.size and len(array) <= MAX_RECORDS
    if not (fits and type(array) is np.ndarray and array.dtype.kind == "f"):
        return False
    return float(array.min()) >= -MAX_MAGNITUDE and float(array.max()) <= MAX_MAGNITUDE


def _as_it_is(
    array: np.ndarray, features: Sequence[str], name: str, preparation: Preparation
) -> Table:
    """By way of a DataFrame, one record would take longer to read than to judge."""
    identifiers = pd.DataFrame(np.empty((len(array), 0)), copy=False)
    rows = np.arange(len(array)) + 1
    values = np.array(array, dtype=np.float64, order="C")
    return Table(name, tuple(features), values, None, identifiers, rows, preparation=preparation)


def _as_records(array: np.ndarray, features: Sequence[str]) -> pd.DataFrame | np.ndarray:
    is_recorded = are_recorded(features)
    if line_names(features) and chosen("speed", ""):
        return array
    rows = np.atleast_2d(array)
    if rows.shape[1:] == (len(features),) and (array.ndim == 2 or not is_recorded):
        return pd.DataFrame(rows, columns=list(features))
    if not is_recorded:
        raise InputError(
            f"The array's shape is {array.shape}. Give it one column for each of the bundle's "
            f"{len(features):,} features, in their order."
        )
    return array


def _holds_recordings(source: PathLike, request: TableRequest) -> bool:
    """A text file does if features of recordings are wanted, and it names none."""
    from latejoin_core.parsing.decoding import decoded

    path = _expanded(source)
    with suppress(OSError):  # reading it as a table will name the cause
        if path.is_dir() or path.suffix.lower() in _OF_RECORDINGS:
            return True
        if are_recorded(request.features or ()) and path.is_file():
            with path.open("rb") as stream:
                if not stream.peek(5).startswith((_PARQUET, *_WORKBOOKS)):
                    with decoded(stream, request, 2**20) as text:
                        text.seek(0)
                        head = text.read(2**18).lower()
                    return not any(word in head for word in _FEATURE_WORDS)
    return False
