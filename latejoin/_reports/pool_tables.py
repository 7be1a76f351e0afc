"""The two tables of a pool: why records were flagged, and what changed for the old classes."""

from dataclasses import dataclass

import numpy as np

from latejoin._reports.figures import Mark, mark
from latejoin._reports.pool_figures import KNOWN
from latejoin_core.models.experts import Experts
from latejoin_core.models.network import chunks
from latejoin_core.predictor import Predictor
from onboarding.discovery.outcome import UNASSIGNED
from onboarding.review.evidence import Evidence

MOST_COLUMNS, MOST_GROUPS, OF_EACH_KIND = 8, 12, 3


@dataclass(frozen=True)
class Case:
    record: str
    outcome: str  # its class or group; empty if it has none
    mark: Mark | None
    scores: list[float]  # against each class shown, as multiples of the threshold
    novelty: float  # the same for the novelty score


@dataclass(frozen=True)
class Reasons:
    classes: list[str]  # those that fit these records best
    cases: list[Case]
    by_experts: bool  # the scores are experts' errors, not distances

    def depth(self, score: float) -> float:
        """How far above the threshold a score is, from 0 to 1 on the table's logarithmic scale."""
        worst = max(10, *(max(case.scores) for case in self.cases))
        return round(float(np.log(score) / np.log(worst)), 2)


@dataclass(frozen=True)
class OldClass:
    name: str
    records: int  # outside the groups, and given this class before
    kept: int
    taker: str | None  # the class that took most of the others
    gave_up: int  # records of the groups that were given this class before
    gave_up_familiar: int  # those of them that had passed the screen


def reasons(evidence: Evidence) -> Reasons:
    """Typical records of each group, the strangest ones in none, and familiar ones to compare."""
    model, labels, novelty = evidence.model, evidence.labels, evidence.novelty
    known, typical = len(model.classes), evidence.typical[:MOST_GROUPS]
    grouped = [at for own in typical for at in own[: 2 if len(typical) <= 4 else 1]]
    by_novelty = np.argsort(-novelty, kind="stable")
    others = by_novelty[labels[by_novelty] < known]
    flagged = novelty[others] > model.threshold
    middle = others[~flagged][(~flagged).sum() // 2 :]
    rows = np.array([*grouped, *others[flagged][:OF_EACH_KIND], *middle[:2]], dtype=np.intp)
    threshold = max(model.threshold, 1e-12)
    scores = model.screen.class_scores(evidence.inputs[rows]) / threshold
    best_rank = scores.argsort(axis=1).argsort(axis=1).min(axis=0)
    shown = np.sort(np.argsort(best_rank, kind="stable")[:MOST_COLUMNS])
    names = evidence.pool.record_names(np.flatnonzero(evidence.pool.usable)[rows])
    outcomes = (*model.classes, *evidence.groups, "")
    cases = [
        Case(name, outcomes[label], _mark(label, known), own[shown].tolist(), score / threshold)
        for name, label, own, score in zip(names, labels[rows], scores, novelty[rows], strict=True)
    ]
    return Reasons([model.classes[at] for at in shown], cases, isinstance(model.screen, Experts))


def old_classes(evidence: Evidence, expanded: Predictor) -> list[OldClass]:
    """Decisions on the pool before and after. Classes that lost the most come first."""
    model, usable = evidence.model, np.flatnonzero(evidence.pool.usable)
    decisions = [
        (
            model.logits(evidence.inputs[rows]).argmax(axis=1),
            expanded.logits(expanded.scaler.transform(evidence.pool.values[usable[rows]])).argmax(
                axis=1
            ),
        )
        for rows in chunks(len(usable))
    ]
    before, after = np.concatenate(decisions, axis=1)
    grouped = evidence.labels >= len(model.classes)
    familiar = ~grouped & (evidence.labels != UNASSIGNED)
    found = []
    for label, name in enumerate(model.classes):
        now = after[familiar & (before == label)]
        lost = now[now != label]
        taker = expanded.classes[np.bincount(lost).argmax()] if len(lost) else None
        passed = evidence.novelty[grouped & (before == label) & (after != label)] <= model.threshold
        kept = len(now) - len(lost)
        found.append(OldClass(name, len(now), kept, taker, len(passed), int(passed.sum())))
    return sorted(found, key=lambda old: (old.kept - old.records, -old.gave_up))


def _mark(label: int, known: int) -> Mark | None:
    return None if label == UNASSIGNED else KNOWN if label < known else mark(label - known)
