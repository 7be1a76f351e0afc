"""Finding the header and the first record, for tables and recordings alike."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from latejoin_core.errors import InputError
from latejoin_core.names import feature_key, listing, printable, quoted
from latejoin_core.parsing import instruments
from latejoin_core.parsing.cells import EMPTY, looks_numeric, unguarded
from latejoin_core.parsing.instruments import Rows
from latejoin_core.parsing.numbers import read_numbers
from latejoin_core.parsing.request import FileRequest
from latejoin_core.parsing.settings_rows import SETTING, UNIT, is_setting, rate_statement
from latejoin_core.parsing.stamps import is_date

HEAD_ROWS = 100
_MOST_UNIT_ROWS = 3
_LAST_ROWS = 9  # of the head, which show what a record is like
_SHORTEST_SPECTRUM = 8
_BLANK_OR_RULE = re.compile(r"[\s\x1a]*(?:[-=_*:+`]{3,}\s*)?")
# What pandas calls a column that it found without a name, or an index that it stored.
_PLACEHOLDER = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__")


@dataclass(frozen=True)
class Head:
    """Rows are counted from 0."""

    header: int | None  # None if the columns have no names
    first: int  # the first record
    needed: int  # the cells of a record, up to its last number


def read_head(head: Rows, request: FileRequest) -> Head:
    """The header is where its format puts it, or holds the wanted names, or tops the records."""
    known = instruments.header_row(head)
    known = _row_with(request.keys, head) if known is None else known
    first, needed = _first_record(head, 0 if known is None else known + 1)
    header = _header_above(head, first, needed, request) if known is None else known
    return Head(header, first, needed)


def find_layout(head: Rows, request: FileRequest) -> tuple[list[str], int, list[str]]:
    """A table's column names, how many rows come before its first record, and warnings."""
    if not any(map(_filled, head)):
        raise request.refusal("is empty. It needs a header row and one row for each record.")
    found = read_head(head, request)
    header, warnings = found.header, []
    if header is None:
        header = _header_of_last_resort(head, found.first, request)
    is_known_format = header == instruments.header_row(head)
    has_numbers_above = any(
        2 * numbers_in(row) > _filled(head[header]) + 1 for row in head[:header]
    )
    if has_numbers_above and not is_known_format:
        warnings.append(f"the header is in row {header + 1}; the numbers above it are not read.")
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
    return headers, body, warnings


def tidy_headers(place: str, names: Sequence[object]) -> list[str]:
    """Names as text without stray spaces, "" for an unnamed column. A duplicate is an error."""
    headers, first = list(map(_tidy, names)), dict[str, int]()
    for at, key in enumerate(map(feature_key, headers)):
        if key and first.setdefault(key, at) != at:
            raise InputError(
                f"{printable(place)}: duplicate header {quoted(headers[at])} in columns "
                f"{first[key] + 1} and {at + 1}. Names match whatever their case and spacing; "
                "rename one."
            )
    return headers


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


def _row_with(keys: set[str], head: Rows) -> int | None:
    """The one with most of the wanted names. A historian's records hold one each, beside a time."""
    widest = max(map(_filled, head))
    named = {}
    for at, row in enumerate(head if keys else ()):
        found = names_in(row, keys)
        if found == 1 and any(map(is_date, row)):
            continue
        if found == len(keys) and _filled(row) >= widest - 1:
            return at
        if found > 1 or (found and not numbers_in(row)):  # one name beside a number is a record
            named[at] = found, _filled(row)
    return max(named, key=named.__getitem__, default=None)


def _number_places(row: Sequence[str]) -> tuple[int, ...]:
    return tuple(at for at, cell in enumerate(row) if looks_numeric(cell))


