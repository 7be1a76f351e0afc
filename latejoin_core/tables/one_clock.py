"""Putting tags that have stamps of their own on one clock.

A record has each tag's mean over the readings that fall to it. A tag that has none there keeps
its last one until the next is due. No record is made where no tag has a reading.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from latejoin_core import limits
from latejoin_core.names import counted, listing, quoted
from latejoin_core.parsing.times import GAP, SECONDS, stated_unit
from latejoin_core.tables.chronology import MICROSECONDS, Axis, usual_step

_JITTER = 0.2  # of its usual step, by which a regular tag's steps may differ
_FASTER = 0.75  # a tag whose step is under this share of the clock's is averaged
_USUAL_PAUSE = 0.95  # the quantile of an irregular tag's steps for which its reading holds
_UNITS = {"d": 86_400, "h": 3_600, "min": 60, "s": 1, "ms": 1e-3}


@dataclass(frozen=True, eq=False)
class Tag:
    """One tag's readings in one stretch of a machine's time, in order."""

    column: int  # of the result
    rows: np.ndarray  # positions in the source
    times: np.ndarray
    values: np.ndarray  # NaN where the source says that there was no reading
    is_state: bool = False  # its values number some words, so they have no mean

    @cached_property
    def pace(self) -> float:
        return usual_step(self.times)

    def part(self, chosen: slice | np.ndarray) -> "Tag":
        return replace(
            self, rows=self.rows[chosen], times=self.times[chosen], values=self.values[chosen]
        )


@dataclass(frozen=True, eq=False)
class Merged:
    """Records by stretch, and then by time."""

    times: np.ndarray
    values: np.ndarray  # (records, columns)
    record_of: np.ndarray  # for each row of the source, or −1
    step: float  # of the longest stretch
    carried: list[int]  # the columns in which a reading was carried forward
    averaged: list[int]  # those in which several readings fell to one record

    @cached_property
    def first_rows(self) -> np.ndarray:
        """For each record, its first row in the source."""
        first = np.empty(len(self.times) + 1, np.intp)
        first[self.record_of[::-1]] = np.arange(len(self.record_of))[::-1]
        return first[:-1]

    def commonest(self, codes: np.ndarray) -> tuple[np.ndarray, int]:
        """Each record's commonest code among its rows, and how many have several. −1 is none."""
        rows = np.flatnonzero((codes >= 0) & (self.record_of >= 0))
        records, codes = self.record_of[rows], codes[rows]
        chosen = np.full(len(self.times), -1)
        chosen[records] = codes
        is_mixed = np.zeros(len(self.times), bool)
        is_mixed[records[chosen[records] != codes]] = True
        pairs = pd.DataFrame({"record": records, "code": codes})[is_mixed[records]]
        votes = pairs.value_counts(sort=False).sort_values(kind="stable").index
        chosen[votes.get_level_values("record")] = votes.get_level_values("code")
        return chosen, int(is_mixed.sum())

    def sentences(self, axis: Axis, names: Sequence[str], by: str | None) -> Iterator[str]:
        pace = f", one every {_shown_step(self.step, axis)}" if self.step else ""
        yield f"Clock: {counted(len(self.times), 'record')}{pace}."
        if by:
            yield f"Machines: by {quoted(by)}."
        if self.averaged:
            yield f"Averaged: {listing(names[at] for at in self.averaged)}."
        if self.carried:
            yield f"Carried forward: {listing(names[at] for at in self.carried)}."


def step_on(axis: Axis, seconds: float | None, notes: list[str]) -> float | None:
    """--every in the numbers of this axis."""
    if seconds is None or axis.has_dates:
        return seconds and round(seconds * MICROSECONDS)
    if unit := stated_unit(str(axis.name)):
        return seconds / SECONDS[unit]
    notes.append(
        f"--every is not applied, for {quoted(str(axis.name))} has no unit. Add one to its "
        "name, as in 'time [s]'."
    )
    return None


def is_regular(times: np.ndarray) -> bool:
    steps = np.diff(times)
    steps = steps[steps > 0]
    return len(steps) > 0 and bool(np.mean(_is_usual(steps, usual_step(times))) > 2 / 3)


def merged(
    name: str, stretches: list[list[Tag]], shape: tuple[int, int], every: float | None
) -> Merged:
    """`shape` is the source's rows and the result's columns."""
    clocks = [_grid(tags, every) if every else _shared_clock(tags) for tags in stretches]
    sizes = [len(clock.ticks) for clock in clocks]
    limits.check_records(name, sum(sizes))
    limits.check_memory(name, 8 * sum(sizes) * shape[1])
    times = np.concatenate([clock.ticks for clock in clocks])
    values = np.full((len(times), shape[1]), np.nan)
    record_of = np.full(shape[0], -1)
    carried, averaged = set(), set()
    for tags, clock, start in zip(stretches, clocks, np.cumsum([0, *sizes]), strict=False):
        for tag in tags:
            if np.array_equal(tag.times, clock.ticks):
                record_of[tag.rows] = start + np.arange(len(tag.rows))
                values[start : start + len(tag.rows), tag.column] = tag.values
                continue
            places = np.searchsorted(clock.edges, tag.times, "right" if every else "left")
            record_of[tag.rows] = start + places
            column = _means(tag, places, len(clock.ticks))
            if _carry(tag, places, clock, column):
                carried.add(tag.column)
            if not tag.is_state and (np.diff(places) == 0).any():
                averaged.add(tag.column)
            np.copyto(
                values[start : start + len(column), tag.column], column, where=~np.isnan(column)
            )
            if not every and tag.pace >= _FASTER * clock.step:
                records = start + places[::-1]  # a record's time is that of its first reading
                times[records] = np.minimum(times[records], tag.times[::-1])
    step = clocks[int(np.argmax(sizes))].step
    return Merged(times, values, record_of, step, sorted(carried), sorted(averaged))


