"""Excel workbooks: choosing the sheet and reading its cells."""

from collections.abc import Sequence
from itertools import islice
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from latejoin_core.errors import InputError
from latejoin_core.names import listing, printable, quoted
from latejoin_core.tables import sizes
from latejoin_core.tables.cells import cell_text, looks_numeric, text_series
from latejoin_core.tables.headers import Request, tidy_headers
from latejoin_core.tables.layout import HEAD_ROWS, find_layout, names_in
from latejoin_core.tables.sheet import Sheet
from latejoin_core.tables.trimming import trimmed
from latejoin_core.tables.xlsx import survey_xlsx

Cells = list[list[object]]


def workbook_sheet(stream: BinaryIO, name: str, request: Request) -> Sheet:
    errors = survey_xlsx(stream, name)
    sheets = _visible_sheets(stream, name)
    title, others = _choose_sheet(name, sheets, request)
    cells = sheets[title]
    for (row, column), text in errors.get(title, {}).items():
        if 0 <= row < len(cells) and column < len(cells[row]):
            cells[row][column] = text
    sheet = trimmed(_to_sheet(name, cells, request))
    if others:
        return sheet.warning(f"read the sheet {quoted(title)}, and not {listing(others)}.")
    return sheet


def _visible_sheets(stream: BinaryIO, name: str) -> dict[str, Cells]:
    import python_calamine as calamine

    stream.seek(0)
    try:
        with calamine.CalamineWorkbook.from_filelike(stream) as book:
            return {
                sheet.name: list(map(list, book.get_sheet_by_name(sheet.name).to_python(False)))
                for sheet in book.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
                and sheet.typ == calamine.SheetTypeEnum.WorkSheet
            }
    except (calamine.CalamineError, OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"{printable(name)} is not a readable workbook ({printable(str(error))}). "
            "Open it in Excel and save it again."
        ) from error


def _choose_sheet(name: str, sheets: dict[str, Cells], request: Request) -> tuple[str, list[str]]:
    """The one sheet that holds the table, and the other sheets that hold anything."""
    heads = {title: _head(cells) for title, cells in sheets.items() if cells}
    if not heads:
        raise InputError(f"{printable(name)} is empty: no visible sheet holds anything.")
    fitness = {title: _fitness(head, request.known_keys) for title, head in heads.items()}
    best = [title for title in heads if fitness[title] == max(fitness.values())]
    if len(best) > 1:
        raise InputError(
            f"{printable(name)} has several sheets that could be the table: {listing(best)}. "
            "Hide the others, or save the one you mean as a file of its own."
        )
    return best[0], [title for title in heads if title != best[0]]


def _fitness(head: list[list[str]], keys: set[str]) -> tuple[bool, int, bool]:
    """Any number at all, then the wanted names, then a row of several numbers."""
    numbers = [sum(map(looks_numeric, row)) for row in head]
    names = max(names_in(row, keys) for row in head)
    return any(numbers), names, max(numbers) > 1


def _head(cells: Cells) -> list[list[str]]:
    return [list(map(cell_text, row)) for row in islice(cells, HEAD_ROWS)]


def _to_sheet(name: str, cells: Cells, request: Request) -> Sheet:
    head = _head(cells)
    layout = find_layout(name, head, request)
    headers = tidy_headers(name, head[layout.header], layout.header + 1)
    body = cells[layout.body :]
    columns = list(zip(*body, strict=True)) or [()] * len(headers)
    candidates = request.candidates(name, headers)
    numeric = [at for at in candidates if _is_plain(columns[at])]
    sizes.check_features(name, len(numeric))
    numbers = np.empty((len(body), len(numeric)))
    for place, at in enumerate(numeric):
        numbers[:, place] = [np.nan if cell == "" else cell for cell in columns[at]]
    others = sorted(set(range(len(headers))).difference(numeric))
    return Sheet(
        name,
        headers,
        numbers,
        numeric,
        {at: _series(columns[at], keep_numbers=at in candidates) for at in others},
        np.arange(len(body)) + layout.body + 1,
        warnings=layout.warnings,
    )


def _is_plain(column: Sequence[object]) -> bool:
    is_number = [isinstance(cell, float | int) for cell in column if cell != ""]
    return bool(is_number) and all(is_number)


def _series(column: Sequence[object], keep_numbers: bool) -> pd.Series:
    """A number among text stays a number, since as text its decimal mark would be in doubt."""
    if keep_numbers and any(isinstance(cell, float) for cell in column):
        cells = [
            int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in column
        ]
        return pd.Series(cells, dtype=object)
    return text_series(pa.chunked_array([list(map(cell_text, column))], pa.string()))
