"""One machine along time: its conditions and alarms, its severity, and the sensors behind that.

Records are drawn in bins of time, so that a million draw as fast as a thousand and a gap is blank.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from latejoin._monitoring.alarms import Raised
from latejoin._monitoring.explanation import sampled, telling_sensors
from latejoin._monitoring.monitoring import Monitoring
from latejoin._monitoring.states import EMPTY, FROZEN, SILENT, STOPPED, UNFAMILIAR
from latejoin._reports import figures
from latejoin._reports.figures import BLUE, GREY, INK, MUTED, VERMILION, Picture
from latejoin_core.models.healthy_band import EDGE
from latejoin_core.parsing.times import when
from latejoin_core.tables import Timeline

CONDITIONS_DRAWN, SENSORS_DRAWN = 10, 3
_BINS = 240
_SPREAD, _HEALTHY = "#b9dcf2", "#d9f0e5"


@dataclass(frozen=True)
class _Bins:
    of_records: np.ndarray
    edges: np.ndarray

    @classmethod
    def of(cls, places: np.ndarray) -> "_Bins":
        distinct = np.unique(places)
        step = float(np.median(np.diff(distinct))) if len(distinct) > 1 else 1.0
        width = step * max(1, np.ceil(np.ptp(distinct) / step / _BINS))
        numbers = ((places - distinct[0] + step / 2) // width).astype(int)
        return cls(numbers, distinct[0] - step / 2 + width * np.arange(numbers.max() + 2))

    @property
    def width(self) -> float:
        return float(self.edges[1] - self.edges[0])

    def shares(self, chosen: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_records, chosen) / np.maximum(np.bincount(self.of_records), 1)

    def draw(self, axes: Axes, values: np.ndarray) -> tuple[float, float]:
        """The median, in a band that holds eight records in ten. Returns the band's range."""
        quantiles = pd.Series(values).groupby(self.of_records).quantile(np.array([0.1, 0.5, 0.9]))
        low, middle, high = quantiles.unstack().reindex(range(len(self.edges) - 1)).to_numpy().T
        axes.bar(self.edges[:-1], high - low, self.width, low, align="edge", color=_SPREAD, lw=0)
        axes.stairs(middle, self.edges, baseline=None, color=BLUE, lw=1.2)
        return np.fmin.reduce(low), np.fmax.reduce(high)


@dataclass(frozen=True)
class _Drawing:
    name: str
    own: slice  # among all the verdicts
    alarms: list[Raised]
    lanes: dict[str, str]  # each condition's colour
    sensors: list[int]


def machine_pictures(result: Monitoring, names: list[str]) -> list[Picture]:
    line = result.basis.judged.line
    stretches, places, colours = dict(line.each_machine()), _places(line), _colours(result)
    pictures = []
    for name in names:
        own = stretches[name]
        alarms = [one for one in result.basis.alarms if own.start <= one.start < own.stop]
        seen = set(result.verdicts.condition[own].value_counts().index[:CONDITIONS_DRAWN])
        seen |= {one.condition for one in alarms}
        lanes = {condition: colour for condition, colour in colours.items() if condition in seen}
        machine = _Drawing(name, own, alarms, lanes, _sensors(result, name, own, alarms))
        height = 2.0 + 0.27 * len(lanes) + 1.05 * len(machine.sensors)
        about = "Conditions, alarms, severity and the sensors behind it, along time."
        draw = partial(_draw, result=result, machine=machine, places=places)
        pictures.append(figures.picture(draw, about, (10.4, height)))
    return pictures


def _is_on_a_scale(line: Timeline) -> bool:
    """Not files' names, nor the times of a clock that was reset."""
    if line.times.dtype.kind not in "Mfiu":
        return False
    times = line.times.groupby(line.machines)
    return bool((times.last() == times.max()).all() and (times.first() == times.min()).all())


def _places(line: Timeline) -> np.ndarray:
    """Dates stand as their clock showed them."""
    if not _is_on_a_scale(line):
        return np.arange(len(line.times), dtype=float)
    if line.has_dates:
        return dates.date2num(line.times.dt.tz_localize(None).to_numpy())
    return line.times.to_numpy(float)


def _colours(result: Monitoring) -> dict[str, str]:
    criteria, conditions = result.basis.criteria, result.verdicts.condition.value_counts().index
    fixed = dict.fromkeys((criteria.model.classes[place] for place in criteria.healthy), GREY)
    fixed |= {UNFAMILIAR: VERMILION, SILENT: MUTED, FROZEN: MUTED}
    fixed |= {"undecided": figures.RULE, "stopped": figures.RULE}
    palette = [one for one in figures.COLOURS if one not in (VERMILION, figures.GREEN)]
    faults = conditions.difference(list(fixed), sort=False)  # none in the colour of good news
    return {name: palette[at % len(palette)] for at, name in enumerate(faults)} | fixed


