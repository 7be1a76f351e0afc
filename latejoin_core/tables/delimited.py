"""CSV and its relatives as a sheet.

Columns that begin with plain numbers go into one matrix as they are read, which keeps memory flat.
The others are kept as text until they have a role, and so is one that turns out to hold more.
"""

import io
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TypeVar

import numpy as np
import pyarrow as pa

from latejoin_core import limits
from latejoin_core.activity import doing
from latejoin_core.parsing.blocks import Body, unfinished
from latejoin_core.parsing.cells import as_text, matching, text_series, unguarded
from latejoin_core.parsing.decoding import decoded, encoding_doubts, head_of, split
from latejoin_core.parsing.instruments import Rows
from latejoin_core.parsing.layout import find_layout
from latejoin_core.parsing.numbers import numerals, plain_numbers, read_numbers
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.tables.headers import TableRequest

T = TypeVar("T")

_TEXT_BYTES = 48
_SAMPLED_ROWS = 50
_CODE = r"0\d+|\d{16,}"  # as a number, it would not stay as it is written


def delimited_sheet(stream: io.BufferedReader, request: TableRequest) -> Sheet:
    size = stream.seek(0, io.SEEK_END)
    with decoded(stream, request) as text:
        lines, separator = head_of(text, request)
        head = list(split(lines, separator))
        limits.check_columns(request.name, max(map(len, head)))
        headers, start, warnings = find_layout(head, request)
        # The last row may have been cut off with the head.
        sample = [row for row in head[start:-1] if len(row) >= len(headers) - 1][:_SAMPLED_ROWS]
        sampled = min(map(len, sample), default=0)
        body = Body(text, size, request, separator, headers, max(sampled, len(headers)), start)
        possible = [at for at in request.possible_numbers(headers) if at < sampled]
        numeric, proven = _plain_columns(sample, possible, separator)
        limits.check_features(request.name, len(numeric))
        sheet = _gathered(body, stream, request, numeric, proven or ".")
        kinds = (as_text(column)[:1000].unique().to_pylist() for column in sheet.columns.values())
        doubts = encoding_doubts(text, request, chain(headers, chain.from_iterable(kinds)))
    sheet.warnings = [*warnings, *body.warnings, *doubts]
    sheet.marks = frozenset(proven)
    sheet.usual_mark = "," if separator == ";" else "."
    request.drop_summaries(sheet)
    if len(sheet.rows) > 1 and sheet.rows[-1] in body.short and request.label is None:
        sheet.warnings.append(unfinished(sheet.rows[-1]))
        sheet.keep(slice(-1))
    for row in sheet.rows[np.isin(sheet.rows, list(body.short))]:
        raise body.uneven(row, body.short[row], "It may be cut off; complete or remove it.")
    return sheet


def _plain_columns(sample: Rows, possible: list[int], separator: str) -> tuple[list[int], str]:
    """Those that hold only numbers, unless their decimal mark is in doubt, and that mark."""
    if not possible:
        return [], ""
    cells = pa.chunked_array([[row[at] for at in possible for row in sample]], pa.large_string())
    reading = read_numbers(text_series(cells))
    is_odd = (reading.words | matching(cells, _CODE)).reshape(len(possible), -1).any(axis=1)
    is_plain = ~is_odd & ~reading.empty.reshape(len(possible), -1).all(axis=1)
    numbers = cells.filter(np.repeat(is_plain, len(sample)))
    proven = "".join(read_numbers(text_series(numbers)).marks)
    is_whole = separator == "," and not matching(numbers, ".*[.,].*").any()
    if len(proven) == 1 or is_whole:
        return np.array(possible)[is_plain].tolist(), proven
    return [], ""


def _gathered(
    body: Body, stream: io.BufferedReader, request: TableRequest, numeric: list[int], mark: str
) -> Sheet:
    name, headers = request.name, body.headers
    others = sorted(set(range(len(headers))) - set(numeric))
    numbers = np.empty((0, len(numeric)))
    rows, texts = [np.arange(0)], []
    surprises: dict[int, list[tuple[int, pa.ChunkedArray]]] = defaultdict(list)
    count = 0
    blocks = ((*block, body.row, stream.tell()) for block in body.blocks())
    for cells, block_rows, last_row, bytes_read in _read_ahead(blocks):
        end = count + len(cells)
        doing(f"reading {name}", bytes_read / max(body.size, 1))
        expected = end * body.size // max(bytes_read, 1)
        request.check_rows(headers, max(end, last_row // 4) - limits.SPARE_ROWS)
        limits.check_memory(name, expected * (8 * len(numeric) + _TEXT_BYTES * len(others)))
        if end > len(numbers):  # room that is never written to costs nothing
            earlier = numbers[:count]
            numbers = np.empty((max(end, expected) * 5 // 4, len(numeric)))
            numbers[:count] = earlier
        for place in _convert(cells.select(numeric).columns, mark, numbers[count:end]):
            surprises[place].append((count, cells[numeric[place]]))
        rows.append(block_rows)
        texts.append(cells.select(others))
        count = end
    kept = map(unguarded, pa.concat_tables(texts).columns if texts else ())
    columns = dict(zip(others, map(text_series, kept), strict=False))
    numbers = numbers[:count]
    for place, pieces in surprises.items():
        columns[numeric[place]] = text_series(unguarded(_respelt(numbers[:, place], mark, pieces)))
    if surprises:
        numbers = np.delete(numbers, list(surprises), axis=1)
    numeric = [at for at in numeric if at not in columns]
    return Sheet(
        name, headers, np.concatenate(rows), numbers, numeric, dict(sorted(columns.items()))
    )


def _read_ahead(blocks: Iterator[T]) -> Iterator[T]:
    """Another core splits the next block into cells while this one's become numbers."""
    with ThreadPoolExecutor(1) as reader:
        block = next(blocks, None)
        while block is not None:
            coming = reader.submit(next, blocks, None)
            yield block
            block = coming.result()


def _convert(columns: list[pa.ChunkedArray], mark: str, out: np.ndarray) -> list[int]:
    """Fill `out` with their numbers, and give the places of those that hold anything else."""
    everything = pa.chunked_array(
        [piece for one in columns for piece in one.chunks], pa.large_string()
    )
    if (numbers := plain_numbers(everything, mark)) is not None:
        out[:] = numbers.reshape(out.shape[::-1]).T
        return []
    each = [plain_numbers(column, mark) for column in columns]
    for place, numbers in enumerate(each):
        out[:, place] = np.nan if numbers is None else numbers
    return [place for place, numbers in enumerate(each) if numbers is None]


def _respelt(
    numbers: np.ndarray, mark: str, pieces: list[tuple[int, pa.ChunkedArray]]
) -> pa.ChunkedArray:
    """A column as text again. `pieces` are the stretches that never became numbers."""
    chunks = []
    done = 0
    for start, cells in pieces:
        chunks += [numerals(numbers[done:start], mark), *cells.chunks]
        done = start + len(cells)
    return pa.chunked_array([*chunks, numerals(numbers[done:], mark)])
