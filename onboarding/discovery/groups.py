"""Describing a group so that an engineer can tell what it is."""

from dataclasses import dataclass

import numpy as np

from latejoin_core.predictor import Predictor
from latejoin_core.tables import Table

FEATURES_SHOWN, RECORDS_SHOWN = 5, 5


@dataclass(frozen=True)
class Contrast:
    """One feature that sets a group apart, in its own units."""

    feature: str
    value: float  # the group's median
    usual: float  # the same for what the group is compared with
    deviations: float  # the difference, signed, in deviations of that feature


@dataclass(frozen=True)
class Group:
    """Records of the pool that opened a class or were left undecided, and what is known of them."""

    name: str
    size: int
    stability: float | None  # overlap with itself under resampling, 0 to 1; None if not tried
    nearest: str  # the known class that it most resembles
    compared_with: str  # what `usual` in each contrast describes
    features: tuple[Contrast, ...]  # the most telling first
    typical: tuple[str, ...]  # records by identifier or row, the most typical first


def describe_group(
    model: Predictor,
    table: Table,
    inputs: np.ndarray,
    labels: np.ndarray,
    members: np.ndarray,
    name: str,
    stability: float | None,
) -> Group:
    """`model` is the one from before the expansion, and `members` are positions in `table`."""
    own = inputs[members]
    centre = np.median(own, axis=0)
    shown = typical_records(inputs, members)
    nearest = int(model.class_scores(inputs[shown]).mean(axis=0).argmin())
    others = inputs[labels == nearest]
    if len(others) >= 3:
        compared_with = f"this pool's {model.classes[nearest]} records"
        usual, spread = np.median(others, axis=0), (own.var(axis=0) + others.var(axis=0)) / 2
    else:
        compared_with = "the mean of all known classes"
        usual, spread = np.zeros_like(centre), (own.var(axis=0) + 1) / 2
    deviations = (centre - usual) / np.sqrt(spread + 1e-4)
    values, usual_values = model.scaler.restore(centre), model.scaler.restore(usual)
    contrasts = tuple(
        Contrast(
            model.features[at], float(values[at]), float(usual_values[at]), float(deviations[at])
        )
        for at in np.argsort(-np.abs(deviations), kind="stable")[:FEATURES_SHOWN]
    )
    typical = tuple(table.record_names(shown))
    return Group(
        name, len(members), stability, model.classes[nearest], compared_with, contrasts, typical
    )


def typical_records(inputs: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Positions of the records nearest to their group's median, the nearest first."""
    own = inputs[members]
    distances = np.square(own - np.median(own, axis=0)).sum(axis=1)
    return members[np.argsort(distances, kind="stable")[:RECORDS_SHOWN]]
