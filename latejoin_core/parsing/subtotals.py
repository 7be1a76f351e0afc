"""Subtotals and limits that stand among the records of a report."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latejoin_core.limits import MAX_MAGNITUDE
from latejoin_core.names import listing, row_listing
from latejoin_core.parsing.cells import as_text, looks_numeric, matching
from latejoin_core.parsing.footers import FEWEST_SUMMED, MEAN, STATISTICS, TOTAL
from latejoin_core.parsing.numbers import read_numbers
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.parsing.stamps import is_date

_SUBTOTAL = rf"(.* )?({TOTAL})|({TOTAL}) (of|for|\d).*|sub-?total\b.*"
_LIMIT = (
    r"[ul][scwt]l|[ou]tg|(.* )?(limits?|tolerance|tol\.|grenzwert)|target|nominal( value)?"
    r"|set ?point"
)
_LEVEL = r"(hi|lo|upper|lower|alarm|warning|trip)\D*"
_CAPTIONED_COLUMNS = 2  # the first ones that hold text
_MOST_CAPTIONED = 1 / 3  # of the rows. With more, the word is a name for records
_EXAMPLES = 200
_SUMMED_COLUMNS = 8
_LONGEST_GROUP = 5_000  # records under one subtotal


def drop_subtotals(sheet: Sheet, label: int | None) -> None:
    """Rows that are captioned so, and rows that are the sum of those since the last such row."""
    is_summary = np.zeros(len(sheet.rows), bool)
    captions: list[str] = []
    texts = [
        as_text(sheet.columns[at])
        for at in sorted(sheet.columns)[:_CAPTIONED_COLUMNS]
        if at != label
    ]
    for place, cells in enumerate(texts):
        rows = _captioned(cells)
        for other in texts[:place] + texts[place + 1 :]:  # a record's status may be "High limit"
            rows = rows[~matching(other.take(rows), r".*\d:\d\d.*")]
        if len(rows) <= max(_MOST_CAPTIONED * len(cells), 1):
            captions += pc.unique(cells.take(rows)).to_pylist()
            is_summary[rows] = True
    is_summary[_sums(sheet, is_summary)] = True
    if is_summary.any() and not is_summary.all():
        called = f" ({listing(captions, 3)})" if captions else ""
        places = row_listing(sheet.rows[is_summary])
        sheet.warnings.append(f"taken for a subtotal or a limit and not read: {places}{called}.")
        sheet.keep(~is_summary)


def _captioned(cells: pa.ChunkedArray) -> np.ndarray:
    """Where records are told by a time or a number, any statistic's name is a caption.

    Elsewhere "Max" may be an operator, and among categories "average" may be a grade.
    """
    given = [cell for cell in cells[:_EXAMPLES].to_pylist() if cell.strip()]
    spread = given[:: len(given) // 10 + 1]
    if 2 * sum(looks_numeric(cell) or is_date(cell) for cell in spread) > len(spread):
        return _rows_with(cells, rf"{_SUBTOTAL}|{_LIMIT}|{_LEVEL}|(.* )?({'|'.join(STATISTICS)})")
    if 2 * len(set(given)) > len(given):
        return _rows_with(cells, rf"{_SUBTOTAL}|{_LIMIT}|(.* )?({MEAN})")
    limits = _rows_with(cells, _LIMIT)
    is_each_once = len(pc.unique(cells.take(limits))) == len(limits)
    return np.union1d(_rows_with(cells, _SUBTOTAL), limits if is_each_once else limits[:0])


def _rows_with(cells: pa.ChunkedArray, caption: str) -> np.ndarray:
    return np.flatnonzero(matching(cells, rf"(?i)\s*({caption})\s*(\(.*\))?:?\s*"))


def _sums(sheet: Sheet, is_known: np.ndarray) -> list[int]:
    """In whatever language. The search ends with the first group that has no subtotal."""
    found: list[int] = []
    start = 0
    while True:
        window = slice(start, start + _LONGEST_GROUP)
        values = np.where(is_known[window, None], 0, _measured(sheet, window))
        is_sum = np.isclose(2 * values, values.cumsum(axis=0), rtol=1e-6, atol=0)
        is_sum &= np.cumsum(values != 0, axis=0) > FEWEST_SUMMED
        is_sum &= values % 1 != 0  # counts agree by chance
        is_borne_out = is_sum.sum(axis=1) >= 2
        if not is_borne_out.any():
            return found
        found.append(start + int(is_borne_out.argmax()))
        start = found[-1] + 1


def _measured(sheet: Sheet, window: slice) -> np.ndarray:
    """A few of the columns of numbers, with 0 for an empty cell."""
    columns = list(sheet.numbers[window, :_SUMMED_COLUMNS].T)
    for column in list(sheet.columns.values())[: _SUMMED_COLUMNS - len(columns)]:
        if len(cells := column.iloc[window]) and looks_numeric(str(cells.iloc[0])):
            columns.append(read_numbers(cells).likeliest(sheet.usual_mark))
    values = np.column_stack([np.empty((len(sheet.rows[window]), 0)), *columns])
    return np.where(np.abs(values) <= MAX_MAGNITUDE, values, 0)
