"""Which records are most worth an engineer's label?

An answer names a whole group, so each group is asked about once, through its most typical record.
Further questions go to the parts of groups that lie furthest from any answer.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree

from latejoin_core.models.calibration import ScoreQuantiles
from latejoin_core.models.centres import Gaussians
from latejoin_core.predictor import Predictor
from onboarding.discovery.clustering import local_axes
from onboarding.discovery.outcome import UNASSIGNED, Discovery, Verdict
from onboarding.discovery.sampling import EVEN_DRAWS
from onboarding.expansion.alignment import covariances

FEWEST_QUESTIONS = 20  # two short rounds for an engineer
WHY = {
    "undecided": "Typical of a group that may be a known condition or a new one",
    "new": "Typical of a group that looks new: the answer names it",
    "known": "Typical of a group that was matched to a known condition without a label",
    "disputed": "Checks a doubtful answer in the same group",
    "part": "Stands for a part of its group that may be another condition",
    "loose": "Stands for some of the less familiar records that are in no group",
    "spot check": "A spot check of what looks familiar",
}


@dataclass(frozen=True)
class Question:
    record: int  # its position among the usable records
    guess: int  # a class or a group; UNASSIGNED if there is none
    why: str


def choose_questions(
    model: Predictor,
    inputs: np.ndarray,
    found: Discovery,
    told: np.ndarray,
    random: np.random.Generator,
) -> list[Question]:
    """The most useful first. `told` marks the records that have a label."""
    if told.all():
        return []
    taken, questions = told.copy(), []
    verdicts = found.verdicts(len(model.classes))
    guesses = found.labels.copy()
    for verdict in verdicts:
        guesses[verdict.members] = verdict.label
    wanted = max(FEWEST_QUESTIONS, sum(_in_doubt(each) for each in verdicts))
    for rows, why in _candidates(model, inputs, found, told, random):
        if (why == "disputed" or not taken[rows].any()) and not taken[rows].all():
            record = int(rows[~taken[rows]][0])
            taken[record] = True
            questions.append(Question(record, int(guesses[record]), WHY[why]))
        if len(questions) == wanted:
            break
    return questions


def _in_doubt(verdict: Verdict) -> bool:
    """Records that passed the screen as they are need no confirming."""
    return verdict.kind != "known" or verdict.probability is not None


def _candidates(
    model: Predictor,
    inputs: np.ndarray,
    found: Discovery,
    told: np.ndarray,
    random: np.random.Generator,
) -> Iterator[tuple[np.ndarray, str]]:
    """Sets of records that one answer would speak for, each with its most typical first."""
    verdicts = [each for each in found.verdicts(len(model.classes)) if _in_doubt(each)]
    verdicts.sort(key=lambda each: -len(each.members) * _doubt(each))
    free = np.ones(len(inputs), dtype=bool)
    for verdict in verdicts:
        free[verdict.members] = False
    novelty, free_rows = model.novelty(inputs), np.flatnonzero(free)
    # A missed condition hides in the more novel half of the records that no group holds.
    odd = free & ((found.labels == UNASSIGNED) | (novelty > model.parts[ScoreQuantiles].at(0.5)))
    loose = np.flatnonzero(odd)[np.argsort(-novelty[odd])]
    most = max(2 * EVEN_DRAWS // (len(verdicts) + 1), FEWEST_QUESTIONS)
    sets = [_thinned(each.members, told, most, random) for each in verdicts] + [loose[:most]]
    sample = np.concatenate(sets)
    if len(sample):
        within = covariances(model)[0] if Gaussians in model.parts else np.eye(inputs.shape[1])
        axes = local_axes(within, inputs[sample], model.settings.min_group_records + 1)
        disputed = [each.record for each in found.disputes]
        for verdict, rows in zip(verdicts, sets, strict=False):
            why: str = "disputed" if np.isin(verdict.members, disputed).any() else verdict.kind
            yield _most_typical_first(rows, inputs[rows] @ axes), why
        parts = [
            (height, rows[part], "loose" if rows is sets[-1] else "part")
            for rows in sets
            for height, part in _parts(inputs[rows] @ axes, model.settings.min_group_records)
        ]
        for _, rows, why in sorted(parts, key=lambda part: -part[0]):
            yield _most_typical_first(rows, inputs[rows] @ axes), why
    for record in np.append(free_rows[np.argsort(-novelty[free])], np.flatnonzero(~free)):
        yield (
            np.array([record]),
            "loose" if odd[record] else "spot check" if free[record] else "part",
        )


def _doubt(verdict: Verdict) -> float:
    """The chance that an answer changes the outcome. An undecided group has none yet."""
    return 1 if verdict.kind == "undecided" else 1 - (verdict.probability or 0)


def _thinned(
    rows: np.ndarray, told: np.ndarray, most: int, random: np.random.Generator
) -> np.ndarray:
    if len(rows) <= most:
        return rows
    return np.union1d(random.permutation(rows)[:most], rows[told[rows]][:most])


def _most_typical_first(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    # Two records lie equally far from their mean, and rounding must not choose between them.
    distances = np.square(points - points.mean(axis=0)).sum(axis=1).astype(np.float32)
    return rows[np.argsort(distances, kind="stable")]


def _parts(points: np.ndarray, least: int) -> Iterator[tuple[float, np.ndarray]]:
    """The upper branches of Ward's tree, each with the height at which it parts from the rest.

    A branch too small to be a group counts for less.
    """
    if len(points) < 2:
        return
    for node in to_tree(linkage(points, "ward"), rd=True)[1][len(points) :][-FEWEST_QUESTIONS:]:
        for branch in (node.left, node.right):
            yield node.dist * min(branch.count / least, 1), np.array(branch.pre_order())
