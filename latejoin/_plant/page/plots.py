"""The geometry of the page's plots, which the templates set as SVG.

A path lies in a square of `SIDE` units that the browser stretches. Labels are placed in percent,
outside that square, so they keep their size on any screen.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC

import numpy as np
from matplotlib import dates
from matplotlib.ticker import MaxNLocator

from latejoin._plant.clock import PlantClock
from latejoin._plant.page.periods import Period
from latejoin._plant.results import Alarm, Answer, Curve, Sensor, Trace
from latejoin._reports.page import number
from latejoin_core.parsing.times import DAY, GAP

SIDE = 1000
_MARGIN = 0.08  # of a sensor's range, above it and below
_THINNEST = 0.3  # percent, so that a stretch of one record can be seen
_MOST_LANES = 3
_SEVERITIES = (0.2, 10.0)  # the range of every small plot, so that machines compare at a glance
_DATE_FORMATS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
_ROUND_DATE_FORMATS = ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"]


@dataclass(frozen=True)
class Tick:
    place: float  # percent from the left, or from the top
    text: str
    is_minor: bool = False  # a narrow screen leaves it out


@dataclass(frozen=True)
class Extent:
    """In percent."""

    start: float
    size: float


@dataclass(frozen=True)
class SeverityPlot:
    line: str
    excess: str  # the area between the line and the limit, where it is above
    limit: float  # percent from the top
    ticks: list[Tick]


@dataclass(frozen=True)
class SensorPlot:
    sensor: Sensor
    line: str
    spread: str
    band: Extent | None
    ticks: list[Tick]


def extent(period: Period, start: float, end: float) -> Extent:
    left, right = (100 * min(max(period.share(time), 0), 1) for time in (start, end))
    size = max(right - left, _THINNEST)
    return Extent(round(min(left, 100 - size), 2), round(size, 2))


def lanes(stretches: Sequence[Alarm | Answer]) -> list[list[Alarm | Answer]]:
    """Rows in which none hides another, but for the last, which takes all that are left."""
    rows: list[list[Alarm | Answer]] = [[] for _ in range(_MOST_LANES)]
    for one in sorted(stretches, key=lambda one: (one.start, -one.end)):
        free = (row for row in rows if not row or row[-1].end < one.start)
        next(free, rows[-1]).append(one)
    return [row for row in rows if row]


def time_ticks(period: Period, clock: PlantClock) -> list[Tick]:
    if not clock.has_dates:
        locator = MaxNLocator(6, steps=[1, 2, 5, 10], integer=clock.kind == "order")
        times = np.array(locator.tick_values(period.start, period.end))
        texts = [number(time, 10) for time in times]
    elif period.length < 5:  # seconds, for which the dates beside the plot say all
        return []
    else:
        zone = clock.zone or 0
        ends = (dates.num2date((time + zone) / DAY, UTC) for time in (period.start, period.end))
        calendar = dates.AutoDateLocator(UTC, minticks=3, maxticks=8)
        days = calendar.tick_values(*ends)
        formatter = dates.ConciseDateFormatter(
            calendar, UTC, _DATE_FORMATS, None, _ROUND_DATE_FORMATS
        )
        times = np.round(np.array(days) * DAY) - zone
        texts = formatter.format_ticks(list(days))
    inside = np.flatnonzero((times >= period.start) & (times <= period.end)).tolist()
    roundest = next((at for at in inside if ":" not in texts[at]), 0)  # a day among hours
    return [
        Tick(
            round(100 * period.share(times[at]), 2),
            texts[at],
            is_minor=len(inside) > 3 and (at - roundest) % 2 == 1,
        )
        for at in inside
    ]


def small_severity_plot(curve: Curve, period: Period) -> SeverityPlot:
    return _severity_plot(curve, period, _SEVERITIES[1])


def severity_plot(trace: Trace, period: Period) -> SeverityPlot:
    finite = trace.severity[np.isfinite(trace.severity)]
    return _severity_plot(trace, period, 1.5 * finite.max(initial=2))


def sensor_plot(sensor: Sensor, times: np.ndarray, period: Period) -> SensorPlot:
    values = np.concatenate([sensor.low, sensor.high, sensor.band or ()])
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0.0, 0.0)
    margin = _MARGIN * (high - low or abs(high) or 1)
    bottom = low - margin
    top = high + margin

    def depth(readings: object) -> np.ndarray:
        return (top - np.clip(np.array(readings, float), bottom, top)) / (top - bottom)

    band = None
    if sensor.band and np.isfinite(sensor.band).all():
        lower, upper = 100 * depth(sensor.band)
        band = Extent(round(upper, 1), round(max(lower - upper, 1), 1))
    levels = MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(bottom, top) if len(values) else ()
    ticks = [
        Tick(round(100 * float(depth(level)), 1), number(level, 7))
        for level in levels
        if bottom <= level <= top
    ]
    if len(ticks) > 3:
        ticks = ticks[::2]
    runs = _runs(times, sensor.mean)
    across = _across(times, period)
    is_binned = (sensor.low < sensor.high).any()
    spread = _area(across, depth(sensor.low), depth(sensor.high), runs) if is_binned else ""
    return SensorPlot(sensor, _line(across, depth(sensor.mean), runs), spread, band, ticks)


def _severity_plot(curve: Curve | Trace, period: Period, top: float) -> SeverityPlot:
    """On a logarithmic scale."""
    bottom = _SEVERITIES[0]

    def depth(severity: np.ndarray | float) -> np.ndarray:
        return np.log(top / np.clip(severity, bottom, top)) / np.log(top / bottom)

    across = _across(curve.times, period)
    depths = depth(curve.severity)
    limit = float(depth(1))
    above = _runs(curve.times, np.where(curve.severity > 1, 1, np.nan))
    levels = [1, float(f"{top / 1.5:.1g}")]
    return SeverityPlot(
        _line(across, depths, _runs(curve.times, curve.severity)),
        _area(across, depths, np.full(len(depths), limit), above),
        round(100 * limit, 1),
        [Tick(round(100 * float(depth(level)), 1), number(level)) for level in levels],
    )


def _across(times: np.ndarray, period: Period) -> np.ndarray:
    if not period.length:
        return np.full(len(times), 0.5)
    return np.clip((times - period.start) / period.length, 0, 1)


def _runs(times: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    """The positions that one stroke joins. It does not cross an empty point or a pause."""
    known = np.flatnonzero(~np.isnan(values))
    if len(known) < 2:
        return [known] if len(known) else []
    steps = np.diff(times)
    usual = np.median(steps[steps > 0]) if steps.any() else 0
    breaks = (np.diff(known) > 1) | (np.diff(times[known]) > GAP * usual)
    return np.split(known, np.flatnonzero(breaks) + 1)


def _line(across: np.ndarray, depths: np.ndarray, runs: list[np.ndarray]) -> str:
    """`h0` makes a dot of a point that stands alone."""
    return "".join(f"M{_points(across[run], depths[run])}h0" for run in runs)


def _area(across: np.ndarray, one: np.ndarray, other: np.ndarray, runs: list[np.ndarray]) -> str:
    return "".join(
        f"M{_points(across[run], one[run])} {_points(across[run[::-1]], other[run[::-1]])}z"
        for run in runs
    )


def _points(across: np.ndarray, depths: np.ndarray) -> str:
    units = np.rint(SIDE * np.column_stack([across, depths])).astype(int)
    return " ".join(map(str, units.ravel().tolist()))
