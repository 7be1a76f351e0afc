"""Sorting the records of known conditions once more, now that the site's offset is known.

Clustering ignores the federation's centres. With few records of a class and many features it mixes
classes that those centres, moved to the site, tell apart.
"""

from dataclasses import replace

import numpy as np

from latejoin_core.models.leave_one_out import LeftOut
from latejoin_core.predictor import Predictor
from onboarding.discovery.outcome import Discovery, Verdict, is_known
from onboarding.discovery.partition import REFINEMENTS
from onboarding.expansion.alignment import aligned_space


def reassigned(
    model: Predictor, inputs: np.ndarray, given: np.ndarray, found: Discovery
) -> Discovery:
    """Unlabelled records move between known classes, each scored with itself left out."""
    known, labels, shift = len(model.classes), found.labels.copy(), found.shift
    if not (shift and shift.seen.any()):
        return found
    used = np.flatnonzero(labels >= 0)
    movable = (labels[used] < known) & (given[used] < 0)
    for _ in range(REFINEMENTS):
        space = aligned_space(model, inputs[used], labels[used], shift, evenly=True)
        nearest = LeftOut.of(space, inputs[used], labels[used]).distances[:, :known].argmin(axis=1)
        if np.array_equal(nearest[movable], labels[used[movable]]):
            break
        labels[used[movable]] = nearest[movable]
        shift = replace(shift, seen=np.isin(np.arange(known), labels))
    # A label may have been doubted only because its record was grouped with another class.
    upheld = [
        each.record
        for each in found.disputes
        if each.overruled and space.distances(inputs[[each.record]]).argmin() == each.given
    ]
    labels[upheld] = given[upheld]
    return replace(
        found,
        labels=labels,
        matched=_following(found.matched, labels, known),
        disputes=tuple(each for each in found.disputes if each.record not in upheld),
        shift=replace(shift, seen=np.isin(np.arange(known), labels)),
    )


def _following(
    verdicts: tuple[Verdict, ...], labels: np.ndarray, known: int
) -> tuple[Verdict, ...]:
    """One verdict for each known class, as sure as that of its least sure group."""
    classes = np.unique(labels[is_known(labels, known)]).tolist()
    others = [each for each in verdicts if each.kind != "known"]
    free = np.ones(len(labels), dtype=bool)
    for each in others:
        free[each.members] = False
    joined = [
        Verdict(
            "known",
            np.flatnonzero(free & (labels == label)),
            label,
            min(
                (v.probability or 0 for v in verdicts if (v.kind, v.label) == ("known", label)),
                default=None,
            ),
        )
        for label in classes
    ]
    return (*(each for each in joined if len(each.members)), *others)
