"""Choosing the feature columns of a sheet and turning them into one matrix."""

import re
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pyarrow.compute as pc

from latejoin_core.limits import MAX_MAGNITUDE, check_features
from latejoin_core.names import (
    command_line,
    counted,
    feature_key,
    listing,
    printable,
    quoted,
    row_listing,
)
from latejoin_core.parsing.cells import as_text, cell_text, matching
from latejoin_core.parsing.numbers import OTHER_MARK, Reading, read_numbers
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.recordings.recipe import are_recorded
from latejoin_core.tables.choices import ALL_COLUMNS
from latejoin_core.tables.headers import TableRequest
from latejoin_core.tables.sensors import no_sensors

_MARK_NAMES = {".": "point", ",": "comma"}
_AMOUNT = r"[+\-−]?\d[\d.,]*"
_UNIT = r"[\pL°%‰$€£¥][\pL°/²³·^\d]{0,7}"
# "12 mm", "12.5mm", "12%" and "$12", but not a part number such as "12A".
_WITH_UNIT = (
    rf"\s*({_AMOUNT}[\s\x{{a0}}]{_UNIT}|[+\-−]?\d+[.,]\d+{_UNIT}"
    rf"|{_AMOUNT}[%°$€£¥]\pL?|-?[$€£¥]\s?{_AMOUNT})\s*"
)
# "12 mm", ">100", "1O.5" and a formula hold a reading, which an empty cell would lose.
_NEARLY_A_NUMBER = r"(?s)\s*(=|[<>≤≥~≈$€£¥(+\-−.,\s]*\pN).*"
_WINDOWS_NAN = r"\s*-?1[.,]#\w+\s*"
_MOST_CATEGORIES = 20
_RECORDS_EXAMINED = 10_000


@dataclass(frozen=True, eq=False)
class Features:
    positions: list[int]
    values: np.ndarray  # (records, features)
    no_sensors: list[int]  # the positions of numbers that are left out for what they look like


def read_features(sheet: Sheet, request: TableRequest, dates: str | None) -> Features:
    positions = request.candidates(sheet.headers)
    if request.features == ():
        return Features([], np.empty((len(sheet.rows), 0)), [])
    readings = {at: read_numbers(sheet.columns[at]) for at in positions if at in sheet.columns}
    columns = dict(zip(sheet.numeric, sheet.numbers.T, strict=True))
    if request.features is None:
        positions = _with_numbers(sheet, positions, readings)
    if not positions:
        names = listing(filter(None, sheet.headers))
        raise request.refusal(f"has no column of numbers to use as a feature, only {names}.")
    check_features(sheet.name, len(positions))
    written = [at for at in positions if at in readings]
    sheet.marks = sheet.marks.union(*(readings[at].marks for at in written))
    for at in written:
        columns[at] = numbers_of(sheet, at, readings.pop(at), request)
    left_out = []
    if request.features is None:
        left_out = _no_sensors(sheet, {at: columns[at] for at in positions}, request, dates)
        positions = sorted(set(positions) - set(left_out))
    is_ready = positions == sheet.numeric
    values = sheet.numbers if is_ready else np.stack([columns[at] for at in positions], axis=1)
    _check_magnitudes(sheet, positions, values)
    return Features(positions, values, left_out)


def numbers_of(
    sheet: Sheet,
    at: int,
    reading: Reading,
    request: TableRequest,
    is_wanted: np.ndarray | bool = True,
) -> np.ndarray:
    """A word such as "I/O Timeout" is an empty cell. A number that cannot be read is an error."""
    if len(records := np.flatnonzero(reading.words & is_wanted)):
        cells = as_text(sheet.columns[at].iloc[records])
        words = pc.unique(cells).to_pylist()
        is_category = len(words) > 1 and (reading.words | reading.empty).all()
        is_misread = (
            matching(cells, _NEARLY_A_NUMBER) & ~matching(cells, _WINDOWS_NAN)
        ) | is_category
        if count := int(is_misread.sum()):
            others = f" ({count - 1:,} more in this column)" if count > 1 else ""
            ignore = "" if request.features else ", or leave the column out with --ignore"
            problem = f"{{}} is not a number{others}. Correct or empty the cell{ignore}."
            raise sheet.error(int(records[is_misread.argmax()]), at, problem)
        sheet.warnings.append(
            f"{quoted(sheet.headers[at])} has {listing(words, 3)} in place of a reading, which is "
            f"taken for an empty cell ({row_listing(sheet.rows[records])})."
        )
    return reading.values[_decimal_mark(sheet, at, reading)]


def _with_numbers(sheet: Sheet, positions: list[int], readings: dict[int, Reading]) -> list[int]:
    empty = {*compress(sheet.numeric, np.isnan(np.fmax.reduce(sheet.numbers)))}
    empty |= {at for at, reading in readings.items() if reading.empty.all()}
    text = {at for at, reading in readings.items() if not reading.is_numeric} - empty
    for at in sorted(text):
        if sheet.headers[at] != "file" or not are_recorded(sheet.headers):  # our own column
            _note_text(sheet, at, readings[at])
    if empty:
        names = listing(sheet.headers[at] for at in sorted(empty))
        sheet.warnings.append(f"left out of the features for holding no values: {names}.")
    return sorted(set(positions) - empty - text)


