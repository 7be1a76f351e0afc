"""`latejoin evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from latejoin._cli import console, options
from latejoin_core.names import counted, quoted

if TYPE_CHECKING:
    import pandas as pd

    from latejoin_core.evaluation.scoring import Evaluation

MOST_COLUMNS, MOST_MISTAKES = 8, 15  # of a confusion matrix in a terminal; --json has it whole


def evaluate(
    bundle: options.BundlePath,
    records: Annotated[Path, typer.Argument(help="Labelled records that no step trained on.")],
    label: options.Label = "label",
    quantile: options.Quantile = None,
    as_json: options.Json = False,
) -> None:
    """Measure a bundle's accuracy, false alarms and missed faults on labelled records.

    A discovered class with no name yet is matched to the label that suits it best, one to one.

    Example: `latejoin evaluate site.bundle test.csv --label condition`
    """
    from latejoin import _evaluating
    from latejoin_core.storage.bundle import load

    loaded = load(bundle)
    result = _evaluating.evaluate(loaded, records, label, quantile=quantile)
    if as_json:
        tables = {"by_class": result.by_class, "confusion": result.confusion}
        rows = {name: table.to_dict(orient="index") for name, table in tables.items()}
        console.show_json(vars(result) | rows)
        return
    outputs = {name: name for name in loaded.classes} | {v: k for k, v in result.matched.items()}
    console.show_table(
        ("Label", "Model's class", "Records", "Accuracy", "Unfamiliar"),
        [(name, outputs.get(name), *row) for name, *row in result.by_class.itertuples()],
    )
    console.say()
    _show_confusion(result.confusion, result.matched)
    console.say()
    figures = {
        "Accuracy": result.accuracy,
        "balanced": result.balanced_accuracy,
        "old classes": result.old_accuracy,
        "new classes": result.new_accuracy,
    }
    known = [f"{name} {value:.3f}" for name, value in figures.items() if value is not None]
    console.say(f"{', '.join(known)}.", "bold")
    if loaded.healthy:
        _show_alarms(result, loaded.healthy)
    else:
        console.say("To count false alarms and missed faults, federate or onboard with --healthy.")


def _show_confusion(confusion: "pd.DataFrame", matched: dict[str, str]) -> None:
    confusion = confusion.rename(columns={"": "(too empty)"})
    if len(confusion.columns) <= MOST_COLUMNS:
        console.show_table(("Label, taken for", *confusion.columns), confusion.itertuples())
        return
    mistakes = [
        (label, said, count)
        for label, row in confusion.to_dict(orient="index").items()
        for said, count in row.items()
        if count and matched.get(str(said), said) != label
    ]
    mistakes.sort(key=lambda mistake: -mistake[2])
    console.show_table(("Commonest mistakes", "Taken for", "Records"), mistakes[:MOST_MISTAKES])


def _show_alarms(result: "Evaluation", healthy: str) -> None:
    records = result.by_class.records
    sound = int(records.get(healthy, 0))
    for title, share, total, noun in (
        ("False alarms", result.false_alarms, sound, f"{quoted(healthy)} record"),
        ("Missed faults", result.missed_faults, int(records.sum()) - sound, "faulty record"),
    ):
        if share is None:
            console.say(f"{title}: not known, since the table has no {noun}.")
        else:
            counts = f"{round(share * total):,} of {counted(total, noun)}"
            console.say(f"{title}: {counts} ({share:.1%}).", "bold")
    console.say("A record raises an alarm if it is taken for a fault or is unfamiliar.")
