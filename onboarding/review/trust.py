"""How far the model can be trusted on this pool, and whether more answers would pay.

The answers have trained the model, so each is compared with what we guess without it: the pool is
examined again with a part of them held out (cross-validation). The questions were also the records
least like anything labelled, so the other records are wrong less often than those guesses are.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import betabinom

from latejoin_core.predictor import Verdicts
from latejoin_core.randomness import stream
from latejoin_core.tables import Table
from onboarding.discovery.outcome import UNASSIGNED
from onboarding.discovery.sampling import EVEN_DRAWS
from onboarding.examining import examine
from onboarding.repeats import Start
from onboarding.review.evidence import Evidence

FOLDS = 3
FEWEST_ANSWERS = 5  # for an interval
LEVEL = 0.9
RELIABLE = 0.9  # of a pool named rightly


@dataclass(frozen=True)
class Trust:
    answers: int = 0  # the pool's records that a person labelled
    right: int = 0  # those that we guess without their label
    accuracy: tuple[float, float] | None = None  # the share of the pool that is named rightly
    enough: bool = False  # more answers are unlikely to pay

    @property
    def settles(self) -> bool:
        """Whether the answers agree with the model well enough to clear a doubt about the site."""
        return self.enough and self.accuracy is not None and sum(self.accuracy) / 2 >= RELIABLE


def trust_in(evidence: Evidence, said: Verdicts, reference: Table | None, start: Start) -> Trust:
    """`said` is the view that the grown model takes of the pool."""
    told = evidence.given >= 0
    if not told.any():
        return Trust()
    named = int(np.sum(said.classes[told] == evidence.given[told]))
    if told.all():  # nothing is left to ask or to estimate
        guessed = evidence.before.judge_inputs(evidence.inputs).classes == evidence.given
        return Trust(len(told), int(guessed.sum()), (named / len(told),) * 2, enough=True)
    guessed = _guessed(evidence, reference, start)
    answers, right = len(guessed), int(guessed.sum())
    if answers < FEWEST_ANSWERS:
        return Trust(answers, right)
    wrong = betabinom(int(np.sum(~told)), (answers - right) / 2 + 0.5, right + 10).interval(LEVEL)
    high, low = ((named + np.sum(~told) - each) / len(told) for each in wrong)
    return Trust(answers, right, (float(low), float(high)), enough=bool(low > 0.85))


def _guessed(evidence: Evidence, reference: Table | None, start: Start) -> np.ndarray:
    """Whether each answer is what the other answers and the pool lead us to guess.

    The only answer that names a new condition is guessed if its record opens a group.
    """
    told, random = (
        np.flatnonzero(evidence.given >= 0),
        stream(evidence.before.settings.seed, "trust"),
    )
    blank = random.permutation(np.flatnonzero(evidence.given < 0))[: 2 * EVEN_DRAWS]
    rows = np.union1d(told, blank)
    pool, start = (
        evidence.pool.take(evidence.rows[rows]),
        replace(start, repeats=start.repeats[rows]),
    )
    model = replace(evidence.before, settings=evidence.before.settings.updated({"groups": None}))
    answers = np.array([evidence.name(label) for label in evidence.given[rows]], dtype=object)
    places = np.searchsorted(rows, told[np.argsort(evidence.given[told], kind="stable")])
    right = np.zeros(len(rows), dtype=bool)
    for fold in (places[at::FOLDS] for at in range(min(FOLDS, len(told)))):
        labels = answers.copy()
        labels[fold] = ""
        without = examine(model, replace(pool, labels=labels), reference, start)
        nearest = without.model.judge_inputs(without.inputs[fold]).classes
        guesses = np.where(without.labels[fold] == UNASSIGNED, nearest, without.labels[fold])
        names = np.array([without.name(guess) for guess in guesses], dtype=object)
        met = [*model.classes, *filter(None, without.found.names)]
        right[fold] = np.where(
            np.isin(answers[fold], met), names == answers[fold], ~np.isin(names, met)
        )
    return right[answers != ""]
