"""CSV and its relatives.

Columns that begin with plain numbers go straight into one matrix, and the others are kept as
text until they have a role. At the first surprise in such a column the file is read again, all
as text, which is slower but loses nothing.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from latejoin_core.errors import InputError
from latejoin_core.names import printable
from latejoin_core.tables import separators, sizes
from latejoin_core.tables.blocks import PLAINLY_EMPTY, BlockParser
from latejoin_core.tables.cells import text_series
from latejoin_core.tables.formulas import restored
from latejoin_core.tables.headers import Request, tidy_headers
from latejoin_core.tables.layout import HEAD_ROWS, find_layout
from latejoin_core.tables.sheet import Sheet
from latejoin_core.tables.text import TextFile, open_text
from latejoin_core.tables.trimming import trimmed

_RECORDS_SAMPLED = 50
_BYTES_PER_TEXT_CELL = 48
_PLAIN = re.compile(rf"(?:(?:-?\d++[.,]?\d*+(?:[eE][+-]?\d+)?|{'|'.join(PLAINLY_EMPTY)})\n)*+")
_NO_READINGS = re.compile(r"(?im)^(?:[^\w\n]*+(?:nan|n/?a|null))++[^\w\n]*+$")
_DIGIT = re.compile(r"\d")
# Thousands come in threes, after at most three digits that do not start with a zero.
_SURELY_DECIMAL = re.compile(r"(?:\b0|\d{4})[.,]|[.,](?!\d{3}\n)")


@dataclass(frozen=True)
class _Body:
    """The rows of a file below its header. `width` may include empty columns at the right."""

    file: TextFile
    separator: str
    headers: list[str]
    width: int
    skipped_rows: int
    sample: list[list[str]]
    warnings: tuple[str, ...]

    def blocks(self) -> Iterator[str]:
        blocks = separators.whole_rows(self.file, self.separator)
        yield separators.after_rows(next(blocks), self.separator, self.skipped_rows)
        yield from blocks


def delimited_sheet(stream: BinaryIO, name: str, request: Request) -> Sheet:
    try:
        body = _find_body(open_text(stream, name), request)
        candidates = request.candidates(name, body.headers)
        sizes.check_memory(name, 8 * body.file.lines * body.width)
        numeric, marks = _plain_columns(body, candidates)
        sizes.check_features(name, len(numeric))
        if numeric:
            with suppress(pa.ArrowInvalid):
                return _read_body(body, numeric, marks)
        sizes.check_memory(name, _BYTES_PER_TEXT_CELL * body.file.lines * body.width)
        return _read_body(body, [], frozenset())
    except csv.Error as error:
        raise InputError(
            f"{printable(name)} cannot be split into cells ({error}). Look for a quotation mark "
            "that is never closed."
        ) from error


def _find_body(file: TextFile, request: Request) -> _Body:
    declared, start = separators.declared_separator(next(file.blocks(), ""))
    separator = declared or separators.find_separator(start, request.known_keys)
    top = list(islice(separators.split_rows(start, separator), HEAD_ROWS))
    sizes.check_columns(file.name, max(map(len, top), default=0))
    if declared:
        top.insert(0, [])
    layout = find_layout(file.name, top, request)
    names = restored(pa.chunked_array([top[layout.header]], pa.string())).to_pylist()
    headers = tidy_headers(file.name, names, layout.header + 1)
    # The last row may have been cut off with the block.
    below = top[layout.body : -1][:_RECORDS_SAMPLED]
    sample = [row for row in below if len(row) >= len(headers)]
    width = min(map(len, sample), default=len(headers))
    warnings = file.warnings + layout.warnings
    return _Body(file, separator, headers, width, layout.body, sample, warnings)


def _plain_columns(body: _Body, candidates: list[int]) -> tuple[list[int], frozenset[str]]:
    """The columns that begin with plain numbers, if their decimal mark is beyond doubt."""
    cells = list(zip(*body.sample, strict=False))
    joined = {at: "\n".join(cells[at]) + "\n" for at in candidates if cells}
    numeric = [at for at, text in joined.items() if _PLAIN.fullmatch(text) and _DIGIT.search(text)]
    sample = "".join(joined[at] for at in numeric)
    marks = frozenset(mark for mark in ".," if mark in sample)
    if marks:
        is_settled = len(marks) == 1 and _SURELY_DECIMAL.search(sample) is not None
    else:
        is_settled = body.separator == ","
    return (numeric, marks) if is_settled else ([], frozenset())


def _read_body(body: _Body, numeric: list[int], marks: frozenset[str]) -> Sheet:
    types = [pa.large_string()] * body.width
    chunks: dict[int, list[pa.Array]] = {at: [] for at in range(len(body.headers))}
    for at in numeric:
        types[at] = pa.float64()
        del chunks[at]
    name, mark = body.file.name, min(marks, default=".")
    parser = BlockParser(name, body.headers, body.separator, mark, types, body.skipped_rows + 1)
    numbers = np.empty((body.file.lines, len(numeric)))
    rows, count = [], 0
    for cells, block_rows in parser.parse(body.blocks()):
        rows.append(block_rows)
        for at, column in chunks.items():
            column.extend(cells.column(at).chunks)
        for piece in cells.select(numeric).to_batches() if numeric and len(cells) else ():
            numbers[count : count + len(piece)] = piece.to_tensor(null_to_nan=True).to_numpy()
            count += len(piece)
    text = {at: pa.chunked_array(column, pa.large_string()) for at, column in chunks.items()}
    sheet = Sheet(
        name,
        body.headers,
        numbers[: sum(map(len, rows))],
        numeric,
        {at: text_series(restored(column)) for at, column in text.items()},
        np.concatenate(rows),
        decimal_marks=marks,
        usual_mark="," if body.separator == ";" else ".",
        warnings=body.warnings,
    )
    sheet = trimmed(sheet)
    # Once it is numbers, a record of nothing but "NA" cannot be told from a blank row.
    if numeric and len(sheet.rows) < count and any(map(_NO_READINGS.search, body.blocks())):
        return _read_body(body, [], frozenset())
    short = sheet.rows[np.isin(sheet.rows, list(parser.short_rows))]
    if len(short):
        raise parser.uneven_row(short[0], parser.short_rows[short[0]])
    return sheet
