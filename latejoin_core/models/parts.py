"""What every learned part of a model can do, so that no command keeps a list of kinds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol, Self, TypeVar, cast

import numpy as np

from latejoin_core.models.graph import Tensor

Members = Sequence[Sequence[int]]  # for each class to be, the places of the classes that it takes


@dataclass(frozen=True)
class Marginal:
    """Some of the features, and a linear estimate of all scaled inputs from those."""

    kept: np.ndarray  # (kept,) places among the features
    weight: np.ndarray  # (kept, features)
    bias: np.ndarray  # (features,)


class Part(Protocol):
    """A frozen dataclass of arrays, which is how it is stored and sent."""

    kind: ClassVar[str]  # its name in a bundle

    def check_fit(self, features: int, classes: int, parts: "Parts") -> None:
        """Raise ValueError unless it suits a model of this size that has these parts."""

    def regrouped(self, members: Members, parts: "Parts") -> Self | None:
        """With classes joined, and those that `members` does not list dropped. None if it goes."""

    def marginal(self, marginal: Marginal) -> Self:
        """For records that have only the kept features."""

    def disclosure(self) -> dict[str, str]:
        """What its holder can read in it, by a short name."""


class ClassifierPart(Part, Protocol):
    """Its formulas also take the `Value` of a graph, which is how it is exported."""

    def logits(self, inputs: Tensor) -> Tensor:
        """Log-probabilities up to a constant, (records, classes), from scaled inputs."""


class ScreenPart(Part, Protocol):
    def novelty(self, inputs: Tensor) -> Tensor:
        """How unlike every class each record is, (records,), from scaled inputs."""

    def class_scores(self, inputs: np.ndarray) -> np.ndarray:
        """How badly each class fits, (records, classes). A record's lowest is its novelty."""


P = TypeVar("P", bound=Part)


@dataclass(frozen=True)
class Parts:
    """At most one part of each kind, looked up by type."""

    named: dict[str, Part] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Part]:
        return iter(self.named.values())

    def __contains__(self, kind: type[Part]) -> bool:
        return kind.kind in self.named

    def __getitem__(self, kind: type[P]) -> P:
        if kind not in self:
            raise ValueError(f"it has no {kind.kind}")
        return cast(P, self.named[kind.kind])

    def get(self, kind: type[P]) -> P | None:
        return cast("P | None", self.named.get(kind.kind))

    def adding(self, *parts: Part | None) -> "Parts":
        """Each takes the place of any other of its kind. None adds nothing."""
        named = self.named | {part.kind: part for part in parts if part is not None}
        return Parts(dict(sorted(named.items())))

    def only(self, *kinds: type[Part]) -> "Parts":
        return Parts().adding(*(part for part in self if isinstance(part, kinds)))

    def without(self, *kinds: type[Part]) -> "Parts":
        return Parts().adding(*(part for part in self if not isinstance(part, kinds)))

    def regrouped(self, members: Members) -> "Parts":
        return Parts().adding(*(part.regrouped(members, self) for part in self))


def in_pairs(members: Members) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rounds of (sources, targets) that gather each list's classes in its first."""
    while pairs := [pair for own in members for pair in zip(own[1::2], own[::2], strict=False)]:
        sources, targets = np.transpose(pairs)
        yield sources, targets
        members = [own[::2] for own in members]


def firsts(members: Members) -> np.ndarray:
    return np.array([own[0] for own in members])


def renumbered(classes: np.ndarray, members: Members) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose class stays, and the new number of each one's class."""
    rows, numbers = np.nonzero(np.transpose([np.isin(classes, own) for own in members]))
    return rows, numbers
