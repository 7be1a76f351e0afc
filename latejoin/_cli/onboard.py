"""`latejoin onboard`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from latejoin._cli import console, options
from latejoin_core.files import check_outputs

if TYPE_CHECKING:
    from onboarding.discovery.groups import Group
    from onboarding.joining import Onboarding


def onboard(
    bundle: options.BundlePath,
    pool: Annotated[Path, typer.Argument(help="The late site's records.")],
    out: options.Out = Path("site.bundle"),
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a report to read in a browser.")
    ] = None,
    sheet: Annotated[
        Path | None,
        typer.Option(
            "--assignments",
            metavar="FILE.csv",
            help="Write each record's group and scores, to label in part and feed back.",
        ),
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(
            metavar="COL",
            help="Verified labels. Blank cells are left to discovery, which the others steer.",
        ),
    ] = None,
    reference: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A few labelled records of known conditions from this site, to align the model "
            "if its sensors have drifted. --label names their column (label).",
        ),
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="A feature that this site does not measure. Repeatable."),
    ] = None,
    groups: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="The number of new classes, if you know it."),
    ] = None,
    memory: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="How the network remembers old classes: dual, global, local, ewc, lwf, "
            "frozen-head or finetune. Default: the best that the bundle allows.",
        ),
    ] = None,
    classifier: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="What decides: centres or network. Default: the method's best, or the network "
            "if --memory is given.",
        ),
    ] = None,
    retain: Annotated[
        int | None,
        typer.Option(metavar="N", help="Records of each old class that may be rehearsed (3)."),
    ] = None,
    quantile: options.Quantile = None,
    seed: options.Seed = None,
    config: options.Config = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Find new conditions in a late site's table and add them to the model, offline.

    Example: `latejoin onboard base.bundle pool.csv --out site.bundle --report report.html`
    """
    from latejoin_core.storage.bundle import load
    from latejoin_core.tables import write_csv
    from onboarding.arrival import read_site
    from onboarding.joining import onboard_table
    from onboarding.review.sheet import column_name

    check_outputs([out, report, sheet], [bundle, pool, reference, config])
    flags = {
        "retain": retain,
        "quantile": quantile,
        "seed": seed,
        "memory": memory,
        "groups": groups,
        "classifier": classifier,
    }
    settings = {"seed": 0} | options.gather_settings(config, assignments, **flags)
    base = load(bundle)
    with console.progress("screening and grouping"):
        site = read_site(base, pool, label, reference, without or ())
        result = onboard_table(site.base, site.pool, site.reference, settings)
    if sheet:
        write_csv(result.assignments, sheet)
    if report:
        with console.progress("drawing the report"):
            from latejoin._reports.onboarding_page import Files, write_onboarding

            write_onboarding(result, report, Files(bundle, out, sheet))
    result.bundle.save(out)
    console.warn(result.warnings)
    if as_json:
        console.show_json(summary_of(result, out, report, sheet))
        return
    console.say(result.finding, "bold")
    for group in result.groups:
        _show_group(group)
    console.say()
    change = f"{len(result.groups)} of them new" if result.groups else "as they were"
    console.say(f"Wrote {out}: {len(result.bundle.classes)} classes, {change}.")
    if report:
        console.say(f"Wrote {report}: open it in a browser.")
    if sheet:
        label = shlex.quote(column_name("label", site.pool))
        console.say(f"Wrote {sheet}: label a few records, then onboard it with --label {label}.")


def summary_of(
    result: "Onboarding", out: Path, report: Path | None, sheet: Path | None
) -> dict[str, object]:
    return {
        "bundle": str(out.resolve()),
        "report": report and str(report.resolve()),
        "assignments": sheet and str(sheet.resolve()),
        "finding": result.finding,
        "classes": result.bundle.classes,
        "groups": [asdict(group) for group in result.groups],
        "memory": result.memory,
        "warnings": result.warnings,
    }


def _show_group(group: "Group") -> None:
    stability = "" if group.stability is None else f", stability {group.stability:.2f}"
    console.say()
    console.say(
        f"{group.name}: {group.size} records{stability}, nearest to {group.nearest}", "bold"
    )
    console.say(f"  Typical records: {', '.join(group.typical)}")
    console.say(f"  Against {group.compared_with}:")
    for contrast in group.features[:3]:
        console.say(f"    {contrast.feature} is {contrast.value:.4g}, not {contrast.usual:.4g}")
