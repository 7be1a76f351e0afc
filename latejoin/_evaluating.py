"""`latejoin.evaluate`."""

from dataclasses import replace

from latejoin_core.errors import warn
from latejoin_core.evaluation import scoring
from latejoin_core.files import PathLike
from latejoin_core.storage.bundle import Bundle, as_bundle
from latejoin_core.tables import TableSource, read_table


def evaluate(
    bundle: Bundle | PathLike,
    table: TableSource,
    label: str = "label",
    *,
    quantile: float | None = None,
) -> scoring.Evaluation:
    """Measure a bundle's accuracy, false alarms and missed faults on labelled records.

    Args:
        bundle: A bundle, or its path.
        table: Labelled records that no step trained on.
        label: The column that holds each record's class.
        quantile: The share of familiar records meant to pass the screen.

    Returns:
        `accuracy`, `balanced_accuracy`, `old_accuracy`, `new_accuracy`, `false_alarms` and
        `missed_faults`, each None if the table cannot show it. `by_class` and `confusion` are
        DataFrames. `matched` gives the label that each unnamed class was counted as.
    """
    bundle = as_bundle(bundle)
    model = bundle.model.with_settings(quantile=quantile)
    records = read_table(table, label=label, features=model.features, preparation=model.preparation)
    warn(records.warnings)
    return scoring.evaluate(replace(bundle, model=model), records)
