"""What screening and grouping, or an engineer's labels, say about each record of a pool."""

from dataclasses import dataclass

import numpy as np

from latejoin_core.evaluation.scoring import in_spelling_of
from latejoin_core.names import label_key
from latejoin_core.predictor import Predictor

UNASSIGNED = -1


@dataclass(frozen=True)
class Discovery:
    """`labels` number the model's classes first and the groups after them."""

    labels: np.ndarray  # (records,) a class, a group or UNASSIGNED
    names: tuple[str | None, ...]  # of each group; None until somebody names it
    stability: tuple[float | None, ...]  # of each group, from 0 to 1; None if it was given
    reason: str = ""  # why there is no group, if there is none
    warnings: tuple[str, ...] = ()


def from_labels(model: Predictor, labels: np.ndarray) -> Discovery:
    """Verified labels in place of discovery: each unknown label is a group."""
    spelled = in_spelling_of(model.classes, labels)
    names = tuple(sorted(set(spelled) - {*model.classes, ""}, key=label_key))
    places = {name: place for place, name in enumerate((*model.classes, *names))}
    numbered = np.array([places.get(name, UNASSIGNED) for name in spelled])
    return Discovery(numbered, names, (None,) * len(names), "every label is a known class")


def group_names(model: Predictor, discovery: Discovery) -> tuple[str, ...]:
    """Given names, and for the other groups the first of new-1, new-2, … that are free."""
    taken = {label_key(name) for name in (*model.classes, *discovery.names) if name}
    numbers = range(1, len(taken) + len(discovery.names) + 1)
    free = (f"new-{number}" for number in numbers if f"new-{number}" not in taken)
    return tuple(name or next(free) for name in discovery.names)
