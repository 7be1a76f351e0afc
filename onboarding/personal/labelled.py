"""A site's labelled records of known classes, and how to hold some of them out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.evaluation.scoring import in_spelling_of
from latejoin_core.names import counted, listing
from latejoin_core.predictor import Predictor
from latejoin_core.tables import Table

FOLDS = 10  # so that each fit has nearly all of a site's few records


@dataclass(frozen=True)
class Labelled:
    """Records of known classes."""

    inputs: np.ndarray  # (records, features) scaled
    labels: np.ndarray  # (records,) places among the model's classes
    recordings: np.ndarray | None = None  # (records,) where some are windows of one recording

    def take(self, rows: np.ndarray) -> "Labelled":
        recordings = None if self.recordings is None else self.recordings[rows]
        return Labelled(self.inputs[rows], self.labels[rows], recordings)


def known_records(model: Predictor, table: Table) -> tuple[Labelled, list[str]]:
    """The usable records of the model's classes, and the table's warnings."""
    if table.labels is None:
        raise InputError(f"{table.name} needs labels. Name the column that holds each class.")
    spelled = in_spelling_of(model.classes, table.labels)
    places = pd.Index(model.classes).get_indexer(spelled)
    kept, strangers = (places >= 0) & table.usable, sorted(set(spelled[places < 0]))
    if not kept.any():
        raise InputError(
            f"{table.name} has no usable record of a known class. Its labels are "
            f"{listing(sorted(set(spelled)))}, and the bundle's are {listing(model.classes)}."
        )
    warnings = list(table.warnings)
    if strangers:
        warnings.append(
            f"{table.name}: left out {counted(int((places < 0).sum()), 'record')} of "
            f"{listing(strangers)}, which the bundle has no class for. `latejoin onboard --label` "
            "adds a class, and `latejoin rename` names a discovered one."
        )
    recordings = table.recordings[kept]
    windows = recordings if len(set(recordings)) < len(recordings) else None
    return Labelled(model.inputs(table.take(kept).values), places[kept], windows), warnings


def distinct(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each record that its copies share, and the first row with each number.

    A copy is no further evidence, and must not be held out while its twin is fitted.
    """
    kinds, _ = pd.factorize(fingerprints(inputs))
    return kinds, np.flatnonzero(~pd.Series(kinds).duplicated().to_numpy())


def fingerprints(inputs: np.ndarray) -> np.ndarray:
    """(records,) a 64-bit hash of each."""
    return pd.util.hash_pandas_object(pd.DataFrame(inputs, copy=False), index=False).to_numpy()


def deal_folds(labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Deal each class's records round the folds, so that even a class of two is split."""
    shuffled = random.permutation(len(labels))
    order = shuffled[np.argsort(labels[shuffled].astype(np.uint16), kind="stable")]
    folds = np.empty(len(labels), dtype=np.intp)
    folds[order] = np.arange(len(labels)) % FOLDS
    return folds
