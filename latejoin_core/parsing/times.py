"""The one reader of times. A column has one format, which must fit every cell.

Where several fit, the one that makes the series regular is taken. Failing that, the user chooses.
"""

import re
from contextlib import suppress
from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from latejoin_core.errors import InputError
from latejoin_core.names import feature_key, quoted
from latejoin_core.parsing.cells import (
    EMPTY_SPELLINGS,
    as_text,
    cell_text,
    looks_numeric,
    text_series,
)
from latejoin_core.parsing.numbers import read_numbers
from latejoin_core.parsing.stamps import (
    ORDERS,
    YEARS,
    Clocks,
    day_formats,
    days_and_clocks,
    is_clock,
    is_date,
    plain_day,
    read_clocks,
)

GAP = 10  # median steps: records that come at random pause this long once in a thousand
DAY = 86_400
SECONDS = dict.fromkeys(("s", "sec", "second", "seconds"), 1.0)
SECONDS |= {"ms": 1e-3, "msec": 1e-3, "millis": 1e-3, "us": 1e-6, "μs": 1e-6, "micros": 1e-6}
SECONDS |= {"ns": 1e-9, "min": 60, "minutes": 60, "h": 3600, "hours": 3600}
TIME_WORD = (
    r"(date|datum|fecha|data|day|time|zeit|tijd|tid|temps|tiempo|hora|heure|czas|日時|时间|время)"
    r"([\W_]?(time|zeit|heure|hora))?([\W_]?(stamp|stempel|string|punkt))?"
    r"|t[\W_]?stamp|ts|epoch|horodatage|uhrzeit"
)

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+(?P<zone>Z|[+-]\d\d:?\d\d)?)?")
_NO_TIME = pa.array([*EMPTY_SPELLINGS, "NaT"], pa.large_string())
_EXAMPLES = 20
_SINCE_1970 = 1e9, 4e9  # the seconds to 2001 and to 2096
_EXCEL_DAYS = 34_700, 54_800  # 1995 and 2050
_EXCEL_1970 = 25_569
_LONGEST_MONTH = 31 * DAY
_CLEARLY_MORE = 2  # times as irregular


def when(time: object) -> str:
    """A time for a sentence."""
    if not isinstance(time, pd.Timestamp):
        return cell_text(round(time, 4) if isinstance(time, float) else time)
    text = f"{time:%a %Y-%m-%d %H:%M:%S}".removesuffix(":00").removesuffix(" 00:00")
    return f"{text} {time:%Z}".rstrip()


def named_for_time(name: object) -> bool:
    """Whether one of its words is a word for a time, as in "Sample Time" or "DateTimeUTC"."""
    words = feature_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)))
    return re.fullmatch(rf"(.*[\W_])?({TIME_WORD})([\W_].*)?", words) is not None


def stated_unit(name: str) -> str:
    """The one of `SECONDS` that a name such as "time [ms]" holds, or ""."""
    units = [word for word in re.findall(r"[^\W\d_]+", feature_key(name)) if word in SECONDS]
    return units[-1] if units else ""


def read_times(
    column: pd.Series, rows: np.ndarray, dates: str | None, notes: list[str]
) -> pd.Series:
    """Dates, or numbers such as running hours. They are missing where a cell gives no time."""
    if dates not in (None, *ORDERS):
        raise InputError(f"--dates is the order of day, month and year: {', '.join(ORDERS)}.")
    name = str(column.name)
    if column.dtype.kind == "M":
        times = pd.Series(pd.DatetimeIndex(column))
    elif column.dtype.kind in "fiu" and not any(map(is_date, map(cell_text, column.iloc[:1]))):
        times = _counts(column.to_numpy(float, na_value=np.nan), name)
    else:
        times = _written(as_text(column), name, rows, dates, notes)
    if times.dtype.kind == "M" and not (times.min().year in YEARS and times.max().year in YEARS):
        times = times.where(times.dt.year.isin(YEARS))
    if times.isna().all():
        raise InputError(f"{quoted(name)} is empty. Name another column with --time.")
    return times.rename(column.name)


def times_of_day(cells: pa.ChunkedArray) -> np.ndarray:
    """In seconds, of stamps or of bare clocks. Unlike a day, a clock is never ambiguous."""
    text = cells.combine_chunks()
    example = text[0].as_py()
    return read_clocks(days_and_clocks(text, example)[1] if is_date(example) else text).of_day


