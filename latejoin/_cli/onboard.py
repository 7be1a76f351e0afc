"""`latejoin onboard`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from latejoin._cli import console, options
from latejoin._cli.options import option
from latejoin._cli.table_flags import given_table_flags
from latejoin._reports.commands import Files
from latejoin._reports.trust_words import ROUND, TrustWords
from latejoin_core.activity import doing
from latejoin_core.files import check_outputs, together
from latejoin_core.names import command_line, counted

if TYPE_CHECKING:
    from onboarding.discovery.groups import Group
    from onboarding.result import Onboarding

LABELS, FURTHER = "Other ways to give labels", "Further choices"
FEATURES_SHOWN, STRANGE_SHOWN = 3, 5


Questions = Annotated[
    Path | None, option("FILE", "Write the records most worth a label, as CSV or xlsx.")
]
Answers = Annotated[
    list[Path] | None, option("FILE", "A question sheet with answers filled in. Repeatable.")
]
Sheet = Annotated[
    Path | None,
    option(
        "FILE",
        "Write each record's group and scores, to label any of them.",
        LABELS,
        "--assignments",
    ),
]
Share = Annotated[
    Path | None, option("FILE", "Also write a bundle with only what is fit to pass on.")
]
Label = Annotated[
    str | None,
    option("COL", "A column of labels that the pool already has. Cells may be blank.", LABELS),
]
Reference = Annotated[
    Path | None,
    option(
        "FILE",
        "Further labelled records of known conditions from this site. --label names their "
        "column (label).",
        LABELS,
    ),
]
Without = Annotated[
    list[str] | None,
    option("COL", "A feature that this site does not measure. Repeatable."),
]
Groups = Annotated[int | None, option("N", "The number of new classes, if you know it.", FURTHER)]
Memory = Annotated[
    str | None,
    option(
        "NAME",
        "How the network remembers old classes: dual, global, local, ewc, lwf, frozen-head or "
        "finetune. Default: the best that the bundle allows.",
        FURTHER,
    ),
]
Classifier = Annotated[
    str | None,
    option(
        "NAME",
        "What decides: centres or network. Default: the method's best, or the network if "
        "--memory is given.",
        FURTHER,
    ),
]
Retain = Annotated[
    int | None, option("N", "Records of each old class that may be rehearsed (3).", FURTHER)
]


def onboard(
    bundle: options.BundlePath,
    pool: Annotated[Path, typer.Argument(help="The late site's records.")],
    out: options.Out = Path("site.bundle"),
    report: options.Report = None,
    questions: Questions = None,
    answers: Answers = None,
    share: Share = None,
    healthy: options.Healthy = None,
    without: Without = None,
    by: options.By = None,
    running: options.Running = None,
    label: Label = None,
    reference: Reference = None,
    sheet: Sheet = None,
    groups: Groups = None,
    memory: Memory = None,
    classifier: Classifier = None,
    retain: Retain = None,
    quantile: options.Quantile = None,
    seed: options.Seed = None,
    config: options.Config = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Find new conditions in a late site's table and add them to the model, offline.

    Answer five of the questions, and run the command that it prints, until it says "enough".

    Example: `latejoin onboard base.bundle pool.csv --questions questions.csv --report report.html`
    """
    from latejoin_core.storage.bundle import load
    from latejoin_core.tables import write_csv
    from onboarding.arrival import read_site
    from onboarding.merging.sharing import shared
    from onboarding.review.questions import question_sheet, refuse_to_lose_answers

    flags: dict[str, object] = {
        "groups": groups,
        "memory": memory,
        "classifier": classifier,
        "retain": retain,
    }
    flags |= {"quantile": quantile, "seed": seed, "healthy": healthy}
    others = {"label": label, "reference": reference, "without": without, "config": config}
    others |= {"by": by, "running": running}
    repeated = options.as_words(flags | others | {"set": assignments} | given_table_flags())
    files = Files(
        bundle, pool, out, report, sheet, questions, tuple(answers or ()), share, repeated
    )
    check_outputs(files.outputs, [*files.inputs, reference, config])
    settings = {"seed": 0} | options.gather_settings(config, assignments, **flags)
    site = read_site(
        load(bundle), pool, label, reference, without or (), files.answers, by, running
    )
    if questions:
        refuse_to_lose_answers(questions, site.answers, site.as_read)
    result = site.onboard(settings)
    warnings = list(result.warnings)
    with together():
        if share:
            passed_on, cautions = shared(result.bundle)
            passed_on.save(share)
            warnings += cautions
        if sheet:
            write_csv(result.assignments, sheet)
        if questions:
            write_csv(question_sheet(site.as_read, result.evidence, site.answers), questions)
        if report:
            doing("drawing the report")
            from latejoin._reports.onboarding_page import write_onboarding

            write_onboarding(result, report, files)
        result.bundle.save(out)
    console.warn(warnings)
    if as_json:
        console.show_json(summary_of(result, files) | {"warnings": warnings})
    else:
        _show(result, files)


