"""A column of times as people write them."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from latejoin_core.errors import InputError
from latejoin_core.names import quoted
from latejoin_core.parsing.cells import EMPTY, as_text, cell_text, matching, text_series

ORDERS = {"dmy": "%d-%m-%Y", "mdy": "%m-%d-%Y", "ymd": "%Y-%m-%d"}
_NUMERIC_DATE = r"\d\d?[./-]\d\d?[./-]\d\d(\d\d)?\b"
_LATE_DATE = rf"^\D*(\d\d?:[\d:]+(?: ?[AP]M)?,? )?({_NUMERIC_DATE})"  # after a weekday or a time
_COMPACT_DATE = r"(19|20)\d\d[01]\d[0-3]\d(_?\d{4}(\d\d)?)?"
# dateutil completes whatever it is given from today's date, so it gets only whole dates.
_WHOLE_DATE = r"\d{4}[./-]\d\d?[./-]\d|.*[^\W\d]{3}.*\b\d{4}|\d\d?\W[^\W\d]{3,}\W\d\d"
_OFFSET = r".*:\d\d\S*\s?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)"
_ZONE = r" [A-Z]{1,2}[DES]T$"  # such as CET or EDT. These names are not unique, so it is local time
_EPOCH_UNITS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def when(time: object) -> str:
    """A time for a sentence."""
    if not isinstance(time, pd.Timestamp):
        return cell_text(round(time, 4) if isinstance(time, float) else time)
    text = f"{time:%a %Y-%m-%d %H:%M:%S}".removesuffix(":00").removesuffix(" 00:00")
    return f"{text} {time:%Z}".rstrip()


def is_date(cell: object) -> bool:
    text = cell_text(cell).strip()
    with warnings.catch_warnings(action="ignore"):
        return bool(re.match(_LATE_DATE, text)) or "%d" in (guess_datetime_format(text) or "")


def read_times(
    column: pd.Series, rows: np.ndarray, dates: str | None, notes: list[str]
) -> pd.Series:
    """Dates, or numbers such as running hours, missing where a cell is empty."""
    if dates not in (None, *ORDERS):
        raise InputError(f"--dates is the order of day, month and year: {', '.join(ORDERS)}.")
    column = column.reset_index(drop=True)
    if column.dtype.kind in "Mfiu":
        cells = column.dropna()
    else:
        cells = text_series(pc.utf8_trim_whitespace(as_text(column)))
        cells = cells[~cells.isin({*EMPTY, *map(str.upper, EMPTY), "NaN", "NaT"})]
    if cells.empty:
        raise InputError(f"{quoted(str(column.name))} is empty. Name another column with --time.")
    first = cell_text(cells.iloc[0])
    if re.search(_ZONE, first):
        cells = cells.str.replace(_ZONE, "", regex=True)
    if column.dtype.kind == "M":
        times = pd.Series(pd.DatetimeIndex(cells), cells.index)
    elif re.fullmatch(_COMPACT_DATE, first):
        times = _dates(text_series(as_text(cells)).str.replace("_", "").set_axis(cells.index))
    elif column.dtype.kind in "fiu":
        times = _numbers(cells)
    elif re.fullmatch(r"-?\d*[.,]?\d*([eE].?\d+)?", first):
        times = _numbers(cells.str.replace(",", "."))
    elif re.match(_NUMERIC_DATE, first):
        times = _numeric_dates(cells, dates, notes)
    elif re.match(_LATE_DATE, first):
        times = _numeric_dates(cells.str.replace(_LATE_DATE, r"\2 \1", regex=True), dates, notes)
    else:
        times = _dates(cells)
    if times.hasnans:
        at = times.isna().idxmax()
        remedy = (
            "Name the column of dates too, as in --time date,time, or use --time row."
            if re.match(r"\d\d?:\d\d", first) and not is_date(first)
            else "Write the whole column one way, such as 2025-03-31 14:05."
        )
        place = f"Row {rows[at]} of {quoted(str(column.name))}"
        raise InputError(f"{place} is {quoted(str(cells[at]))}, which is not a date. {remedy}")
    return times.reindex(column.index).rename(column.name)


def _numbers(cells: pd.Series) -> pd.Series:
    """A count since 1970 that falls between 2001 and 2096 is shown as a date, in UTC."""
    numbers = pd.Series(pd.to_numeric(cells, errors="coerce").to_numpy(), cells.index)
    for unit, per_second in _EPOCH_UNITS.items():
        if 1e9 <= numbers.min() / per_second <= numbers.max() / per_second < 4e9:
            return pd.to_datetime(numbers, unit=unit, utc=True)
    return numbers.where(np.isfinite(numbers))


def _dates(text: pd.Series) -> pd.Series:
    """By the first cell's pattern, which is quick, and then cell by cell where that fails."""
    has_offset = re.fullmatch(_OFFSET, text.iloc[0]) is not None
    with warnings.catch_warnings(action="ignore"):
        is_iso = re.match(r"\d{4}-\d\d?-\d\d?([T ]\d\d?:[\d:.+Z-]*)?$", text.iloc[0])
        pattern = "ISO8601" if is_iso else guess_datetime_format(text.iloc[0]) or "ISO8601"
        alike = text.where(matching(as_text(text), _OFFSET) == has_offset)
        times = pd.to_datetime(alike, format=pattern, errors="coerce", utc=True, cache=False)
        others = alike[times.isna()].dropna().astype(object)
        others = others[others.str.match(_WHOLE_DATE)]
        if len(others):
            read = pd.to_datetime(others, format="mixed", errors="coerce", utc=True)
            times = times.dt.as_unit("us").fillna(read.dt.as_unit("us"))
    if has_offset and not times.hasnans:
        return times.dt.tz_convert(pd.Timestamp(text[times.idxmax()]).tz)
    return times.dt.tz_localize(None)


