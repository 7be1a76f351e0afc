"""A finished study on disk: CSV files, SVG figures and one page."""

import base64
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from latejoin._reports.page import write_page
from latejoin._study.claims import Verdict, verdicts
from latejoin._study.design import PAGE, Study
from latejoin._study.expanders import REFERENCES
from latejoin._study.experiments import EVERY_SUBSET_UP_TO
from latejoin._study.figures import Illustration, illustrations
from latejoin._study.plan import open_end
from latejoin._study.results import Job, Results
from latejoin._study.tables import NAMES, SCALINGS, Summary, shown, summaries
from latejoin_core.files import PathLike, check_outputs, replacing, together
from latejoin_core.names import counted
from latejoin_core.settings import as_text, dashed
from latejoin_core.tables import write_csv


@dataclass(frozen=True)
class Report:
    verdicts: list[Verdict]
    tables: dict[str, list[Summary]]  # by experiment
    figures: dict[str, list[Illustration]]
    measurements: dict[str, pd.DataFrame]  # every row of each kind of job
    warnings: list[str]

    @property
    def claims(self) -> pd.DataFrame:
        rows = [
            (found.claim.statement, found.scaling, found.word, found.evidence, found.claim.rule)
            for found in self.verdicts
        ]
        return pd.DataFrame(rows, columns=["claim", "scaling", "verdict", "evidence", "rule"])


def compile_report(study: Study, results: Results) -> Report:
    chosen = (results, study.experiments, study.scalings)
    kinds = dict.fromkeys(job.kind for job, _ in results.rows)
    return Report(
        verdicts(*chosen),
        summaries(results, study.experiments),
        illustrations(*chosen),
        {kind: results.frame(results.jobs(kind)) for kind in kinds},
        [*study.warnings, *_doubts(study, results)],
    )


def write_report(study: Study, report: Report, source: PathLike) -> list[Path]:
    """Write everything, unless that would overwrite `source`. The page is listed first."""
    figures = [figure for own in report.figures.values() for figure in own]
    frames = {"claims": report.claims} if report.verdicts else {}
    frames |= {table.name: table.frame for own in report.tables.values() for table in own}
    frames |= {figure.name: figure.frame for figure in figures}
    frames |= {f"measurements/{kind}": frame for kind, frame in report.measurements.items()}
    sheets = {study.folder / f"{name}.csv": frame for name, frame in frames.items()}
    drawings = {study.folder / f"{figure.name}.svg": figure.picture for figure in figures}
    paths = [study.folder / PAGE, *sheets, *drawings]
    check_outputs(paths, [source])
    with together():
        for path, frame in sheets.items():
            write_csv(frame, path)
        for path, drawing in drawings.items():
            with replacing(path) as draft:
                draft.write_bytes(base64.b64decode(drawing.source.partition(",")[2]))
        write_page(
            paths[0],
            "reproduce.html",
            study=study,
            report=report,
            shown=shown,
            scalings=SCALINGS,
            changed=[
                f"{dashed(name)} = {as_text(value)}" for name, value in study.overrides.items()
            ],
            synthetic=study.data.synthetic,
            warnings=report.warnings,
        )
    return paths


def _doubts(study: Study, results: Results) -> list[str]:
    doubts = []
    if len(study.seeds) == 1:
        doubts.append("One seed gives no deviation, and a verdict may turn on a single record.")
    if len(study.data.late) > EVERY_SUBSET_UP_TO and results.jobs("verified") + results.jobs(
        "sweeps"
    ):
        doubts.append(
            "The late classes have too many subsets to try, so a sample of them was used."
        )
    if unmatched := _unmatched_seeds(study, results):
        doubts.append(
            f"DBSCAN's groups do not pair off with the late classes on {unmatched}: see table A2."
        )
    for scaling in study.scalings:
        for name in REFERENCES if "sweeps" in study.experiments else ():
            if end := open_end(results, results.sweep(scaling, name)):
                doubts.append(
                    f"With {SCALINGS[scaling]}, {NAMES[name]} had not peaked at weight "
                    f"{end.weight:g}, where its sweep stops."
                )
    return doubts


def _unmatched_seeds(study: Study, results: Results) -> str:
    missed = {
        scaling: int((results.by_seed(Job("autonomous", scaling, "dual"))["one_to_one"] == 0).sum())
        for scaling in study.scalings
        if "autonomous" in study.experiments
    }
    return " and ".join(
        f"{count} of {counted(len(study.seeds), 'seed')} with {SCALINGS[scaling]}"
        for scaling, count in missed.items()
        if count
    )
