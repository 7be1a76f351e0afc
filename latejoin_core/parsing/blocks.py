"""The rows of a text file below its header, split into cells a block at a time."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from latejoin_core import limits
from latejoin_core.errors import InputError
from latejoin_core.names import counted, printable
from latejoin_core.parsing.decoding import lines_of, not_text, split
from latejoin_core.parsing.instruments import ANNOTATION, cells_needed
from latejoin_core.parsing.layout import is_filler
from latejoin_core.parsing.request import FileRequest

Block = tuple[pa.Table, np.ndarray]  # cells of text, and each row's number

_BLOCK_LETTERS = 2**20
_ROWS_COMPARED = 20  # with a last line that may be unfinished
# A line with no digit, or a comment.
_NO_RECORD = re.compile(rf'\n(?:[^0-9\n]*+\n| *# |"?{ANNOTATION})', re.ASCII)


@dataclass
class Body:
    """`width` may include empty columns at the right. `start` rows come before the records."""

    text: io.TextIOWrapper
    size: int  # of the file, in bytes
    request: FileRequest
    separator: str
    headers: list[str]
    width: int
    start: int
    short: dict[int, int] = field(default_factory=dict)  # by row, the cells of one that lacks some
    long: list[int] = field(default_factory=list)  # a waveform's rows with cells to spare
    warnings: list[str] = field(default_factory=list)
    row: int = 0  # the last one that has been read

    def blocks(self) -> Iterator[Block]:
        rest = lines_of(self.text, self.request)
        self.row = len(list(islice(split(rest, self.separator), self.start)))
        letters = 0
        while block := next(rest, "") + self.text.read(_BLOCK_LETTERS) + next(rest, ""):
            letters += len(block)
            limits.check_unpacked(self.request.name, self.size, letters)
            if "\0" in block:
                raise not_text(self.request)
            has_open_end = not block.endswith("\n")
            if has_open_end and self._is_unfinished(block):
                block = block[: block.rfind("\n") + 1]
                yield self._split_by_row(block, rest)
                self.warnings.append(unfinished(self.row + 1))
            else:
                block += "\n" if has_open_end else ""
                yield self._split_at_once(block) or self._split_by_row(block, rest)

    def uneven(self, row: int, cells: int, remedy: str) -> InputError:
        problem = f"has {counted(cells, 'cell')}, but the header has {len(self.headers):,}"
        return InputError(f"{printable(self.request.name)}, row {row} {problem}. {remedy}")

    def _is_unfinished(self, block: str) -> bool:
        """Whether a last line that has no line end stops short of what the lines above it have."""
        *lines, last_line = block.rsplit("\n", _ROWS_COMPARED + 1)[-_ROWS_COMPARED - 1 :]
        if last_line.count('"') % 2 and not any(line.count('"') % 2 for line in lines):
            return block.count('"') % 2 == 1
        *above, last = split([*lines, last_line], self.separator)
        needed = min(cells_needed(self.headers), max(map(len, above), default=self.width))
        above = [cells for cells in above if len(cells) >= needed]
        if len(last) < needed:
            is_like_a_record = not above or _shape(above[-1][0])[:1] == _shape(last_line)[:1]
            return is_like_a_record and not is_filler(last, self.headers)
        # Closing zeros may be dropped, but not the digits before the decimal mark.
        shapes = {_shape(re.sub(r"[.,]\d*$", "", cells[needed - 1])) for cells in above}
        own = _shape(last[needed - 1])
        is_cut = all(shape.startswith(own) and shape != own and "0" in shape for shape in shapes)
        return len(above) == _ROWS_COMPARED and len(shapes) == 1 and is_cut

    def _split_at_once(self, block: str) -> Block | None:
        """By Arrow, if each line is a whole record."""
        has_odd_line = _NO_RECORD.search(f"\n{block}")
        if has_odd_line or self._is_padded(block) or ('"' in block and block.count('"') % 2):
            return None
        names = list(map(str, range(self.width)))
        # Arrow is quickest on pieces that fit the processor's cache, but a piece must hold any row.
        piece = 4 * len(block) if '"' in block else max(2**18, 512 * self.width)
        with suppress(pa.ArrowInvalid):
            cells = pa.csv.read_csv(
                pa.BufferReader(block.encode()),
                pa.csv.ReadOptions(column_names=names, block_size=piece, use_threads=False),
                pa.csv.ParseOptions(delimiter=self.separator),
                pa.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
                ),
            )
            has_a_row_a_line = '"' not in block or len(cells) == block.count("\n")
            if has_a_row_a_line and self._holds_only_records(cells):
                self.row += len(cells)
                return cells, np.arange(self.row - len(cells), self.row) + 1
        return None

    def _is_padded(self, block: str) -> bool:
        padded_quote = re.escape(self.separator) + ' +"[^"]'
        return self.separator == " " or ('"' in block and bool(re.search(padded_quote, block)))

    def _holds_only_records(self, cells: pa.Table) -> bool:
        """No header among them, and nothing beyond its width."""
        at = cells_needed(self.headers) - 1
        beyond = range(len(self.headers), self.width)
        has_header = cells[at].index(self.headers[at]).as_py() >= 0
        return not has_header and all(cells[at].unique().to_pylist() == [""] for at in beyond)

    def _split_by_row(self, block: str, rest: Iterator[str]) -> Block:
        """Skip what is no record, and pad a short row, since it may be a footer."""
        lines = [f"{line}\n" for line in block.split("\n")[:-1]]
        reader = split(chain(lines, rest), self.separator, self._is_padded(block), strict=True)
        needed = cells_needed(self.headers)
        records, rows = [], []
        while reader.line_num < len(lines):
            self.row += 1
            try:
                cells = next(reader)
            except csv.Error as error:
                raise InputError(
                    f"{printable(self.request.name)}, row {self.row}: a quotation mark opens a "
                    "cell but does not close it. Close it or remove it."
                ) from error
            if is_filler(cells, self.headers) or self._is_comment(cells, needed):
                continue
            if any(map(str.strip, cells[len(self.headers) :])):
                if not self.request.is_waveform:
                    remedy = "Quote any cell that holds the separator, and name every column."
                    raise self.uneven(self.row, len(cells), remedy)
                self.long.append(self.row)
            if len(cells) < needed:
                self.short[self.row] = len(cells)
            records.append(cells[: self.width] + [""] * (self.width - len(cells)))
            rows.append(self.row)
        columns = zip(*records, strict=True) if records else [()] * self.width
        cells = {str(at): pa.array(column, pa.large_string()) for at, column in enumerate(columns)}
        return pa.table(cells), np.array(rows, dtype=np.int64)

    def _is_comment(self, cells: list[str], needed: int) -> bool:
        """A record named "# 17" is told from a comment by having its other cells."""
        is_sparse = cells[0].lstrip().startswith("# ") and 2 * sum(map(bool, cells)) <= needed + 1
        is_annotation = re.fullmatch(ANNOTATION, cells[0]) is not None
        return is_sparse or is_annotation or (cells[0] == "#" and self.separator == " ")


def unfinished(row: int) -> str:
    return f"row {row} is an unfinished row, as if it were still being written, and is not read."


def _shape(cell: str) -> str:
    """With 0 for each digit, and without a sign."""
    return re.sub(r"\d", "0", cell.strip().lstrip('"+-'))
