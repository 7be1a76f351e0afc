"""A finished study on disk: CSV files, SVG figures and one page."""

import base64
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from latejoin._reports.page import write_page
from latejoin._study.claims import Ruling, verdicts
from latejoin._study.design import PAGE, Study
from latejoin._study.expanders import REFERENCES
from latejoin._study.experiments import EVERY_SUBSET_UP_TO
from latejoin._study.figures import illustrations
from latejoin._study.plan import open_end
from latejoin._study.results import Results
from latejoin._study.tables import NAMES, SCALINGS, Exhibit, shown, summaries
from latejoin_core.files import PathLike, check_outputs, replacing, together
from latejoin_core.names import counted
from latejoin_core.settings import as_text, dashed
from latejoin_core.tables import write_csv


@dataclass(frozen=True)
class Report:
    verdicts: list[Ruling]
    exhibits: dict[str, list[Exhibit]]  # by experiment
    warnings: list[str]
    paths: list[Path]  # the page comes first


def write_report(study: Study, results: Results, source: PathLike) -> Report:
    """Write everything, unless that would overwrite `source`."""
    found = verdicts(results, study.experiments, study.scalings)
    exhibits = summaries(results, study.experiments)
    exhibits |= illustrations(results, study.experiments, study.scalings)
    every = [each for own in exhibits.values() for each in own]
    frames = {"claims": pd.DataFrame(found)} if found else {}
    frames |= {each.name: each.frame for each in every}
    for kind in dict.fromkeys(job.kind for job in results.runs):
        frames[f"measurements/{kind}"] = results.frame(results.jobs(kind))
    sheets = {study.folder / f"{name}.csv": frame for name, frame in frames.items()}
    drawings = {study.folder / f"{each.name}.svg": each.picture for each in every if each.picture}
    warnings = [*study.warnings, *_doubts(study, results)]
    report = Report(found, exhibits, warnings, [study.folder / PAGE, *sheets, *drawings])
    check_outputs(report.paths, [source])
    changed = [f"{dashed(name)} = {as_text(value)}" for name, value in study.overrides.items()]
    with together():
        for path, frame in sheets.items():
            write_csv(frame, path)
        for path, drawing in drawings.items():
            with replacing(path) as draft:
                draft.write_bytes(base64.b64decode(drawing.source.partition(",")[2]))
        write_page(
            study.folder / PAGE,
            "reproduce.html",
            study=study,
            report=report,
            shown=shown,
            scalings=SCALINGS,
            changed=changed,
            synthetic=study.data.synthetic,
            warnings=warnings,
        )
    return report


def _doubts(study: Study, results: Results) -> list[str]:
    doubts = []
    if len(study.seeds) == 1:
        doubts.append("One seed gives no deviation, and a verdict may turn on a single record.")
    over_subsets = results.jobs("verified") + results.jobs("sweeps")
    if over_subsets and len(study.data.late) > EVERY_SUBSET_UP_TO:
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
    jobs = [job for job in results.jobs("autonomous") if job.option == "dual"]
    return " and ".join(
        f"{missed} of {counted(len(study.seeds), 'seed')} with {SCALINGS[job.scaling]}"
        for job in jobs
        if (missed := sum(~results.runs[job]["one_to_one"]))
    )
