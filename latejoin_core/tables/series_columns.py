"""Which of a table's other columns tell the time, and which tell the machine."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.names import feature_key, label_key, listing, quoted
from latejoin_core.parsing.cells import (
    EMPTY,
    as_text,
    cell_text,
    looks_numeric,
    spread,
    text_series,
)
from latejoin_core.parsing.numbers import read_numbers
from latejoin_core.parsing.stamps import is_clock, is_date
from latejoin_core.parsing.times import TIME_WORD, named_for_time, read_times
from latejoin_core.tables.chronology import Axis, is_in_order

Columns = dict[str, pd.Series]  # by `feature_key`

NO_TIMES = ("row", "none")  # as a choice of --time
BETWEEN_FILES = ("file", "row")  # likewise. Any other names a column within each recording
NO_NAME = "(no name)"

_PATHS = ("file", "folder", "window")
_SAMPLE = 500  # rows, spread over the table
_EXAMPLES = 10
_FEWEST_STEPS = 8  # that show a column of numbers to be a clock
_HOURS = ("hour", "stunde", "hour ending")
_HAS_CLOCK = re.compile(r"\d[^\d:]+\d\d?:\d\d|\d:\d\d\S* \D*\d")  # beside some other number
_DURATION = re.compile(r"duration|dauer|cycle|elapsed|run|lap")
MACHINE_NAME = re.compile(
    r"(.*[\W_])?(machine|maschine|asset|equipment|device|anlage|pump|motor|turbine|compressor|fan"
    r"|robot|station|line|site|plant|host|element)([\W_]?(name|id|no|nr|number)\.?)?"
)
_TAKING_TURNS = 0.75  # of the steps change the machine. Three classes at random would give 0.67


@dataclass(frozen=True)
class SeriesChoices:
    """The user's. What is not chosen is found."""

    time: str | None = None
    by: str | None = None
    dates: str | None = None

    @property
    def columns(self) -> list[str]:
        """The names that `time` and `by` may stand for."""
        choices = filter(None, (self.time, self.by))
        return [name for choice in choices for name in (choice, *choice.split(","))]


def named_column(columns: Columns, name: str, flag: str) -> pd.Series:
    """Several, as in "date,time", are joined."""
    key = feature_key(name)
    keys = [key] if key in columns else list(map(feature_key, key.split(",")))
    if not columns.keys() >= set(keys):
        raise InputError(
            f"There is no column {quoted(name)} beside the features. "
            f"Give {flag} one of {listing(reversed(columns), 12)}."
        )
    column = columns[keys[0]]
    for other in keys[1:]:
        column = _joined(column, columns[other], flag == "--time")
    return column.rename(name)


def find_times(
    columns: Columns,
    rows: np.ndarray,
    choices: SeriesChoices,
    machines: Callable[[], np.ndarray],
    notes: list[str],
) -> pd.Series | None:
    """The chosen column's times, or else those of the column that is most like a clock.

    `machines` numbers the series that the rows belong to, if it comes to that.
    """
    if choices.time:
        if feature_key(choices.time) in NO_TIMES:
            return None
        return read_times(named_column(columns, choices.time, "--time"), rows, choices.dates, notes)
    columns = {key: column for key, column in columns.items() if key not in _PATHS}
    samples = {key: _sample(column) for key, column in columns.items()}
    passed_over = []
    for column in _dated_columns(columns, samples):
        own_notes: list[str] = []
        times = read_times(column, rows, choices.dates, own_notes)
        has_clock = (spread(times, _SAMPLE).dropna().dt.hour != 0).any()
        if has_clock or _runs_like_a_clock(times, machines):
            notes += own_notes
            return times
        passed_over.append(column.name)
    for times in _counting_columns(columns, samples, rows):
        if _runs_like_a_clock(times, machines):
            return times
        passed_over += [times.name] if _is_called_time(times.name) else []
    for key, column in columns.items():
        if _hides_times(key, column, samples[key]):  # the error will name the cell
            return read_times(column, rows, choices.dates, notes)
    if passed_over:
        notes.append(
            f"the rows are taken in their order. If {quoted(str(passed_over[0]))} holds their "
            "times, name it with --time."
        )
    return None


