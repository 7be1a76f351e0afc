"""The rows of a text file below its header, parsed a block at a time to keep memory flat."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from latejoin_core import limits
from latejoin_core.activity import doing
from latejoin_core.errors import InputError
from latejoin_core.names import counted, printable
from latejoin_core.parsing.cells import EMPTY, text_series, unguarded
from latejoin_core.tables.footers import drop_footer
from latejoin_core.tables.headers import TableRequest
from latejoin_core.tables.instruments import cells_needed
from latejoin_core.tables.layout import is_filler
from latejoin_core.tables.sheet import Sheet

NULLS = ["NaN", *EMPTY, *map(str.upper, EMPTY), *map(str.title, EMPTY)]
LONGEST_LINE = 2**22
_BLOCK_LETTERS = 2**20
_TEXT_BYTES = 48
_RECORD = re.compile(r"(?! *# )\D*\d")


def lines_of(text: io.TextIOWrapper, request: TableRequest) -> Iterator[str]:
    text.seek(0)
    while line := text.readline(LONGEST_LINE):
        if len(line) == LONGEST_LINE or "\0" in line:
            raise _not_text(request)
        yield line.removeprefix("\ufeff")


def split(lines: Iterable[str], separator: str, trim: bool = True, strict: bool = False) -> Any:
    lines = (line.rstrip(" \n") + "\n" for line in lines) if separator == " " else lines
    return csv.reader(lines, delimiter=separator, skipinitialspace=trim, strict=strict)


@dataclass
class Body:
    """`width` may include empty columns at the right. `start` rows come before the records."""

    text: io.TextIOWrapper
    stream: io.BufferedReader
    size: int
    request: TableRequest
    separator: str
    headers: list[str]
    width: int
    start: int
    short: dict[int, int] = field(default_factory=dict)  # by row, the cells of one that lacks some
    long: list[int] = field(default_factory=list)  # a waveform's rows with cells to spare

    def sheet(self, numeric: list[int], mark: str, warnings: list[str]) -> Sheet:
        """Raises `ArrowInvalid` if one of the `numeric` columns holds anything else."""
        name = self.request.name
        others = sorted(set(range(len(self.headers))) - set(numeric))
        numbers, rows, texts, count = np.empty((0, len(numeric))), [np.arange(0)], [], 0
        for cells, block_rows in self.blocks(numeric, mark):
            end = count + len(cells)
            doing(f"reading {name}", self.stream.tell() / max(self.size, 1))
            expected = end * self.size // max(self.stream.tell(), 1)
            limits.check_records(name, max(end, self._row // 4) - limits.SPARE_ROWS)
            limits.check_memory(name, expected * (8 * len(numeric) + _TEXT_BYTES * len(others)))
            if end > len(numbers):  # room that is never written to costs nothing
                room = expected * 5 // 4
                numbers, earlier = np.empty((room, len(numeric))), numbers[:count]
                numbers[:count] = earlier
            if numeric and len(cells):
                pieces = cells.select(numeric).to_batches()
                tensors = [piece.to_tensor(null_to_nan=True).to_numpy() for piece in pieces]
                np.concatenate(tensors, out=numbers[count:end])
            rows.append(block_rows)
            texts.append(cells.select(others))
            count = end
        kept = map(unguarded, pa.concat_tables(texts).columns if texts else ())
        columns = dict(zip(others, map(text_series, kept), strict=False))
        sheet = Sheet(name, self.headers, np.concatenate(rows), numbers[:count], numeric, columns)
        sheet.warnings, sheet.marks = warnings, frozenset(mark)
        sheet.usual_mark = "," if self.separator == ";" else "."
        drop_footer(sheet, self.request)
        for row in sheet.rows[np.isin(sheet.rows, list(self.short))]:
            raise self._uneven(row, self.short[row], "It may be cut off; complete or remove it.")
        return sheet

    def blocks(
        self, numeric: Iterable[int] = (), mark: str = ""
    ) -> Iterator[tuple[pa.Table, np.ndarray]]:
        """Records and their row numbers. Arrow takes a block whose every line is a whole record."""
        types = dict.fromkeys(map(str, range(self.width)), pa.large_string())
        self._options = pyarrow.csv.ConvertOptions(
            column_types=types | dict.fromkeys(map(str, numeric), pa.float64()),
            null_values=NULLS,
            decimal_point=mark or ".",
        )
        self._row = self.start
        rest, letters = lines_of(self.text, self.request), 0
        list(islice(split(rest, self.separator), self.start))
        while block := next(rest, "") + self.text.read(_BLOCK_LETTERS) + next(rest, ""):
            limits.check_unpacked(self.request.name, self.size, letters := letters + len(block))
            if "\0" in block:
                raise _not_text(self.request)
            lines, cells = block.removesuffix("\n").split("\n"), None
            quotes = '"' in block and block.count('"')
            padded = quotes and re.search(re.escape(self.separator) + ' +"[^"]', block)
            trim = self.separator == " " or bool(padded)
            if not trim and quotes % 2 == 0 and all(map(_RECORD.match, lines)):
                with suppress(pa.ArrowInvalid):
                    cells = self._parsed(block, self.separator)
            if cells is not None and len(cells) == len(lines) and self._is_regular(cells):
                self._row += len(cells)
                yield cells, np.arange(self._row - len(cells), self._row) + 1
            else:
                yield self._evened(lines, rest, trim)

    def _is_regular(self, cells: pa.Table) -> bool:
        """No header among the records, and nothing beyond its width."""
        at = cells_needed(self.headers) - 1
        is_text = cells[at].type != pa.float64()
        if is_text and cells[at].index(self.headers[at]).as_py() >= 0:
            return False
        beyond = range(len(self.headers), self.width)
        return all(cells[at].unique().to_pylist() == [""] for at in beyond)

    def _evened(self, lines: list[str], rest: Iterator[str], trim: bool) -> tuple[pa.Table, Any]:
        """Row by row: skip what is no record, and pad a short row, since it may be a footer."""
        reader = split(chain((f"{line}\n" for line in lines), rest), self.separator, trim, True)
        even, rows, needed = io.StringIO("\n"), [], cells_needed(self.headers)
        writer = csv.writer(even, quoting=csv.QUOTE_ALL)
        while reader.line_num < len(lines):
            self._row += 1
            try:
                cells = next(reader)
            except csv.Error as error:
                raise InputError(
                    f"{printable(self.request.name)}, row {self._row}: a quotation mark opens a "
                    "cell but does not close it. Close it or remove it."
                ) from error
            if is_filler(cells, self.headers) or self._is_comment(cells, needed):
                continue
            if any(map(str.strip, cells[len(self.headers) :])):
                if not self.request.is_waveform:
                    remedy = "Quote any cell that holds the separator, and name every column."
                    raise self._uneven(self._row, len(cells), remedy)
                self.long.append(self._row)
            if len(cells) < needed:
                self.short[self._row] = len(cells)
            writer.writerow(cells[: self.width] + [""] * (self.width - len(cells)))
            rows.append(self._row)
        return self._parsed(even.getvalue(), ","), np.array(rows, dtype=np.int64)

    def _is_comment(self, cells: list[str], needed: int) -> bool:
        """A record named "# 17" is told from a comment by having its other cells."""
        is_sparse = cells[0].lstrip().startswith("# ") and 2 * sum(map(bool, cells)) <= needed + 1
        return is_sparse or (cells[0] == "#" and self.separator == " ")

    def _parsed(self, block: str, separator: str) -> pa.Table:
        # Arrow is quickest on pieces that fit the processor's cache, but a piece must hold any row.
        piece = 4 * len(block) if '"' in block else max(2**18, 512 * self.width)
        names = list(map(str, range(self.width)))
        reading = pyarrow.csv.ReadOptions(column_names=names, block_size=piece)
        reading.use_threads = len(block) > piece
        parsing = pyarrow.csv.ParseOptions(delimiter=separator)
        return pa.csv.read_csv(pa.BufferReader(block.encode()), reading, parsing, self._options)

    def _uneven(self, row: int, cells: int, remedy: str) -> InputError:
        problem = f"has {counted(cells, 'cell')}, but the header has {len(self.headers):,}"
        return InputError(f"{printable(self.request.name)}, row {row} {problem}. {remedy}")


def _not_text(request: TableRequest) -> InputError:
    return request.refusal(
        "is not a table in a known format, or is damaged (it has zero bytes or an endless line). "
        "Save it as CSV UTF-8, xlsx or Parquet, or name its encoding with --encoding."
    )
