"""The report of one onboarding."""

import shlex
from dataclasses import dataclass

from latejoin._reports import pool_figures, pool_tables
from latejoin._reports.figures import mark
from latejoin._reports.page import in_two, write_page
from latejoin_core.evaluation.scoring import Evaluation
from latejoin_core.files import PathLike
from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.centres import Gaussians
from onboarding.discovery.outcome import UNASSIGNED
from onboarding.joining import Onboarding
from onboarding.review.sheet import column_name

MOST_CARDS = 12


@dataclass(frozen=True)
class Files:
    """What the commands on the page call the files."""

    base: PathLike = "base.bundle"
    out: PathLike = "site.bundle"
    sheet: PathLike | None = None


@dataclass(frozen=True)
class Trial:
    """The demo's measurement on labelled records that no step trained on."""

    data: str
    synthetic: bool
    before: Evaluation
    after: Evaluation


def write_onboarding(
    result: Onboarding, path: PathLike, files: Files | None = None, trial: Trial | None = None
) -> None:
    evidence, bundle = result._evidence, result.bundle
    model, pool = evidence.model, evidence.pool
    drawn = pool_figures.drawn_records(evidence.labels)
    flagged = evidence.novelty > model.threshold
    aligned, _, finding = result.finding.rpartition(" reference records. ")
    headline, reason = in_two(finding)
    write_page(
        path,
        "onboarding.html",
        synthetic=bool(trial and trial.synthetic),
        warnings=result.warnings,
        headline=headline,
        reason=reason,
        aligned=aligned and f"{aligned} reference records.",
        result=result,
        model=model,
        has_moments=Gaussians in model.parts,
        held_out=HeldOutScores in model.parts,
        pool=pool,
        history=bundle.history,
        trial=trial,
        usable=len(evidence.labels),
        labelled=0 if pool.labels is None else int((pool.labels[pool.usable] != "").sum()),
        flagged=int(flagged.sum()),
        flagged_outside=int((flagged & (evidence.labels < len(model.classes))).sum()),
        loose=int((evidence.labels == UNASSIGNED).sum()),
        drawn=len(drawn),
        novelty=pool_figures.novelty_picture(evidence, drawn),
        map=pool_figures.map_picture(evidence, drawn),
        cards=[(group, mark(place)) for place, group in enumerate(result.groups[:MOST_CARDS])],
        reasons=pool_tables.reasons(evidence),
        old=pool_tables.old_classes(evidence, bundle.model) if result.groups else [],
        rehearsed=bundle.history.changes[-1].details.get("rehearsed", 0) if result.groups else 0,
        disclosed=bundle.model.disclosure(),
        commands=_commands(result, files or Files()),
    )


def _commands(result: Onboarding, files: Files) -> dict[str, str]:
    sheet, label = files.sheet or "review.csv", column_name("label", result._evidence.pool)
    unnamed = [group.name for group in result.groups if group.name in result.bundle.history.unnamed]
    commands = {
        "feed": ["onboard", files.base, sheet, "--label", label, "--out", files.out],
        "evaluate": ["evaluate", files.out, "test.csv", "--label", "label"],
    }
    if unnamed:
        commands["rename"] = ["rename", files.out, f"{unnamed[0]}=NAME", "--out", "named.bundle"]
    return {name: shlex.join(map(str, ["latejoin", *words])) for name, words in commands.items()}
