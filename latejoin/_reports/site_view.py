"""What the top of an onboarding report says: what is not healthy, the verdicts, the questions."""

from dataclasses import dataclass

import numpy as np

from latejoin_core.names import counted
from onboarding.result import Onboarding
from onboarding.review.evidence import Evidence
from onboarding.review.finding import times

MOST_STRANGE = 5


@dataclass(frozen=True)
class SiteView:
    faults: list[tuple[str, str, int]]  # each kind of record that is not healthy
    strange: list[tuple[str, str]]  # the lone ones, and how strange
    in_doubt: bool
    verdicts: list[tuple[str, str, str, int]]
    questions: list[tuple[str, str, str]]

    @classmethod
    def of(cls, result: Onboarding) -> "SiteView":
        evidence = result.evidence
        records = evidence.pool.record_names(np.array(result.questions, dtype=np.intp))
        return cls(
            _faults(result),
            _strange(result),
            bool(result.undecided or evidence.doubts),
            _verdicts(evidence),
            [
                (record, question.guess, question.why)
                for record, question in zip(records, evidence.questions, strict=True)
            ],
        )


def _faults(result: Onboarding) -> list[tuple[str, str, int]]:
    """Known faults come first, then new groups, then what has no name."""
    if not (alarms := result.alarms):
        return []
    model, new = result.bundle.model, result.evidence.groups

    def standing(name: str) -> str:
        if name in result.bundle.history.unnamed:
            return "A new group, which nobody has named"
        if name in new:
            return "A new condition, named here"
        if model.confirmed[model.classes.index(name)]:
            return "A known fault, confirmed here"
        return "A fault known only from elsewhere"

    names = sorted(alarms.classes, key=new.__contains__)
    rows = [(name, standing(name), alarms.classes[name]) for name in names]
    rows.append(("Provisional", "In a group that only a label can settle", alarms.undecided))
    rows.append(("Strange", "Unlike anything known, and in no group", len(alarms.strange)))
    return [row for row in rows if row[-1]]


def _strange(result: Onboarding) -> list[tuple[str, str]]:
    if not (alarms := result.alarms):
        return []
    evidence = result.evidence
    names = evidence.pool.record_names(evidence.rows[alarms.strange[:MOST_STRANGE]])
    return list(zip(names, map(times, alarms.multiples), strict=False))


def _verdicts(evidence: Evidence) -> list[tuple[str, str, str, int]]:
    """Provisional groups, then new classes, then known ones, each with what it rests on."""
    rows = [
        ("provisional", each.group.name, "no label", len(each.members)) for each in evidence.held
    ]
    labels, known = evidence.labels, len(evidence.model.classes)
    places = np.unique(labels[labels >= 0]).tolist()
    for place in sorted(places, key=lambda place: place < known):
        told = int(np.sum(evidence.told & (labels == place)))
        earlier = place < known and evidence.before.confirmed[place]
        basis = counted(told, "label") if told else "earlier labels" if earlier else "no label"
        kind = "known" if place < known else "new"
        rows.append((kind, evidence.name(place), basis, int(np.sum(labels == place))))
    return rows
