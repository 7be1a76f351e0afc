"""How far the model can be trusted on this pool, and whether more answers would pay.

The answers have trained the model, so each is compared with what we guess without it: the pool is
examined again with a part of them held out (cross-validation). But the questions were the hardest
records, and say little of conditions that none of them reached. So the errors among the unlabelled
records are beta-binomial, at a rate that adds up three sources of them:

    UNFORESEEN + UNCONFIRMED · (share that no label stands behind)
               + DOUBTED · (1 − mean confidence) + MISSED · (share of wrong guesses)

The weights are a maximum likelihood fit, rounded, and with UNFORESEEN and CONCENTRATION set by hand
to widen the interval. docs/accuracy.md gives its coverage, also on data that did not set them.
"""

from dataclasses import dataclass, replace

import numpy as np

from latejoin_core.predictor import Verdicts
from latejoin_core.randomness import stream
from latejoin_core.tables import Table
from onboarding.discovery.outcome import UNASSIGNED
from onboarding.discovery.sampling import EVEN_DRAWS
from onboarding.examining import examine
from onboarding.repeats import Start
from onboarding.review.evidence import Evidence

FOLDS = 3
A_ROUND = 5  # answers: the fewest for an interval, and half of the fewest that can be enough
UNFORESEEN, UNCONFIRMED, DOUBTED, MISSED = 0.015, 0.45, 1.5, 0.1
CONCENTRATION = 6  # low, since errors come a whole condition at a time
ENOUGH = 0.055  # the rate of errors from which more answers are unlikely to pay


@dataclass(frozen=True)
class Trust:
    answers: int = 0  # the pool's records that a person labelled
    right: int = 0  # those that we guess without their label
    accuracy: tuple[float, float] | None = None  # the share of the pool that is named rightly
    enough: bool = False  # more answers are unlikely to pay
    on_sheets: tuple[int, int] | None = None  # the sheets' own guesses: those confirmed, and all

    @property
    def agreement(self) -> tuple[int, int]:
        """The guesses that were right, and all of them, as the user can best check it."""
        return self.on_sheets or (self.right, self.answers)

    @property
    def settles(self) -> bool:
        """Whether the answers agree with the model well enough to clear a doubt about the site."""
        return self.enough and self.accuracy is not None and self.accuracy[1] >= 1 - ENOUGH

    @property
    def doubts(self) -> list[str]:
        if self.enough or self.answers < A_ROUND or 3 * self.right >= 2 * self.answers:
            return []
        return [
            "The answers do not bear the model out yet: over a third of them differ from what it "
            "guesses without them. Answer more questions before you rely on it."
        ]


def trust_in(evidence: Evidence, said: Verdicts, reference: Table | None, start: Start) -> Trust:
    """`said` is the view that the grown model takes of the pool."""
    blank = evidence.given < 0
    if blank.all():
        return Trust()
    named, records = int(np.sum(said.classes == evidence.given)), len(blank)
    if not blank.any():  # nothing is left to ask or to estimate
        guessed = evidence.before.judge_inputs(evidence.inputs).classes == evidence.given
        return Trust(records, int(guessed.sum()), (named / records, named / records), enough=True)
    guessed = _guessed(evidence, reference, start)
    answers, right = len(guessed), int(guessed.sum())
    if answers < A_ROUND:
        return Trust(answers, right)
    from scipy.stats import betabinom  # slow to import, and a first run does not need it

    rate = UNFORESEEN + MISSED * (answers - right + 1) / (answers + 2)
    rate += np.mean(UNCONFIRMED * ~said.confirmed[blank] + DOUBTED * (1 - said.confidence[blank]))
    shape = CONCENTRATION * min(rate, 0.9)
    others = betabinom(records - answers, CONCENTRATION - shape, shape).interval(0.9)
    low, high = (float(named + each) / records for each in others)
    return Trust(answers, right, (low, high), bool(rate <= ENOUGH and answers >= 2 * A_ROUND))


def _guessed(evidence: Evidence, reference: Table | None, start: Start) -> np.ndarray:
    """Whether each answer is what the other answers and the pool lead us to guess.

    The only answer that names a new condition is guessed if its record opens a group.
    """
    told = np.flatnonzero(evidence.given >= 0)
    random = stream(evidence.before.settings.seed, "trust")
    blank = random.permutation(np.flatnonzero(evidence.given < 0))[: 2 * EVEN_DRAWS]
    rows = np.union1d(told, blank)
    pool = evidence.pool.take(evidence.rows[rows])
    start = replace(start, repeats=start.repeats[rows])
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