def _numeric_dates(text: pd.Series, order: str | None, notes: list[str]) -> pd.Series:
    """Such as 01/03/2025 14:05. Each distinct day and time of day is read once."""
    halves = pc.ascii_split_whitespace(as_text(text + " "), max_splits=1)
    (day_of, days), (clock_of, clocks) = (
        text_series(pc.list_element(halves, half)).factorize() for half in (0, 1)
    )
    plain = pd.Series(days).str.replace("[./]", "-", regex=True).str.rstrip("-,")
    year = "%y" if re.fullmatch(r".*-\d\d", plain[0]) else "%Y"
    readings = {
        name: pd.to_datetime(plain, format=pattern.replace("%Y", year), errors="coerce")
        for name, pattern in ORDERS.items()
        if order in (name, None)
    }
    # Nobody writes the month first with dots. Otherwise days in a row are likelier than months.
    customary = "dmy" if "." in days[0] else None
    name = min(
        readings,
        key=lambda one: (readings[one].isna().sum(), one != customary, _span(readings[one])),
    )
    best = readings[name]
    if rivals := [one for one in readings.values() if not (one.hasnans or one.equals(best))]:
        at = (rivals[0] != best).idxmax()
        if name != customary:
            notes.append(
                f"the dates are ambiguous: {quoted(days[at])} is read as {best[at]:%d %B %Y}, but "
                f"could be {rivals[0][at]:%d %B %Y}. Give the order of day, month and year with "
                f"--dates {', '.join(ORDERS)}."
            )
    clocks = clocks.str.replace(r"^(\d\d?)\.(\d\d)\.", r"\1:\2:", regex=True)
    clocks = clocks.str.replace(r"^(\d\d?)\.(\d\d)\b", r"\1:\2", regex=True)
    moments = _dates(("2000-01-01 " + pd.Series(clocks)).str.strip())
    since_2000 = best.to_numpy()[day_of] - np.datetime64("2000-01-01")
    return moments.take(clock_of).set_axis(text.index) + since_2000


def _span(days: pd.Series) -> float:
    return (days.max() - days.min()) / pd.Timedelta(days=1)
