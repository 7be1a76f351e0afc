"""Columns of numbers that are no sensor's: a running total, an index, a serial number, a date.

A model that learned from one finds every later record unfamiliar.
"""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.names import feature_key
from latejoin_core.parsing.cells import as_text, matching, spread
from latejoin_core.parsing.sheet import Sheet
from latejoin_core.parsing.times import named_for_time
from latejoin_core.tables.chronology import Axis
from latejoin_core.tables.series_columns import SeriesChoices, find_times

_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|serial|s/?n|(bar)?code|lot|batch|ean|rfid|n[or]\.|nr|\w*nummer)"
    r"|((row|record|sample)[\W_]?)?(index|idx)|row|record|#"
    r"|(serial|part|order|lot|batch|row|record|machine)[\W_]?(number|num|no))"
    r"|.*[a-z]I[dD]|(.*[\W_])?[Nn]o"  # NO is a gas
)
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_TOTAL = re.compile(
    r"total|sum|cum|count|zähler|[kmg]?wh\b|energ|hours|stunden|cycles|odo|seconds|minutes|runtime"
)
_MEASUREMENT = re.compile(
    r"temp|press|druck|vib|acc|force|kraft|current|strom|volt|speed|rpm|torque|level|wear|rms|flow"
    r"|power|load|humid|strain|weight|mass|length|area"
)
# Dates from 1995 to 2050: as Excel's day count, as 20240301, with a clock, and since 1970.
_DATE_RANGES = [(34_700, 54_800), (19_950_000, 20_500_000), (1.995e13, 2.05e13)]
_DATE_RANGES += [(7.9e8 * unit, 2.5e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]
_OPC_GOOD = 192
# Shorter runs happen by chance.
_SHORTEST_COUNT = 5
_SHORTEST_RISE = 12
_ROWS = 2_000
_MOST_UNNAMED = 3  # more that rise are a sweep, and more of long numbers a converter's counts
_CLOSE_CORRELATION = 0.95
_EVEN_MIDDLE = 0.4  # of its range lies in a total's middle half, and 0.27 in a bell curve's


def no_sensors(sheet: Sheet, columns: dict[int, np.ndarray], dates: str | None) -> dict[int, str]:
    """What each such column looks like, by its position."""
    rows = spread(pd.Series(np.arange(len(sheet.rows))), _ROWS).to_numpy()
    texts = {
        feature_key(sheet.headers[at]): spread(sheet.column(at), _ROWS)
        for at in sheet.columns.keys() - columns.keys()
    }
    order, groups, is_timed = _series_order(texts, sheet.rows[rows], dates)
    found = {}
    codes, rising = [], []  # by their content alone
    for at, column in columns.items():
        name, sample = sheet.headers[at], column[rows]
        known = sample[np.isfinite(sample)]
        is_whole = len(known) >= _SHORTEST_COUNT and not (known % 1).any()
        moves_one_way = _moves_one_way(sample[order], groups)
        if _is_date(name, known, is_whole):
            found[at] = "a date"
        elif is_whole and _is_index(name, column):
            found[at] = "a running index"
        elif moves_one_way and _TOTAL.search(name.lower()):
            found[at] = "a running total"
        elif is_whole and (_IDENTIFIER.fullmatch(name) or _is_padded(sheet, at)):
            found[at] = "an identifier"
        elif is_whole and "qualit" in name.lower() and np.median(known) == _OPC_GOOD:
            found[at] = "a historian's quality"
        elif _MEASUREMENT.search(name.lower()):
            continue
        elif moves_one_way and known.min() >= 0 and (is_timed or _is_evenly_spread(column)):
            rising.append(at)
        elif is_whole and _is_code(known):
            codes.append(at)
    if 0 < len(rising) <= _MOST_UNNAMED:
        sensors = [column[rows] for at, column in columns.items() if at not in (*found, *rising)]
        totals = (at for at in rising if not _follows_one_of(columns[at][rows], sensors))
        found |= dict.fromkeys(totals, "a running total")
    return found | dict.fromkeys(codes if len(codes) <= _MOST_UNNAMED else (), "an identifier")


def _series_order(
    texts: dict[str, pd.Series], rows: np.ndarray, dates: str | None
) -> tuple[np.ndarray, np.ndarray, bool]:
    """The rows by class and machine, then by time; their groups; and whether there are times."""
    groups = np.zeros(len(rows), np.int64)
    for column in texts.values():
        codes, names = pd.factorize(as_text(column).to_pandas())
        finer, kinds = pd.factorize(groups * len(names) + codes)
        groups = finer if _SHORTEST_COUNT * len(kinds) <= len(rows) else groups
    times = None
    with suppress(InputError):  # a table needs no readable times to be learned from
        times = find_times(texts, rows, SeriesChoices(dates=dates), lambda: groups, [])
    moments = np.zeros(len(rows)) if times is None else Axis.of(times).numbers(times)
    order = np.lexsort((moments, groups))
    return order, groups[order], times is not None


def _is_date(name: str, known: np.ndarray, is_whole: bool) -> bool:
    if is_whole and feature_key(name) in _CALENDAR:
        return True
    is_in_range = (first < known.min() and known.max() < last for first, last in _DATE_RANGES)
    return bool(len(known) and named_for_time(name) and any(is_in_range))


def _is_index(name: str, column: np.ndarray) -> bool:
    known = column[np.isfinite(column)]
    if np.ptp(known) != len(known) - 1 or _MEASUREMENT.search(name.lower()):
        return False
    is_in_order = (np.abs(np.diff(known)) == 1).all()
    return len(np.unique(known)) == len(known) and (is_in_order or len(known) >= _SHORTEST_RISE)


def _moves_one_way(values: np.ndarray, groups: np.ndarray) -> bool:
    """Within each group, but for a rare reset. A flag that is raised once in each does not."""
    is_known = np.isfinite(values)
    values, groups = values[is_known], groups[is_known]
    steps = np.diff(values)[np.diff(groups) == 0]
    resets, moves = sorted((np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)))
    if moves < _SHORTEST_RISE * (resets + 1):
        return False
    return bool(resets <= 2 * len(np.unique(groups))) and len(np.unique(values)) > _SHORTEST_RISE


def _is_evenly_spread(column: np.ndarray) -> bool:
    """A measurement moves one way too if the rows are sorted by it, but it has a bell's shape."""
    distinct = np.unique(column[np.isfinite(column)])
    lower, upper = np.percentile(distinct, [25, 75])
    return bool(upper - lower >= _EVEN_MIDDLE * np.ptp(distinct))


def _follows_one_of(column: np.ndarray, sensors: list[np.ndarray]) -> bool:
    """As a measurement does in a test that sweeps the load."""
    with np.errstate(all="ignore"):
        correlations = pd.DataFrame(dict(enumerate(sensors))).corrwith(pd.Series(column))
    return bool((correlations.abs() > _CLOSE_CORRELATION).any())


def _is_padded(sheet: Sheet, at: int) -> bool:
    if at not in sheet.columns:
        return False
    return bool(matching(as_text(sheet.columns[at].iloc[:100]), r"0\d{2,}").any())


def _is_code(known: np.ndarray) -> bool:
    """Few instruments give seven significant digits and no decimals, and never the same twice."""
    is_long = known.min() >= 1e6 and len(str(int(known.min()))) == len(str(int(known.max())))
    is_unique = is_long and (len(np.unique(known)) == len(known) or known.min() >= 1e15)
    return bool(is_unique and (known % 10).any())
