"""The two pictures of a pool: its novelty scores, and a map of which records are alike."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latejoin._reports.figures import (
    GREY,
    INK,
    MUTED,
    Mark,
    Picture,
    mark,
    picture,
    plain_log_ticks,
    shortened,
)
from latejoin._reports.page import number
from latejoin_core.randomness import stream
from onboarding.discovery.outcome import UNASSIGNED
from onboarding.review.evidence import Evidence

MOST_DRAWN, MOST_BANDS, MOST_NAMED = 600, 12, 12
FEWEST_FOR_TSNE = 30  # fewer records have no neighbourhoods to keep, and are projected instead
COMPONENTS = 15  # principal ones, which spare t-SNE the noise of the rest
SIZE = (4.8, 3.7)
KNOWN, UNDECIDED, LOOSE = Mark(GREY), Mark(INK, "P"), Mark(INK, "x")
_LABEL_BOX = {"boxstyle": "round,pad=0.2", "facecolor": "white", "linewidth": 0, "alpha": 0.85}


@dataclass(frozen=True)
class Band:
    """Records that are drawn alike."""

    name: str
    mark: Mark
    members: np.ndarray  # (records,) bool


def drawn_records(labels: np.ndarray) -> np.ndarray:
    """Positions of at most MOST_DRAWN records. Large classes are thinned first."""
    order = stream(0, "report").permutation(len(labels))
    ranks = np.empty(len(labels), dtype=np.intp)
    for label in np.unique(labels):
        own = labels[order] == label
        ranks[own] = np.arange(own.sum())
    return np.sort(order[np.argsort(ranks, kind="stable")[:MOST_DRAWN]])


def bands(evidence: Evidence) -> list[Band]:
    labels, known = evidence.labels, len(evidence.model.classes)
    groups = [
        Band(shortened(name, 18), mark(place), labels == known + place)
        for place, name in enumerate(evidence.groups[:MOST_BANDS])
    ]
    undecided = np.zeros(len(labels), dtype=bool)
    for each in evidence.held:
        undecided[each.members] = True
    every = [
        Band("known classes", KNOWN, (labels != UNASSIGNED) & (labels < known) & ~undecided),
        *groups,
        Band("provisional", UNDECIDED, undecided),
        Band("other groups", Mark(MUTED, "*"), labels >= known + MOST_BANDS),
        Band("in no group", LOOSE, (labels == UNASSIGNED) & ~undecided),
    ]
    return [band for band in every if band.members.any()]


def novelty_picture(evidence: Evidence, drawn: np.ndarray) -> Picture:
    description = "Each record's novelty score against the threshold, in a row for each group"
    return picture(partial(_draw_novelty, evidence, drawn), description, SIZE)


def map_picture(evidence: Evidence, drawn: np.ndarray) -> Picture:
    description = "A map of the pool, with known classes in grey and new groups in colour"
    return picture(partial(_draw_map, evidence, drawn), description, SIZE)


def flattened(inputs: np.ndarray) -> np.ndarray:
    """Two coordinates that keep neighbours together. They use no label, so they flatter none."""
    centred = inputs - np.median(inputs, axis=0)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    longest = 2 * np.quantile(lengths, 0.9) or 1.0  # one wild record must not set the axes
    tamed = centred * longest / np.maximum(lengths, longest)
    distinct, places = np.unique(tamed, axis=0, return_inverse=True)
    left, sizes, _ = np.linalg.svd(distinct - distinct.mean(axis=0), full_matrices=False)
    points = np.pad((left * sizes)[:, :COMPONENTS], ((0, 0), (0, max(0, 2 - len(sizes)))))
    if len(distinct) >= FEWEST_FOR_TSNE and inputs.shape[1] > 2:
        from sklearn.manifold import TSNE

        perplexity = float(np.clip(len(points) / 10, 7, 30))
        points = TSNE(perplexity=perplexity, max_iter=400, random_state=0).fit_transform(points)
    return points[places.ravel(), :2]


def _scatter(axes: Axes, x: np.ndarray, y: np.ndarray, shape: Mark, crowd: int) -> None:
    outline = {"linewidths": 1} if shape is LOOSE else {"linewidths": 0.4, "edgecolors": "white"}
    size = (30 if crowd < 200 else 18) * (0.6 if shape is LOOSE else 1)
    axes.scatter(x, y, size, color=shape.colour, marker=shape.marker, alpha=0.9, **outline)


def _draw_novelty(evidence: Evidence, drawn: np.ndarray, figure: Figure) -> None:
    axes, rows = figure.subplots(), bands(evidence)
    threshold = max(evidence.model.threshold, 1e-12)
    # Scores beyond these are drawn at the edge, so that the threshold's surroundings stay legible.
    scores = np.clip(evidence.novelty[drawn], threshold / 100, threshold * 1e4)
    jitter = stream(0, "jitter").uniform(-0.27, 0.27, len(drawn))
    for place, band in enumerate(rows):
        own = band.members[drawn]
        _scatter(axes, scores[own], place + jitter[own], band.mark, len(drawn))
    low, high = min(scores.min(), threshold / 1.6) / 1.15, max(scores.max(), threshold * 1.6) * 1.15
    axes.set(xscale="log", xlim=(low, high), ylim=(len(rows) - 0.45, -0.6))
    axes.axvspan(threshold, high, color="#fdf3dc", alpha=0.6, linewidth=0, zorder=0)
    axes.axvline(threshold, color=INK, linewidth=1, linestyle=(0, (4, 3)))
    axes.annotate(
        f"threshold {number(threshold, 3)}",
        (threshold, 1),
        (0, 4),
        xycoords=axes.get_xaxis_transform(),
        textcoords="offset points",
        ha="center",
    )
    axes.set_yticks(range(len(rows)), [band.name for band in rows])
    axes.tick_params(axis="y", length=0, labelcolor=INK)
    axes.spines["left"].set_visible(False)
    axes.set_xlabel("Novelty score (logarithmic)")
    plain_log_ticks(axes.xaxis)


def _draw_map(evidence: Evidence, drawn: np.ndarray, figure: Figure) -> None:
    axes, labels = figure.subplots(), evidence.labels[drawn]
    inputs, space = evidence.inputs[drawn], evidence.model.metric
    if space and evidence.model.centres_screen:  # the map shows the differences that it saw
        inputs = np.hstack([inputs @ space.whitening, inputs @ space.factors])
    points = flattened(inputs)
    spans = np.ptp(points, axis=0)
    points = (points - points.min(axis=0)) / np.where(spans > 1e-9, spans, np.inf)
    points[:, spans <= 1e-9] = 0.5
    for band in bands(evidence):
        x, y = points[band.members[drawn]].T
        _scatter(axes, x, y, band.mark, len(drawn))
    axes.set(xlim=(-0.12, 1.12), ylim=(-0.08, 1.1))
    axes.set_axis_off()
    classes, known = evidence.model.classes, len(evidence.model.classes)
    sizes = np.bincount(labels[(labels != UNASSIGNED) & (labels < known)], minlength=known)
    largest = [at for at in np.argsort(-sizes, kind="stable")[:MOST_NAMED] if sizes[at]]
    placed: list[tuple[float, float, float]] = []
    for label in (*range(known, known + len(evidence.groups[:MOST_BANDS])), *largest):
        name, is_group = shortened((*classes, *evidence.groups)[label]), label >= known
        spot = _free_spot(points[labels == label], points, len(name), placed)
        if spot:
            edge = {"edgecolor": mark(label - known).colour, "linewidth": 1.2} if is_group else {}
            axes.text(
                *spot,
                name,
                color=INK if is_group else MUTED,
                size=9.5 if is_group else 8.5,
                weight="bold" if is_group else "normal",
                ha="center",
                va="center",
                bbox=_LABEL_BOX | edge,
                in_layout=False,
            )


def _free_spot(
    own: np.ndarray, points: np.ndarray, letters: int, placed: list[tuple[float, float, float]]
) -> tuple[float, float] | None:
    """Where a label is near its own records and covers few of any. Adds it to `placed`."""
    half = 0.0085 * letters + 0.02
    central = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
    steps = np.linspace(-1, 1, 13)
    spots = central + np.array([(x * (half + 0.1), y * 0.16) for x in steps for y in steps])
    spots = np.clip(spots, (half - 0.12, -0.05), (1.12 - half, 1.07))
    for x, y, width in placed:
        spots = spots[(np.abs(spots - (x, y)) > (half + width, 0.062)).any(axis=1)]
    if not len(spots):
        return None
    covered = (np.abs(spots[:, None] - points) < (half + 0.01, 0.042)).all(axis=2).sum(axis=1)
    away = np.hypot(*((spots - central) / (half + 0.1, 0.16)).T)
    x, y = spots[(np.sqrt(covered) + 2 * away).argmin()]
    placed.append((x, y, half))
    return x, y
