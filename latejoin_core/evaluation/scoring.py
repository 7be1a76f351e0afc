"""Accuracy on labelled records, including classes that were discovered and so have no name."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from latejoin_core.errors import warn
from latejoin_core.names import label_key, twin_warnings
from latejoin_core.storage.bundle import Bundle, predictions
from latejoin_core.tables import Table


@dataclass(frozen=True)
class Evaluation:
    """Accuracies are None where the table has no such records."""

    accuracy: float
    balanced_accuracy: float
    old_accuracy: float | None  # on the classes that the federation trained
    new_accuracy: float | None  # on every other class in the table
    matched: dict[str, str]  # discovered class → the label that it was counted as
    by_class: pd.DataFrame  # records, accuracy, unfamiliar; indexed by true label
    # A record passes if it is called healthy and is familiar. None without a healthy class.
    false_alarms: float | None  # the share of healthy records that do not pass
    missed_faults: float | None  # the share of the others that do
    confusion: pd.DataFrame  # records, by true label and predicted class; "" if too empty to judge


def match_outputs(
    predicted: np.ndarray, truth: np.ndarray, outputs: Collection[str], labels: Collection[str]
) -> dict[str, str]:
    """The one-to-one naming of `outputs` with `labels` that gets the most records right."""
    from scipy.optimize import linear_sum_assignment

    chosen = pd.Series(predicted).isin(outputs) & pd.Series(truth).isin(labels)
    if not chosen.any():
        return {}
    counts = pd.crosstab(predicted[chosen], truth[chosen])
    pairs = zip(*linear_sum_assignment(counts.to_numpy(), maximize=True), strict=True)
    return {counts.index[row]: counts.columns[col] for row, col in pairs if counts.iat[row, col]}


def in_spelling_of(classes: Collection[str], labels: np.ndarray) -> np.ndarray:
    """The labels, each spelled as the class that it matches, if any does."""
    spelling = {label_key(name): name for name in classes}
    codes, distinct = pd.factorize(labels)
    # Twins among the classes alone were reported when the model was made.
    warn(
        text for text in twin_warnings([*classes, *distinct]) if text not in twin_warnings(classes)
    )
    return np.array([spelling.get(label_key(name), name) for name in distinct], dtype=object)[codes]


def evaluate(bundle: Bundle, table: Table) -> Evaluation:
    """Score a labelled table. Discovered classes are matched one to one with unknown labels."""
    assert table.labels is not None
    truth = in_spelling_of(bundle.classes, table.labels)
    judged = predictions(bundle.model, table)
    predicted = judged.prediction.to_numpy(dtype=object)
    present, unnamed = set(truth), set(bundle.history.unnamed)
    matched = match_outputs(predicted, truth, unnamed - present, present - set(bundle.classes))
    correct = pd.Series(predicted).replace(matched).to_numpy(dtype=object) == truth
    federated = [name for name in bundle.classes if name not in bundle.history.added]
    old = pd.Series(truth).isin(federated).to_numpy()
    outcomes = pd.DataFrame({"accuracy": correct, "unfamiliar": judged.unfamiliar.to_numpy()})
    by_class = outcomes.groupby(truth).mean()
    by_class.insert(0, "records", outcomes.groupby(truth).size())
    passed = (predicted == bundle.healthy) & ~judged.unfamiliar.to_numpy()
    healthy = truth == bundle.healthy
    confusion = pd.crosstab(truth, predicted).rename_axis(index=None, columns=None)
    said = sorted({*bundle.classes, *predicted}, key=lambda name: matched.get(name, name))
    return Evaluation(
        accuracy=float(correct.mean()),
        balanced_accuracy=float(by_class.accuracy.mean()),
        old_accuracy=_share(correct[old]),
        new_accuracy=_share(correct[~old]),
        matched=matched,
        by_class=by_class,
        false_alarms=_share(~passed[healthy]),
        missed_faults=_share(passed[~healthy]) if bundle.healthy else None,
        confusion=confusion.reindex(columns=said, fill_value=0),
    )


def _share(outcomes: np.ndarray) -> float | None:
    return float(outcomes.mean()) if len(outcomes) else None
