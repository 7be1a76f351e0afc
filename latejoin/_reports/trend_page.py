"""The trend page: each machine's state now, and its conditions, alarms and novelty along time."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.figure import Figure

from latejoin._monitoring.monitoring import UNFAMILIAR, Monitoring, moment
from latejoin._reports import figures
from latejoin._reports.page import write_page
from latejoin._reports.trend_tables import latest, machine_rows
from latejoin_core.files import PathLike
from latejoin_core.parsing.times import when

MACHINES_DRAWN, CONDITIONS_DRAWN, ALARMS_LISTED = 12, 10, 40
_BINS = 240


def write_trend(result: Monitoring, path: PathLike, command: str) -> None:
    verdicts, alarms = result.verdicts, result.alarms
    if _was_reset(verdicts):  # by their times, the newest records would be drawn first
        verdicts = verdicts.assign(time=verdicts.time.map(when))
        alarms = alarms.assign(start=alarms.start.map(when), end=alarms.end.map(when))
    # Files' names are placed by their order. Dates are drawn as their clock showed them.
    order = None if verdicts.time.dtype.kind in "Mfiu" else pd.Index(verdicts.time.unique())

    def placed(times: pd.Series) -> np.ndarray:
        if times.dtype.kind == "M":
            return dates.date2num(times.dt.tz_localize(None).to_numpy())
        return times.to_numpy(float) if order is None else order.get_indexer(times) * 1.0

    verdicts = verdicts.assign(at=placed(verdicts.time))
    alarms = alarms.assign(left=placed(alarms.start), right=placed(alarms.end))
    counts = verdicts.condition.value_counts()
    faults = counts.index.difference([*result._healthy, UNFAMILIAR], sort=False)
    taken = figures.VERMILION, figures.GREEN  # unfamiliar, and what a reader takes for healthy
    palette = [colour for colour in figures.COLOURS if colour not in taken]
    colours = {name: palette[at % len(palette)] for at, name in enumerate(faults)}
    colours |= dict.fromkeys(result._healthy, figures.GREY) | {UNFAMILIAR: figures.VERMILION}
    pictures = []
    for one in result.machines.head(MACHINES_DRAWN).itertuples():
        own, raised = (each[each.machine == one.machine] for each in (verdicts, alarms))
        seen = {*own.condition.value_counts().index[:CONDITIONS_DRAWN], *raised.condition}
        lanes = {name: colour for name, colour in colours.items() if name in seen}
        draw = partial(_draw, own=own, alarms=raised, lanes=lanes)
        about = f"Conditions, alarms and novelty along time. Now: {one.state}."
        pictures.append((one, figures.picture(draw, about, (10.4, 2.1 + 0.27 * len(lanes)))))
    write_page(
        path,
        "trend.html",
        result=result,
        warnings=result.warnings,
        machines=machine_rows(result),
        alarms=list(latest(result, ALARMS_LISTED).itertuples()),
        when=partial(moment, times=result.verdicts.time),
        pictures=pictures,
        unfamiliar=counts.get(UNFAMILIAR, 0) / len(verdicts),
        command=command,
    )


def _was_reset(verdicts: pd.DataFrame) -> bool:
    if verdicts.time.dtype.kind not in "Mfiu":
        return False
    times = verdicts.groupby("machine", observed=True).time
    return bool((times.last() < times.max()).any() or (times.first() > times.min()).any())


def _draw(figure: Figure, own: pd.DataFrame, alarms: pd.DataFrame, lanes: dict[str, str]) -> None:
    """In bins of time, so that a million records draw as fast as a thousand and a gap is blank."""
    above, below = figure.subplots(2, sharex=True, height_ratios=(0.27 * len(lanes), 1.5))
    times = np.unique(own["at"])
    step = float(np.median(np.diff(times))) if len(times) > 1 else 1.0
    width = step * max(1, np.ceil(np.ptp(times) / step / _BINS))
    bins = ((own["at"] - times[0] + step / 2) // width).astype(int)
    edges = times[0] - step / 2 + width * np.arange(bins.max() + 2)
    every = range(len(edges) - 1)
    for lane, (name, colour) in enumerate(lanes.items()):
        shares = (own.condition == name).groupby(bins).mean().reindex(every, fill_value=0)
        above.stairs(lane + 0.8 * shares, edges, baseline=lane, fill=True, color=colour, lw=0)
        mine = alarms[alarms.condition == name]
        is_brief = mine.right - mine.left + step < 2 * width  # a frame would hide its colour
        marked = np.unique(edges[np.searchsorted(edges, mine.left[is_brief]) - 1]) + width / 2
        above.plot(marked, np.full(len(marked), lane + 0.4), "v", ms=3, color=figures.INK)
        mine = mine[~is_brief]
        spans = zip(mine.left - step / 2, mine.right - mine.left + step, strict=True)
        above.broken_barh(list(spans), (lane, 0.8), facecolor="none", edgecolor=figures.INK, lw=1.1)
    above.set_yticks(np.arange(len(lanes)) + 0.4, map(figures.shortened, lanes))
    above.set_ylim(-0.15, len(lanes))
    above.tick_params(length=0)
    above.spines[:].set_visible(False)

    novelty = (
        own.novelty.clip(lower=0.01).groupby(bins).quantile(np.array([0.1, 0.5, 0.9])).unstack()
    )
    low, middle, high = novelty.reindex(every).to_numpy().T
    below.bar(edges[:-1], high - low, width, low, align="edge", color="#b9dcf2", lw=0)
    below.stairs(middle, edges, baseline=None, color=figures.BLUE, lw=1.4)
    below.axhline(1, color=figures.VERMILION, lw=1, ls="--")
    limits = np.fmin.reduce(low, initial=0.4) / 1.3, np.fmax.reduce(high, initial=2.5) * 1.3
    below.set(yscale="log", ylim=limits, ylabel="Novelty ÷ threshold")
    below.set_xlim(edges[0] - width / 2, edges[-1] + width / 2)
    figures.plain_log_ticks(below.yaxis)
    if own.time.dtype.kind == "M":
        below.xaxis.set_major_locator(locator := dates.AutoDateLocator())
        below.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    elif own.time.dtype.kind not in "fiu":
        named = own.iloc[:: -(-len(own) // 5)]
        below.set_xticks(named["at"], named.time.astype(str).map(figures.shortened))
