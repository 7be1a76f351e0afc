"""The report of one onboarding."""

from dataclasses import dataclass

import numpy as np

from latejoin._reports import pool_figures, pool_tables
from latejoin._reports.commands import Files
from latejoin._reports.figures import mark
from latejoin._reports.page import in_two, write_page
from latejoin._reports.signal_figures import signals_of
from latejoin._reports.site_view import SiteView
from latejoin._reports.trust_words import ROUND, TrustWords
from latejoin_core.evaluation.scoring import Evaluation
from latejoin_core.files import PathLike
from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.centres import Gaussians
from onboarding.discovery.outcome import UNASSIGNED
from onboarding.result import Onboarding

MOST_CARDS = 12


@dataclass(frozen=True)
class Rehearsal:
    """The demo's measurement on labelled records that no step trained on."""

    data: str
    synthetic: bool
    before: Evaluation
    after: Evaluation


def write_onboarding(
    result: Onboarding, path: PathLike, files: Files | None = None, trial: Rehearsal | None = None
) -> None:
    evidence, bundle = result.evidence, result.bundle
    model, pool = evidence.model, evidence.pool
    drawn = pool_figures.drawn_records(evidence.labels)
    flagged = evidence.novelty > model.threshold
    before = evidence.before.judge(pool.values[evidence.rows]) if evidence.aligned else None
    files, unnamed = files or Files(), set(bundle.history.unnamed)
    changed = bool(result.groups or evidence.aligned)
    finding = result.finding
    if evidence.aligned and not (result.undecided or result.alarms):  # that is no headline
        finding = finding.partition(". ")[2]
    headline, reason = in_two(finding)
    write_page(
        path,
        "onboarding.html",
        synthetic=bool(trial and trial.synthetic),
        warnings=result.warnings,
        headline=headline,
        reason=reason,
        aligned=evidence.aligned,
        trust=TrustWords.of(result),
        round=ROUND,
        site=SiteView.of(result),
        undecided=[(group, pool_figures.UNDECIDED) for group in result.undecided[:MOST_CARDS]],
        result=result,
        signals=signals_of(result, pool),
        model=model,
        has_moments=Gaussians in model.parts,
        held_out=HeldOutScores in model.parts,
        pool=pool,
        history=bundle.history,
        trial=trial,
        usable=len(evidence.labels),
        labelled=0 if pool.labels is None else int((pool.labels[pool.usable] != "").sum()),
        flagged=int(flagged.sum()),
        flagged_before=before and int(np.sum(before.novelty > evidence.before.threshold)),
        flagged_outside=int((flagged & (evidence.labels < len(model.classes))).sum()),
        loose=int((evidence.labels == UNASSIGNED).sum()),
        drawn=len(drawn),
        novelty=pool_figures.novelty_picture(evidence, drawn),
        map=pool_figures.map_picture(evidence, drawn),
        cards=[(group, mark(place)) for place, group in enumerate(result.groups[:MOST_CARDS])],
        reasons=pool_tables.reasons(evidence, [*result.undecided, *result.groups]),
        old=pool_tables.old_classes(evidence, bundle.model) if changed else [],
        rehearsed=bundle.history.changes[-1].rehearsed if result.groups else 0,
        disclosed=bundle.model.disclosure(),
        commands=files.following(group.name for group in result.groups if group.name in unnamed),
    )
