"""Cells of any type as text, and what a cell's text looks like."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# How people and programs write "no reading". These apply to features, never to labels.
EMPTY = ["", "na", "n/a", "n.a.", "#n/a", "#nv", "<na>", "nan", "-nan", "null", "none", "--"]
EMPTY += ["-", "–", "—", "?"]
EMPTY_SPELLINGS = sorted({"NaN", *EMPTY, *map(str.upper, EMPTY), *map(str.title, EMPTY)})
# Text that a spreadsheet would run. We write it behind an apostrophe, and read it without.
FORMULA = r"(?s:'*(\s*[=+\-@＝＋－＠]|[\t\r]).*)"

_STRETCHES = 10
_NUMERIC = re.compile(
    r"(?!\d{1,4}\.\d\d?\.\d{1,4}$)[(+\-−]?[.,]?\d[\d.,'’\s]*([eE][+\-−]?\d+)?[)\-]?"
)


def looks_numeric(cell: str) -> bool:
    """A lenient test, for finding the layout. `numbers` decides what a cell is worth."""
    return _NUMERIC.fullmatch(cell.strip()) is not None


def cell_text(cell: object) -> str:
    """One cell as a spreadsheet shows it: 3.0 is "3", and a missing value is ""."""
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)


def as_text(column: pd.Series) -> pa.ChunkedArray:
    """A column as Arrow text with no nulls. Text that is already in Arrow is not copied."""
    if isinstance(column.dtype, pd.StringDtype):
        return pc.fill_null(pa.chunked_array(pa.array(column.array)), "")
    if column.dtype == np.float64 and (np.abs(column) < 1e15).all() and not (column % 1).any():
        return pa.chunked_array([pa.array(column.to_numpy(np.int64)).cast(pa.string())])
    # Going through NumPy keeps a 32-bit 0.1 from turning into 0.10000000149.
    values = column.to_numpy() if column.dtype.kind == "f" else column
    return pa.chunked_array([[cell_text(cell) for cell in values]], pa.string())


def text_series(cells: pa.ChunkedArray) -> pd.Series:
    return pd.Series(pd.arrays.ArrowStringArray(cells.cast(pa.large_string())))


def spread(column: pd.Series, rows: int) -> pd.Series:
    """About so many cells, in stretches. Picking single cells would copy all its text."""
    if len(column) <= rows:
        return column
    starts = np.linspace(0, len(column) - rows // _STRETCHES, _STRETCHES, dtype=int)
    return pd.concat([column.iloc[start : start + rows // _STRETCHES] for start in starts])


def matching(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """(cells,) True where the whole cell matches."""
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$"), dtype=bool)


def unguarded(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"^'({FORMULA})$", r"\1")
