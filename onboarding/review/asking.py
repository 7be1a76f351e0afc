"""Which records are most worth an engineer's label?

An answer speaks for the records near it. So each question is the record that brings the most
others nearer to something that a label stands behind, as in the first step of k-medoids. Every
class and undecided group weighs the same in that, so that three records of a fault count as much
as two hundred healthy ones. Within a fault, the surest records weigh most, and a strange record
adds a weight of its own.
"""

from dataclasses import dataclass

import numpy as np

from latejoin_core.models.gaussian import squared_distances
from latejoin_core.predictor import Predictor, Verdicts
from latejoin_core.randomness import stream
from onboarding.discovery.outcome import GroupVerdict
from onboarding.discovery.sampling import EVEN_DRAWS, HEAD
from onboarding.expansion.memory import rehearsal_records

QUESTIONS = 20  # two short rounds for an engineer
WHY = {
    "undecided": "Typical of a group that may be a known condition or a new one",
    "new": "Typical of a group that looks new: the answer names it",
    "strange": "Unlike any known condition",
    "known": "Typical of a condition that no label has confirmed here",
    "part": "Unlike the records that are labelled so far",
}
NEW = 4.0  # times a known class's weight
SURE = 5.0  # log odds over the usual class, from which a record counts in full
STRANGE = 1 / 3  # of a class's weight, for a record at e times the threshold


@dataclass(frozen=True)
class Question:
    record: int  # its position among the usable records
    guess: int  # a class or a group; UNASSIGNED if there is none
    why: str


def choose_questions(
    model: Predictor,
    inputs: np.ndarray,
    said: Verdicts,
    told: np.ndarray,
    groups: tuple[GroupVerdict, ...],
) -> list[Question]:
    """The most useful first. `model` has the groups' classes, and `said` is its view."""
    if told.all():
        return []
    random, strangeness = stream(model.settings.seed, "questions"), said.novelty / model.threshold
    kinds, undecided = said.classes.copy(), [each for each in groups if each.kind == "undecided"]
    for number, each in enumerate(undecided, len(model.classes)):
        kinds[each.members] = number
    sample = rehearsal_records(kinds, 2 * EVEN_DRAWS // len(np.unique(kinds)) + 1, random)
    labelled = random.permutation(np.flatnonzero(told))[:EVEN_DRAWS]
    rows = np.union1d(np.append(sample, labelled), np.argsort(-strangeness, kind="stable")[:HEAD])
    weights = _sureness(model, inputs[rows], said) / np.bincount(kinds[rows])[kinds[rows]]
    opened = [each.label for each in groups if each.kind == "new"]
    if not model.layer:  # the known classes are in their places, so a new group is most in doubt
        weights[np.isin(kinds[rows], opened)] *= NEW
    weights += STRANGE * np.log(strangeness[rows].clip(1, np.e**2))
    apart, costs = _log_distances(model, inputs[rows], told[rows])

    questions, free = list[Question](), ~told[rows]
    while free.any() and len(questions) < max(QUESTIONS, len(groups)):
        # Two records may gain alike, and rounding must not choose between them.
        gains = (np.maximum(costs - apart, 0) @ weights).astype(np.float32)
        best = int(np.where(free, gains, -1).argmax())
        costs, free[best], record = np.minimum(costs, apart[best]), False, int(rows[best])
        weights[kinds[rows] == kinds[record]] /= 2  # the answer says much of its whole class
        guess, why = int(said.classes[record]), "part"
        if kinds[record] >= len(model.classes):
            guess, why = undecided[kinds[record] - len(model.classes)].label, "undecided"
        elif strangeness[record] > 1:
            why = "strange"
        elif not model.confirmed[guess]:
            why = "new" if guess in opened else "known"
        questions.append(Question(record, guess, WHY[why]))
    return questions


def _sureness(model: Predictor, inputs: np.ndarray, said: Verdicts) -> np.ndarray:
    """From 0.1 for a record that is barely of a rarer class to about 1. The usual class has 1."""
    usual = np.bincount(said.classes).argmax() if model.healthy is None else model.healthy_place
    logits = model.logits(inputs)
    leads = logits.max(axis=1) - logits[:, usual]
    return np.where(leads > 0, 0.1 + np.minimum(leads / SURE, 1), 1)


def _log_distances(
    model: Predictor, inputs: np.ndarray, told: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Between the records, and from each to the nearest label or confirmed look."""
    looks = model.site.looks.means[model.site.looks.confirmed] if model.site.visits else inputs[:0]
    points = np.vstack([inputs, looks])
    if space := model.metric:
        points = points @ space.whitening
    squares = squared_distances(points[: len(inputs)], points)
    # Neighbours are as good as one record, so the distance between them is added to every other.
    logs = np.log(squares + np.median(np.sort(squares)[:, :4].max(axis=1)) + 1e-9)
    anchors = np.append(told, np.ones(len(looks), dtype=bool))
    return logs[:, : len(inputs)], logs[:, anchors].min(axis=1, initial=logs.max())
