"""What the top of an onboarding report says: the site's distance, the verdicts, the questions."""

from dataclasses import dataclass

import numpy as np

from latejoin._reports.page import percent
from latejoin_core.files import PathLike
from latejoin_core.names import counted
from onboarding.discovery.outcome import Verdict
from onboarding.result import Onboarding
from onboarding.review.evidence import Evidence
from onboarding.review.questions import guess

ORDER = ("undecided", "new", "known")


@dataclass(frozen=True)
class SiteView:
    shifted: bool
    reading: str
    moved: str
    in_doubt: bool
    sheet: str  # the question sheet's name, if one was written
    verdicts: list[tuple[str, str, str, int]]
    questions: list[tuple[str, str, str]]

    @classmethod
    def of(cls, result: Onboarding, sheet: PathLike | None) -> "SiteView":
        evidence = result._evidence
        undecided = iter(result.undecided)
        verdicts: list[tuple[str, str, str, int]] = [
            (
                each.kind,
                f"{next(undecided).name}, perhaps {evidence.name(each.label)}"
                if each.kind == "undecided"
                else evidence.name(each.label),
                _basis(evidence, each),
                len(each.members),
            )
            for each in sorted(evidence.verdicts, key=lambda each: ORDER.index(each.kind))
        ]
        records = evidence.pool.record_names(np.array(result.questions, dtype=np.intp))
        return cls(
            evidence.distance.shifted,
            evidence.distance.reading,
            "The model was aligned with this site, and may now fit other sites less well."
            if evidence.aligned
            else "No known condition was moved.",
            result._in_doubt,
            str(sheet or ""),
            verdicts,
            [
                (record, guess(evidence, question), question.why)
                for record, question in zip(records, evidence.questions, strict=True)
            ],
        )


def _basis(evidence: Evidence, verdict: Verdict) -> str:
    labels = evidence.pool.labels
    if labels is not None and (count := np.sum(labels[evidence.rows[verdict.members]] != "")):
        return counted(int(count), "label")
    if verdict.probability is None:
        return "no label: the novelty scores"
    return f"no label: {percent(min(verdict.probability, 0.99))} likely"
