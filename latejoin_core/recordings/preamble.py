"""What stands above the samples in a text file: names, units and a rate."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise

import pandas as pd

from latejoin_core import limits
from latejoin_core.names import feature_key, quoted
from latejoin_core.parsing.cells import EMPTY, looks_numeric
from latejoin_core.parsing.numbers import read_numbers
from latejoin_core.recordings.clocks import RATE_NAME, SECONDS, STEP_NAME, roundest
from latejoin_core.tables import instruments
from latejoin_core.tables.headers import TableRequest, tidy_headers
from latejoin_core.tables.instruments import Rows
from latejoin_core.tables.layout import HEAD_ROWS, numbers_in

_AMOUNT = r"(\d+(?:[., ']\d+)*(?:e[+-]?\d+)?)"
_HERTZ, _TIME = r"(k?hz|k?sa?/s|k?sps|samples/s\w*)?", f"({'|'.join(SECONDS)})?"
_STATED_RATE = re.compile(rf"\W*{RATE_NAME}\W*?{_HERTZ}\W+{_AMOUNT} ?{_HERTZ}\W*")
_STATED_STEP = re.compile(rf"\W*{STEP_NAME}\W*?{_TIME}\W+{_AMOUNT} ?{_TIME}\W*")
_UNIT = re.compile(
    r"(?i)\s*([\[(].*[\])]|[mµμukn]?([vasgn]|pa|volts?|sec\w*)|m?m(/s[²2^]*)?|°?c|min|h|-|)\s*"
)
# A line of settings can be as wide as a sample, and would then pass for the channels' names.
_SETTING = re.compile(r"(?i).*[:=]\s*|operator|user|device|model|serial.*|comments?|notes?|gain")
# The header stands above at most a row of units and a row of remarks.
_ROWS_SEARCHED = 3
_SETTINGS_BESIDE = 30  # rows of samples


@dataclass
class Preamble:
    start: int  # the row of the first sample
    needed: int  # the cells of a row, up to its last number
    names: list[str]  # "" for a column that has none
    units: dict[int, str] = field(default_factory=dict)
    rate: float | None = None
    stated_in: str = ""
    warnings: list[str] = field(default_factory=list)


def read_preamble(head: Rows, request: TableRequest) -> Preamble:
    limits.check_columns(request.name, max(map(len, head)))
    known = instruments.header_row(head)
    start, needed = _first_sample(head, known or 0, request)
    above = [row for row in head[:start] if any(map(str.strip, row))]
    samples = [row for row in head[start:] if row]
    width = max(map(len, samples[:_SETTINGS_BESIDE]))
    names, units = (head[known], ()) if known is not None else _header(above, needed, width)
    if not names:  # pandas numbers an array's columns from 0
        is_numbered = [*samples[0]] == [*map(str, range(width))] and width > 1
        start += is_numbered and any("." in cell for row in samples for cell in row)
    preamble = Preamble(start, needed, _distinct(names, width), dict(enumerate(units)))
    for statement in filter(None, map(_statement, _settings(above, samples))):
        if rate := _stated_rate(statement):
            preamble.rate, preamble.stated_in = rate, f"the setting {quoted(statement[0].strip())}"
            preamble.warnings = []
            break
        preamble.warnings = [f"{quoted(statement[0])} is ambiguous, and is not taken for the rate."]
    return preamble


def _header(above: Rows, needed: int, width: int) -> tuple[Sequence[str], Sequence[str]]:
    """The names and the units. Settings may stand to their right, each above its value."""
    units: Sequence[str] = ()
    for names, values in pairwise(above[-2:]):
        if any(map(_statement, zip(names[needed:], values[needed:], strict=False))):
            return names[:needed], ()
    for row in above[::-1][:_ROWS_SEARCHED]:
        if len(above) > 1 and all(map(_UNIT.fullmatch, row)):
            units = row
        elif len(row) >= needed and not any(row[width:]) and not _is_setting(row):
            return row, units
    return (), ()


def _distinct(cells: Sequence[str], width: int) -> list[str]:
    """A name that comes again, as each channel's own "Time" does, gets its position."""
    names = dict[object, str]()
    for at, cell in enumerate([*cells, *[""] * (width - len(cells))]):
        (name,) = tidy_headers("", [cell])
        name = f"{name} {at + 1}" if feature_key(name) in names else name
        names[feature_key(name) or at] = name
    return list(names.values())


def _settings(above: Rows, samples: Rows) -> Iterator[Sequence[str]]:
    """A setting fills a line, stands above its value, or stands to the left of it."""
    yield from above
    for names, values in pairwise(above):
        yield from zip(names, values, strict=False)
    for row in (*above, *samples[:_SETTINGS_BESIDE]):
        for at in (at for at, cell in enumerate(row) if cell.lstrip()[:1].isalpha()):
            yield [*row[at : at + 2], *filter(_UNIT.fullmatch, row[at + 2 : at + 3])]


def _first_sample(head: Rows, header: int, request: TableRequest) -> tuple[int, int]:
    """Its row, and its cells up to the last number. Samples are like the last rows of the head."""
    rows = range(header, len(head))
    last = list(islice(filter(None, (numbers_in(head[at]) for at in reversed(rows))), 9))[::-1]
    if not last:
        raise request.refusal(f"holds no samples in its first {HEAD_ROWS} lines.")
    usual = max(last, key=last.count)
    # A line of the preamble may hold as many numbers as a sample, but it begins with a word.
    plain = (at for at in rows if head[at] and not re.match(r"\s*([^\W\d_]|#)", head[at][0]))
    start = first = next(at for at in chain(plain, rows) if numbers_in(head[at]) == usual)
    places = [at for at, cell in enumerate(head[start]) if looks_numeric(cell)]
    # Above it may be samples that lack a value, or that have settings beside them.
    while (
        start > header and numbers_in(head[start - 1]) and len(head[start - 1]) >= len(head[first])
    ):
        cells = [head[start - 1][at] for at in places]
        is_index_header = not head[start - 1][0] and head[start][0] == "0"
        if is_index_header or not all(
            looks_numeric(c) or c.strip().lower() in EMPTY for c in cells
        ):
            break
        start -= 1
    # So may samples with a word for a value, if the names stand right above them.
    for at in reversed(range(header, start)):
        if len(row := head[at]) != len(head[first]):
            break
        if 2 * sum(looks_numeric(row[place]) for place in places) < len(places):
            return start if numbers_in(row) or _is_setting(row) else at + 1, places[-1] + 1
        if _SETTING.fullmatch(row[0]):
            break
    return start, places[-1] + 1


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
        return roundest(1 / (numbers.pop() * SECONDS[unit]))
    return numbers.pop() * (1000 if unit[0] == "k" else 1)
