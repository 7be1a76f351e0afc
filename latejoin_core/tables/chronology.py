"""The order in which one machine's records happened, from their rows and their times.

Both are evidence. The times decide, unless the clock went back while the rows ran on.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from latejoin_core.parsing.times import DAY, GAP, when

MICROSECONDS = 1e6
_DAY = DAY * MICROSECONDS
_HOUR = _DAY / 24
_YEAR = 366 * _DAY
_AUTUMN = (9, 10, 11, 3, 4)  # in either hemisphere
_SHUFFLED = 0.25  # of the steps go back. Rows in random order have twice that share


@dataclass(frozen=True)
class Axis:
    """Turns a column's times into plain numbers and back. Dates count local microseconds."""

    dtype: object
    name: object
    offset: float = 0  # of the latest time's zone

    @classmethod
    def of(cls, times: pd.Series) -> "Axis":
        is_zoned = isinstance(times.dtype, pd.DatetimeTZDtype)
        offset = times.max().utcoffset().total_seconds() if is_zoned else 0
        return cls(times.dtype, times.name, offset * MICROSECONDS)

    @property
    def has_dates(self) -> bool:
        return pd.api.types.is_datetime64_any_dtype(self.dtype)

    def numbers(self, times: pd.Series) -> np.ndarray:
        if not self.has_dates:
            return times.to_numpy(float)
        dates = times.to_numpy("M8[us]")
        numbers = dates.view(np.int64) + float(self.offset)
        numbers[np.isnat(dates)] = np.nan
        return numbers

    def times(self, numbers: np.ndarray) -> pd.Series:
        if not self.has_dates:
            return pd.Series(numbers, name=self.name).astype(self.dtype)
        times = pd.Series(np.round(numbers - self.offset).astype("M8[us]"), name=self.name)
        is_zoned = isinstance(self.dtype, pd.DatetimeTZDtype)
        return (times.dt.tz_localize("UTC") if is_zoned else times).astype(self.dtype)

    def shown(self, number: float) -> str:
        return when(self.times(np.array([number])).iloc[0])


@dataclass(frozen=True, eq=False)
class Chronology:
    order: np.ndarray  # positions among the given times
    times: np.ndarray  # in that order. They go back only where the clock did
    untimed: np.ndarray  # the positions that had no time. Those in `order` have an estimate
    notes: dict[str, str]  # by what they are about, so that many machines' notes are said once

    @property
    def elapsed(self) -> np.ndarray:
        """Since the first record. Setting the clock, back or right again, takes one usual step."""
        steps = np.diff(self.times, prepend=self.times[:1])
        if (steps < 0).any():
            usual = usual_step(self.times)
            was_behind = np.append(False, self.times < np.maximum.accumulate(self.times))[:-1]
            steps[(steps < 0) | (was_behind & (steps > GAP * usual))] = usual
        return np.cumsum(steps)


def runs(is_break: np.ndarray) -> list[slice]:
    """The stretches of a sequence, given where one ends between each entry and the next."""
    edges = [0, *(np.flatnonzero(is_break) + 1).tolist(), len(is_break) + 1]
    return list(map(slice, edges[:-1], edges[1:]))


def usual_step(times: np.ndarray) -> float:
    steps = np.diff(times)
    steps = steps[steps > 0]
    return float(np.quantile(steps, 0.5, method="lower")) if len(steps) else 0


def is_in_order(times: np.ndarray) -> bool:
    """Whether the rows mostly follow the times, in either direction."""
    steps = np.diff(times[~np.isnan(times)])
    against = min(np.count_nonzero(steps < 0), np.count_nonzero(steps > 0))
    return bool(against <= max(1, _SHUFFLED * np.count_nonzero(steps)))