def summary_of(result: "Onboarding", files: Files) -> dict[str, object]:
    from onboarding.review.doubts import site_distance

    evidence = result.evidence
    paths = {"bundle": files.out, "report": files.report, "assignments": files.sheet}
    paths |= {"question_sheet": files.questions, "share": files.share}
    return {
        "finding": result.finding,
        "not_healthy": _not_healthy(result),
        **{name: path and str(path.resolve()) for name, path in paths.items()},
        "classes": result.bundle.classes,
        "groups": [asdict(group) for group in result.groups],
        "undecided": [asdict(group) for group in result.undecided],
        "questions": result.questions,
        "site": asdict(site_distance(evidence)) | {"aligned": evidence.aligned},
        "memory": result.memory,
        **trust_of(result),
        "warnings": result.warnings,
    }


def trust_of(result: "Onboarding") -> dict[str, object]:
    agreement = result.trust.agreement
    return {
        "answers": result.trust.answers,
        "guesses": agreement.guesses,
        "right": agreement.right,
        "accuracy": TrustWords.of(result).interval,
        "enough": result.enough,
    }


def _not_healthy(result: "Onboarding") -> dict[str, object] | None:
    if not (alarms := result.alarms):
        return None
    return {
        "records": alarms.total,
        "classes": alarms.classes,
        "undecided": alarms.undecided,
        "strange": result.evidence.rows[alarms.strange].tolist(),  # positions, as `questions` are
    }


def _show(result: "Onboarding", files: Files) -> None:
    from onboarding.review.sheet import column_name

    evidence, trust = result.evidence, TrustWords.of(result)
    console.say(result.finding, "bold")
    if result.alarms and len(strange := result.alarms.strange[:STRANGE_SHOWN]):
        names = evidence.pool.record_names(evidence.rows[strange])
        console.say(f"Least like anything known: {', '.join(names)}")
    for group in result.undecided:
        _show_group(group, " (provisional)")
    for group in result.groups:
        _show_group(group)
    console.say()
    for sentence in filter(None, (trust.agreement, trust.estimate)):
        console.say(sentence)
    if trust.verdict:
        console.say(trust.verdict, "bold")
    console.say()
    change = f"{len(result.groups)} of them new" if result.groups else "none of them new"
    console.say(f"Wrote {files.out}: {counted(len(result.bundle.classes), 'class')}, {change}.")
    if files.share:
        console.say(f"Wrote {files.share}, to pass on. `latejoin inspect` shows what it discloses.")
    if files.report:
        console.say(f"Wrote {files.report}: open it in a browser.")
    if files.sheet:
        label = command_line(["--label", column_name("label", evidence.pool)])
        console.say(f"Wrote {files.sheet}: label a few records, then onboard it with {label}.")
    if files.questions and (result.enough or not result.questions):
        console.say(f"Wrote {files.questions}, which keeps the answers so far.")
    elif files.questions:
        asked = counted(len(result.questions), "question")
        console.say(f"Wrote {files.questions}: {asked}. Answer the first {ROUND}, then run")
        console.say(f"  {files.answering()}")
    elif result.questions and not result.enough:
        console.say(f"To check the guesses, get a question sheet and answer its first {ROUND}:")
        console.say(f"  {files.asking()}")


def _show_group(group: "Group", standing: str = "") -> None:
    from latejoin._reports.page import apart_from

    stability = "" if group.stability is None else f", stability {group.stability:.2f}"
    console.say()
    console.say(
        f"{group.name}{standing}: {counted(group.size, 'record')}{stability}, "
        f"nearest to {group.nearest}",
        "bold",
    )
    console.say(f"  Typical records: {', '.join(group.typical)}")
    console.say(f"  Against {group.compared_with}:")
    for contrast in group.features[:FEATURES_SHOWN]:
        here, usual = contrast.value, contrast.usual
        told = f"{apart_from(here, usual)}, not {apart_from(usual, here)}"
        console.say(f"    {contrast.feature} is {told}")
