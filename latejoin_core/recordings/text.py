"""A text file's columns. It is parsed a block at a time, into a temporary file of numbers."""

import io
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from tempfile import SpooledTemporaryFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from latejoin_core.names import quoted, row_listing
from latejoin_core.parsing.cells import text_series
from latejoin_core.parsing.numbers import read_numbers
from latejoin_core.recordings.channels import EMPTY
from latejoin_core.recordings.clocks import STAMPS
from latejoin_core.recordings.columns import IN_MEMORY, Column, Recording, Source, strided
from latejoin_core.recordings.preamble import read_preamble
from latejoin_core.tables.blocks import NULLS, Body, split
from latejoin_core.tables.delimited import decoded, encoding_doubts, head_of
from latejoin_core.tables.headers import TableRequest
from latejoin_core.tables.instruments import Rows

_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d")
_TIME_OF_DAY = r"(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?)"
_DAY = 86_400
_LONGEST_FOOTER = 20
_NULLS = pa.array(NULLS, pa.large_string())


@dataclass
class _Parser:
    """One column, block after block. The first block that holds anything tells its kind."""

    mark: str  # the decimal mark that goes with the separator
    kind: str = ""  # "numbers", "text" or STAMPS
    filled: int = 0
    latest: float = 0  # of the times so far
    word: tuple[int, str] | None = None  # the first among the numbers, with its row

    def parse(self, cells: pa.ChunkedArray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The numbers, and where a word stands in place of one."""
        cells = pc.utf8_trim_whitespace(cells)
        given, values = ~pc.is_in(cells, _NULLS).to_numpy(), np.full(len(cells), np.nan)
        if self.kind != "text" and given.any():
            first = cells[int(given.argmax())].as_py()
            if not self.kind and (_DATE.match(first) or re.search(_TIME_OF_DAY, first)):
                self.kind = STAMPS
            read = self._times if self.kind == STAMPS else self._numbers
            values[given] = read(cells if given.all() else cells.filter(given))
        words = given & np.isnan(values)
        if not self.kind and given.any():
            self.kind = "text" if 2 * words.sum() > given.sum() else "numbers"
        if words.any() and not self.word:
            self.word = int(rows[words.argmax()]), cells[int(words.argmax())].as_py()
        self.filled += int(given.sum())
        return values, words & (self.kind != "text")

    def _numbers(self, cells: pa.ChunkedArray) -> np.ndarray:
        with suppress(pa.ArrowInvalid):  # the quick way, for numbers as a program writes them
            pointed = pc.replace_substring(cells, ",", ".") if self.mark == "," else cells
            return pc.cast(pointed, pa.float64()).to_numpy()
        reading = read_numbers(text_series(cells))
        return reading.values[min(reading.marks, default=self.mark)]

    def _times(self, cells: pa.ChunkedArray) -> np.ndarray:
        """In seconds. Of a date that is not ISO's, only the time of day is beyond doubt."""
        text = text_series(cells).str.replace(",", ".")
        if _DATE.match(text[0]):
            times = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
            return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
        seconds = text.str.extract(_TIME_OF_DAY).astype(float).to_numpy() @ [3600, 60, 1]
        known = ~np.isnan(seconds)
        unwrapped = np.unwrap(np.r_[self.latest, seconds[known]], period=_DAY)
        seconds[known], self.latest = unwrapped[1:], unwrapped[-1]
        return seconds


def read_text(source: Source) -> Recording:
    request = TableRequest(source.name, encoding=source.encoding, is_waveform=True)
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
        body = Body(text, source.stream, size, request, separator, titles, width, preamble.start)
        parsers = [_Parser("." if separator == "," else ",") for _ in titles]
        length, last_rows, suspects = 0, np.arange(0), np.zeros(0, bool)
        for cells, rows in body.blocks():
            parsed = [one.parse(cells[at], rows) for at, one in enumerate(parsers)]
            numbers.write(np.column_stack([values for values, _ in parsed]).tobytes())
            length += len(rows)
            last_rows = np.r_[last_rows, rows][-_LONGEST_FOOTER:]
            has_word = np.any([words for _, words in parsed], axis=0)
            suspects = np.r_[suspects, has_word][-_LONGEST_FOOTER:]
        warnings += encoding_doubts(text, request, filter(None, preamble.names))
    # A logger that is still running leaves its last row short.
    suspects[-1:] |= any(body.short.get(row, np.inf) < preamble.needed for row in last_rows[-1:])
    footer = last_rows[np.logical_and.accumulate(suspects[::-1])[::-1]]
    if len(footer):
        warnings.append(f"taken for a footer or an unfinished row: {row_listing(footer)}.")
    if body.long:
        warnings.append(f"cells beyond the last column are not read ({row_listing(body.long)}).")
    columns = []
    for at, (name, parser) in enumerate(zip(preamble.names, parsers, strict=True)):
        fetch = strided(numbers, 8 * at, 8 * width, np.float64)
        unit = STAMPS if parser.kind == STAMPS else preamble.units.get(at, "")
        unfit = _unfit(parser, length)
        column = Column(name, length - len(footer), fetch, unit, preamble.rate, unfit)
        if parser.word and parser.word[0] not in footer:
            row, cell = parser.word
            column = replace(column, error=f"{quoted(cell)}, which is not a number, in row {row}")
        columns.append(column)
    return Recording(columns, preamble.stated_in, [*preamble.warnings, *warnings])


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
