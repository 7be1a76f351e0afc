"""From any source to a checked `Table`."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, TypeAlias, cast

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.files import PathLike
from latejoin_core.names import counted, feature_key, listing, printable, quoted
from latejoin_core.tables import cautions, sizes
from latejoin_core.tables.cells import as_text, matching
from latejoin_core.tables.features import read_features
from latejoin_core.tables.frames import frame_sheet, parquet_frame
from latejoin_core.tables.headers import Request
from latejoin_core.tables.labels import read_labels
from latejoin_core.tables.numbers import read_numbers
from latejoin_core.tables.sheet import Sheet
from latejoin_core.tables.table import Table

TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".xlsx", ".xlsm", ".parquet", ".pq")
_OLD_OR_LOCKED_WORKBOOK = b"\xd0\xcf\x11\xe0"


def read_table(
    source: TableSource,
    *,
    label: str | None = None,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    blank_labels: bool = False,
    optional_label: bool = False,
    name: str | None = None,
) -> Table:
    """Read a file or a DataFrame, or raise an `InputError` that says where the trouble is.

    label: the column of classes, if one is wanted.
    features: exactly these columns, in this order and spelling. By default, every column of
        numbers that is not in `ignore`. The rest are carried as identifiers.
    blank_labels: keep records without a label, in place of dropping them with a warning.
    optional_label: a table without that column has no labels, and is no error.
    name: what messages call the table. By default, the file's name.
    """
    request = Request(
        None if label is None else str(label),
        None if features is None else tuple(features),
        (ignore,) if isinstance(ignore, str) else tuple(map(str, ignore)),
        optional_label,
    )
    if isinstance(source, pd.DataFrame):
        try:
            return _to_table(
                frame_sheet(source, name or "the table", request), request, blank_labels
            )
        except UnicodeError as error:
            raise InputError(
                f"{printable(name or 'the table')} holds text that is not valid Unicode. "
                "Read it again with its file's encoding."
            ) from error
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A table is a path or a DataFrame, not {type(source).__name__}.")
    path = Path(source)
    with _opened(path) as stream:
        sheet = _file_sheet(stream, name or path.name, request)
    return _to_table(sheet, request, blank_labels)


def table_stem(path: PathLike) -> str:
    """A file's name without its format: "plant-a.csv.gz" gives "plant-a"."""
    file = Path(path)
    if file.suffix.lower() != ".gz":
        return file.stem
    unpacked = Path(file.stem)
    return unpacked.stem if unpacked.suffix.lower() in _SUFFIXES else unpacked.name


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with Path(os.path.expanduser(path)).open("rb") as stream:  # noqa: PTH111 (Path's raises)
            if stream.seekable():
                yield stream
                return
            # A pipe can be read only once, and text is read twice.
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                yield cast(BinaryIO, copy)
    except OSError as error:
        raise InputError(
            f"Cannot read {printable(str(path))}: {error.strerror or error}. "
            "Give the path of a CSV, xlsx or Parquet file."
        ) from error


def _file_sheet(stream: BinaryIO, name: str, request: Request) -> Sheet:
    """The first bytes tell the format, since exports often carry the wrong extension."""
    start = stream.read(5)
    stream.seek(0)
    if start == b"PAR1\x15":
        return frame_sheet(parquet_frame(stream, name), name, request)
    if start.startswith(b"PK\x03\x04"):
        from latejoin_core.tables.workbook import workbook_sheet

        return workbook_sheet(stream, name, request)
    if start.startswith(_OLD_OR_LOCKED_WORKBOOK):
        raise InputError(
            f"{printable(name)} is an old xls workbook, or has a password. "
            "Save it as xlsx or CSV, without a password."
        )
    from latejoin_core.tables.delimited import delimited_sheet

    return delimited_sheet(stream, name, request)


def _to_table(sheet: Sheet, request: Request, blank_labels: bool) -> Table:
    if not len(sheet.rows):
        raise InputError(f"{printable(sheet.name)} has a header but no records. Add some rows.")
    sizes.check_records(sheet.name, len(sheet.rows))
    label = request.label_column(sheet.name, sheet.headers)
    labels = None
    if label is not None:
        sheet, labels = read_labels(sheet, label)
        if not blank_labels:
            sheet, labels = _without_blank_labels(sheet, labels, label)
    infer = request.features is None
    if infer:
        sheet = _check_inference(sheet, request)
    features = read_features(sheet, request.candidates(sheet.name, sheet.headers), infer)
    table = Table(
        sheet.name,
        request.features or tuple(sheet.headers[at] for at in features.positions),
        features.values,
        labels,
        _identifiers(sheet, used={label, *features.positions}),
        sheet.rows,
    )
    doubts = cautions.gap_warnings(table) + (cautions.identifier_warnings(table) if infer else [])
    warnings = (*features.sheet.warnings, *cautions.empty_cell_warnings(table), *doubts)
    ignored = {"", *map(feature_key, request.ignore)}
    spare = {
        sheet.headers[at]: read_numbers(column.iloc[:1000])
        for at, column in sorted(sheet.columns.items())
        if not infer and at != label and at not in features.positions
    }
    unused = tuple(
        name
        for name, reading in spare.items()
        if feature_key(name) not in ignored and reading.is_numeric and not reading.empty.all()
    )
    return replace(table, warnings=warnings, unused=unused)


def _without_blank_labels(sheet: Sheet, labels: np.ndarray, at: int) -> tuple[Sheet, np.ndarray]:
    blank = labels == ""
    if blank.all():
        raise InputError(
            f"{printable(sheet.name)}: the label column {quoted(sheet.headers[at])} is empty. "
            "Fill in each record's class."
        )
    if not blank.any():
        return sheet, labels
    rows = sheet.rows[blank]
    message = f"left out {counted(len(rows), 'record')} with no label"
    return sheet.warning(f"{message} ({cautions.row_listing(rows)}).").keeping(~blank), labels[
        ~blank
    ]


def _check_inference(sheet: Sheet, request: Request) -> Sheet:
    """Warn where the inferred features may not be the ones that the caller has in mind."""
    present = set(map(feature_key, sheet.headers))
    if absent := [name for name in request.ignore if feature_key(name) not in present]:
        sheet = sheet.warning(f"there is no column {listing(absent)} to ignore.")
    for at, column in sheet.columns.items():
        # An unnamed first column is the index that pandas and R write.
        if at and not sheet.headers[at]:
            reading = read_numbers(column)
            if reading.is_numeric and not reading.empty.all():
                sheet = sheet.warning(
                    f"column {at + 1} holds numbers but has no name, so it is not used as a "
                    "feature. Name it to use it."
                )
    return sheet


def _identifiers(sheet: Sheet, used: set[int | None]) -> pd.DataFrame:
    carried = {}
    taken = set(map(feature_key, sheet.headers))
    for at, column in sorted(sheet.columns.items()):
        name = sheet.headers[at]
        if at in used or (not name and matching(as_text(column), r"\s*").all()):
            continue
        if not name:
            name = f"column {at + 1}"
            while name in taken:
                name += "_"
        carried[name] = column.array
    index = pd.RangeIndex(len(sheet.rows)) if sheet.index is None else sheet.index
    return pd.DataFrame(carried, index=index) if carried else pd.DataFrame(index=index)