def _no_sensors(
    sheet: Sheet, columns: dict[int, np.ndarray], request: TableRequest, dates: str | None
) -> list[int]:
    """None of a recording's features is one, and none if nothing else would be left."""
    used = ",{},".format(re.sub(r"\s*,\s*", ",", feature_key(request.use)))
    if f",{ALL_COLUMNS}," in used or are_recorded(sheet.headers):
        return []
    keys = {at: re.sub(r"\s*,\s*", ",", feature_key(sheet.headers[at])) for at in columns}
    asked = [at for at in columns if f",{keys[at]}," in used]
    if request.use and not asked:
        sheet.warnings.append(f"there is no column of numbers {quoted(request.use)} to use.")
    kinds = {at: kind for at, kind in no_sensors(sheet, columns, dates).items() if at not in asked}
    if len(kinds) == len(columns):
        return []
    sheet.warnings += [
        f"{quoted(sheet.headers[at])} looks like {kind}, so it is no feature. If it is a "
        f"measurement, add {printable(command_line(['--use', sheet.headers[at]]))}."
        for at, kind in kinds.items()
    ]
    return sorted(kinds)


def _check_magnitudes(sheet: Sheet, positions: list[int], values: np.ndarray) -> None:
    if max(np.fmax.reduce(values, axis=None), -np.fmin.reduce(values, axis=None)) > MAX_MAGNITUDE:
        record, feature = np.argwhere(np.abs(values) > MAX_MAGNITUDE)[0]
        value = values[record, feature]
        problem = (
            f"the value is infinite ({value}). Correct or empty the cell."
            if np.isinf(value)
            else f"{value:g} is too large to compute with (the limit is {MAX_MAGNITUDE:g}). Empty "
            "the cell if it marks a failed reading, use a larger unit, or --ignore an identifier."
        )
        raise sheet.error(record, positions[feature], problem)


def _note_text(sheet: Sheet, at: int, reading: Reading) -> None:
    """Keep a measurement or a category from passing for an identifier unnoticed."""
    name, numbers = quoted(sheet.headers[at]), ~reading.words & ~reading.empty
    first = slice(_RECORDS_EXAMINED)
    text, words = as_text(sheet.columns[at].iloc[first]).combine_chunks(), reading.words[first]
    with_unit = matching(text, _WITH_UNIT)
    if with_unit.any() and 2 * (with_unit | numbers[first]).sum() > (~reading.empty[first]).sum():
        problem = "{} is a number with a unit. Move the unit to the header, or --ignore the column."
        raise sheet.error(int(with_unit.argmax()), at, problem)
    kinds = text.filter(words & ~matching(text, r"\s*\d+[-/.:]\d+.*")).unique()  # no dates
    if numbers.any():
        sheet.warnings.append(
            f"{name} holds {counted(int(numbers.sum()), 'number')} but mostly text, as in row "
            f"{sheet.rows[reading.words.argmax()]}, so it is not used as a feature."
        )
    elif 1 < len(kinds) <= min(_MOST_CATEGORIES, words.sum() / 3):
        sheet.warnings.append(
            f"the model does not see {name}, which holds text ({listing(kinds.to_pylist(), 3)}). "
            "If it matters, give each value a column of 0 and 1; if not, --ignore it."
        )


def _decimal_mark(sheet: Sheet, at: int, reading: Reading) -> str:
    """The column's own cells decide, then the other columns, then the separator."""
    values, proven, usual = reading.values, sheet.marks, sheet.usual_mark
    if values["."] is values[","]:
        return "."
    if len(reading.marks) == 2:
        is_number = ~reading.empty & ~reading.words
        misfits = {mark: np.isnan(values[mark]) & is_number for mark in (usual, OTHER_MARK[usual])}
        mark = min(misfits, key=lambda mark: misfits[mark].sum())
        problem = f"{{}} does not fit the decimal {_MARK_NAMES[mark]} in the rest of the column."
        raise sheet.error(int(misfits[mark].argmax()), at, f"{problem} Use one mark throughout.")
    ambiguous = (values["."] < values[","]) | (values["."] > values[","])
    if reading.marks or not ambiguous.any():
        return min(reading.marks, default=".")
    record = int(ambiguous.argmax())
    written = min(OTHER_MARK, key=lambda mark: abs(values[mark][record]))
    if proven == {written} or (written == usual == "." and "," not in proven):
        return written
    if len(proven) == 2 or (not proven and written != usual):
        problem = (
            f"{{}} is ambiguous: the {_MARK_NAMES[written]} may mark decimals or thousands. Save "
            "the table with one decimal mark and no thousands separators, or as xlsx."
        )
        raise sheet.error(record, at, problem)
    mark = min(proven, default=written)
    sheet.warnings.append(
        f"{quoted(cell_text(sheet.columns[at].iloc[record]))} in row {sheet.rows[record]} of "
        f"{quoted(sheet.headers[at])} is read as {values[mark][record]:g}, since the table seems "
        f"to use a decimal {_MARK_NAMES[mark]}."
    )
    return mark
