"""The report of a rehearsal: what each outage would cost, and which site is needed most."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from latejoin._rehearsing.findings import NEGLIGIBLE, Cell, cells_of, dependences, finding
from latejoin._rehearsing.rehearsal import SweepResult
from latejoin._reports import figures
from latejoin._reports.figures import Picture, picture
from latejoin._reports.page import in_two, write_page
from latejoin_core.files import PathLike

LEAST_SCALE = 0.1  # of accuracy, for the darkest shade, so that a trifling loss stays pale
FEW_RECORDS = 100  # with fewer, one record moves accuracy by over 0.01
_HARMLESS = "#e6f1f8"


def write_rehearsal(rehearsal: SweepResult, path: PathLike, command: str) -> None:
    """`command` is `federate` on the same tables, up to the flags of one run."""
    runs = rehearsal.runs
    cells = cells_of(runs)
    headline, rest = in_two(finding(runs))
    scale = max(LEAST_SCALE, *(-(cell.worst_change or 0) for cell in cells))
    lengths = dict.fromkeys(cell.length for cell in cells)
    write_page(
        path,
        "rehearsal.html",
        rehearsal=rehearsal,
        headline=headline,
        rest=rest,
        unbroken=float(runs.accuracy[runs.lost == 0].mean()),
        worst=min((c.worst_change for c in cells if c.worst_change is not None), default=None),
        outages=int((runs.lost > 0).sum()),
        stopped=int(runs.stopped.sum()),
        seeds=runs.seed.nunique(),
        rough=rehearsal.judged < FEW_RECORDS,
        grids={
            length: _grid([cell for cell in cells if cell.length == length], scale)
            for length in lengths
        },
        sites=[
            (each.site, ", ".join(each.classes_lost) or None, each.change, each.stops)
            for each in dependences(runs)
        ],
        cells=cells,
        reasons=dict(zip(runs["flags"], runs.note, strict=True)),
        command=command,
        signed=_signed,
    )


def _grid(cells: Sequence[Cell], scale: float) -> Picture:
    phases = list(dict.fromkeys(cell.phase for cell in cells))
    numbers = sorted({cell.lost for cell in cells})
    shades = LinearSegmentedColormap.from_list("", ["#fdf3ea", figures.VERMILION])

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for cell in cells:
            column, row = numbers.index(cell.lost), phases.index(cell.phase)
            depth = -(cell.worst_change or 0) / scale
            colour = shades(depth) if depth * scale >= NEGLIGIBLE else _HARMLESS
            dark = bool(cell.stopped) or depth > 0.75
            fill = figures.INK if cell.stopped else colour
            axes.add_patch(Rectangle((column, row), 1, 1, fc=fill, ec="white", lw=3))
            ink = "white" if dark else figures.INK
            size = min(10, 34 / len(numbers))
            axes.text(
                column + 0.5, row + 0.5, _text(cell), ha="center", va="center", c=ink, size=size
            )
        axes.set_xticks(np.arange(len(numbers)) + 0.5, list(map(str, numbers)))
        axes.set_yticks(np.arange(len(phases)) + 0.5, phases)
        axes.set(xlim=(0, len(numbers)), ylim=(len(phases), 0), xlabel="Sites lost")
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)

    height = 0.7 + 0.55 * len(phases)
    return picture(draw, "The change in accuracy, by phase and by sites lost", (4.8, height))


def _text(cell: Cell) -> str:
    if cell.stopped == cell.runs:
        return "stops"
    mean = _signed(cell.change)
    if cell.stopped:
        return f"{cell.stopped} of {cell.runs} stop\nelse {mean}"
    worst = _signed(cell.worst_change)
    return mean if worst == mean else f"{mean}\nat worst {worst}"


def _signed(change: float | None) -> str:
    if change is None:
        return "–"
    return "no change" if abs(change) < NEGLIGIBLE else f"{change:+.3f}".replace("-", "−")
