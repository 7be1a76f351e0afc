"""What stands above the samples in a text file: names, units and a rate."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from latejoin_core.names import feature_key, quoted
from latejoin_core.recordings.clocks import RATE_NAME, SECONDS, rounded
from latejoin_core.tables import instruments
from latejoin_core.tables.cells import EMPTY
from latejoin_core.tables.headers import Request, tidy_headers
from latejoin_core.tables.instruments import Rows
from latejoin_core.tables.layout import HEAD_ROWS, numbers_in
from latejoin_core.tables.numbers import read_numbers

_AMOUNT = r"(\d+(?:[., ']\d+)*(?:e[+-]?\d+)?)"
_HERTZ, _TIME = r"(k?hz|k?sa?/s|k?sps|samples/s\w*)?", f"({'|'.join(SECONDS)})?"
_STATED_RATE = re.compile(rf"\W*{RATE_NAME}\W*?{_HERTZ}\W+{_AMOUNT} ?{_HERTZ}\W*")
_STATED_STEP = re.compile(
    rf"\W*(?:sampl\w*[ _]?(?:interval|period)|dt)\W*?{_TIME}\W+{_AMOUNT} ?{_TIME}\W*"
)
_UNIT = re.compile(
    r"(?i)\s*([\[(].*[\])]|[mµμukn]?([vasgn]|pa|volts?|sec\w*)|m?m(/s[²2^]*)?|°?c|-|)\s*"
)
# A line of settings can be as wide as a sample, and would then pass for the channels' names.
_SETTING = re.compile(r"(?i).*[:=]\s*|operator|user|device|model|serial.*|comments?|notes?|gain")
# The header stands above at most a row of units and a row of remarks.
_ROWS_SEARCHED = 3


@dataclass
class Preamble:
    """`layout` is called by the table reader, and leaves here what else it finds."""

    rate: float | None = None
    units: dict[str, str] = field(default_factory=dict)

    def layout(self, head: Rows, request: Request) -> tuple[list[str], int, list[str]]:
        known = instruments.header_row(head)
        start = _first_sample(head, known or 0, request)
        above = [row for row in head[:start] if any(map(str.strip, row))]
        notes = []
        for statement in filter(None, map(_statement, above)):
            self.rate = _stated_rate(statement)
            if self.rate is None:
                notes.append(f"{quoted(statement[0])} is ambiguous, and is not taken for the rate.")
        if known is not None:
            return tidy_headers(request.name, head[known]), start, notes
        width, units = len(head[start]), list[str]()
        for row in above[::-1][:_ROWS_SEARCHED]:
            if len(above) > 1 and all(map(_UNIT.fullmatch, row)):
                units = list(row)
            elif len(row) >= width and not any(row[width:]) and not _is_setting(row):
                headers = tidy_headers(request.name, row)
                self.units = dict(zip(headers, units, strict=False))
                return headers, start, notes
        samples = [row for row in head[start:] if row]
        _check_decimal_commas(samples, any(len(row) == 1 for row in above[-1:]), request)
        # pandas numbers an array's columns from 0.
        is_numbered = [*samples[0]] == [*map(str, range(width))] and width > 1
        start += is_numbered and any("." in cell for row in samples for cell in row)
        return [f"channel {at + 1}" for at in range(width)], start, notes


def _first_sample(head: Rows, header: int, request: Request) -> int:
    """The samples are like the last rows of the head, or would be but for a missing value."""
    counts = {at: numbers_in(row) for at, row in enumerate(head) if at >= header}
    last = [count for count in counts.values() if count][-9:]
    if not last:
        raise request.refusal(f"holds no samples in its first {HEAD_ROWS} lines.")
    usual = max(last, key=last.count)
    alike = [at for at in counts if counts[at] == usual]
    # A line of the preamble may hold as many numbers as a sample, but it begins with a word.
    plain = [at for at in alike if not re.match(r"\s*([^\W\d_]|#)", head[at][0])] or alike
    start = plain[0]
    while start > header and counts[start - 1] and len(head[start - 1]) == len(head[start]):
        empty = sum(cell.strip().lower() in EMPTY for cell in head[start - 1])
        is_index_header = not head[start - 1][0] and head[start][0] == "0"
        if is_index_header or counts[start - 1] + empty < usual:
            break
        start -= 1
    return start


def _is_setting(row: Sequence[str]) -> bool:
    is_pair = len(row) <= 2 and _SETTING.fullmatch(row[0])
    return bool(is_pair or _statement(row) or (len(row) == 1 and ":" in row[0]))


def _statement(row: Sequence[str]) -> re.Match[str] | None:
    line = feature_key(" ".join(dict.fromkeys(row)))  # it may be repeated for each channel
    return _STATED_RATE.fullmatch(line) or _STATED_STEP.fullmatch(line)


def _stated_rate(statement: re.Match[str]) -> float | None:
    """None if it reads two ways: 51,200 Hz, or 250,000 Hz with a decimal comma."""
    unit = statement[1] or statement[3] or "s"
    readings = read_numbers(pd.Series([statement[2]], dtype="string")).values.values()
    numbers = {float(value) for (value,) in readings if value > 0}
    if len(numbers) != 1:
        return None
    if statement.re is _STATED_STEP:
        return rounded(1 / (numbers.pop() * SECONDS[unit]))
    return numbers.pop() * (1000 if unit[0] == "k" else 1)


def _check_decimal_commas(samples: Rows, has_one_name: bool, request: Request) -> None:
    """One channel of 0,12 and -0,05 splits into two of whole numbers."""
    if all(len(row) == 2 and row[1].isdigit() and "." not in row[0] for row in samples) and (
        has_one_name or any(row[0] == "-0" or re.match(r"0\d", row[1]) for row in samples)
    ):
        raise request.refusal(
            "may hold two channels, or one with decimal commas. Name both, or use decimal points."
        )
