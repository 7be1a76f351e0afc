"""`latejoin evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from latejoin._cli import console, options


def evaluate(
    bundle: options.BundlePath,
    records: Annotated[Path, typer.Argument(help="Labelled records that no step trained on.")],
    label: options.Label = "label",
    quantile: options.Quantile = None,
    as_json: options.Json = False,
) -> None:
    """Measure a bundle's accuracy on labelled records.

    A discovered class with no name yet is matched to the label that suits it best, one to one.

    Example: `latejoin evaluate site.bundle test.csv --label condition`
    """
    from dataclasses import replace

    from latejoin_core.evaluation import scoring
    from latejoin_core.storage.bundle import load
    from latejoin_core.tables import read_table

    loaded = load(bundle)
    table = read_table(records, label=label, features=loaded.features)
    console.warn(table.warnings)
    model = loaded.model.with_settings(quantile=quantile)
    result = scoring.evaluate(replace(loaded, model=model), table)
    if as_json:
        console.show_json(vars(result) | {"by_class": result.by_class.to_dict(orient="index")})
        return
    outputs = {name: name for name in loaded.classes} | {v: k for k, v in result.matched.items()}
    console.show_table(
        ("Label", "Model's class", "Records", "Accuracy", "Unfamiliar"),
        [(name, outputs.get(name), *row) for name, *row in result.by_class.itertuples()],
    )
    figures = {
        "Accuracy": result.accuracy,
        "balanced": result.balanced_accuracy,
        "old classes": result.old_accuracy,
        "new classes": result.new_accuracy,
    }
    known = [f"{name} {value:.3f}" for name, value in figures.items() if value is not None]
    console.say(f"{', '.join(known)}.", "bold")
