"""A record's spectra with the fault lines marked, so that an analyst can check a verdict."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latejoin._reports.figures import COLOURS, MUTED, VERMILION, shortened
from latejoin._reports.waveforms import draw_waveforms
from latejoin_core.recordings.excerpts import Excerpt
from latejoin_core.recordings.fault_lines import HARMONICS
from latejoin_core.recordings.machine import Line
from latejoin_core.recordings.spectra import TINY

MARGINS = {"left": 0.09, "right": 0.98, "bottom": 0.12, "top": 0.92, "wspace": 0.16, "hspace": 0.75}
LINE_COLOURS = [colour for colour in COLOURS if colour != VERMILION]
LEAST_HEIGHT = 10  # on a lower scale, mere noise would look like lines
DECIBELS_SHOWN = 60


def draw_lines(figure: Figure, records: dict[str, Excerpt]) -> None:
    """The first record is the one in question."""
    views = [one.analysis.clearest(one.samples) for one in records.values() if one.analysis]
    first = next(iter(records.values()))
    assert first.analysis and first.recipe.rate
    figure.set_layout_engine("none")  # fitting dozens of like figures would take seconds
    panels = figure.subplots(2, 2, width_ratios=(1, 2.6), gridspec_kw=MARGINS)
    draw_waveforms(panels[: len(records), 0], records, [view.channel for view in views])
    panels[1, 0].set_visible(len(records) > 1)
    envelope, spectrum = panels[:, 1]

    lines = first.analysis.lines
    highest = HARMONICS[-1] * max(line.order for line in lines) + 1.5
    for view, colour, layer in zip(views, (VERMILION, MUTED), (3, 2), strict=False):
        shown = (view.orders > 0.1) & (view.orders < highest)
        heights = view.envelope[shown] / (np.median(view.envelope[shown]) + TINY)
        decibels = 20 * np.log10(
            view.spectrum[shown] / (np.median(view.spectrum[shown]) + TINY) + TINY
        )
        envelope.plot(view.orders[shown], heights, color=colour, lw=0.8, zorder=layer)
        spectrum.plot(view.orders[shown], decibels, color=colour, lw=0.6, zorder=layer)
    envelope.set(title="The envelope’s spectrum", ylabel="× median")
    envelope.set_ylim(0, 1.2 * max(envelope.get_ylim()[1], LEAST_HEIGHT))
    top = max(spectrum.get_ylim()[1], DECIBELS_SHOWN / 2)
    spectrum.set(
        title="The spectrum", ylabel="dB over median", ylim=(max(top - DECIBELS_SHOWN, -10), top)
    )

    speed = 60 * first.recipe.rate / views[0].turn
    for axes in (envelope, spectrum):
        axes.set(
            xlim=(0, highest), xlabel=f"Multiples of the shaft’s speed, found at {speed:,.0f} rpm"
        )
        axes.locator_params(axis="y", nbins=4)
        _mark(axes, lines, is_named=axes is envelope)


def _mark(axes: Axes, lines: Sequence[Line], is_named: bool) -> None:
    """Two lines' harmonics may coincide, so each line writes at its own height."""
    for at, (line, colour) in enumerate(zip(lines, cycle(LINE_COLOURS), strict=False)):
        for harmonic in HARMONICS:
            order = harmonic * line.order
            axes.axvline(order, color=colour, lw=0.9, ls="--", zorder=1)
            if is_named:
                name = shortened(line.name, 12) if harmonic == 1 else f"{harmonic}×"
                axes.annotate(
                    name,
                    (order, 1 - 0.13 * (at % 3)),
                    xytext=(3, 0),
                    xycoords=axes.get_xaxis_transform(),
                    textcoords="offset points",
                    color=colour,
                    va="top",
                    size=9,
                )