@dataclass(frozen=True, eq=False)
class _Clock:
    ticks: np.ndarray
    edges: np.ndarray  # between one record's readings and the next's
    step: float


def _grid(tags: list[Tag], step: float) -> _Clock:
    starts = [pd.unique(np.floor(tag.times / step + 1e-9)) for tag in tags]
    ticks = np.unique(np.concatenate(starts)) * step
    return _Clock(ticks, ticks[1:] - 1e-9 * step, step)


def _shared_clock(tags: list[Tag]) -> _Clock:
    """The stamps that most tags share. The others are added where those leave room."""
    stamps = [tag.times[np.diff(tag.times, prepend=-np.inf) > 0] for tag in tags]
    paces = np.array([tag.pace for tag in tags])
    step = float(np.quantile(paces[paces > 0], 0.5, method="lower")) if paces.any() else 0
    everything = np.sort(np.concatenate(stamps))
    half = len(tags) // 2
    ticks = pd.unique(everything[half:][everything[half:] == everything[: len(everything) - half]])
    if not step:
        return _Clock(everything[:1], everything[:0], step)
    if not all(np.array_equal(own, ticks) for own in stamps):
        starts = np.array([own[0] for own in stamps])
        is_off_pace = ~_is_usual(paces, step)
        # The tag in the middle of a staggered round is near to all the others.
        for at in np.lexsort((np.abs(starts - np.median(starts)), is_off_pace)):
            if len(stamps[at]) == len(ticks) and np.abs(stamps[at] - ticks).max() <= step / 2:
                continue
            is_faster = 0 < paces[at] < _FASTER * step
            apart = stamps[at][_distances(stamps[at], ticks) > (step if is_faster else step / 2)]
            if is_faster:
                apart = apart[np.diff(apart // step, prepend=-np.inf) > 0]
            ticks = np.union1d(ticks, apart) if len(apart) else ticks
    return _Clock(ticks, (ticks[:-1] + ticks[1:]) / 2, step)


def _distances(times: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    """To the nearest tick."""
    bounded = np.concatenate([[-np.inf], ticks, [np.inf]])
    after = np.searchsorted(bounded, times)
    return np.minimum(times - bounded[after - 1], bounded[after] - times)


def _means(tag: Tag, places: np.ndarray, records: int) -> np.ndarray:
    is_known = ~np.isnan(tag.values)
    places, values = places[is_known], tag.values[is_known]
    means = np.full(records, np.nan)
    means[places] = values
    if not tag.is_state and (np.diff(places) == 0).any():
        counts = np.bincount(places, minlength=records)
        np.divide(np.bincount(places, values, records), counts, out=means, where=counts > 1)
    return means


def _carry(tag: Tag, places: np.ndarray, clock: _Clock, column: np.ndarray) -> bool:
    """Fill the records that lack a reading and come before the next is due. Were there any?"""
    is_lacking = np.ones(len(column), bool)
    is_lacking[places] = False
    lacking = np.flatnonzero(is_lacking)
    lacking = lacking[lacking > places[0]]
    if not len(lacking):
        return False
    last = np.searchsorted(places, lacking) - 1
    is_held = clock.ticks[lacking] + clock.step / 2 - tag.times[last] < _lifetime(tag)
    column[lacking[is_held]] = tag.values[last[is_held]]
    return bool(is_held.any())


def _lifetime(tag: Tag) -> float:
    """How long a reading holds. A state that is logged when it changes holds until it does."""
    steps = np.diff(tag.times)
    usual = tag.pace
    if is_regular(tag.times) and not (tag.is_state and np.diff(tag.values).all()):
        return float(steps[_is_usual(steps, usual)].max())
    if tag.is_state:
        return np.inf
    return min(np.quantile(steps, _USUAL_PAUSE), GAP * usual) if usual else 0


def _is_usual(steps: np.ndarray, usual: float) -> np.ndarray:
    return np.abs(steps - usual) <= _JITTER * usual


def _shown_step(step: float, axis: Axis) -> str:
    if not axis.has_dates:
        return f"{step:.4g}"
    seconds = step / MICROSECONDS
    unit = next((unit for unit, size in _UNITS.items() if seconds >= size), "ms")
    return f"{seconds / _UNITS[unit]:.3g} {unit}"
