"""Warnings about a table that can be used, but may not mean what its owner thinks."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from latejoin_core.names import counted, listing, quoted, row_listing
from latejoin_core.parsing.cells import as_text, matching
from latejoin_core.tables.table import Table

_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|index|serial|timestamp|n[or]\.?|s/?n|(bar)?code|lot|batch|ean|rfid)"
    r"|(serial|part|order|lot|batch)[\W_]?(number|num|no))|.*[a-z]I[dD]"
)
_DATE_NAME = re.compile(r"(?i)(.*[\W_])?(date|datetime|datum|day|time|timestamp)([\W_].*)?")
# Dates from 1995 to 2050, as Excel's day count, as 20240301, and in seconds or ms since 1970.
_DATE_RANGES = ((34_700, 54_800), (19_950_000, 20_500_000), (7.9e8, 2.5e9), (7.9e11, 2.5e12))
# Shorter runs of rising whole numbers happen by chance.
_SHORTEST_COUNT = 5
_SHORTEST_RISE = 12


def gap_warnings(table: Table) -> Iterator[str]:
    """Empty cells, mostly empty records, and blank rows."""
    empty = np.isnan(table.values)
    if empty.any():
        usable = table.usable
        empty[~usable] = False
        counts, rows = empty.sum(axis=0), table.rows[~usable]
        worst = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        if len(worst):
            yield (
                f"{counted(int(counts.sum()), 'empty cell')} will be filled with an estimate, "
                f"in {listing(table.features[at] for at in worst)} "
                f"({row_listing(table.rows[empty.any(axis=1)])}). "
                "A dead sensor can then look familiar."
            )
        if len(rows):
            yield f"set aside {counted(len(rows), 'mostly empty record')} ({row_listing(rows)})."
    # With nothing to name them by, results are matched to records by position alone.
    skipped = table.rows[:-1][np.diff(table.rows) > 1] + 1
    if len(skipped) and table.labels is None and table.identifiers.columns.empty:
        yield (
            f"blank rows are skipped, from row {skipped[0]} on, so results do not line up with "
            "the file row by row."
        )


def identifier_warnings(table: Table, written: list[pd.Series | None]) -> Iterator[str]:
    """`written` has each feature's cells as they came, unless they came as plain numbers."""
    for name, column, cells in zip(table.features, table.values[:1000].T, written, strict=True):
        is_padded = cells is not None and matching(as_text(cells.iloc[:100]), r"0\d{2,}").any()
        if kind := _identifier_kind(name, column) or (is_padded and "an identifier"):
            yield (
                f"{quoted(name)} looks like {kind} but is used as a feature. If it is not a "
                "measurement, leave it out with --ignore."
            )


def _identifier_kind(name: str, column: np.ndarray) -> str | None:
    column = column[~np.isnan(column)]
    if (
        len(column)
        and _DATE_NAME.fullmatch(name)
        and any(first < column.min() and column.max() < last for first, last in _DATE_RANGES)
    ):
        return "a date"
    if len(column) < _SHORTEST_COUNT or (column % 1).any():
        return None
    steps, gaps = np.diff(column), np.diff(np.sort(column))
    signs = ((steps > 0).all() or (steps < 0).all(), (gaps == 1).all())
    if all(signs) or (any(signs) and len(column) >= _SHORTEST_RISE):
        return "a running index"
    # Few instruments give seven significant digits and no decimals, and never the same twice.
    is_code = gaps.all() and column.min() >= 1e6 and (column % 10).any()
    is_code = is_code and len(str(int(column.min()))) == len(str(int(column.max())))
    return "an identifier" if is_code or _IDENTIFIER_NAME.fullmatch(name) else None
