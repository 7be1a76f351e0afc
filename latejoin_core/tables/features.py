"""Choosing the feature columns of a sheet and turning them into one matrix."""

from dataclasses import dataclass

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.limits import MAX_MAGNITUDE
from latejoin_core.names import counted, listing, printable, quoted
from latejoin_core.tables.cells import as_text, cell_text, matching
from latejoin_core.tables.numbers import OTHER_MARK, Reading, read_numbers
from latejoin_core.tables.sheet import Sheet
from latejoin_core.tables.sizes import check_features

_MARK_NAMES = {".": "point", ",": "comma"}
_AMOUNT = r"[+\-−]?\d[\d.,]*"
_UNIT = r"[\pL°%‰$€£¥][\pL°/²³·^\d]{0,7}"
# "12 mm", "12.5mm", "12%" and "$12", but not a part number such as "12A".
_WITH_UNIT = (
    rf"\s*({_AMOUNT}[\s\x{{a0}}]{_UNIT}|[+\-−]?\d+[.,]\d+{_UNIT}"
    rf"|{_AMOUNT}[%°$€£¥]\pL?|-?[$€£¥]\s?{_AMOUNT})\s*"
)


@dataclass(frozen=True, eq=False)
class Features:
    """values: (records, len(positions)) float64. sheet: the source, with any new warnings."""

    positions: list[int]
    values: np.ndarray
    sheet: Sheet


def read_features(sheet: Sheet, candidates: list[int], infer: bool) -> Features:
    """All of `candidates` as features or, when inferring, those that hold numbers."""
    readings = {at: read_numbers(sheet.columns[at]) for at in candidates if at in sheet.columns}
    positions = candidates
    if infer:
        sheet, positions = _infer(sheet, candidates, readings)
    check_features(sheet.name, len(positions))
    if positions == sheet.numeric:
        values = sheet.numbers
    else:
        proven = sheet.decimal_marks.union(
            *(readings[at].marks for at in positions if at in readings)
        )
        columns = dict(zip(sheet.numeric, sheet.numbers.T, strict=True))
        for at in filter(readings.__contains__, positions):
            reading = readings.pop(at)
            _check_words(sheet, at, reading, infer)
            sheet, mark = _decimal_mark(sheet, at, reading, proven)
            columns[at] = reading.values[mark]
        values = np.stack([columns[at] for at in positions], axis=1)
    _check_magnitudes(sheet, positions, values)
    return Features(positions, values, sheet)


def _infer(
    sheet: Sheet, candidates: list[int], readings: dict[int, Reading]
) -> tuple[Sheet, list[int]]:
    is_empty = np.isnan(np.fmax.reduce(sheet.numbers, axis=0))
    empty = {sheet.numeric[at] for at in np.flatnonzero(is_empty)}
    empty |= {at for at, reading in readings.items() if reading.empty.all()}
    text = {at for at, reading in readings.items() if not reading.is_numeric}
    for at in sorted(text):
        sheet = _check_text(sheet, at, readings[at])
    if empty:
        names = listing(sheet.headers[at] for at in sorted(empty))
        sheet = sheet.warning(f"left out of the features for holding no values: {names}.")
    positions = [at for at in candidates if at not in empty and at not in text]
    if not positions:
        raise InputError(
            f"{printable(sheet.name)} has no column of numbers to use as a feature. "
            f"Its columns are {listing(filter(None, sheet.headers))}."
        )
    return sheet, positions


def _check_text(sheet: Sheet, at: int, reading: Reading) -> Sheet:
    """Keep a measurement from passing for an identifier unnoticed."""
    with_unit = matching(as_text(sheet.columns[at]), _WITH_UNIT)
    numbers = ~reading.words & ~reading.empty
    if 2 * (with_unit | numbers).sum() > (~reading.empty).sum():
        raise _cell_error(
            sheet,
            int(with_unit.argmax()),
            at,
            "is a number with a unit. Move the unit to the header, or leave the column out "
            "with --ignore.",
        )
    if not numbers.any():
        return sheet
    return sheet.warning(
        f"{quoted(sheet.headers[at])} holds {counted(int(numbers.sum()), 'number')} but mostly "
        f"text, as in row {sheet.rows[reading.words.argmax()]}, so it is not used as a feature."
    )


def _check_words(sheet: Sheet, at: int, reading: Reading, infer: bool) -> None:
    words = np.flatnonzero(reading.words)
    if len(words):
        others = f" ({len(words) - 1:,} more in this column)" if len(words) > 1 else ""
        ignore = ", or leave the column out with --ignore" if infer else ""
        problem = f"is not a number{others}. Correct or empty the cell{ignore}."
        raise _cell_error(sheet, words[0], at, problem)


def _decimal_mark(
    sheet: Sheet, at: int, reading: Reading, proven: frozenset[str]
) -> tuple[Sheet, str]:
    """The column's own cells decide, then the other columns, then the separator."""
    if len(reading.marks) == 2:
        usual_first = (sheet.usual_mark, OTHER_MARK[sheet.usual_mark])
        mark = min(usual_first, key=lambda mark: reading.misfits(mark).sum())
        problem = (
            f"does not fit the decimal {_MARK_NAMES[mark]} in the rest of the column. "
            "Use one decimal mark throughout."
        )
        raise _cell_error(sheet, int(reading.misfits(mark).argmax()), at, problem)
    ambiguous = reading.ambiguous()
    if reading.marks or not ambiguous.any():
        return sheet, min(reading.marks, default=".")
    record = int(ambiguous.argmax())
    written = min(OTHER_MARK, key=lambda mark: abs(reading.values[mark][record]))
    if proven == {written} or (written == sheet.usual_mark == "." and "," not in proven):
        return sheet, written
    if len(proven) == 2 or (not proven and written != sheet.usual_mark):
        problem = (
            f"is ambiguous: the {_MARK_NAMES[written]} may mark decimals or thousands. Save the "
            "table with one decimal mark and no thousands separators, or as xlsx."
        )
        raise _cell_error(sheet, record, at, problem)
    mark = min(proven, default=written)
    return sheet.warning(
        f"{quoted(cell_text(sheet.columns[at].iloc[record]))} in row {sheet.rows[record]} of "
        f"{quoted(sheet.headers[at])} is read as {reading.values[mark][record]:g}, since the "
        f"table seems to use a decimal {_MARK_NAMES[mark]}."
    ), mark


def _check_magnitudes(sheet: Sheet, positions: list[int], values: np.ndarray) -> None:
    largest = max(np.fmax.reduce(values, axis=None), -np.fmin.reduce(values, axis=None))
    if not largest > MAX_MAGNITUDE:
        return
    beyond = (values > MAX_MAGNITUDE) | (values < -MAX_MAGNITUDE)
    record, feature = divmod(int(beyond.argmax()), len(positions))
    value = values[record, feature]
    problem = (
        f"the value is infinite ({value}). Correct or empty the cell."
        if np.isinf(value)
        else f"{value:g} is too large to compute with (the limit is {MAX_MAGNITUDE:g}). Empty "
        "the cell if it marks a failed reading, use a larger unit, or --ignore an identifier."
    )
    raise sheet.error(record, positions[feature], problem)


def _cell_error(sheet: Sheet, record: int, at: int, problem: str) -> InputError:
    return sheet.error(record, at, f"{quoted(cell_text(sheet.columns[at].iloc[record]))} {problem}")
