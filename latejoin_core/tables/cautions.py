"""Warnings about a table that can be used, but may not mean what its owner thinks."""

import re

import numpy as np

from latejoin_core.names import counted, listing, printable, quoted
from latejoin_core.tables.table import Table

_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|index|serial|timestamp|no\.?|nr\.?))|.*[a-z]I[dD]"
)
_DATE_NAME = re.compile(r"(?i)(.*[\W_])?(date|datetime|datum|day|time|timestamp)([\W_].*)?")
# Dates from 1995 to 2050, as Excel's day count, as 20240301, and in seconds or ms since 1970.
_DATE_RANGES = ((34_700, 54_800), (19_950_000, 20_500_000), (7.9e8, 2.5e9), (7.9e11, 2.5e12))
# Shorter runs of rising whole numbers happen by chance.
_SHORTEST_COUNT = 5
_SHORTEST_RISE = 12
_RECORDS_EXAMINED = 1_000


def row_listing(rows: np.ndarray, most: int = 5) -> str:
    """Row numbers for a message, such as "rows 4, 9 and 2 more"."""
    numbers = listing(map(str, rows), most).replace("'", "")
    return f"row {numbers}" if len(rows) == 1 else f"rows {numbers}"


def empty_cell_warnings(table: Table) -> list[str]:
    empty = np.isnan(table.values)
    if not empty.any():
        return []
    usable = table.usable
    empty[~usable] = False
    warnings = []
    if empty.any():
        per_feature = empty.sum(axis=0)
        worst = np.argsort(-per_feature, kind="stable")[: np.count_nonzero(per_feature)]
        rows = table.rows[empty.any(axis=1)]
        warnings.append(
            f"{counted(int(per_feature.sum()), 'empty cell')} will be filled with the "
            f"federation's mean, in {listing(table.features[at] for at in worst)} "
            f"({row_listing(rows)}). A dead sensor can then look familiar."
        )
    if not usable.all():
        rows = table.rows[~usable]
        warnings.append(
            f"set aside {counted(len(rows), 'mostly empty record')} ({row_listing(rows)})."
        )
    return [f"{printable(table.name)}: {warning}" for warning in warnings]


def gap_warnings(table: Table) -> list[str]:
    """With nothing to name them by, results are matched to records by position alone."""
    skipped = table.rows[:-1][np.diff(table.rows) > 1] + 1
    if not len(skipped) or table.labels is not None or len(table.identifiers.columns):
        return []
    return [
        f"{printable(table.name)}: blank rows are skipped, from row {skipped[0]} on, so results "
        "do not line up with the file row by row."
    ]


def identifier_warnings(table: Table) -> list[str]:
    """Features that look like a running index, a serial number or a date."""
    sample = table.values[:_RECORDS_EXAMINED]
    kinds = {}
    if len(sample) >= _SHORTEST_COUNT:
        whole = np.flatnonzero((sample == np.rint(sample)).all(axis=0))
        kinds = {at: _identifier_kind(table.features[at], sample[:, at]) for at in whole}
    lowest, highest = np.fmin.reduce(sample), np.fmax.reduce(sample)
    for earliest, latest in _DATE_RANGES:
        within = np.flatnonzero((lowest > earliest) & (highest < latest))
        kinds |= {at: "a date" for at in within if _DATE_NAME.fullmatch(table.features[at])}
    return [
        f"{printable(table.name)}: {quoted(table.features[at])} looks like {kind} but is used as "
        "a feature. If it is not a measurement, leave it out with --ignore."
        for at, kind in kinds.items()
        if kind
    ]


def _identifier_kind(name: str, column: np.ndarray) -> str | None:
    ordered = np.diff(np.sort(column))
    if not ordered.all():
        return None
    steps = np.diff(column)
    is_monotonic = (steps > 0).all() or (steps < 0).all()
    is_long = len(column) >= _SHORTEST_RISE
    is_count = (ordered == 1).all()
    if (is_monotonic and is_count) or (is_long and (is_monotonic or is_count)):
        return "a running index"
    return "an identifier" if _IDENTIFIER_NAME.fullmatch(name) else None