def iso_times(cells: pa.ChunkedArray, example: str) -> pd.Series | None:
    """The quick way, for a column as a program writes it. None if it has any other cell."""
    if found := _ISO.fullmatch(example):
        with suppress(pa.ArrowInvalid):
            times = pc.cast(cells, pa.timestamp("us", "UTC" if found["zone"] else None)).to_pandas()
            if found["zone"]:
                return times.dt.tz_convert(pd.Timestamp(cells[times.idxmax()].as_py()).tz)
            return times
    return None


def _written(
    cells: pa.ChunkedArray, name: str, rows: np.ndarray, dates: str | None, notes: list[str]
) -> pd.Series:
    if len(cells) and (times := iso_times(cells, cells[0].as_py())) is not None:
        return times
    encoded = cells.cast(pa.large_string()).combine_chunks().dictionary_encode()
    distinct = pc.utf8_trim_whitespace(encoded.dictionary)
    is_given = ~pc.is_in(distinct, _NO_TIME).to_numpy(zero_copy_only=False)
    examples = distinct.filter(is_given)[:_EXAMPLES].to_pylist()
    if dated := [cell for cell in examples if is_date(cell)]:
        times, unread = _stamps(distinct, dated[0], name, dates, notes)
    else:
        numbers = _steadiest_numbers(distinct)
        times, unread = _counts(numbers, name), ~np.isfinite(numbers)
    places = encoded.indices.to_numpy()
    unread = (unread & is_given)[places]
    if unread.any():
        cell = cells[int(unread.argmax())].as_py()
        remedy = (
            "Name the column of dates too, as in --time date,time, or use --time row."
            if not dated and is_clock(cell) and not looks_numeric(cell)
            else "Write the whole column one way, such as 2025-03-31 14:05, or use --time row."
        )
        order = f" in the order {dates}" if dates else ""
        raise InputError(
            f"Row {rows[unread.argmax()]} of {quoted(name)} is {quoted(cell)}, which is not a "
            f"date{order}. {remedy}"
        )
    return times.take(places).reset_index(drop=True)


def _steadiest_numbers(cells: pa.Array) -> np.ndarray:
    """After 999 comes 1,000 and not 1.000, whatever the decimal mark is elsewhere."""
    reading = read_numbers(text_series(pa.chunked_array([cells])))
    point, comma = reading.values["."], reading.values[","]
    if reading.marks:
        return min(point, comma, key=lambda numbers: np.isnan(numbers).sum())
    return comma if _CLEARLY_MORE * _irregularity(comma) < _irregularity(point) else point


def _counts(numbers: np.ndarray, name: str) -> pd.Series:
    """A count since 1970 is a date in UTC, and Excel's count of days is one in local time."""
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        return pd.Series(numbers)
    latest = np.quantile(known, 0.9, method="higher")  # a clock may have been reset to 0
    for unit in ("s", "ms", "us", "ns"):
        if _SINCE_1970[0] <= latest * SECONDS[unit] < _SINCE_1970[1]:
            return _as_dates(numbers * SECONDS[unit]).dt.tz_localize("UTC")
    is_whole = not (known % 1).any()
    is_excels = _EXCEL_DAYS[0] < latest < _EXCEL_DAYS[1] and not stated_unit(name)
    if is_excels and (not is_whole or re.search(r"(?i)dat[eu]|day|stamp", name)):
        return _as_dates(_excel_seconds(numbers))
    return pd.Series(
        numbers.astype(np.int64) if is_whole and len(known) == len(numbers) else numbers
    )


def _excel_seconds(days: np.ndarray) -> np.ndarray:
    """Since 1970, and no finer than the decimals tell: 45717.0417 is 01:00 and not 01:00:03."""
    decimals = next((n for n in range(8) if np.array_equal(days.round(n), days, equal_nan=True)), 8)
    finest = 60 if decimals < 5 else 1 if decimals < 8 else 1e-3
    return np.round((days - _EXCEL_1970) * DAY / finest) * finest


def _as_dates(seconds: np.ndarray) -> pd.Series:
    is_possible = np.abs(seconds) < 9e9  # what every release of pandas can hold
    return pd.Series(np.where(is_possible, np.round(seconds * 1e6), np.nan).astype("M8[us]"))


