"""`latejoin reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from latejoin._cli import console, options

MOST_WORKERS = 8  # by default: each holds its own copy of torch
COLUMNS_SHOWN = 5  # of each experiment's first table, so that it fits a terminal


def reproduce(
    data: options.Data = "welds",
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where results are written, and resumed from.")
    ] = Path("latejoin-study"),
    label: options.Label = "label",
    late: options.Late = "",
    ignore: options.Ignore = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="Experiments to run: verified (table 2a), autonomous (2b, A2), screening (A1), "
            "sweeps (figure A1), budget (figure A2), scaling, stages. Default: all.",
        ),
    ] = None,
    seeds: Annotated[str, typer.Option(metavar="N,N", help="Default: 7,11,42,123,314.")] = "",
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Processes. Default: a core each, up to 8."),
    ] = None,
    config: options.Config = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Run the paper's experiments on any labelled table, and check its claims there.

    Writes CSV files, figures and one page. If it is interrupted, run it again to resume.

    Example: `latejoin reproduce --data digits --only verified,screening`
    """
    from joblib import cpu_count

    from latejoin._study.design import design_study
    from latejoin_core.evaluation.datasets import open_dataset
    from latejoin_core.settings import split_list

    study = design_study(
        open_dataset(data, label, split_list(late), ignore or ()),
        out,
        ignore=ignore or (),
        seeds=split_list(seeds),
        only=split_list(",".join(only or ())),
        settings=options.gather_settings(config, assignments),
    )

    from latejoin._study.report import write_report
    from latejoin._study.runner import run_study
    from latejoin._study.tables import SCALINGS, shown

    console.note(f"Data: {study.data.title}. Late classes: {', '.join(study.data.late)}.")
    with console.progress("dealing the records") as listener:
        results = run_study(study, workers or min(cpu_count(), MOST_WORKERS), listener)
        report = write_report(study, results, data)
    page, *files = report.paths
    console.warn(report.warnings)
    if as_json:
        console.show_json(
            {
                "data": study.data.title,
                "synthetic": study.data.synthetic,
                "late": study.data.late,
                "seeds": study.seeds,
                "experiments": study.experiments,
                "claims": [verdict._asdict() for verdict in report.verdicts],
                "page": str(page.resolve()),
                "files": [str(path.resolve()) for path in files],
                "warnings": report.warnings,
            }
        )
        return
    for first in (own[0] for own in report.exhibits.values() if not own[0].picture):
        text = shown(first.frame).iloc[:, :COLUMNS_SHOWN]
        console.say(first.title, "bold")
        console.show_table(text.columns.tolist(), text.to_numpy().tolist())
        console.say()
    for verdict in report.verdicts:
        where = SCALINGS[verdict.scaling]
        console.say(f"{verdict.claim}: {verdict.verdict} with {where}.", "bold")
        console.say(f"  {verdict.evidence}")
    if study.data.synthetic:
        console.say("These records are synthetic: the figures say nothing about real data.")
    console.say(f"Wrote {page}, with every table and figure beside it.")
