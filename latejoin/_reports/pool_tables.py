"""The two tables of a pool: why records were flagged, and what changed for the old classes."""

from dataclasses import dataclass

import numpy as np

from latejoin._reports.figures import Mark, mark
from latejoin._reports.pool_figures import KNOWN, UNDECIDED
from latejoin_core.predictor import Predictor
from onboarding.discovery.groups import Group, typical_records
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
    records: int  # of the whole pool, that were given this class before
    kept: int
    gave_up: int  # to the new classes
    gave_up_familiar: int  # those of them that had passed the screen
    taker: str | None  # the class, old or new, that took the most


def reasons(evidence: Evidence, groups: list[Group]) -> Reasons:
    """Typical records of each group, the strangest ones in none, and familiar ones to compare.

    `groups` are the undecided ones, then the new ones.
    """
    model, labels, novelty = evidence.model, evidence.labels, evidence.novelty
    known, threshold = len(model.classes), max(model.threshold, 1e-12)
    undecided = [each.members for each in evidence.held]
    typical = [*(typical_records(evidence.inputs, own) for own in undecided), *evidence.typical]
    marks = [UNDECIDED] * len(undecided) + list(map(mark, range(len(evidence.typical))))
    placed: dict[int, tuple[str, Mark | None]] = {}
    for group, own, shape in list(zip(groups, typical, marks, strict=True))[:MOST_GROUPS]:
        # A group between two classes has members nearer to either. Those shown agree with its card.
        best = model.class_scores(evidence.inputs[own]).argmin(axis=1)
        agreeing = own[best == model.classes.index(group.nearest)]
        placed |= dict.fromkeys(agreeing[: 2 if len(groups) <= 4 else 1], (group.name, shape))
    others = np.argsort(-novelty, kind="stable")
    others = others[(labels[others] < known) & ~np.isin(others, np.concatenate([[], *undecided]))]
    flagged = novelty[others] > model.threshold
    middle = others[~flagged][(~flagged).sum() // 2 :]
    for at in (*others[flagged][:OF_EACH_KIND], *middle[:2]):
        placed[at] = evidence.name(labels[at]), None if labels[at] == UNASSIGNED else KNOWN
    rows = np.array(list(placed), dtype=np.intp)
    scores = model.class_scores(evidence.inputs[rows]) / threshold
    best_rank = scores.argsort(axis=1).argsort(axis=1).min(axis=0, initial=known)
    columns = max(MOST_COLUMNS, np.count_nonzero(best_rank == 0))
    shown = np.sort(np.argsort(best_rank, kind="stable")[:columns])
    names = evidence.pool.record_names(evidence.rows[rows])
    cases = [
        Case(name, *placed[at], own[shown].tolist(), novelty[at] / threshold)
        for name, at, own in zip(names, rows, scores, strict=True)
    ]
    return Reasons([model.classes[at] for at in shown], cases, not model.centres_screen)


def old_classes(evidence: Evidence, expanded: Predictor) -> list[OldClass]:
    """Decisions on every record of the pool, before and after. The greatest losses come first."""
    model, values = evidence.before, evidence.pool.take(evidence.pool.usable).values
    before, after = model.judge(values), expanded.judge(values).classes
    found = []
    for label, name in enumerate(model.classes):
        own = before.classes == label
        lost, taken = after[own & (after != label)], own & (after >= len(model.classes))
        familiar = int(np.sum(before.novelty[taken] <= model.threshold))
        taker = expanded.classes[np.bincount(lost).argmax()] if len(lost) else None
        records = int(own.sum())
        found.append(
            OldClass(name, records, records - len(lost), int(taken.sum()), familiar, taker)
        )
    return sorted(found, key=lambda old: old.kept - old.records)
