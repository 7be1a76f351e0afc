"""Finding the header among the first rows of a file that a person laid out."""

import re
from collections.abc import Sequence
from itertools import pairwise

import pyarrow as pa

from latejoin_core.names import feature_key, listing
from latejoin_core.parsing.cells import EMPTY, looks_numeric, unguarded
from latejoin_core.tables import instruments
from latejoin_core.tables.headers import TableRequest, tidy_headers
from latejoin_core.tables.instruments import Rows

HEAD_ROWS = 100
_MOST_UNIT_ROWS = 3
_SHORTEST_SPECTRUM = 8
_BLANK_OR_RULE = re.compile(r"[\s\x1a]*(?:[-=_*:+`]{3,}\s*)?")


def find_layout(head: Rows, request: TableRequest) -> tuple[list[str], int, list[str]]:
    """The column names, how many rows come before the first record, and warnings."""
    if not any(map(_filled, head)):
        raise request.refusal("is empty. It needs a header row and one row for each record.")
    header, warnings = instruments.header_row(head), []
    if header is None:
        header = _header_row(head, request)
        if any(2 * numbers_in(row) > _filled(head[header]) + 1 for row in head[:header]):
            warnings.append(
                f"the header is in row {header + 1}; the numbers above it are not read."
            )
    below = [at for at in range(header + 1, len(head)) if not is_filler(head[at], head[header])]
    body = header + 1
    for place, at in enumerate(below[:_MOST_UNIT_ROWS]):
        if not _is_units(head[at], [head[record] for record in below[place + 1 : place + 11]]):
            break
        body = at + 1
        units = listing(filter(str.strip, head[at]), 3)
        warnings.append(f"row {body} is taken for units, not a record: {units}.")
    names = unguarded(pa.chunked_array([head[header]], pa.string())).to_pylist()
    headers = tidy_headers(f"{request.name}, row {header + 1}", names)
    instruments.check_one_row_per_record(headers, head[body:], request, warnings)
    return headers, body, warnings


def is_filler(row: Sequence[str], headers: Sequence[str]) -> bool:
    """A blank row, a ruled line, or the header again where files were joined end to end."""
    keys = (
        feature_key(cell) == feature_key(name) for cell, name in zip(row, headers, strict=False)
    )
    return all(map(_BLANK_OR_RULE.fullmatch, row)) or all(keys)


def names_in(row: Sequence[str], keys: set[str]) -> int:
    return len(keys.intersection(feature_key(cell.removeprefix("'")) for cell in row))


def numbers_in(row: Sequence[str]) -> int:
    return sum(map(looks_numeric, row))


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def _header_row(head: Rows, request: TableRequest) -> int:
    """The row with most of the wanted names, or else the first that names every column."""
    filled, keys = list(map(_filled, head)), request.keys
    widest, named = max(filled), {}
    for at, row in enumerate(head if keys else ()):
        found = names_in(row, keys)
        if found == len(keys) and filled[at] >= widest - 1:
            return at
        if found > 1 or (found and not numbers_in(row)):  # one name beside a number is a record
            named[at] = found, filled[at]
    if named:
        return max(named, key=named.__getitem__)
    # An index in the first column may go without a name.
    at = next(at for at, n in enumerate(filled) if n and n + (not head[at][0].strip()) >= widest)
    if 2 * numbers_in(head[at]) < filled[at] or _counts_upward(head[at]):
        return at
    worded = [up for up in range(at) if 2 * filled[up] >= widest and not numbers_in(head[up])]
    if not worded:
        raise request.refusal(
            f"seems to have no header: row {at + 1} holds numbers. "
            "Add a first row that names each column."
        )
    return max(worded, key=filled.__getitem__)


def _counts_upward(row: Sequence[str]) -> bool:
    """Whether numbers are names: 0, 1, 2 from an array, or the frequencies of a spectrum."""
    try:
        numbers = [float(cell.replace(",", ".")) for cell in row if looks_numeric(cell)]
    except ValueError:
        return False
    is_spectrum = len(numbers) >= _SHORTEST_SPECTRUM and all(a < b for a, b in pairwise(numbers))
    return is_spectrum or numbers == list(range(len(numbers)))


def _is_units(row: Sequence[str], records: Rows) -> bool:
    """Words above the columns of numbers, and nothing in common with the records."""
    # "1" is the unit of a pure number.
    words = {at: cell for at, cell in enumerate(row) if cell.strip().lower() not in (*EMPTY, "1")}
    units = 0
    for at, cell in words.items():
        column = [record[at] for record in records if at < len(record)]
        is_value = cell.strip().lower().lstrip("+-") in ("inf", "true", "false")
        if is_value or looks_numeric(cell) or cell in column:
            return False
        units += any(map(looks_numeric, column))
    # A lone word is more likely a stray one in the first record, unless it is in brackets.
    units += units and any(cell.strip().startswith(("[", "(")) for cell in row)
    return units > 1 or all(cell.strip() in ("", "-") for cell in row)
