"""Which records are most worth an engineer's label?

An answer speaks for the records near it. So each question is the record that brings the most
others nearer to something that a label stands behind, as in the first step of k-medoids. A record
of each provisional group comes first, then one of each cluster that no label has reached, and then
more of a new class that is too large for its answers.
"""

from dataclasses import dataclass

import numpy as np

from latejoin_core.models.gaussian import squared_distances
from latejoin_core.predictor import Predictor, Verdicts
from latejoin_core.randomness import stream
from onboarding.discovery.outcome import Discovery
from onboarding.discovery.sampling import EVEN_DRAWS, HEAD
from onboarding.expansion.memory import rehearsal_records

QUESTIONS = 20  # two short rounds for an engineer
AMPLE = 30  # records of a class, beyond which it gains little weight at a site that differs
SURE = 5.0  # log odds over the usual class, from which a record counts in full
STRANGE = 1 / 3  # of a class's weight, for a record at e times the threshold
NEW = 4.0  # times a known class's weight


@dataclass(frozen=True)
class Question:
    record: int  # its position among the usable records
    guess: str  # what the new bundle predicts: its provisional group, or else its class
    why: str


def choose_questions(
    model: Predictor,
    inputs: np.ndarray,
    said: Verdicts,
    told: np.ndarray,
    known: int,
    found: Discovery,
) -> list[Question]:
    """The most useful first. `said` is the view of `model`, whose classes past `known` are new."""
    if told.all():
        return []
    classes, strangeness = len(model.classes), said.novelty / model.threshold
    names = [*model.classes, *(group.name for group in model.site.groups)]
    kinds = np.where(said.groups >= 0, classes + said.groups, said.classes)
    rows = _candidates(model, kinds, strangeness, told)
    sizes = np.bincount(kinds[rows])[kinds[rows]]
    if found.differs:  # names and novelty may both be off, so only the records' own places count
        weights = 1 / (sizes + AMPLE)
    else:  # three records of a fault count as much as two hundred healthy ones
        weights = _sureness(model, inputs[rows], said) / sizes
        weights[(kinds[rows] >= known) & ~np.isin(kinds[rows], kinds[told])] *= NEW
        weights += STRANGE * np.log(strangeness[rows].clip(1, np.e**2))
    apart, costs = _log_distances(model, inputs[rows], told[rows])

    clusters = np.full(len(found.labels), -1)
    for number, members in enumerate(found.unreached):
        clusters[members] = number

    is_answered = np.isin(kinds[rows], kinds[told])
    questions, free = list[Question](), ~told[rows]
    while free.any() and len(questions) < QUESTIONS:
        waiting = [_unasked(own[rows], free) for own in (said.groups, clusters)]
        lacking = unanswered_shares(kinds[~told], kinds[rows[~free]], known)
        waiting.append(free & is_answered & (lacking[kinds[rows]] > 0))
        among = next((own for own in waiting if own.any()), free)
        # Two records may gain alike, and rounding must not choose between them.
        gains = (np.maximum(costs - apart, 0) @ weights).astype(np.float32)
        best = int(np.where(among, gains, -1).argmax())
        record, kind = int(rows[best]), int(kinds[rows[best]])
        costs = np.minimum(costs, apart[best])
        free[best] = False
        if not found.differs:  # the answer says much of its whole class
            weights[kinds[rows] == kind] /= 2
        questions.append(
            Question(record, names[kind], _why(model, kind, known, strangeness[record]))
        )
    return questions


def unanswered_shares(unlabelled: np.ndarray, answers: np.ndarray, known: int) -> np.ndarray:
    """By class, the share of the unlabelled records that are in a new one and lack an answer.

    A large group may hold several conditions, so one answer speaks for a quarter of them at most.
    """
    classes = max(unlabelled.max(), answers.max(initial=0)) + 1
    shares = np.bincount(unlabelled, minlength=classes) / len(unlabelled)
    shares -= np.bincount(answers, minlength=classes) / 4
    return np.where(np.arange(classes) >= known, np.maximum(shares, 0), 0)


def _unasked(groups: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Marks the records of each group in which every record is still `free`."""
    return (groups >= 0) & ~np.isin(groups, groups[~free])


def _candidates(
    model: Predictor, kinds: np.ndarray, strangeness: np.ndarray, told: np.ndarray
) -> np.ndarray:
    """Some records of each kind, some labelled ones, and the strangest."""
    random = stream(model.settings.seed, "questions")
    sample = rehearsal_records(kinds, 2 * EVEN_DRAWS // len(np.unique(kinds)) + 1, random)
    labelled = random.permutation(np.flatnonzero(told))[:EVEN_DRAWS]
    strangest = np.argsort(-strangeness, kind="stable")[:HEAD]
    return np.union1d(np.append(sample, labelled), strangest)


def _why(model: Predictor, kind: int, known: int, strangeness: float) -> str:
    if kind >= len(model.classes):
        return "Typical of a group that may be a known condition or a new one"
    if strangeness > 1:
        return "Unlike any known condition"
    if model.confirmed[kind]:
        return "Unlike the records that are labelled so far"
    if kind >= known:
        return "Typical of a group that looks new: the answer names it"
    return "Typical of a condition that no label has confirmed here"


def _sureness(model: Predictor, inputs: np.ndarray, said: Verdicts) -> np.ndarray:
    """From 0.1 for a record that is barely of a rarer class to about 1. The usual class has 1."""
    usual = np.bincount(said.classes).argmax() if model.healthy is None else model.healthy_place
    logits = model.logits(inputs)
    leads = logits.max(axis=1) - logits[:, usual]
    return np.where(leads > 0, 0.1 + np.minimum(leads / SURE, 1), 1)


def _log_distances(
    model: Predictor, inputs: np.ndarray, told: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Between the records, and from each to the nearest label or mean of the site's own."""
    means = model.site.own.means if model.site.visits else inputs[:0]
    points = np.vstack([inputs, means])
    if space := model.metric:
        points = points @ space.whitening
    squares = squared_distances(points[: len(inputs)], points)
    # Neighbours are as good as one record, so the distance between them is added to every other.
    logs = np.log(squares + np.median(np.sort(squares)[:, :4].max(axis=1)) + 1e-9)
    anchors = np.append(told, np.ones(len(means), dtype=bool))
    return logs[:, : len(inputs)], logs[:, anchors].min(axis=1, initial=logs.max())
