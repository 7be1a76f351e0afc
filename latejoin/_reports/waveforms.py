"""A record's samples over time, beside another's."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from latejoin._reports.figures import MUTED, VERMILION, shortened
from latejoin_core.recordings.excerpts import Excerpt

MOST_POINTS = 600  # about one for each pixel
FLAT = 0.1  # of the common scale: a smaller waveform would look like a dead sensor


def draw_waveforms(
    panels: Sequence[Axes], records: dict[str, Excerpt], channels: Sequence[int]
) -> None:
    """One channel of each record, on one scale as far as that leaves each visible."""
    for axes, (title, record), channel, colour in zip(
        panels, records.items(), channels, (VERMILION, MUTED), strict=False
    ):
        _waveform(axes, record.samples[channel], record.recipe.rate or 1, colour)
        axes.set(title=title, xlabel="Seconds" if record.recipe.rate else "Samples")
        axes.set_ylabel(shortened(record.recipe.channels[channel], 16))
        axes.margins(x=0)
        axes.locator_params(nbins=4)
    limits = [axes.get_ylim() for axes in panels]
    for axes, own in zip(panels, limits, strict=True):
        if np.ptp(own) > FLAT * np.ptp(limits):
            axes.set_ylim(np.min(limits), np.max(limits))
        else:
            axes.set_title(f"{axes.get_title('left')}, magnified")


def _waveform(axes: Axes, samples: np.ndarray, rate: float, colour: str) -> None:
    """A long one is drawn by the extremes of each short stretch, so that no impact is lost."""
    starts = np.arange(0, len(samples), len(samples) // MOST_POINTS + 1)
    extremes = [pick.reduceat(samples, starts) for pick in (np.minimum, np.maximum)]
    axes.plot(np.repeat(starts / rate, 2), np.ravel(extremes, order="F"), color=colour, lw=0.6)