def _stamps(
    cells: pa.Array, example: str, name: str, dates: str | None, notes: list[str]
) -> tuple[pd.Series, np.ndarray]:
    """Their times, and where a cell does not fit."""
    days, written_clocks = days_and_clocks(cells, example)
    clocks = read_clocks(written_clocks)
    encoded = pc.fill_null(days, "").dictionary_encode()
    written = encoded.dictionary.to_pylist()
    places = encoded.indices.to_numpy()
    is_placeholder = np.array(list(map(_is_placeholder, written)))
    readings = _day_readings(written, is_placeholder, dates)
    order = _regular_order(readings, written, places, clocks, name, notes)
    seconds = readings[order][places] + clocks.of_day
    is_zoned = ~np.isnan(clocks.offsets)
    if 2 * is_zoned.sum() >= (~np.isnan(seconds)).sum() > 0:
        seconds -= clocks.offsets
        latest = np.nan_to_num(clocks.offsets[np.nan_to_num(seconds).argmax()])
        zone = timezone(timedelta(seconds=latest))
        times = _as_dates(seconds).dt.tz_localize("UTC").dt.tz_convert(zone)
    else:
        seconds[is_zoned] = np.nan
        times = _as_dates(seconds)
    return times, np.isnan(seconds) & ~is_placeholder[places]


def _is_placeholder(day: str) -> bool:
    year = re.search(r"\d{4}", day)
    return year is not None and int(year[0]) not in YEARS


def _day_readings(
    written: list[str], is_placeholder: np.ndarray, dates: str | None
) -> dict[str, np.ndarray]:
    """Each day in seconds since 1970, under the orders that fit the most days."""
    plain = pd.Series(list(map(plain_day, written)), dtype=object).mask(is_placeholder, "")
    example = next(filter(None, plain), "")
    formats = day_formats(example)
    speaks_for_itself = re.match(r".*[a-z].*\d{4}", example)
    if re.match(r"\d{4}", example):
        formats = {"ymd": formats["ymd"]}
    elif dates and not speaks_for_itself:
        formats = {dates: formats[dates]}
    elif not speaks_for_itself and "%b" in formats["ymd"]:
        del formats["ymd"]  # 12-Mar-25 is never of 2012
    readings = {
        order: (pd.to_datetime(plain, format=pattern, errors="coerce") - pd.Timestamp(0))
        .dt.total_seconds()
        .to_numpy()
        for order, pattern in formats.items()
    }
    fewest = min(np.isnan(days).sum() for days in readings.values())
    return {order: days for order, days in readings.items() if np.isnan(days).sum() == fewest}


def _regular_order(
    readings: dict[str, np.ndarray],
    written: list[str],
    places: np.ndarray,
    clocks: Clocks,
    name: str,
    notes: list[str],
) -> str:
    """Of day, month and year. `written` and `readings` have each day once, as they first come."""
    if "dmy" in readings and any("." in day for day in written):
        readings = {order: days for order, days in readings.items() if order != "mdy"}
    if len(readings) == 1:
        return min(readings)
    times = {order: days[places] + clocks.of_day for order, days in readings.items()}
    left = list(readings)
    left = [order for order in left if _is_monotonic(readings[order])] or left
    left = [order for order in left if _usual_step(times[order]) <= _LONGEST_MONTH] or left
    irregularity = {order: _irregularity(times[order]) for order in left}
    best = min(left, key=irregularity.__getitem__)
    rivals = [
        one for one in readings if not np.array_equal(times[one], times[best], equal_nan=True)
    ]
    close = [
        one for one in rivals if irregularity.get(one, np.inf) < _CLEARLY_MORE * irregularity[best]
    ]
    if not (close or (rivals and irregularity[best] > _CLEARLY_MORE * GAP)):
        return best
    other = (close or rivals)[0]
    at = int(np.nanargmax(np.abs(readings[other] - readings[best])))
    first, second = (
        f"{pd.Timestamp(readings[one][at], unit='s'):%d %B %Y}" for one in (best, other)
    )
    if close:
        raise InputError(
            f"The dates of {quoted(name)} are ambiguous: {quoted(written[at])} may be {first} or "
            f"{second}. Say which with --dates {best} or --dates {other}."
        )
    notes.append(
        f"{quoted(written[at])} is read as {first}, which leaves the shortest gaps. If it is "
        f"{second}, give --dates {other}."
    )
    return best


def _is_monotonic(values: np.ndarray) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _steps(times: np.ndarray) -> np.ndarray:
    return np.diff(np.unique(times[np.isfinite(times)]))


def _usual_step(times: np.ndarray) -> float:
    steps = _steps(times)
    return float(np.quantile(steps, 0.5, method="lower")) if len(steps) else 0


def _irregularity(times: np.ndarray) -> float:
    """The longest step, in usual steps."""
    steps = _steps(times)
    return float(steps.max() / _usual_step(times)) if len(steps) else 1
