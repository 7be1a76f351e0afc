"""Workbooks (xlsx, xls, ods): choosing the sheet and reading its cells with calamine."""

import zipfile
import zlib
from typing import BinaryIO

import numpy as np
import pandas as pd
import python_calamine as calamine

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.names import feature_key, listing, printable, quoted
from latejoin_core.parsing.cells import cell_text
from latejoin_core.parsing.layout import HEAD_ROWS, find_layout, is_filler, names_in, numbers_in
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.tables.headers import TableRequest
from latejoin_core.tables.xlsx import survey

Book = calamine.CalamineWorkbook

_DAMAGE = (calamine.CalamineError, zipfile.BadZipFile, zlib.error, SyntaxError, OSError, EOFError)
_NONSENSE = (LookupError, RuntimeError, ValueError, OverflowError)


def workbook_sheet(stream: BinaryIO, request: TableRequest, wanted: str | None) -> Sheet:
    warnings: list[str] = []
    try:
        faults = survey(stream, request) if stream.read(2) == b"PK" else {}
        stream.seek(0)
        with Book.from_filelike(stream) as book:
            title = _choose(book, request, wanted, warnings)
            cells = _cells(book, title, request, None)
    except InputError:
        raise
    except calamine.PasswordError as error:
        raise request.refusal("has a password. Save it without one.") from error
    except (*_DAMAGE, *_NONSENSE) as error:
        raise request.refusal(
            f"is not a workbook, or is damaged ({printable(str(error))}). If it is a zip archive, "
            "unpack it; otherwise save it again as xlsx or CSV."
        ) from error
    for (row, column), fault in faults.get(title, {}).items():
        if row < len(cells) and column < len(cells[row]):
            cells[row][column] = fault
    headers, body, notes = find_layout(list(map(_as_text, cells[:HEAD_ROWS])), request)
    rows = [at for at in range(body, len(cells)) if not is_filler(_as_text(cells[at]), headers)]
    # A number among text stays a number, since as text its decimal mark would be in doubt.
    frame = pd.DataFrame([cells[at] for at in rows], columns=range(len(headers)), dtype=object)
    numbers, columns = np.empty((len(rows), 0)), dict(frame.items())
    sheet = Sheet(request.name, headers, np.array(rows) + 1, numbers, [], columns, warnings + notes)
    request.drop_summaries(sheet)
    return sheet


def _choose(book: Book, request: TableRequest, wanted: str | None, warnings: list[str]) -> str:
    """The sheet asked for. Or else the one with numbers, then the wanted names, then more."""
    sheets = [one for one in book.sheets_metadata if one.typ == calamine.SheetTypeEnum.WorkSheet]
    if wanted is not None:
        titles = {str(at + 1): sheet.name for at, sheet in enumerate(sheets)}
        titles |= {feature_key(sheet.name): sheet.name for sheet in sheets}
        if feature_key(wanted) not in titles:
            names = listing((sheet.name for sheet in sheets), 12)
            raise request.refusal(f"has no sheet {quoted(wanted)}. Its sheets are {names}.")
        return titles[feature_key(wanted)]
    fitness = {}
    for title in (one.name for one in sheets if one.visible == calamine.SheetVisibleEnum.Visible):
        if head := list(map(_as_text, _cells(book, title, request, HEAD_ROWS))):
            numbers, keys = max(map(numbers_in, head)), request.keys
            fitness[title] = numbers > 0, max(names_in(row, keys) for row in head), numbers > 1
    if not fitness:
        raise request.refusal("is empty: no visible sheet holds anything.")
    best = [title for title in fitness if fitness[title] == max(fitness.values())]
    if len(best) > 1:
        raise request.refusal(
            f"has several sheets that could be the table: {listing(best)}. Name one with --sheet."
        )
    if others := [title for title in fitness if title != best[0]]:
        warnings.append(f"read the sheet {quoted(best[0])}, and not {listing(others)}.")
    return best[0]


def _cells(book: Book, title: str, request: TableRequest, rows: int | None) -> list[list]:
    sheet = book.get_sheet_by_name(title)
    last_row, last_column = sheet.end or (0, 0)
    limits.check_grid(request.name, last_row + 1, last_column + 1)
    return sheet.to_python(skip_empty_area=False, nrows=rows)


def _as_text(row: list) -> list[str]:
    return list(map(cell_text, row))
