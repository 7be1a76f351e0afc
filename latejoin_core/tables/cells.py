"""Cells of any type as text, and what a cell's text looks like."""

import datetime
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# How people and programs write "no reading". These apply to features, never to labels.
EMPTY_WORDS = ("", "na", "n/a", "n.a.", "#n/a", "#nv", "<na>", "nan", "-nan", "null", "none")
EMPTY_MARKS = ("-", "--", "–", "—", "?")
EMPTY = frozenset(EMPTY_WORDS + EMPTY_MARKS)

_NUMERIC = re.compile(r"[(+\-−]?[.,]?\d[\d.,'’\s]*([eE][+\-−]?\d+)?[)\-]?")
_DATE = re.compile(r"\d{1,4}\.\d{1,2}\.\d{1,4}")


def looks_numeric(cell: str) -> bool:
    """A lenient test, for finding the layout. `numbers` decides what a cell is worth."""
    text = cell.strip()
    return _NUMERIC.fullmatch(text) is not None and _DATE.fullmatch(text) is None


def cell_text(cell: object) -> str:
    """One cell as a spreadsheet shows it: 3.0 is "3", and a missing value is ""."""
    if isinstance(cell, str):
        return cell
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(sep=" ")
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return str(cell)


def as_text(column: pd.Series) -> pa.ChunkedArray:
    """A column as Arrow text with no nulls. Text that is already in Arrow is not copied."""
    if isinstance(column.dtype, pd.StringDtype):
        cells = pa.array(column.array)
        chunks = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
        return pc.fill_null(chunks, "") if chunks.null_count else chunks
    # Going through NumPy keeps a 32-bit 0.1 from turning into 0.10000000149.
    values = column.to_numpy() if column.dtype.kind == "f" else column
    return pa.chunked_array([[cell_text(cell) for cell in values]], pa.string())


def text_series(cells: pa.ChunkedArray) -> pd.Series:
    """Arrow text as a pandas column."""
    return pd.Series(pd.arrays.ArrowStringArray(cells.cast(pa.large_string())))


def as_mask(flags: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(flags, dtype=bool)


def matching(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """(cells,) True where the whole cell matches."""
    return as_mask(pc.match_substring_regex(cells, f"^(?:{pattern})$"))
