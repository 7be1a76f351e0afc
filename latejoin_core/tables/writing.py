"""Writing results as tables that are safe to open in a spreadsheet."""

import gzip
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from latejoin_core.activity import doing
from latejoin_core.errors import InputError
from latejoin_core.files import PathLike, replacing
from latejoin_core.names import printable
from latejoin_core.parsing.cells import FORMULA, as_text, cell_text, matching

_OTHER_FORMATS = (".xlsm", ".xls", ".ods", ".parquet")
_HARMLESS = r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?|-"
_SHEET_ROWS = 2**20
_TYPING_WIDTH = 24
_LINES_AT_ONCE = 2**14


def write_csv(frame: pd.DataFrame, target: PathLike | TextIO) -> None:
    """Write `frame` without its index. A name may also end in .tsv, .gz or .xlsx.

    `frame.attrs["choices"]` may give a column some names and a hint, for a workbook to offer.
    """
    if not isinstance(target, str | os.PathLike):
        target.flush()
        # Redirected output has the machine's code page, which would lose letters.
        is_binary = not target.isatty() and hasattr(target, "buffer")
        for lines in _lines(_as_cells(frame, ",", target.isatty()), ","):
            if is_binary:
                target.buffer.write(lines.encode())
            else:
                target.write(lines)
        target.flush()
        return
    name = Path(target).name.lower()
    check_result_name(target, len(frame))
    doing(f"writing {Path(target).name}")
    with replacing(target) as draft:
        if name.endswith(".xlsx"):
            draft.write_bytes(_workbook(frame))
            return
        separator = "\t" if name.endswith((".tsv", ".tsv.gz")) else ","
        columns = _as_cells(frame, separator, for_terminal=False)
        # Excel needs a byte order mark to see UTF-8. ASCII is spared it, for the sake of scripts.
        is_ascii = all(pc.all(pc.string_is_ascii(cells)).as_py() for cells in columns)
        encoding = "utf-8" if is_ascii else "utf-8-sig"
        opened: Any = gzip.open if name.endswith(".gz") else open
        with opened(draft, "wt", encoding=encoding, newline="") as file:
            file.writelines(_lines(columns, separator))


def _lines(columns: list[pa.ChunkedArray], separator: str) -> Iterator[str]:
    """Many at a time. pandas takes several times as long, and Arrow's writer quotes all text."""
    for start in range(0, len(columns[0]) if columns else 0, _LINES_AT_ONCE):
        cells = [each.slice(start, _LINES_AT_ONCE).cast(pa.string()) for each in columns]
        lines = pc.binary_join_element_wise(*cells, separator).to_pylist()
        # A lone empty cell would pass for a blank line.
        yield "\n".join(line or '""' for line in lines) + "\n"


def _quoted(cells: pa.ChunkedArray, separator: str) -> pa.ChunkedArray:
    needed = pc.match_substring_regex(cells, f'["\n{separator}]')
    if not pc.any(needed).as_py():
        return cells
    doubled = pc.replace_substring(cells, '"', '""')
    quote = pa.scalar('"', cells.type)
    enclosed = pc.binary_join_element_wise(quote, doubled, quote, pa.scalar("", cells.type))
    return pc.if_else(needed, enclosed, cells)


def check_result_name(target: PathLike, rows: int = 0) -> None:
    name = Path(target).name.lower()
    if name.endswith(_OTHER_FORMATS) or (name.endswith(".xlsx") and rows >= _SHEET_ROWS):
        raise InputError(
            f"Cannot write {printable(str(target))}: results are written as CSV, or up to "
            f"{_SHEET_ROWS - 1:,} rows as xlsx. Choose a name that ends in .csv."
        )


