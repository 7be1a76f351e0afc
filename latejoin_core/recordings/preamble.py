"""What stands above the samples in a text file: names, units and a rate."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise

import pandas as pd

from latejoin_core import limits
from latejoin_core.names import feature_key, quoted
from latejoin_core.parsing.instruments import Rows
from latejoin_core.parsing.layout import HEAD_ROWS, Head, read_head, tidy_headers
from latejoin_core.parsing.numbers import read_numbers
from latejoin_core.parsing.request import FileRequest
from latejoin_core.parsing.settings_rows import STATED_STEP, UNIT, rate_statement
from latejoin_core.parsing.times import SECONDS
from latejoin_core.recordings.clocks import roundest

_SETTINGS_BESIDE = 30  # rows of samples
_NUMBER = re.compile(r"(?i)\W*([^\W\d].*?)[\s:=]+(\d+(?:[.,]\d+)?) ?(rpm|hz|1/min)?\s*")


@dataclass
class Preamble:
    start: int  # the row of the first sample
    names: list[str]  # "" for a column that has none
    units: dict[int, str] = field(default_factory=dict)
    rate: float | None = None
    stated_in: str = ""
    warnings: list[str] = field(default_factory=list)
    numbers: dict[str, float] = field(default_factory=dict)  # the settings that are one


def read_preamble(head: Rows, request: FileRequest) -> Preamble:
    limits.check_columns(request.name, max(map(len, head)))
    found = read_head(head, request)
    start = found.first
    if not found.needed:
        raise request.refusal(f"holds no samples in its first {HEAD_ROWS} lines.")
    above = [row for row in head[:start] if any(map(str.strip, row))]
    samples = [row for row in head[start:] if row]
    width = max(map(len, samples[:_SETTINGS_BESIDE]))
    names, units = _names_and_units(head, found)
    if not names:  # pandas numbers an array's columns from 0
        is_numbered = [*samples[0]] == [*map(str, range(width))] and width > 1
        start += is_numbered and any("." in cell for row in samples for cell in row)
    preamble = Preamble(start, _distinct(names, width), dict(enumerate(units)))
    settings = list(_settings(above, samples))
    for number in filter(None, (_NUMBER.fullmatch(" ".join(row)) for row in settings)):
        name = f"{number[1]} {number[3] or ''}".strip()
        preamble.numbers[name] = float(number[2].replace(",", "."))
    for statement in filter(None, map(rate_statement, settings)):
        if rate := _stated_rate(statement):
            preamble.rate, preamble.stated_in = rate, f"the setting {quoted(statement[0].strip())}"
            preamble.warnings = []
            break
        preamble.warnings = [f"{quoted(statement[0])} is ambiguous, and is not taken for the rate."]
    return preamble


def _names_and_units(head: Rows, found: Head) -> tuple[Sequence[str], Sequence[str]]:
    if found.header is None:
        return (), ()
    names = head[found.header]
    between = [row for row in head[found.header + 1 : found.first] if any(map(str.strip, row))]
    beside = (zip(names[found.needed :], row[found.needed :], strict=False) for row in between)
    if any(map(rate_statement, chain.from_iterable(beside))):
        return names[: found.needed], ()
    return names, next((row for row in between if all(map(UNIT.fullmatch, row))), ())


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
            yield [*row[at : at + 2], *filter(UNIT.fullmatch, row[at + 2 : at + 3])]


def _stated_rate(statement: re.Match[str]) -> float | None:
    """None if it reads two ways: 51,200 Hz, or 250,000 Hz with a decimal comma."""
    unit = statement[1] or statement[3] or "s"
    readings = read_numbers(pd.Series([statement[2]], dtype="string")).values.values()
    numbers = {float(value) for (value,) in readings if value > 0}
    if len(numbers) != 1:
        return None
    if statement.re is STATED_STEP:
        return roundest(1 / (numbers.pop() * SECONDS[unit]))
    return numbers.pop() * (1000 if unit[0] == "k" else 1)
