"""What screening and grouping, or an engineer's labels, say about each record of a pool."""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Literal

import numpy as np

from latejoin_core.evaluation.scoring import in_spelling_of
from latejoin_core.names import label_key
from latejoin_core.predictor import Predictor

UNASSIGNED = -1


@dataclass(frozen=True, eq=False)
class GroupVerdict:
    """On one group of records: a known condition as it looks here, a new one, or undecided."""

    kind: Literal["known", "new", "undecided"]
    members: np.ndarray  # positions among the records
    label: int  # its class or group; if undecided, the likeliest known class
    probability: float | None = None  # of that label; None where no matching was needed


@dataclass(frozen=True)
class Dispute:
    """An engineer's label that the other records speak against."""

    record: int
    given: int
    likelier: int  # a class or a group; UNASSIGNED for a condition that has neither
    overruled: bool  # the label was not used


class Sign(Enum):
    """Of a shift, at a site of a federation whose own sites are alike."""

    LABELLED = "Few of the records labelled as known conditions look typical of them"
    ATYPICAL = "Almost none of this pool's records look like typical ones from the federation"
    OFFSET = "One offset seems to displace all of this pool's records from the federation's"
    LEANING = "Most known conditions in this pool lie off their centres"
    DISPLACED = "No known condition is in its place, and the pool's groups lie close to known ones"


@dataclass(frozen=True)
class Discovery:
    """`labels` number the model's classes first and the groups after them."""

    labels: np.ndarray  # (records,) a class, a group or UNASSIGNED
    names: tuple[str | None, ...]  # of each group; None until somebody names it
    stability: tuple[float | None, ...]  # of each group, from 0 to 1; None if it was given
    reason: str = ""  # why there is no group, if there is none
    warnings: tuple[str, ...] = ()
    matched: tuple[GroupVerdict, ...] = ()  # if empty, `labels` say all
    disputes: tuple[Dispute, ...] = ()
    sign: Sign | None = None  # if only the search could show it

    def verdicts(self, known: int) -> tuple[GroupVerdict, ...]:
        """On every group, given the number of known classes."""
        return self.matched or tuple(
            GroupVerdict(
                "known" if label < known else "new", np.flatnonzero(self.labels == label), label
            )
            for label in np.unique(self.labels[self.labels >= 0]).tolist()
        )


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


def group_names(model: Predictor, discovery: Discovery) -> tuple[str, ...]:
    """Given names, and for the other groups the first of new-1, new-2, … that are free."""
    taken = {label_key(name) for name in (*model.classes, *discovery.names) if name}
    numbers = range(1, len(taken) + len(discovery.names) + 1)
    free = (f"new-{number}" for number in numbers if f"new-{number}" not in taken)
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
        matched=tuple(
            replace(each, label=int(numbers[each.label]))
            for each in found.matched
            if each.label not in targets
        ),
        disputes=tuple(
            replace(each, likelier=int(numbers[each.likelier])) for each in found.disputes
        ),
    )


def left_undecided(found: Discovery, known: int, likeliest: dict[int, int]) -> Discovery:
    """These groups open no class after all. Each is given with its likeliest known class."""
    if not likeliest:
        return found
    rest = without_groups(found, known, dict.fromkeys(likeliest, UNASSIGNED))
    undecided = (
        GroupVerdict("undecided", np.flatnonzero(found.labels == group), label)
        for group, label in likeliest.items()
    )
    return replace(rest, matched=(*rest.verdicts(known), *undecided), reason="none is clearly new")
