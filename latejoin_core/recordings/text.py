"""A text file's columns. It is parsed a block at a time, into a temporary file of numbers."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from tempfile import SpooledTemporaryFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from latejoin_core.names import quoted, row_listing
from latejoin_core.parsing.blocks import Block, Body
from latejoin_core.parsing.cells import EMPTY_SPELLINGS, text_series
from latejoin_core.parsing.decoding import decoded, encoding_doubts, head_of, split
from latejoin_core.parsing.footers import LONGEST_FOOTER, drop_footer
from latejoin_core.parsing.instruments import Rows
from latejoin_core.parsing.numbers import plain_numbers, read_numbers
from latejoin_core.parsing.request import FileRequest
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.parsing.stamps import is_clock, is_date
from latejoin_core.parsing.times import DAY, iso_times, times_of_day
from latejoin_core.recordings.channels import EMPTY
from latejoin_core.recordings.clocks import STAMPS
from latejoin_core.recordings.columns import IN_MEMORY, Column, Recording, Source, strided
from latejoin_core.recordings.preamble import read_preamble

_NULLS = pa.array(EMPTY_SPELLINGS, pa.large_string())


@dataclass
class _Parser:
    """One column, block after block. The first block that holds anything tells its kind."""

    mark: str  # the decimal mark that goes with the separator
    kind: str = ""  # "numbers", "text" or STAMPS
    filled: int = 0
    latest: float = 0  # of the times so far
    word: tuple[int, str] | None = None  # the first among the numbers, with its row

    def parse(self, cells: pa.ChunkedArray, rows: np.ndarray) -> np.ndarray:
        cells = pc.utf8_trim_whitespace(cells)
        given, values = ~pc.is_in(cells, _NULLS).to_numpy(), np.full(len(cells), np.nan)
        if self.kind != "text" and given.any():
            first = cells[int(given.argmax())].as_py()
            if not self.kind and _is_stamp(first):
                self.kind = STAMPS
            read = self._times if self.kind == STAMPS else self._numbers
            values[given] = read(cells if given.all() else cells.filter(given))
        words = given & np.isnan(values)
        if not self.kind and given.any():
            self.kind = "text" if 2 * words.sum() > given.sum() else "numbers"
        if words.any() and not self.word:
            self.word = int(rows[words.argmax()]), cells[int(words.argmax())].as_py()
        self.filled += int(given.sum())
        return values

    def _numbers(self, cells: pa.ChunkedArray) -> np.ndarray:
        for mark in dict.fromkeys((".", self.mark)):
            if (numbers := plain_numbers(cells, mark)) is not None:
                return numbers
        return read_numbers(text_series(cells)).likeliest(self.mark)

    def _times(self, cells: pa.ChunkedArray) -> np.ndarray:
        """In seconds. One block cannot settle the order of day and month, so clocks must do."""
        times = iso_times(cells, cells[0].as_py())
        if times is not None:
            seconds = (times.to_numpy("M8[us]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")
            self.latest = seconds[-1]
            return seconds
        seconds = times_of_day(cells)
        known = ~np.isnan(seconds)
        unwrapped = np.unwrap(np.r_[self.latest, seconds[known]], period=DAY)
        seconds[known] = unwrapped[1:]
        self.latest = unwrapped[-1]
        return seconds


def _is_stamp(cell: str) -> bool:
    """Digits alone may be a date, but among samples they are a count."""
    return (is_date(cell) and not re.fullmatch(r"[\d.]+", cell)) or (
        cell.count(":") > 1 and is_clock(cell)
    )


def read_text(source: Source) -> Recording:
    request = FileRequest(source.name, encoding=source.encoding, is_waveform=True)
    numbers = source.held.enter_context(SpooledTemporaryFile(IN_MEMORY))  # noqa: SIM115
    size = source.stream.seek(0, io.SEEK_END)
    with decoded(source.stream, request, IN_MEMORY) as text:
        lines, separator = head_of(text, request)
        head, warnings = list(split(lines, separator)), list[str]()
        if separator == "," and _has_decimal_commas(head, source.wanted, warnings):
            separator, head = ";", list(split(lines, ";"))
        preamble = read_preamble(head, request)
        titles = [name or f"column {at + 1}" for at, name in enumerate(preamble.names)]
        width = len(titles)
        body = Body(text, size, request, separator, titles, width, preamble.start)
        parsers = [_Parser("." if separator == "," else ",") for _ in titles]
        length = 0
        for cells, rows in _samples(body):
            parsed = [one.parse(cells[at], rows) for at, one in enumerate(parsers)]
            numbers.write(np.column_stack(parsed).tobytes())
            length += len(rows)
        warnings += encoding_doubts(text, request, filter(None, preamble.names)) + body.warnings
    if body.long:
        warnings.append(f"cells beyond the last column are not read ({row_listing(body.long)}).")
    columns = []
    for at, (name, parser) in enumerate(zip(preamble.names, parsers, strict=True)):
        fetch = strided(numbers, 8 * at, 8 * width, np.float64)
        unit = STAMPS if parser.kind == STAMPS else preamble.units.get(at, "")
        unfit = _unfit(parser, length)
        column = Column(name, length, fetch, unit, preamble.rate, unfit)
        if parser.word:
            row, cell = parser.word
            column = replace(column, error=f"{quoted(cell)}, which is not a number, in row {row}")
        columns.append(column)
    return Recording(columns, preamble.stated_in, [*preamble.warnings, *warnings], preamble.numbers)


def _samples(body: Body) -> Iterator[Block]:
    """The blocks without the footer. The last rows of each wait to see whether more follow."""
    waiting: list[pa.Table] = []
    rows = np.arange(0)
    for block, block_rows in body.blocks():
        cells = pa.concat_tables([*waiting, block])
        rows = np.append(rows, block_rows)
        sure = max(len(rows) - 2 * LONGEST_FOOTER, 0) if waiting else 0
        if sure:
            yield cells[:sure], rows[:sure]
        waiting = [cells[sure:]]
        rows = rows[sure:]
    for cells in waiting:
        tail = slice(-2 * LONGEST_FOOTER, None)
        columns = {at: text_series(column[tail]) for at, column in enumerate(cells.columns)}
        sheet = Sheet("", body.headers, rows[tail], np.empty((len(rows[tail]), 0)), [], columns)
        drop_footer(sheet, is_waveform=True)
        body.warnings += sheet.warnings
        kept = len(rows) - len(rows[tail]) + len(sheet.rows)
        yield cells[:kept], rows[:kept]


def _unfit(parser: _Parser, length: int) -> str:
    if parser.kind in ("", "text"):
        return "text" if parser.kind else EMPTY
    return "mostly empty" if 2 * parser.filled < length else ""


def _has_decimal_commas(head: Rows, wanted: int, warnings: list[str]) -> bool:
    """One channel of 5,3 and 5,1 splits into two of whole numbers."""
    if len(head[-1]) > 2 or "." in "".join(head[-1]):
        return False
    lines = [",".join(row) for row in head if row]
    is_sample = [bool(re.fullmatch(r"-?\d+(,\d+(?i:e[+-]?\d+)?)?", line)) for line in lines]
    start = is_sample.index(True) if any(is_sample) else 0
    pairs = [line for line in lines[start:] if "," in line]
    if not (pairs and all(is_sample[start:-1]) and any(is_sample)):
        return False
    if start:  # the names tell
        return "," not in lines[start - 1]
    if any(re.match(r"-0,|.*,0\d", line) for line in pairs):
        return True
    if np.all(np.diff([int(line.partition(",")[0]) for line in pairs]) > 0):  # a clock comes first
        return False
    if wanted < 2:
        warnings.append(
            f"{quoted(pairs[0])} may be one number with a decimal comma, or two channels. It is "
            + ("read as one." if wanted else "read as two: --channels 1 reads it as one.")
        )
    return wanted == 1
