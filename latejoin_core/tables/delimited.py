"""CSV and its relatives.

Cells are read as text, so that nothing is lost before its column has a role. For a large file
that would cost time and memory, so its columns of plain numbers go straight into one matrix; at
the first cell that is not plain, the file is read again as text.
"""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from latejoin_core.errors import InputError
from latejoin_core.names import counted, printable
from latejoin_core.tables import separators, sizes
from latejoin_core.tables.cells import text_series
from latejoin_core.tables.formulas import restored
from latejoin_core.tables.headers import Request, tidy_headers
from latejoin_core.tables.layout import HEAD_ROWS, find_layout
from latejoin_core.tables.numbers import read_numbers
from latejoin_core.tables.sheet import Sheet
from latejoin_core.tables.text import TextFile, open_text
from latejoin_core.tables.trimming import trimmed

_RECORDS_SAMPLED = 200
_PLAINLY_EMPTY = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null"]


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
        blocks = separators.whole_rows(self.file.blocks(), self.separator, self.file.name, 1)
        yield separators.after_rows(next(blocks), self.separator, self.skipped_rows)
        yield from blocks


def delimited_sheet(stream: BinaryIO, name: str, request: Request) -> Sheet:
    try:
        body = _find_body(open_text(stream, name), request)
        candidates = request.candidates(name, body.headers)
        sizes.check_memory(name, 8 * body.file.lines * body.width)
        numeric, marks = _plain_columns(body, candidates)
        sizes.check_features(name, len(numeric))
        try:
            return _read_body(body, numeric, marks)
        except pa.ArrowInvalid:
            sizes.check_memory(name, 32 * body.file.lines * body.width)
            return _read_body(body, [], frozenset())
    except csv.Error as error:
        raise InputError(
            f"{printable(name)} cannot be split into cells ({error}). Look for a quotation mark "
            "that is never closed."
        ) from error


def _find_body(file: TextFile, request: Request) -> _Body:
    declared, start = separators.declared_separator(next(file.blocks(), ""))
    separator = declared or separators.find_separator(start, request.known_keys)
    top = list(islice(separators.split_rows(start, separator), HEAD_ROWS + _RECORDS_SAMPLED))
    sizes.check_columns(file.name, max(map(len, top), default=0))
    if declared:
        top.insert(0, [])
    layout = find_layout(file.name, top[:HEAD_ROWS], request)
    names = restored(pa.chunked_array([top[layout.header]], pa.string())).to_pylist()
    headers = tidy_headers(file.name, names, layout.header + 1)
    # The last row may have been cut off with the block.
    sample = [row for row in top[layout.body : -1] if len(row) >= len(headers)]
    width = min(map(len, sample), default=len(headers))
    warnings = file.warnings + layout.warnings
    return _Body(file, separator, headers, width, layout.body, sample, warnings)


def _plain_columns(body: _Body, candidates: list[int]) -> tuple[list[int], frozenset[str]]:
    """The columns that begin with numbers, if the decimal mark is beyond doubt; and that mark."""
    if body.file.lines <= HEAD_ROWS + _RECORDS_SAMPLED or not body.sample:
        return [], frozenset()
    cells = list(zip(*body.sample, strict=False))
    readings = {at: read_numbers(text_series(pa.chunked_array([cells[at]]))) for at in candidates}
    numeric = [
        at for at in candidates if not (readings[at].words.any() or readings[at].empty.all())
    ]
    marks = frozenset[str]().union(*(readings[at].marks for at in numeric))
    is_settled = len(marks) == 1 or (not marks and body.separator == ",")
    return (numeric, marks) if is_settled else ([], frozenset())


