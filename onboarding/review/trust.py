"""How far the model can be trusted on this pool, and whether more answers would pay.

The answers have trained the model, so each is compared with what we guess without it. But the
questions were the hardest records, and say little of conditions that none of them reached. So the
share of errors among the unlabelled records has a beta distribution, whose mean adds up four signs:

    DOUBTED · (1 − mean confidence)  +  MISSED · (share of the held-out answers guessed wrongly)
    +  UNSURE · (share that no label has reached  +  share that changes class with the answers)

That mean is never below what the held-out answers prove, in all or class by class.
docs/accuracy.md gives the coverage.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import betaincinv

from latejoin_core.names import counted, listing, quoted
from latejoin_core.predictor import Verdicts
from onboarding.review.answers import INSIST, Agreement
from onboarding.review.asking import unanswered_shares
from onboarding.review.evidence import Evidence
from onboarding.review.holding_out import HeldOut, held_out

A_ROUND = 5  # answers: the fewest for an interval, and half of the fewest that can be enough
DOUBTED, MISSED, UNSURE = 1.2, 0.2, 0.5
CONCENTRATION = 6  # low, since errors come a whole condition at a time
ENOUGH = 0.065  # the share of errors from which more answers are unlikely to pay


@dataclass(frozen=True)
class Trust:
    answers: int = 0  # the pool's records that a person labelled
    agreement: Agreement = field(default_factory=Agreement)
    accuracy: tuple[float, float] | None = None  # the share of the pool that is named rightly
    enough: bool = False  # more answers are unlikely to pay, and these settle a doubt of the site
    doubts: tuple[str, ...] = ()
    disputes: tuple[str, ...] = ()  # warnings of the answers that the other records speak against


def trust_in(evidence: Evidence, said: Verdicts, agreement: Agreement) -> Trust:
    """`said` is the view that the grown model takes of the pool."""
    told, answers = evidence.told, int(evidence.told.sum())
    if told.all() or answers < A_ROUND:  # there is nothing to estimate, or nothing to do it from
        return Trust(answers, agreement, enough=answers >= 2 * A_ROUND)
    held = held_out(evidence, said)
    judged, missed = len(held.records), int(np.sum(held.guesses != evidence.labels[held.records]))

    unreached = sum(map(len, evidence.found.unreached)) / len(told)
    kinds = said.classes[~told]
    beyond = unanswered_shares(kinds, evidence.labels[told], len(evidence.model.classes))
    unverified = max(np.mean(~said.confirmed[~told]), unreached, beyond.sum())
    rate = DOUBTED * np.mean(1 - said.confidence[~told])
    rate += MISSED * (missed + 0.5) / (judged + 1)
    rate += UNSURE * held.instability
    proven = betaincinv(missed, judged - missed + 1, 0.05) if missed else 0.0
    # Records that no label has reached may all be right, so only the lower end allows for them.
    highest = max(rate + UNSURE * unverified, _by_class(evidence, held, kinds))
    rates = np.clip([highest, rate], proven, max(proven, 0.9))

    right = betaincinv(CONCENTRATION * (1 - rates), CONCENTRATION * rates, [0.05, 0.95])
    low, high = np.sum(said.classes[told] == evidence.labels[told]) + right * np.sum(~told)
    accuracy = float(np.floor(low) / len(told)), float(np.ceil(high) / len(told))
    enough = bool(rates[0] <= ENOUGH) and answers >= 2 * A_ROUND
    doubts = []
    if not enough and judged >= A_ROUND and 3 * missed > judged:
        doubts.append(
            "The answers do not bear the model out yet: over a third of them differ from what it "
            "guesses without them. Answer more questions before you rely on it."
        )
    return Trust(answers, agreement, accuracy, enough, tuple(doubts), _disputes(evidence, held))


def _by_class(evidence: Evidence, held: HeldOut, kinds: np.ndarray) -> float:
    """The share of wrong guesses, with each class weighing as its unlabelled records do.

    The questions favour small classes, so they would hide a large one that is mostly wrong. Two
    right guesses are added to each, or one slip would condemn a class.
    """
    is_wrong = held.guesses != evidence.labels[held.records]
    classes, counts = np.unique(kinds, return_counts=True)
    guessed = held.guesses == classes[:, None]
    shares = (guessed & is_wrong).sum(axis=1) / (guessed.sum(axis=1) + 2)
    return float(np.average(shares, weights=counts))


def _disputes(evidence: Evidence, held: HeldOut) -> tuple[str, ...]:
    """An answer whose record lies well within another class may be a slip. It still stands."""
    pool, given = evidence.pool, evidence.labels[held.records]
    disputed = held.clear & (held.guesses != given)
    if pool.insisted is not None:
        disputed &= ~pool.insisted[evidence.rows[held.records]]
    names = pool.record_names(evidence.rows[held.records[disputed]])
    if len(names) > A_ROUND // 2:
        return (
            f"{counted(len(names), 'answer')} name another class than their records look like: "
            f"{listing(names)}. They were followed. Check them, unless those classes overlap.",
        )
    return tuple(
        f"The record {name} is labelled {quoted(evidence.name(label))}, but looks like "
        f"{quoted(evidence.name(guess))}. The answer was followed: check it. If it is right, end "
        f"it with {INSIST}"
        for name, label, guess in zip(names, given[disputed], held.guesses[disputed], strict=True)
    )
