"""The report of one audit."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from latejoin._reports.figures import BLUE, INK, VERMILION, Mark, Picture, mark, picture, shortened
from latejoin._reports.page import in_two, number, write_page
from latejoin_core.files import PathLike
from onboarding.audit.result import Audit, SweepPoint

MOST_BARS, MOST_CLASSES, MOST_TRANSFERS, MOST_FLIPS = 12, 40, 15, 25
MARKS = {"absent": mark(1), "sparse": mark(3), "well-observed": mark(0), "unknown": mark(5)}
HEADINGS = {
    "group": "Support group",
    "accuracy_before": "Accuracy before",
    "accuracy_after": "Accuracy after",
    "displacement": "Centre moved",
    "displacement_before": "Its old class moved",
    "displacement_after": "Its new class moved",
}


def write_audit(audit: Audit, path: PathLike) -> None:
    labelled = audit.harmed is not None
    gain, loss = ("helped", "harmed") if labelled else ("gained", "lost")
    classes = audit.by_class.sort_values([loss, gain], ascending=False, kind="stable")
    headline, rest = in_two(audit.finding)
    write_page(
        path,
        "audit.html",
        warnings=audit.warnings,
        audit=audit,
        headline=headline,
        rest=rest,
        labelled=labelled,
        balance=_balance(classes, gain, loss) if audit.changed else None,
        costs=_sweep(audit.sweep, _draw_costs, "Flips in each support group at each strength"),
        exchange=labelled and _sweep(audit.sweep, _draw_exchange, "Accuracy at each strength"),
        classes=_listed(classes.rename_axis("class").reset_index(), MOST_CLASSES),
        transfers=_listed(
            audit.transfers.rename(columns={"before": "from", "after": "to"}), MOST_TRANSFERS
        ),
        flips=_listed(_worst_flips(audit.flips), MOST_FLIPS) | {"more": audit.changed - MOST_FLIPS},
    )


def _worst_flips(flips: pd.DataFrame) -> pd.DataFrame:
    """Harmed records first, with one identifier."""
    if "outcome" in flips:
        flips = flips.iloc[np.argsort((flips.outcome != "harmed").to_numpy(), kind="stable")]
    first = flips.columns.get_loc("row")
    shown = flips.head(MOST_FLIPS).drop(columns=[*flips.columns[1:first], "group"])
    return shown.astype(dict.fromkeys([shown.columns[0], "row"], str))


def _listed(frame: pd.DataFrame, most: int) -> dict[str, object]:
    """Arguments for a table. Empty columns are left out, and so are moves that are all 0."""
    unmoved = [name for name in frame.filter(like="displacement") if not frame[name].any()]
    shown = frame.head(most).drop(columns=unmoved).dropna(axis=1, how="all")
    if "support" in shown:
        shown = shown.astype({"support": "Int64"})
    words = sum(dtype.kind not in "fiu" for dtype in shown.dtypes)
    return {
        "header": [HEADINGS.get(name, name[:1].upper() + name[1:]) for name in map(str, shown)],
        "rows": shown.astype(object).where(shown.notna(), None).to_numpy().tolist(),
        "left": words,
        "more": len(frame) - most,
    }


def _balance(classes: pd.DataFrame, gain: str, loss: str) -> Picture:
    moved = (classes[gain] + classes[loss]).to_numpy()
    shown = classes.iloc[np.sort(np.argsort(-moved, kind="stable")[:MOST_BARS])]

    def draw(figure: Figure) -> None:
        axes, places = figure.subplots(), np.arange(len(shown))
        for column, sign, colour in ((loss, -1, VERMILION), (gain, 1, BLUE)):
            counts = shown[column].to_numpy(dtype=np.int64)
            bars = axes.barh(places, sign * counts, 0.62, color=colour, label=column)
            axes.bar_label(bars, [f"{count:,}" if count else "" for count in counts], padding=3)
        longest = 1.25 * max(shown[[gain, loss]].to_numpy().max(), 1)
        axes.set(xlim=(-longest, longest), ylim=(len(shown) - 0.4, -0.6), xticks=[])
        axes.set_yticks(places, [shortened(str(name)) for name in shown.index])
        axes.tick_params(axis="y", length=0, labelcolor=INK)
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, borderaxespad=0)

    size = (4.8, max(1.8, 0.7 + 0.28 * len(shown)))
    return picture(draw, f"Records {loss} and {gain} in each class", size)


def _sweep(
    sweep: tuple[SweepPoint, ...], plot: Callable[[Axes, tuple[SweepPoint, ...]], None], about: str
) -> Picture | None:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        plot(axes, sweep)
        for place in (place for place, point in enumerate(sweep) if point.chosen):
            axes.axvline(place, color=INK, linewidth=1, linestyle=(0, (4, 3)), label="this bundle")
        # λ runs from 0 over several decades, so the strengths stand at equal steps.
        ticks = range(0, len(sweep), -(-len(sweep) // 9))
        axes.set_xticks(ticks, [number(sweep[place].strength, 3) for place in ticks])
        axes.set_xlabel("Strength λ: from direct adaptation toward the shared model")
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
        axes.grid(axis="y")
        figure.legend(loc="outside upper center", ncols=4, columnspacing=1, handlelength=1.6)

    return picture(draw, about) if sweep else None


def _line(axes: Axes, values: list[float], shape: Mark, label: str) -> None:
    axes.plot(
        values, color=shape.colour, marker=shape.marker, markersize=5, label=label, clip_on=False
    )


def _draw_costs(axes: Axes, sweep: tuple[SweepPoint, ...]) -> None:
    for groups in zip(*(point.groups for point in sweep), strict=True):
        if groups[0].records:
            shares = [g.changed / g.records if g.harm is None else g.harm for g in groups]
            _line(axes, shares, MARKS[groups[0].name], groups[0].name)
    axes.set_ylim(0, max(axes.get_ylim()[1], 0.05))


def _draw_exchange(axes: Axes, sweep: tuple[SweepPoint, ...]) -> None:
    accuracies = [point.accuracy for point in sweep if point.accuracy]
    _line(axes, [accuracy.local for accuracy in accuracies], mark(2), "local")
    _line(axes, [accuracy.balanced for accuracy in accuracies], mark(5), "class-balanced")
    low, high = axes.get_ylim()
    axes.set_ylim(max(0, min(low, high - 0.05, 0.95)), min(high, 1))
