"""What screening and grouping, or an engineer's labels, say about each record of a pool."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from latejoin_core.evaluation.scoring import in_spelling_of
from latejoin_core.models.site_variation import Offset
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
    differs: bool = False  # the known classes are not known to lie here as in the fleet
    unproven: tuple[int, ...] = ()  # the groups that may be known conditions as they look here
    offset: Offset | None = None  # the site's, as far as the pool alone shows it
    unreached: tuple[np.ndarray, ...] = ()  # the records of each cluster that no label has reached

    def unnamed(self, known: int) -> tuple[int, ...]:
        """The labels of the groups that no answer names, given the number of known classes."""
        return tuple(label for label, name in enumerate(self.names, known) if name is None)


def is_known(labels: np.ndarray, known: int) -> np.ndarray:
    """Which labels name one of the `known` classes, and so are neither blank nor a new group."""
    return (labels >= 0) & (labels < known)


def from_labels(model: Predictor, labels: np.ndarray) -> Discovery:
    """Verified labels in place of discovery: each unknown label is a group."""
    spelled = in_spelling_of(model.classes, labels)
    names = tuple(sorted(set(spelled) - {*model.classes, ""}, key=label_key))
    places = {name: place for place, name in enumerate((*model.classes, *names))}
    numbered = np.array([places.get(name, UNASSIGNED) for name in spelled])
    return Discovery(numbered, names, (None,) * len(names), "every label is a known class")


def free_names(stem: str, taken: Collection[str]) -> Iterator[str]:
    """Those of stem-1, stem-2, … that are not taken."""
    keys = set(map(label_key, taken))
    return (f"{stem}-{number}" for number in count(1) if f"{stem}-{number}" not in keys)


def group_names(model: Predictor, discovery: Discovery) -> tuple[str, ...]:
    """Given names, and new-1, new-2 and so on for the other groups."""
    free = free_names("new", [*model.classes, *filter(None, discovery.names)])
    return tuple(name or next(free) for name in discovery.names)


def without_groups(found: Discovery, known: int, targets: dict[int, int]) -> Discovery:
    """Each group in `targets` gives its records to a known class, or leaves them UNASSIGNED."""
    kept = [group for group in range(len(found.names)) if known + group not in targets]
    numbers = np.append(np.arange(known + len(found.names)), UNASSIGNED)
    numbers[known + np.array(kept, dtype=int)] = known + np.arange(len(kept))
    numbers[list(targets)] = list(targets.values())
    return replace(
        found,
        labels=numbers[found.labels],
        names=tuple(found.names[group] for group in kept),
        stability=tuple(found.stability[group] for group in kept),
        unproven=tuple(int(numbers[group]) for group in found.unproven if group not in targets),
    )
