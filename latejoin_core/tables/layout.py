"""Finding the header among the first rows of a file that a person laid out."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from latejoin_core.errors import InputError
from latejoin_core.names import feature_key, listing, printable
from latejoin_core.tables.cells import EMPTY, looks_numeric
from latejoin_core.tables.headers import Request

Rows = Sequence[Sequence[str]]

HEAD_ROWS = 100
_ROWS_COMPARED = 10
_SHORTEST_SPECTRUM = 8


@dataclass(frozen=True)
class Layout:
    """Positions, from 0, of the header and of the first row after it and any units."""

    header: int
    body: int
    warnings: tuple[str, ...] = ()


def find_layout(source: str, head: Rows, request: Request) -> Layout:
    filled = [sum(map(bool, map(str.strip, row))) for row in head]
    if not any(filled):
        raise InputError(
            f"{printable(source)} is empty. It needs a header row and one row for each record."
        )
    header = _row_with_names(head, filled, request.known_keys)
    if header is None:
        header = _row_above_records(source, head, filled)
    warnings = []
    if any(2 * _numbers_in(row) > filled[header] + 1 for row in head[:header]):
        warnings.append(f"the header is in row {header + 1}; the numbers above it are not read.")
    below = [at for at in range(header + 1, len(head)) if filled[at]][: _ROWS_COMPARED + 1]
    body = header + 1
    if below and _is_units(head[below[0]], [head[at] for at in below[1:]]):
        body = below[0] + 1
        units = listing(filter(str.strip, head[below[0]]), 3)
        warnings.append(f"row {body} is taken for units, not a record: {units}.")
    return Layout(header, body, tuple(f"{printable(source)}: {text}" for text in warnings))


def names_in(row: Sequence[str], keys: set[str]) -> int:
    """How many of the wanted names a row holds."""
    return len(keys.intersection(feature_key(cell.removeprefix("'")) for cell in row))


def _row_with_names(head: Rows, filled: list[int], keys: set[str]) -> int | None:
    """The first row that is as wide as a header and holds most of the wanted names."""
    best, most = None, 0
    for at, row in enumerate(head if keys else ()):
        found = names_in(row, keys)
        if found == len(keys) and filled[at] >= max(filled) - 1:
            return at
        if found > most or (best is not None and found == most and filled[at] > filled[best]):
            best, most = at, found
    return best


def _row_above_records(source: str, head: Rows, filled: list[int]) -> int:
    """The first row that names every column; the first column may go without a name."""
    widest = max(filled)
    for at, row in enumerate(head):
        is_index_blank = filled[at] == widest - 1 > 0 and not row[0].strip()
        if filled[at] == widest or is_index_blank:
            break
    if 2 * _numbers_in(row) < filled[at] or _counts_upward(row):
        return at
    worded = [above for above in range(at) if filled[above] and not _numbers_in(head[above])]
    if not worded or 2 * max(filled[above] for above in worded) < widest:
        raise InputError(
            f"{printable(source)} seems to have no header: row {at + 1} holds numbers. "
            "Add a first row that names each column."
        )
    return max(worded, key=filled.__getitem__)


def _numbers_in(row: Sequence[str]) -> int:
    return sum(map(looks_numeric, row))


def _counts_upward(row: Sequence[str]) -> bool:
    """Whether numbers are names: 0, 1, 2 from an array, or the frequencies of a spectrum."""
    try:
        numbers = [float(cell.replace(",", ".")) for cell in row if looks_numeric(cell)]
    except ValueError:
        return False
    is_rising = all(low < high for low, high in pairwise(numbers))
    is_count = numbers == list(range(len(numbers)))
    return is_count or (is_rising and len(numbers) >= _SHORTEST_SPECTRUM)


def _is_units(row: Sequence[str], records: Rows) -> bool:
    """Words above the columns of numbers, and nothing in common with the records."""
    if _numbers_in(row):
        return False
    if all(cell.strip() in ("", "-") for cell in row):
        return True
    units = 0
    for at, cell in enumerate(row):
        if cell.strip().lower() in EMPTY:
            continue
        column = [record[at] for record in records if at < len(record)]
        if cell in column or cell.strip().lower().lstrip("+-") in ("inf", "true", "false"):
            return False
        units += any(map(looks_numeric, column))
    # A lone word is more likely a stray one in the first record, unless it is in brackets.
    return units > 1 or (units == 1 and any(cell.strip().startswith(("[", "(")) for cell in row))