def _first_record(head: Rows, top: int) -> tuple[int, int]:
    """Its row, and its cells up to the last number. Records are like the last rows of the head."""
    rows = range(top, len(head))
    last = list(
        islice(filter(None, (_number_places(head[at]) for at in reversed(rows))), _LAST_ROWS)
    )
    if not last:
        return len(head), 0
    ((places, _),) = Counter(reversed(last)).most_common(1)
    # A line of settings may hold numbers just where a record does, but it begins with a word.
    plain = (at for at in rows if head[at] and not re.match(r"\s*([^\W\d_]|#)", head[at][0]))
    start = next(at for at in chain(plain, rows) if _number_places(head[at]) == places)
    width = len(head[start])
    # Above it may be records that lack a value, or that have settings beside them.
    while start > top and numbers_in(head[start - 1]) and len(head[start - 1]) >= width:
        cells = [head[start - 1][at] for at in places]
        is_index_header = not head[start - 1][0] and head[start][0] == "0"
        are_numbers = all(looks_numeric(cell) or cell.strip().lower() in EMPTY for cell in cells)
        if is_index_header or not are_numbers:
            break
        start -= 1
    # So may records with a word for a value, if the names stand right above them.
    for at in reversed(range(max(top - 1, 0), start)):
        if len(row := head[at]) != width:
            break
        is_dated = any(map(is_date, row[: places[-1]])) and not is_setting(row)
        if 2 * sum(looks_numeric(row[place]) for place in places) < len(places) and not is_dated:
            return start if numbers_in(row) or is_setting(row) else at + 1, places[-1] + 1
        if SETTING.fullmatch(row[0]):
            break
    return start, places[-1] + 1


def _header_above(head: Rows, first: int, needed: int, request: FileRequest) -> int | None:
    """A row near the records that names their columns, and is neither units nor a setting."""
    above = [at for at in range(first) if not all(map(_BLANK_OR_RULE.fullmatch, head[at]))]
    if not needed:
        return None
    for upper, lower in pairwise(above[-2:]):  # settings to the right, each above its value
        if any(map(rate_statement, zip(head[upper][needed:], head[lower][needed:], strict=False))):
            return upper
    width = max(map(len, head[first:]))
    nearest = above[::-1][: _MOST_UNIT_ROWS + 1]
    rows = [at for at in nearest if len(above) == 1 or not all(map(UNIT.fullmatch, head[at]))]
    rows = [at for at in rows if len(head[at]) >= needed and not any(head[at][width:])]
    rows = [at for at in rows if not is_setting(head[at])]
    if not request.is_waveform:  # whose channels may well be called A and V
        rows.sort(key=lambda at: 2 * sum(map(bool, map(UNIT.fullmatch, head[at]))) > len(head[at]))
    # An index in the first column may go without a name.
    named = {at: _filled(head[at]) + (not head[at][0].strip()) for at in rows}
    return max(rows, key=lambda at: min(named[at], _filled(head[first])), default=None)


def _header_of_last_resort(head: Rows, first: int, request: FileRequest) -> int:
    """A table must have one: words that could also be a setting, or numbers that could be names."""
    widest = max(map(_filled, head))
    worded = [
        at for at in range(first) if 2 * _filled(head[at]) >= widest and not numbers_in(head[at])
    ]
    if worded:
        return max(worded, key=lambda at: _filled(head[at]))
    row = head[min(first, len(head) - 1)]
    if 2 * numbers_in(row) < _filled(row) or _counts_upward(row):
        return first
    raise request.refusal(
        f"seems to have no header: row {first + 1} holds numbers. "
        "Add a first row that names each column."
    )


def _counts_upward(row: Sequence[str]) -> bool:
    """Whether numbers are names: 0, 1, 2 from an array, or the frequencies of a spectrum."""
    numbers = read_numbers(pd.Series([*filter(looks_numeric, row)], dtype="string")).likeliest()
    is_spectrum = len(numbers) >= _SHORTEST_SPECTRUM and bool((np.diff(numbers) > 0).all())
    return is_spectrum or np.array_equal(numbers, np.arange(len(numbers)))


def _is_units(row: Sequence[str], records: Rows) -> bool:
    """Words above the columns of numbers, and nothing in common with the records."""
    # "1" is the unit of a pure number.
    words = {at: cell for at, cell in enumerate(row) if cell.strip().lower() not in (*EMPTY, "1")}
    units = 0
    for at, cell in words.items():
        column = [record[at] for record in records if at < len(record)]
        is_value = cell.strip().lower().lstrip("+-") in ("inf", "true", "false")
        if is_value or looks_numeric(cell) or cell in column or is_date(cell):
            return False
        units += any(map(looks_numeric, column))
    # A lone word is more likely a stray one in the first record, unless it is in brackets.
    units += units and any(cell.strip().startswith(("[", "(")) for cell in row)
    return units > 1 or all(cell.strip() in ("", "-") for cell in row)


def _tidy(name: object) -> str:
    if isinstance(name, tuple):
        return " ".join(filter(None, map(_tidy, name)))
    text = "" if name is None else " ".join(str(name).replace("\ufeff", "").split())
    return "" if _PLACEHOLDER.fullmatch(text) or not feature_key(text) else text
