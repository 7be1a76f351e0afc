"""Figure A1, the sweeps, and figure A2, the budget grid."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from latejoin._reports.figures import INK, VERMILION, mark, picture
from latejoin._study.expanders import ADAPTIVE, REFERENCES, REPLAY
from latejoin._study.results import Job, Results
from latejoin._study.tables import NAMES, Exhibit

PANELS = {"old": "(a) Old classes", "new": "(b) New classes", "balance": "(c) Harmonic mean"}


def illustrations(
    results: Results, experiments: Sequence[str], scalings: Sequence[str]
) -> dict[str, list[Exhibit]]:
    makers = {"sweeps": _figure_a1, "budget": _figure_a2}
    return {
        name: [make(results, scaling).under(scaling) for scaling in scalings]
        for name, make in makers.items()
        if name in experiments
    }


def _figure_a1(results: Results, scaling: str) -> Exhibit:
    beside = [job for job in results.jobs("verified", scaling) if job.option in (*REPLAY, ADAPTIVE)]
    jobs = [*(job for name in REFERENCES for job in results.sweep(scaling, name)), *beside]
    frame = pd.DataFrame([_point(results, job) for job in jobs]).astype({"weight": float})

    def draw(figure: Figure) -> None:
        frontier, *curves = figure.subplots(1, 3, width_ratios=(1.5, 1, 1))
        for place, (name, points) in enumerate(frame.groupby("configuration", sort=False)):
            look = {"color": mark(place).colour, "marker": mark(place).marker}
            line = {"markersize": 4} if name in REFERENCES else {"markersize": 8, "linestyle": ""}
            frontier.plot(points["old"], points["new"], label=NAMES[name], **look, **line)
            if name in REFERENCES:
                best = points.loc[points["balance"].idxmax()]
                _ring(frontier, best["old"], best["new"])
                _draw_sweep(curves[place], points, look)
                _ring(curves[place], np.log10(best["weight"]), best["balance"])
        frontier.set(xlabel="Old-class accuracy", ylabel="New-class accuracy", title="Old for new")
        frontier.grid()
        figure.legend(loc="outside lower center", ncols=6)
        curves[1].sharey(curves[0])
        curves[0].autoscale(axis="y")

    caption = (
        "Each curve follows one reference as its weight rises, averaged as in table 2(a). A ring "
        "marks the highest harmonic mean of old and new accuracy."
    )
    drawn = picture(draw, "Old against new accuracy along the LwF and EWC sweeps", (10, 3.7))
    title = "Figure A1: LwF and EWC at every weight"
    return Exhibit("figure-a1", title, caption, frame, picture=drawn)


def _point(results: Results, job: Job) -> dict[str, object]:
    means = results.mean(job)[list(PANELS)].to_dict()
    return {"configuration": job.option, "weight": job.weight or None, **means}


def _draw_sweep(axes: Axes, points: pd.DataFrame, look: dict[str, str]) -> None:
    axes.plot(np.log10(points["weight"]), points["balance"], markersize=4, **look)  # type: ignore[arg-type]
    name = NAMES[points["configuration"].iloc[0]]
    axes.set(xlabel="Weight", ylabel="Harmonic mean", title=name)
    axes.grid()
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.xaxis.set_major_formatter("1e{x:.0f}")


def _ring(axes: Axes, x: float, y: float) -> None:
    axes.plot(x, y, "o", markersize=11, markerfacecolor="none", markeredgecolor=INK)


def _figure_a2(results: Results, scaling: str) -> Exhibit:
    grid = results.budget(scaling)

    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, 3, sharey=True)
        for axes, (measure, title) in zip(panels, PANELS.items(), strict=True):
            _draw_heat_map(axes, grid[measure].unstack())
            axes.set(title=title, xlabel="n: labelled records of each late class")
        panels[0].set_ylabel("b: retained records of each old class")

    caption = (
        "All late classes arrive at once. Old-class accuracy is the mean over all four sites. "
        "The outline marks n ≥ 3 with b ≥ 1."
    )
    drawn = picture(draw, "Heat maps of accuracy over the budgets n and b", (10, 3.6))
    title = "Figure A2: the joining site's budget under Local"
    return Exhibit("figure-a2", title, caption, grid.reset_index(), picture=drawn)


def _draw_heat_map(axes: Axes, cells: pd.DataFrame) -> None:
    """Rows are b and columns n."""
    labelled, retained = cells.columns.to_numpy(), cells.index.to_numpy()
    axes.pcolormesh(labelled, retained, cells, cmap="Blues", vmin=0, vmax=1)
    for (row, column), value in np.ndenumerate(cells.to_numpy()):
        colour = "white" if value > 0.6 else INK
        place = (labelled[column], retained[row])
        axes.text(*place, f"{value:.2f}", ha="center", va="center", color=colour, size=9)
    size = (labelled[-1] - 2, retained[-1])
    axes.add_patch(Rectangle((2.5, 0.5), *size, fill=False, color=VERMILION, lw=2, clip_on=False))
    axes.set(xticks=labelled, yticks=retained)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