def _workbook(frame: pd.DataFrame) -> bytes:
    import xlsxwriter

    contents, cells = io.BytesIO(), frame.reset_index(drop=True)
    with xlsxwriter.Workbook(contents, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        for at, (name, column) in enumerate(cells.items()):
            sheet.write_string(0, at, str(name), book.add_format({"bold": True}))
            # Plain `write` would make formulas and links of some text.
            is_text = column.dtype.kind not in "fiub" or _has_long_integers(column)
            write = sheet.write_string if is_text else sheet.write
            for row, cell in column.dropna().items():
                write(row + 1, at, cell_text(cell) if is_text else np.asarray(cell).item())
        sheet.freeze_panes(1, 0)
        sheet.autofit()
        for name, (choices, hint) in frame.attrs.get("choices", {}).items():
            at = list(frame).index(name)
            # As text, a code such as 007 or 1-2 stays what was typed.
            sheet.set_column(at, at, _TYPING_WIDTH, book.add_format({"num_format": "@"}))
            offer = {"validate": "list", "source": _listed(book, choices), "input_message": hint}
            sheet.data_validation(1, at, len(frame), at, offer | {"show_error": False})
    return contents.getvalue()


def _has_long_integers(column: pd.Series) -> bool:
    """A spreadsheet keeps 15 digits of a number, and would round such an identifier."""
    return column.dtype.kind in "iu" and bool((column.astype(float).abs() >= 1e15).any())


def _listed(book: Any, choices: list[str]) -> str:
    """A range on a hidden sheet. A list given in place takes no comma and only 255 letters."""
    sheet = book.add_worksheet()
    sheet.hide()
    for row, choice in enumerate(choices):
        sheet.write_string(row, 0, choice)
    return f"={sheet.name}!$A$1:$A${len(choices)}"


def _as_cells(frame: pd.DataFrame, separator: str, for_terminal: bool) -> list[pa.ChunkedArray]:
    """Each column's cells, with its header first."""
    headers = _safe(as_text(pd.Series(list(frame.columns), dtype=object)), for_terminal)
    columns = []
    for header, (_, column) in zip(
        _quoted(headers, separator).to_pylist(), frame.items(), strict=True
    ):
        cells = _spelled(column, separator, for_terminal).cast(pa.large_string())
        columns.append(pa.chunked_array([[header], *cells.chunks], pa.large_string()))
    return columns


def _spelled(column: pd.Series, separator: str, for_terminal: bool) -> pa.ChunkedArray:
    if column.dtype == np.dtype(float):
        return _numerals(column.to_numpy())
    if column.dtype == np.dtype(bool):
        return pa.chunked_array([pc.if_else(column.to_numpy(), "True", "False")])
    if column.dtype == np.dtype(int):
        return pa.chunked_array([column.to_numpy()]).cast(pa.string())
    if column.dtype.kind in "fiubM":
        return as_text(column.astype(str).where(column.notna().to_numpy(), ""))
    return _quoted(_safe(as_text(column), for_terminal), separator)


def _numerals(values: np.ndarray) -> pa.ChunkedArray:
    """As pandas writes them. Arrow is faster, but spells whole, tiny and huge ones otherwise."""
    alike = (abs(values) >= 1e-4) & (abs(values) < 1e9) & (values != np.trunc(values))
    others = values[~alike]
    spelled = pa.array(np.where(np.isnan(others), "", others.astype(str)), pa.string())
    numerals = pc.replace_with_mask(pa.array(values).cast(pa.string()), ~alike, spelled)
    return pa.chunked_array([numerals])


def _safe(cells: pa.ChunkedArray, for_terminal: bool) -> pa.ChunkedArray:
    if for_terminal:
        cells = pa.chunked_array([list(map(printable, cells.to_pylist()))], pa.string())
    elif pc.any(pc.match_substring(cells, "\r")).as_py():
        # A lone carriage return would end the row.
        cells = pc.replace_substring_regex(cells, r"\r\n?", "\n")
    risky = matching(cells, FORMULA)
    if not risky.any():
        return cells
    guarded = pc.utf8_replace_slice(cells, 0, 0, "'")
    return pc.if_else(pa.array(risky & ~matching(cells, _HARMLESS)), guarded, cells)
