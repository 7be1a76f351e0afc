"""Turning one block of delimited text into typed columns."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from latejoin_core.errors import InputError
from latejoin_core.names import counted, printable
from latejoin_core.tables.separators import verbatim_rows

PLAINLY_EMPTY = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
# Arrow converts column by column, which is faster on a piece that fits the processor's cache.
_PIECE_BYTES = 2**18
_MOST_WORKERS = 4


@dataclass
class BlockParser:
    """Parses a file's blocks in order, keeping count of rows.

    types: for each position in a row, which may include empty ones beyond `headers`.
    row: the number of the next row, as a spreadsheet would show it.
    short_rows: how many cells each short row had. It may prove to be a footer, so it is padded.
    """

    source: str
    headers: list[str]
    separator: str
    decimal_mark: str
    types: list[pa.DataType]
    row: int
    short_rows: dict[int, int] = field(default_factory=dict)

    def parse(self, blocks: Iterator[str]) -> Iterator[tuple[pa.Table, np.ndarray]]:
        """Each block's cells and their row numbers. `ArrowInvalid` if a cell defies its type."""
        for block, cells in self._parsed_ahead(blocks):
            if cells is None:
                text, rows = self._evened(block)
                yield self._arrow_cells(text.encode(), ","), np.array(rows, dtype=np.int64)
            else:
                self.row += len(cells)
                yield cells, np.arange(self.row - len(cells), self.row)

    def uneven_row(self, row: int, cells: int) -> InputError:
        remedy = (
            "Put quotes around any cell that holds the separator, such as a decimal comma, and "
            "name every column."
            if cells > len(self.headers)
            else "The row may be cut off; complete it or remove it."
        )
        return InputError(
            f"{printable(self.source)}, row {row} has {counted(cells, 'cell')}, but the header "
            f"has {len(self.headers):,}. {remedy}"
        )

    def _parsed_ahead(self, blocks: Iterator[str]) -> Iterator[tuple[str, pa.Table | None]]:
        """Use the other cores, while holding only a few blocks at a time."""
        workers = min(pa.cpu_count(), _MOST_WORKERS)
        waiting: deque[Future[tuple[str, pa.Table | None]]] = deque()
        with ThreadPoolExecutor(workers) as pool:
            for block in blocks:
                waiting.append(pool.submit(lambda text: (text, self._regular_cells(text)), block))
                if len(waiting) > 2 * workers:
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)

    def _regular_cells(self, block: str) -> pa.Table | None:
        """The quick way, for a block in which every line is one full row."""
        has_comment = "#" in block and (block.startswith("# ") or "\n# " in block)
        has_spaced_quote = '"' in block and f'{self.separator} "' in block
        if not block or self.separator == " " or has_comment or has_spaced_quote:
            return None
        data = block.encode()
        try:
            cells = self._arrow_cells(data, self.separator)
        except pa.ArrowInvalid:
            return None
        lines = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        beyond = map(cells.column, range(len(self.headers), len(self.types)))
        is_rest_empty = all(column.unique().to_pylist() == [""] for column in beyond)
        return cells if is_rest_empty and len(cells) == lines else None

    def _evened(self, block: str) -> tuple[str, list[int]]:
        """The block as CSV of one width without blank lines and comments, and the rows kept."""
        named = max((at + 1 for at, name in enumerate(self.headers) if name), default=0)
        padding = [""] * len(self.types)
        lines, rows = ["\n"], []
        for cells in verbatim_rows(block, self.separator):
            row, self.row = self.row, self.row + 1
            if not any(map(str.strip, cells)) or _is_comment(cells, named):
                continue
            if any(map(str.strip, cells[len(self.headers) :])):
                raise self.uneven_row(row, len(cells))
            if len(cells) < named:
                self.short_rows[row] = len(cells)
            padded = islice(chain(cells, padding), len(padding))
            lines.append('"' + '","'.join([cell.replace('"', '""') for cell in padded]) + '"\n')
            rows.append(row)
        return "".join(lines), rows

    def _arrow_cells(self, data: bytes, separator: str) -> pa.Table:
        types = {str(at): kind for at, kind in enumerate(self.types)}
        # A piece must hold any row, and pieces are cut at line ends whatever the quotes say.
        piece = len(data) + 1 if b'"' in data else max(_PIECE_BYTES, 512 * len(types))
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=piece),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                null_values=PLAINLY_EMPTY,
                decimal_point=self.decimal_mark,
                check_utf8=False,
            ),
        )


def _is_comment(cells: list[str], width: int) -> bool:
    """A record named "# 17" is told from a comment by having its other cells."""
    is_marked = cells[0].lstrip(" ").startswith("# ")
    return is_marked and 2 * sum(bool(cell.strip()) for cell in cells) <= width + 1
