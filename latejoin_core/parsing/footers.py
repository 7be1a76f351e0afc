"""Telling totals and closing notes from the last records of a file."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np

from latejoin_core.limits import MAX_MAGNITUDE
from latejoin_core.names import feature_key, quoted, row_listing
from latejoin_core.parsing.cells import EMPTY, as_text, cell_text, looks_numeric
from latejoin_core.parsing.numbers import read_numbers
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.parsing.stamps import is_clock, is_date

Captions = dict[int, tuple[str, bool]]  # by record: why it may be none, and whether that is sure
# For each number in a row: those above it among so many first records, and itself.
Numbers = Callable[[int, int], Iterator[tuple[np.ndarray, float]]]

TOTAL = r"((grand|sub)[ -]?)?(total[se]?|totaal|sum[as]?|(zwischen)?s[uo]mme|gesamt|合[计計])"
MEAN = r"(overall |grand )?(averages?|avg|means?)|mittelwert|durchschnitt|moyenne|promedio|平均"
# A caption that may as well be an operator or a class must be borne out by the numbers beside it.
STATISTICS: dict[str, list[Any]] = {
    TOTAL: [np.sum],
    MEAN: [np.mean],
    r"min(imum)?": [np.min],
    r"max(imum)?": [np.max],
    r"median": [np.median],
    r"count": [len],
    r"range": [np.ptp],
    r"s\.?d|st(an)?d(ard)?\.? ?(dev\w*)?|sigma|σ": [np.std, partial(np.std, ddof=1)],
}
LONGEST_FOOTER = 20
FEWEST_SUMMED = 3
_MOST_STATISTICS = 6  # rows of them that are told by arithmetic alone
_SHEET_ROWS = 2**20  # a longer file comes from no spreadsheet, and has no sums
_RAREST_CHANCE = 1e-3  # that a record rounds to the mean of the others


def drop_footer(sheet: Sheet, label: int | None = None, is_waveform: bool = False) -> None:
    """The footer begins at the first row that is surely none, in a closing run of suspects.

    Among a waveform's samples a word is proof enough, and arithmetic is none.
    """
    end = len(sheet.rows)
    captions = Captions()
    numbers = _numbers_of(sheet)
    for record in range(end - 1, max(end - 1 - LONGEST_FOOTER, 0), -1):
        suspicion = (
            _stray_word(sheet, record) if is_waveform else _suspicion(sheet, numbers, record, label)
        )
        if suspicion is None:
            break
        captions[record] = suspicion
    if not is_waveform:
        captions = _with_means(numbers, end, captions)
    start = min((record for record, (_, sure) in captions.items() if sure), default=end)
    if start < end:
        rows = ", ".join(f"row {sheet.rows[at]} ({captions[at][0]})" for at in range(start, end))
        sheet.warnings.append(f"taken for a footer and not read: {rows}.")
        sheet.keep(slice(start))
    if doubtful := sorted(record for record in captions if record < start):
        sheet.warnings.append(
            f"what may be a total is read as a record ({row_listing(sheet.rows[doubtful])}). "
            "If it is a total or a limit, delete it."
        )


def _is_word(cell: str) -> bool:
    is_number = looks_numeric(cell) or cell.strip().lower() in EMPTY
    return not (is_number or is_date(cell) or is_clock(cell))


def _stray_word(sheet: Sheet, record: int) -> tuple[str, bool] | None:
    """One in a column that begins with a number or a time."""
    for column in sheet.columns.values():
        first, cell = column.iloc[0], column.iloc[record]
        if _is_word(cell) and first.strip() and not _is_word(first):
            return quoted(cell), True
    return None


def _suspicion(
    sheet: Sheet, numbers: Numbers, record: int, label: int | None
) -> tuple[str, bool] | None:
    """What suggests that a row is no record, and whether that is beyond doubt."""
    cells = {at: cell_text(column.iloc[record]).strip() for at, column in sheet.columns.items()}
    filled = sorted(at for at, cell in cells.items() if cell)
    words = [at for at in filled if _is_word(cells[at])]
    if record >= FEWEST_SUMMED and _is_sum(numbers, record):
        return quoted(cells[words[0]]) if words else "the sum of the rows above", True
    if not words:
        return None
    at, text = words[0], cells[words[0]]
    caption = re.sub(r"\.?\s*(\(.*\))?\s*:?$", "", feature_key(text)) if len(words) == 1 else ""
    rules = next((rules for name, rules in STATISTICS.items() if re.fullmatch(name, caption)), [])
    # A record may be all empty but for its name, so a note must also stand out from the names.
    steps = np.diff(sheet.rows[[0, 1, record - 1, record]])
    is_apart = len(sheet.headers) > 2 * len(filled) and steps[2] > steps[0]
    is_prose = filled == [0] and " " in text and " " not in str(sheet.columns[0].iloc[0]).strip()
    is_alone = len(filled) <= 2 and at == filled[0] and np.isnan(sheet.numbers[record]).all()
    is_note = is_alone and len(sheet.headers) > 1 and (is_apart or is_prose)
    if not (rules or is_note) or as_text(sheet.columns[at].iloc[:record]).index(text).as_py() >= 0:
        return None
    if is_note or (at != label and re.fullmatch(f"{TOTAL}|{MEAN}", caption)):
        return quoted(text), True
    agree = [
        any(np.isclose(round(rule(above), digits), value) for rule in rules for digits in range(9))
        for above, value in numbers(record, record)
    ]
    return quoted(text), 2 * sum(agree) > len(agree) or not agree


def _with_means(numbers: Numbers, end: int, captions: Captions) -> Captions:
    """`captions`, and a closing run of statistics that holds the mean, in whatever language."""
    sure = min((record for record, (_, is_sure) in captions.items() if is_sure), default=end)
    rules = [rule for own in STATISTICS.values() for rule in own]
    for start in range(max(sure - _MOST_STATISTICS, FEWEST_SUMMED), sure):
        rows = range(start, min(start + _MOST_STATISTICS, end))
        means = [
            record for record in rows if _chance(numbers, record, start, np.mean) < _RAREST_CHANCE
        ]
        if means and all(
            any(_chance(numbers, record, start, rule) < np.inf for rule in rules)
            for record in range(start, sure)
        ):
            found = {at: "the mean" if at in means else "a statistic" for at in range(start, sure)}
            return captions | {at: (f"{one} of the rows above", True) for at, one in found.items()}
    return captions


def _chance(numbers: Numbers, record: int, records: int, rule: Any) -> float:
    """That a record would equal this statistic of the first `records`, as far as it is written.

    It is infinite if the row does not equal it.
    """
    chance = 1.0
    for above, value in numbers(record, records):
        digits = next((digits for digits in range(9) if round(value, digits) == value), 9)
        step = max(10.0**-digits, 1e-9 * abs(value))
        if abs(rule(above) - value) > 0.501 * step:
            return np.inf
        chance *= step / max(2 * above.std(), step)
    return chance


def _is_sum(numbers: Numbers, record: int) -> bool:
    """Whether a row is the sum of those above, in at least two columns and against none."""
    sums = 0
    for above, value in numbers(record, record):
        if not np.isclose(above.sum(), value, rtol=1e-4, atol=0):
            return False
        sums += int(np.count_nonzero(above) >= FEWEST_SUMMED)
    return sums >= 2


def _numbers_of(sheet: Sheet) -> Numbers:
    """Each column is parsed once, and only if it is looked at."""

    @cache
    def column(at: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if at in sheet.columns:
            reading = read_numbers(sheet.columns[at])
            values = reading.likeliest(sheet.usual_mark)
        else:
            values = sheet.numbers[:, sheet.numeric.index(at)]
        known = np.flatnonzero(np.abs(values) <= MAX_MAGNITUDE)
        return values, known, values[known]

    def numbers(record: int, records: int) -> Iterator[tuple[np.ndarray, float]]:
        if len(sheet.rows) > _SHEET_ROWS:
            return
        texts = (at for at, text in sheet.columns.items() if looks_numeric(str(text.iloc[record])))
        for values, known, readings in map(column, chain(sheet.numeric, texts)):
            above = readings[: np.searchsorted(known, records)]
            if len(above) > 1 and np.isfinite(values[record]):
                yield above, values[record]

    return numbers