def _sensors(result: Monitoring, name: str, own: slice, alarms: list[Raised]) -> list[int]:
    """Those behind its alarms, the open ones first. Failing that, behind its worst records."""
    found, band = result.basis.judged, result.basis.criteria.band_of(name)
    severities, sensors = found.verdicts.severity.fillna(0).to_numpy(), []
    for alarm in sorted(alarms, key=lambda one: (not one.open, one.start - one.end))[
        :SENSORS_DRAWN
    ]:
        rows = np.arange(alarm.start, alarm.end + 1)
        if alarm.condition == FROZEN:
            sensors.append(found.verdicts.frozen[alarm.end] % found.values.shape[1])
        elif alarm.condition != SILENT:
            worse = rows[severities[rows] >= np.median(severities[rows])]
            sensors += telling_sensors(band, found.values[sampled(worse)])
    if not sensors:
        worst = own.start + np.argsort(severities[own])[-result.basis.rule.memory :]
        sensors = telling_sensors(band, found.values[worst])[:1]
    return list(dict.fromkeys(sensors))[:SENSORS_DRAWN]


def _draw(figure: Figure, result: Monitoring, machine: _Drawing, places: np.ndarray) -> None:
    found, own = result.basis.judged, machine.own
    heights = (0.27 * len(machine.lanes), 1.4, *[0.85] * len(machine.sensors))
    lanes, severity, *sensors = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    bins = _Bins.of(places[own])
    is_silent = any(one.condition == SILENT and one.start == one.end for one in machine.alarms)
    end = max(places.max(), bins.edges[-1]) if is_silent else bins.edges[-1]
    _draw_lanes(lanes, result.verdicts.condition[own], machine, bins, end)
    _draw_severity(severity, found.verdicts.severity.to_numpy()[own], bins)

    band = result.basis.criteria.band_of(machine.name)
    is_read = ~np.isin(found.verdicts.state[own], (EMPTY, STOPPED))
    for axes, at in zip(sensors, machine.sensors, strict=True):
        bins.draw(axes, np.where(is_read, found.values[own, at], np.nan))
        reach = EDGE * band.deviations[at]
        for level in band.levels[:, at] if np.isfinite(reach) else ():
            axes.axhspan(level - reach, level + reach, color=_HEALTHY, lw=0, zorder=0)
        axes.use_sticky_edges = False
        axes.set_title(figures.shortened(result.basis.criteria.model.features[at], 60), pad=3)
        axes.yaxis.set_major_locator(MaxNLocator(3))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.7g}"))
    if is_silent:
        for axes in (severity, *sensors):
            axes.axvspan(bins.edges[-1], end, color=figures.RULE, lw=0)
        middle, placed = (bins.edges[-1] + end) / 2, severity.get_xaxis_transform()
        severity.text(middle, 0.2, "no records", transform=placed, ha="center", color=MUTED)
    _label_times([severity, *sensors][-1], found.line, places, own)
    lanes.set_xlim(bins.edges[0] - bins.width / 2, end + bins.width / 2)


def _draw_lanes(axes: Axes, shown: pd.Series, machine: _Drawing, bins: _Bins, end: float) -> None:
    for lane, (name, colour) in enumerate(machine.lanes.items()):
        shares = bins.shares((shown == name).to_numpy())
        axes.stairs(lane + 0.8 * shares, bins.edges, baseline=lane, fill=True, color=colour, lw=0)
        spans, brief = [], set()
        for alarm in (one for one in machine.alarms if one.condition == name):
            first, last = bins.of_records[np.array([alarm.start, alarm.end]) - machine.own.start]
            right = end if name == SILENT and alarm.open else bins.edges[last + 1]
            if right - bins.edges[first] < 2.5 * bins.width:  # a frame would hide its colour
                brief.add(bins.edges[first] + bins.width / 2)
            else:
                spans.append((bins.edges[first], right - bins.edges[first]))
        axes.plot(sorted(brief), np.full(len(brief), lane + 0.4), "v", ms=3, color=INK)
        axes.broken_barh(spans, (lane, 0.8), facecolor="none", edgecolor=INK, lw=1.1)
    axes.set_yticks(np.arange(len(machine.lanes)) + 0.4, map(figures.shortened, machine.lanes))
    axes.set_ylim(-0.15, len(machine.lanes))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _draw_severity(axes: Axes, severities: np.ndarray, bins: _Bins) -> None:
    low, high = bins.draw(axes, np.maximum(severities, 0.1))
    axes.axhline(1, color=VERMILION, lw=1, ls="--")
    axes.set(yscale="log", ylim=(np.fmin(low, 0.4) / 1.2, np.fmax(high, 2.0) * 1.2))
    axes.set_title("Severity", pad=3)
    figures.plain_log_ticks(axes.yaxis)


def _label_times(axes: Axes, line: Timeline, places: np.ndarray, own: slice) -> None:
    if not _is_on_a_scale(line):
        rows = np.unique(np.linspace(own.start, own.stop - 1, 6).astype(int)[:-1])
        axes.set_xticks(places[rows], [figures.shortened(when(one)) for one in line.times[rows]])
    elif line.has_dates:
        axes.xaxis.set_major_locator(locator := dates.AutoDateLocator())
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