def machine_numbers(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each record's number, and the names. They match as labels do, so "Pump 3 " is "pump 3"."""
    codes, written = pd.factorize(column, use_na_sentinel=False)
    names = pd.Series([cell_text(one).strip() or NO_NAME for one in written])
    same, _ = pd.factorize(names.map(label_key))
    return same[codes], names.groupby(same).first().tolist()


def machine_columns(columns: Columns, times: np.ndarray) -> list[str]:
    """The columns that tell machines apart, among rows that would be one series without them.

    A machine's name recurs, and its rows take turns with another's or share their times. The name
    of a condition or a batch does neither. `times` are plain numbers.
    """
    order = np.argsort(times, stable=True)
    is_tied = np.diff(times[order]) == 0
    numbers = {}
    for column in columns.values():
        if not 1 < column.nunique() <= len(column) / 2:
            continue
        codes, names = machine_numbers(column)
        if len(set(names) - {NO_NAME}) < 2:
            continue
        changes = np.diff(codes[order]) != 0
        parts_ties = 2 * (changes & is_tied).sum() > is_tied.sum() > 1
        is_named = MACHINE_NAME.fullmatch(feature_key(str(column.name)))
        is_measured = not is_named and column.dtype.kind == "f"
        if is_named or (not is_measured and (parts_ties or changes.mean() > _TAKING_TURNS)):
            numbers[str(column.name)] = codes
    named = [name for name in numbers if MACHINE_NAME.fullmatch(feature_key(name))]
    return [name for name in numbers if name in named or _divides(numbers, name, named)]


def _divides(numbers: dict[str, np.ndarray], name: str, others: list[str]) -> bool:
    """Whether a column parts what the others join, and no more, as pumps do the lines."""
    own = pd.Series(numbers[name])
    return all(
        own.nunique() > len(np.unique(numbers[other]))
        and (pd.Series(numbers[other]).groupby(own).nunique() == 1).all()
        for other in others
    )


def _joined(first: pd.Series, second: pd.Series, is_time: bool) -> pd.Series:
    left, right = text_series(as_text(first)), text_series(as_text(second))
    if not is_time:
        return left + " " + right
    # A report writes each day once, and a workbook gives a day a clock and a clock a day.
    days = left.mask(left == "").ffill().str.replace(r" 0?0:00(:00)?$", "", regex=True)
    clocks = right.str.replace(r"^1899-12-3\d ", "", regex=True)
    return (days + " " + clocks).mask(clocks == "")


def _sample(column: pd.Series) -> list[str]:
    """Some of its distinct cells, and none if it cannot hold times."""
    if column.dtype.kind == "b":
        return []
    cells = pd.unique(spread(column, _SAMPLE))
    return [text for cell in cells if (text := cell_text(cell).strip()).lower() not in EMPTY]


def _mostly(test: Callable[[str], object], sample: list[str]) -> bool:
    examples = sample[:: len(sample) // _EXAMPLES + 1]
    return 2 * sum(bool(test(cell)) for cell in examples) > len(examples)


def _is_time_of_day(cell: str) -> bool:
    return ":" in cell and is_clock(cell.removeprefix("1899-12-31 "))


def _is_called_time(name: object) -> bool:
    return re.fullmatch(rf"_?({TIME_WORD})([\W_]+utc\W*)?", feature_key(str(name))) is not None


def _is_called_by_unit(key: str) -> bool:
    """Such as "seconds" or "running hours"."""
    return re.fullmatch(r"(.*[\W_])?(seconds|minutes|hours|elapsed)", key) is not None


def _dated_columns(columns: Columns, samples: dict[str, list[str]]) -> Iterator[pd.Series]:
    """The likeliest first: that which changes most often, unlike the date of an export."""
    clocks = [key for key in columns if _mostly(_is_time_of_day, samples[key])]
    clocks = [key for key in clocks if not _DURATION.search(key)]
    clocks += [key for key in _HOURS if key in columns and _mostly(is_clock, samples[key])]
    dated = [key for key in columns if key not in clocks and _mostly(is_date, samples[key])]
    variety = {key: len(samples[key]) for key in dated}
    has_days_alone = {
        key: not re.search(r"[1-9]\d?:|:0?[1-9]", " ".join(samples[key])) for key in dated
    }
    with_clock = [key for key in dated if clocks and has_days_alone[key]]
    for key in with_clock:
        variety[key] *= len(samples[clocks[0]])
    most = min(max(variety.values(), default=0), max(map(len, samples.values()), default=0))

    def rank(key: str) -> tuple[bool, ...]:
        name = columns[key].name
        return 2 * variety[key] <= most, not _is_called_time(name), not named_for_time(name)

    for key in sorted(dated, key=rank):
        if key in with_clock:
            name = f"{columns[key].name},{columns[clocks[0]].name}"
            yield _joined(columns[key], columns[clocks[0]], True).rename(name)
        elif variety[key] > 1 or len(columns[key]) == 1:
            yield columns[key]


def _hides_times(key: str, column: pd.Series, sample: list[str]) -> bool:
    """Whether it is text that stands for times, in no form that can be read."""
    if len(sample) < 2 or _mostly(is_date, sample):
        return False
    is_named = _is_called_time(key) and key not in ("day", "data")
    is_likely = is_named or _mostly(_HAS_CLOCK.search, sample)
    return is_likely and not read_numbers(spread(column, _SAMPLE)).is_numeric


def _counting_columns(
    columns: Columns, samples: dict[str, list[str]], rows: np.ndarray
) -> list[pd.Series]:
    """Counts since 1970 and Excel's days first, and then numbers that are named for time.

    A large count that only falls tells the order too, whatever it counts.
    """
    found = []
    for key, column in columns.items():
        is_named = named_for_time(column.name) or key == "t" or _is_called_by_unit(key)
        is_large = _mostly(re.compile(r"\d{5}").match, samples[key])
        if (is_named or is_large) and _mostly(looks_numeric, samples[key]):
            with suppress(InputError):
                times = read_times(column, rows, None, [])
                is_zoned = isinstance(times.dtype, pd.DatetimeTZDtype)
                is_even = times.dtype.kind == "M" and _is_even(Axis.of(times).numbers(times))
                is_newest_first = times.is_monotonic_decreasing
                if is_named or is_zoned or is_even or is_newest_first:
                    found.append(times)
    return sorted(found, key=lambda one: (one.dtype.kind != "M", not _is_called_time(one.name)))


def _runs_like_a_clock(times: pd.Series, machines: Callable[[], np.ndarray]) -> bool:
    """Unlike a duration or a serial number, a time follows the rows or comes in even steps."""
    if times.dtype.kind == "M" and _is_called_time(times.name):
        return True
    numbers = Axis.of(times).numbers(times)
    by_machine = numbers[np.argsort(machines(), stable=True)]
    steps = np.diff(by_machine[~np.isnan(by_machine)])
    if np.count_nonzero(steps) < _FEWEST_STEPS:
        is_sure = _is_called_time(times.name) or times.dtype.kind == "M"
        return is_sure and bool((steps >= 0).all() or (steps <= 0).all())
    return is_in_order(by_machine) or _is_even(numbers)


def _is_even(numbers: np.ndarray) -> bool:
    """Whether most steps between the distinct values are alike, and each comes as often."""
    distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    steps = np.diff(distinct)
    if len(steps) < _FEWEST_STEPS:
        return False
    is_usual = np.isclose(steps, np.median(steps), rtol=0.05) & (counts[1:] == np.median(counts))
    return bool(is_usual.mean() > 0.8)
