"""`latejoin audit`."""

from dataclasses import astuple, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from latejoin._cli import console, options
from latejoin_core.activity import doing
from latejoin_core.errors import InputError
from latejoin_core.files import check_outputs, together

if TYPE_CHECKING:
    from onboarding.audit.result import Audit

ROWS_SHOWN = 8
FLIPS_IN_JSON = 1000


def audit(
    before: Annotated[Path, typer.Argument(help="The earlier bundle.")],
    after: Annotated[Path, typer.Argument(help="A bundle made from it, or from its ancestor.")],
    table: Annotated[Path, typer.Argument(help="Records that neither was fitted to.")],
    label: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The true classes. Default: `label`, if it is there."),
    ] = None,
    max_harm: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="Exit with status 1 if a larger share of any support group went from correct "
            "to incorrect.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV file of every changed decision.")
    ] = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Show which decisions changed between two related bundles, and which classes paid.

    Example: `latejoin audit base.bundle personal.bundle test.csv --report audit.html`
    """
    from latejoin import _personalizing
    from latejoin_core.tables import write_csv
    from onboarding.personal.flips import check_share

    check_outputs([out, report], [before, after, table])
    most = None if max_harm is None else check_share(max_harm)
    result = _personalizing.audit(before, after, table, label or "label")
    if result.harmed is None and (label or most is not None):
        needs = "--label names it" if label else "--max-harm needs the true classes"
        raise InputError(
            f"{result.table} has no column 'label', and {needs}. Name their column with --label."
        )
    failures, doubts = ([], []) if most is None else _gate(result, most)
    with together():
        if out:
            write_csv(result.flips, out)
        if report:
            doing("drawing the report")
            from latejoin._reports.audit_page import write_audit

            write_audit(replace(result, warnings=[*failures, *result.warnings, *doubts]), report)
    console.warn([*result.warnings, *doubts])
    if as_json:
        gate = {"max_harm": most, "passed": None if most is None else not failures}
        console.show_json(_summary(result) | gate | {"warnings": [*result.warnings, *doubts]})
    else:
        _show(result)
        console.say()
        if out or result.changed:
            console.say(f"Wrote {out}." if out else "--out FILE lists every changed decision.")
        if report:
            console.say(f"Wrote {report}: open it in a browser.")
    for failure in failures:
        console.fail(failure)
    if failures:
        raise typer.Exit(1)


def _gate(result: "Audit", most: float) -> tuple[list[str], list[str]]:
    """What exceeds the limit, and what meets it on too few records to be sure."""
    failures, doubts, limit = [], [], f"{100 * most:.3g}%"
    for group in result.groups:
        if group.harm is None or group.harm_bound is None:
            continue
        kind = "classes of unknown support" if group.name == "unknown" else f"{group.name} classes"
        count = f"{group.harmed:,} of {group.records:,} records of {kind}"
        if group.harm > most:
            failures.append(f"{count} were harmed: {group.harm:.1%}, over the limit of {limit}.")
        elif group.harm_bound > most:
            doubts.append(
                f"{count} were harmed. That meets the limit of {limit}, but on other records the "
                f"share could be {group.harm_bound:.1%}."
            )
    return failures, doubts


def _summary(result: "Audit") -> dict[str, object]:
    return vars(result) | {
        "before": result.before.digest,
        "after": result.after.digest,
        "by_class": console.plain(result.by_class, "index"),
        "transfers": console.plain(result.transfers),
        "flips": console.plain(result.flips.head(FLIPS_IN_JSON)),
    }


def _show(result: "Audit") -> None:
    console.say(result.finding, "bold")
    if (before := result.accuracy_before) and (after := result.accuracy_after):
        console.say(
            f"Local accuracy {before.local:.3f} → {after.local:.3f}, "
            f"class-balanced {before.balanced:.3f} → {after.balanced:.3f}."
        )
    if result.certified is not None:
        console.say(
            f"Certified unchanged: {result.certified:,} of {result.records:,} records lie so far "
            "inside their class that these moves of the centres cannot change them."
        )
    for name, label in result.matched.items():
        console.say(f"{name} is counted as {label}.")
    if result.changed or result.harmed is not None:
        _show_groups(result)
    if result.changed:
        _show_changes(result)
    if result.sweep:
        _show_sweep(result)


def _show_groups(result: "Audit") -> None:
    header = ["Support", "Classes", "Records", "Changed"]
    if result.harmed is not None:
        header += ["Harmed", "Helped", "Harm", "At most (95%)"]
    rows = [(one.name, len(one.classes), *astuple(one)[2 : len(header)]) for one in result.groups]
    console.say()
    console.show_table(header, rows)
    console.say("A class's support is the number of this site's records that it was learned from.")


def _show_changes(result: "Audit") -> None:
    transfers = result.transfers
    _heading("Which class took records from which", len(transfers))
    header = ("From", "To", "Records", "Harmed", "Helped")[: transfers.shape[1]]
    console.show_table(header, transfers.head(ROWS_SHOWN).itertuples(index=False))

    flips, title = result.flips, "Changed decisions"
    if result.harmed:
        flips, title = flips[flips.outcome == "harmed"], "Harmed records"
    _heading(f"{title}, widest margin first", len(flips))
    console.show_table(
        ("Row", "From", "To", "Margin"),
        [
            (flip.row, flip.before, flip.after, flip.margin)
            for flip in flips.nlargest(ROWS_SHOWN, "margin").itertuples()
        ],
    )
    console.say("The margin is the earlier decision's lead over the next class, in log-odds.")


def _show_sweep(result: "Audit") -> None:
    labelled = result.harmed is not None
    _heading("The same personalization at other strengths" + " (+helped −harmed)" * labelled)
    rows = []
    for point in result.sweep:
        strength = f"{point.strength:g}" + " (this)" * point.chosen
        if point.accuracy:
            exchange = [f"+{group.helped} −{group.harmed}" for group in point.groups]
            rows.append((strength, *exchange, point.accuracy.local, point.accuracy.balanced))
        else:
            rows.append((strength, *(group.changed for group in point.groups)))
    names = [group.name.capitalize() for group in result.groups]
    console.show_table(("Strength", *names, *(("Local", "Balanced") if labelled else ())), rows)


def _heading(title: str, rows: int = 0) -> None:
    console.say()
    console.say(f"{title} ({ROWS_SHOWN} of {rows:,})" if rows > ROWS_SHOWN else title, "bold")