def repeated(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Which rows stand elsewhere too, as where two exports overlap."""
    marks = pd.DataFrame({"time": times, "sum": np.nansum(values.reshape(len(times), -1), axis=1)})
    return marks.duplicated(keep=False).to_numpy()


def chronology(
    times: np.ndarray, axis: Axis, rows: np.ndarray, repeats: Callable[[], np.ndarray]
) -> Chronology:
    """`repeats` gives the `repeated` rows, which matter only if the clock goes back."""
    times = _without_strays(times) if axis.has_dates else times
    is_timed = ~np.isnan(times)
    untimed = np.flatnonzero(~is_timed)
    order = np.arange(len(times))
    if not len(untimed) and (times[1:] >= times[:-1]).all():
        return Chronology(order, times, untimed, {})
    if not is_timed.any():
        return Chronology(order, np.zeros(len(times)), untimed, {})
    notes: dict[str, str] = {}
    if not is_in_order(times):
        order = np.flatnonzero(is_timed)
        return _sorted(Chronology(order, times[order], untimed, notes))
    if np.sign(np.diff(times[is_timed])).sum() < 0:
        order = order[::-1]
        notes["order"] = "the rows run from the newest to the oldest, so they are reversed."
    times = times[order]
    if axis.has_dates and (closing := _closing_midnights(times)).any():
        times = times + _DAY * closing
        notes["midnight"] = (
            f"00:00 comes at the end of its day, as in row {rows[order[closing.argmax()]]}, so it "
            "is read as 24:00."
        )
    found = Chronology(order, _estimated(times), untimed, notes)
    back = np.flatnonzero(np.diff(found.times) < 0) + 1
    if not len(back):
        return found
    if axis.has_dates and _end_summer_time(found.times, back):
        day = axis.shown(found.times[back[0]] // _DAY * _DAY)
        notes["autumn"] = (
            f"the clock goes back on {day}, as it does when summer time ends, so the rows keep "
            "their order."
        )
        return found
    resets = _resets(found.times, back, repeats()[order])
    if not len(resets):
        return _sorted(found)
    at = resets[0]
    notes[f"reset {found.times[at] // _DAY}"] = (
        f"the clock goes back from {axis.shown(found.times[at - 1])} to "
        f"{axis.shown(found.times[at])} in row {rows[order[at]]}. That is taken for a reset, so "
        "the rows keep their order. If the later rows really are older, sort the file."
    )
    return found


def _sorted(found: Chronology) -> Chronology:
    by_time = np.argsort(found.times, stable=True)
    notes = found.notes | {"order": "the rows are not in order of time, so they were sorted."}
    return replace(found, order=found.order[by_time], times=found.times[by_time], notes=notes)


def _without_strays(times: np.ndarray) -> np.ndarray:
    """One date that lies years from all the others is a placeholder or a slip."""
    if np.fmax.reduce(times) - np.fmin.reduce(times) > _YEAR:
        distinct = np.unique(times[~np.isnan(times)])
        if len(distinct) > GAP:
            reach = max(_YEAR, GAP * (distinct[-2] - distinct[1]))
            is_stray = (times < distinct[1] - reach) | (times > distinct[-2] + reach)
            return np.where(is_stray, np.nan, times)
    return times


def _closing_midnights(times: np.ndarray) -> np.ndarray:
    """Where 00:00 follows the other times of its day, and none of them follows it."""
    if not (np.diff(times) < 0).any():
        return np.zeros(len(times), bool)
    is_midnight = times % _DAY == 0
    days = pd.Series(times // _DAY)
    others = days.mask(is_midnight)
    return is_midnight & (others.ffill() == days).to_numpy() & (others.bfill() != days).to_numpy()


def _estimated(times: np.ndarray) -> np.ndarray:
    """A record with no time comes a usual step after the one before it, if there is room."""
    is_missing = np.isnan(times)
    if not is_missing.any():
        return times
    step = usual_step(times[~is_missing])
    places = np.arange(len(times))
    starts = pd.Series(times - step * places)
    estimates = starts.ffill().bfill().to_numpy() + step * places
    before, after = pd.Series(times).ffill().to_numpy(), pd.Series(times).bfill().to_numpy()
    estimates = np.where(after >= before, np.minimum(estimates, after), estimates)
    return np.where(is_missing, estimates, times)


def _end_summer_time(times: np.ndarray, back: np.ndarray) -> bool:
    after = pd.DatetimeIndex(times[back].astype("M8[us]"))
    in_autumn_night = after.month.isin(_AUTUMN) & ((after.hour + 1) % 24 <= 4)
    is_hour_repeated = np.abs(times[back - 1] - times[back] + usual_step(times) - _HOUR) < _HOUR / 2
    return bool((in_autumn_night & is_hour_repeated).all() and after.year.is_unique)


def _resets(times: np.ndarray, back: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """Those of the steps `back` after which sorting would bury newer records, if most are such.

    After each step, some rows lie behind the latest time so far. They are merely misplaced if they
    catch up with it, if they repeat other rows, or if they fill a hole and lead into later times.
    """
    latest = np.maximum.accumulate(times)
    behind = np.add.reduceat((times < latest).astype(np.intp), back)
    first, last = times[back], times[back + behind - 1]
    ordered = np.sort(times)
    following = np.searchsorted(ordered, last, "right")
    overlap = following - np.searchsorted(ordered, first) - behind
    leads_on = ordered[following] - last <= np.maximum(GAP * usual_step(times), last - first)
    catches_up = times[np.append(back[1:], len(times)) - 1] >= latest[back]
    is_harmless = (catches_up & leads_on) | (repeats[back] & repeats[back + behind - 1])
    is_misplaced = ~is_harmless & leads_on & (2 * overlap <= behind)
    is_reset = ~is_harmless & ~is_misplaced
    return back[is_reset & (is_reset.sum() >= is_misplaced.sum())]