def _read_body(body: _Body, numeric: list[int], marks: frozenset[str]) -> Sheet:
    types = dict.fromkeys(range(body.width), pa.large_string())
    chunks: dict[int, list[pa.Array]] = {at: [] for at in range(len(body.headers))}
    for at in numeric:
        types[at] = pa.float64()
        del chunks[at]
    numbers = np.empty((body.file.lines, len(numeric)))
    rows: list[np.ndarray] = [np.empty(0, dtype=np.int64)]
    uneven: dict[int, int] = {}
    row, count = body.skipped_rows + 1, 0
    for block in filter(None, body.blocks()):
        cells, offsets, length = _parse(body, block, types, min(marks, default="."), row, uneven)
        rows.append(row + offsets)
        if numeric:
            columns = [cells.column(at).to_numpy() for at in numeric]
            numbers[count : count + len(offsets)] = np.array(columns).T
        for at, column in chunks.items():
            column.extend(cells.column(at).chunks)
        row, count = row + length, count + len(offsets)
    text = {at: pa.chunked_array(column, pa.large_string()) for at, column in chunks.items()}
    sheet = Sheet(
        body.file.name,
        body.headers,
        numbers[:count],
        numeric,
        {at: text_series(restored(column)) for at, column in text.items()},
        np.concatenate(rows),
        decimal_marks=marks,
        usual_mark="," if body.separator == ";" else ".",
        warnings=body.warnings,
    )
    sheet = trimmed(sheet)
    for short in sheet.rows[np.isin(sheet.rows, list(uneven))][:1]:
        raise _uneven_row(body, short, uneven[short])
    return sheet


def _parse(
    body: _Body,
    block: str,
    types: dict[int, pa.DataType],
    mark: str,
    row: int,
    short_rows: dict[int, int],
) -> tuple[pa.Table, np.ndarray, int]:
    """A block's cells, the offset of each row that was kept, and how many rows there were."""
    try:
        if _is_regular(body, block):
            cells = _arrow_cells(block, body.separator, types, mark)
            beyond = cells.columns[len(body.headers) :]
            is_spare_empty = all(column.unique().to_pylist() == [""] for column in beyond)
            if is_spare_empty and len(cells) == block.count("\n"):
                return cells, np.arange(len(cells)), len(cells)
    except pa.ArrowInvalid:
        pass
    text, offsets, length = _evened(body, block, row, short_rows)
    if not offsets:
        return (
            pa.schema([(str(at), kind) for at, kind in types.items()]).empty_table(),
            np.arange(0),
            length,
        )
    return _arrow_cells(text, ",", types, mark), np.array(offsets), length


def _is_regular(body: _Body, block: str) -> bool:
    """Whether Arrow, which knows no comments and no spaces before a quote, would read it right."""
    has_comment = "#" in block and (block.startswith("#") or "\n#" in block)
    has_spaced_quote = '"' in block and ' "' in block
    return not (body.separator == " " or has_comment or has_spaced_quote)


def _evened(
    body: _Body, block: str, row: int, short_rows: dict[int, int]
) -> tuple[str, list[int], int]:
    """The block as plain CSV of one width, without blank lines and comments.

    A short row may turn out to be a footer, so it is padded and noted in `short_rows`.
    """
    named = max(at for at, name in enumerate(["?", *body.headers]) if name)
    lines, offsets, offset = [], [], -1
    for offset, cells in enumerate(separators.split_rows(block, body.separator)):
        if not any(map(str.strip, cells)) or _is_comment(cells, named):
            continue
        if any(map(str.strip, cells[len(body.headers) :])):
            raise _uneven_row(body, row + offset, len(cells))
        if len(cells) < named:
            short_rows[row + offset] = len(cells)
        padded = islice(chain(cells, [""] * body.width), body.width)
        lines.append('"' + '","'.join([cell.replace('"', '""') for cell in padded]) + '"\n')
        offsets.append(offset)
    return "".join(lines), offsets, offset + 1


def _is_comment(cells: list[str], width: int) -> bool:
    """A record named "#17" has all its cells, and "#DIV/0!" has no space."""
    return (
        cells[0].startswith("# " if width > 1 else "\0") and 2 * sum(map(bool, cells)) <= width + 1
    )


def _arrow_cells(block: str, separator: str, types: dict[int, pa.DataType], mark: str) -> pa.Table:
    data = block.encode()
    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(
            column_names=list(map(str, types)), use_threads=False, block_size=len(data) + 1
        ),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            column_types={str(at): kind for at, kind in types.items()},
            null_values=_PLAINLY_EMPTY,
            decimal_point=mark,
            check_utf8=False,
        ),
    )


def _uneven_row(body: _Body, row: int, cells: int) -> InputError:
    cause = (
        "Put quotes around any cell that holds the separator, such as a decimal comma, and name "
        "every column."
        if cells > len(body.headers)
        else "The row may be cut off; complete it or remove it."
    )
    return InputError(
        f"{printable(body.file.name)}, row {row} has {counted(cells, 'cell')}, but the header "
        f"has {len(body.headers):,}. {cause}"
    )
