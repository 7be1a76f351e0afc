"""The report of a federated session: how good its model is, how it trained, and who took part."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from latejoin._reports import figures
from latejoin._reports.figures import Picture, picture, shortened
from latejoin._reports.page import write_page
from latejoin_core.evaluation.estimates import HEADER, Estimates
from latejoin_core.files import PathLike
from latejoin_core.session.abridging import abridged, shown_sites
from latejoin_core.session.assessment import share
from latejoin_core.session.attendance import replay_flags
from latejoin_core.storage.bundle import Bundle
from latejoin_core.storage.history import Confusion, Round

MOST_CLASSES = 20  # in a picture of confusions; the worst are shown
MOST_NAMED_SITES = 30
MOST_WARNINGS = 3  # above the figures; the rest are folded away
_ATTENDANCE = {
    "heard": "#b9dcf2",
    "not sampled": "#f1f3f5",
    "late": "#e69f00",
    "dropped": figures.VERMILION,
    "missing": figures.INK,
}
_LOSSES = {"base": "Cross-entropy", "experts": "Mean squared error"}


def write_federation(bundle: Bundle, path: PathLike) -> None:
    history, estimates = bundle.history, Estimates(bundle)
    rounds = history.rounds
    names = sorted({*history.sites, *(site for each in rounds for site in each.away)})
    final = {(each.phase, each.round): each for each in rounds}.values()  # some were asked again
    phases = {phase: [each for each in final if each.phase == phase] for phase in _LOSSES}
    tested = [each for each in final if each.phase == "base" or each.accuracy is not None]
    validated = any(each.accuracy is not None for each in rounds)
    warnings = abridged(history.warnings[::-1], len(names))  # the latest are of the final model
    write_page(
        path,
        "federation.html",
        bundle=bundle,
        settings=bundle.model.settings,
        warnings=[*bundle.doubts, *warnings[:MOST_WARNINGS]],
        further_warnings=warnings[MOST_WARNINGS:],
        estimates=estimates,
        header=HEADER,
        cut_short=len(estimates.held_out) > MOST_CLASSES,
        held_out=_confusion_picture(estimates.held_out),
        others_alone=_confusion_picture(estimates.others_alone),
        losses={phase: _curve(own, "loss", _LOSSES[phase]) for phase, own in phases.items() if own},
        validation=_curve(tested, "accuracy", "Accuracy") if validated else None,
        attendance=_attendance_picture(rounds, names) if rounds else None,
        participants=shown_sites([_participant(bundle, name) for name in names], itemgetter(-1)),
        invited=len(names),
        megabytes=sum(each.bytes_sent + each.bytes_received for each in rounds) / 1e6,
        replay=replay_flags(rounds),
    )


def _participant(bundle: Bundle, name: str) -> tuple[object, ...]:
    if not (site := bundle.history.sites.get(name)):
        return name, "never heard", None, None, 0
    releases = ", ".join(site.releases) or "the essentials only"
    return name, releases, sum(site.records.values()), len(site.records), sum(site.rounds.values())


def _confusion_picture(confusion: Confusion) -> Picture | None:
    if not confusion:
        return None
    named = sorted({*confusion, *(said for row in confusion.values() for said in row)})
    names = sorted(sorted(named, key=lambda name: share(confusion, name, name))[:MOST_CLASSES])

    def draw(figure: Figure) -> None:
        axes, places = figure.subplots(), np.arange(len(names))
        shares = np.array([[share(confusion, true, said) for said in names] for true in names])
        right = np.eye(len(names), dtype=bool)
        for colour, hidden in ((figures.VERMILION, right), (figures.BLUE, ~right)):
            shades = LinearSegmentedColormap.from_list("", ["white", colour])
            cells = np.ma.array(shares, mask=hidden)
            axes.pcolormesh(places, places, cells, cmap=shades, vmin=0, vmax=1)
        size = min(10, 120 / len(names))
        for true, said in np.argwhere(shares).tolist():
            ink = "white" if shares[true, said] > 0.6 else figures.INK
            count = str(confusion[names[true]][names[said]])
            axes.text(said, true, count, ha="center", va="center", color=ink, size=size)
        labels = [shortened(name, 18) for name in names]
        axes.set_xticks(places, labels, rotation=40, ha="right", rotation_mode="anchor", size=size)
        axes.set_yticks(places, labels, size=size)
        axes.set(xlabel="Taken for", ylabel="True class")
        axes.invert_yaxis()

    return picture(
        draw, "Records of each true class, by the class that they were taken for", (4.8, 4.2)
    )


def _curve(rounds: Sequence[Round], measure: str, label: str) -> Picture:
    """A round reads the model that the rounds before it trained."""
    heights = np.array([getattr(each, measure) for each in rounds], dtype=float)
    short = np.flatnonzero([bool({*each.away.values()} - {"not sampled"}) for each in rounds])

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.plot(heights)
        if len(short):
            marks = {"marker": "x", "color": figures.VERMILION, "label": "a site was away"}
            axes.scatter(short, heights[short], s=24, zorder=3, **marks)  # type: ignore[arg-type]
            figure.legend(loc="outside upper right")
        axes.set(xlabel="Rounds trained", ylabel=label, ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(axis="y")

    return picture(draw, f"{label} by round")


def _attendance_picture(rounds: Sequence[Round], sites: Sequence[str]) -> Picture:
    states = list(_ATTENDANCE)
    grid = np.array(
        [[states.index(each.away.get(site, "heard")) for each in rounds] for site in sites]
    )

    def draw(figure: Figure) -> None:
        axes, colours = figure.subplots(), ListedColormap(list(_ATTENDANCE.values()))
        if len(sites) <= MOST_NAMED_SITES:
            lines = {"ec": "white", "lw": min(1, 60 / len(rounds))}
            axes.pcolormesh(grid, cmap=colours, vmin=0, vmax=len(states) - 1, **lines)  # type: ignore[arg-type]
            axes.set_yticks(np.arange(len(sites)) + 0.5, list(map(shortened, sites)), size=9)
            axes.invert_yaxis()
        else:  # too many for a row each, so they are counted
            for at, colour in enumerate(_ATTENDANCE.values()):
                count, below = (grid == at).sum(axis=0), (grid < at).sum(axis=0)
                axes.bar(np.arange(len(rounds)) + 0.5, count, 0.9, below, color=colour)
            axes.set(ylabel="Sites", xlim=(0, len(rounds)), ylim=(0, len(sites)))
        starts = [
            at for at, each in enumerate(rounds) if not at or each.phase != rounds[at - 1].phase
        ]
        phases = [rounds[at].phase for at in starts]
        axes.set_xticks(np.add(starts, 0.5), phases, rotation=90 if len(rounds) > 8 else 0, size=9)
        axes.spines[:].set_visible(False)
        keys = [Patch(color=_ATTENDANCE[states[at]], label=states[at]) for at in np.unique(grid)]
        figure.legend(handles=keys, loc="outside upper left", ncols=len(keys))

    height = 1.3 + 0.22 * (len(sites) if len(sites) <= MOST_NAMED_SITES else 10)
    return picture(draw, "Each site's attendance in each round", (10, height))
