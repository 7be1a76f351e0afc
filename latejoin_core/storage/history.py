"""Where a bundle came from: who contributed what, and what was done to it since."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field, FiniteFloat, JsonValue, PositiveInt

Confusion = dict[str, dict[str, PositiveInt]]  # records by true class, then by predicted class
Count = Annotated[int, Field(ge=0, lt=2**53)]
Absence = Literal["missing", "dropped", "late", "not sampled"]


@dataclass(frozen=True)
class Contribution:
    """One established site's part in the federated session."""

    records: dict[str, int]  # by class
    releases: tuple[str, ...]  # what its policy allowed beyond the essentials
    rounds: dict[str, int]  # replies accepted, by step


@dataclass(frozen=True)
class Round:
    """One exchange. Its loss and accuracy are those of the model that the sites were sent."""

    phase: str
    round: int
    loss: FiniteFloat | None
    accuracy: FiniteFloat | None  # on the records that `validate` holds back
    sites: int  # whose replies were used
    away: dict[str, Absence]
    bytes_sent: int
    bytes_received: int
    seconds: FiniteFloat | None = None  # no bundle keeps it: the same session gives the same file


@dataclass(frozen=True)
class Assessment:
    """How the federation's model did on records that it had not learned from, by site."""

    held_out: dict[str, Confusion] = field(default_factory=dict)
    others_alone: dict[str, Confusion] = field(default_factory=dict)  # of classes that they hold

    def misnamed(self, name: str) -> tuple[int, int]:
        """How many held-out records of this class got another name, and of how many."""
        rows = [confusion.get(name, {}) for confusion in self.held_out.values()]
        records = sum(sum(row.values()) for row in rows)
        return records - sum(row.get(name, 0) for row in rows), records


@dataclass(frozen=True)
class Change:
    """One offline operation on a bundle."""

    action: str  # such as "onboard", "personalize", "rename" or "merge"
    parent: str  # the digest of the bundle that it started from
    summary: str
    details: dict[str, JsonValue] = field(default_factory=dict)  # only shown: no code reads them
    renamed: dict[str, str | None] = field(default_factory=dict)  # None: the class was dropped
    support: dict[str, Count] = field(default_factory=dict)  # the local records, by class
    rehearsed: Count = 0  # the records of old classes that a network was retrained on
    other_parents: tuple[str, ...] = ()  # of a merge
    made: tuple[str, ...] = ()  # of a merge or a share: the bundle that each earlier change made

    @property
    def parents(self) -> tuple[str, ...]:
        return self.parent, *self.other_parents


@dataclass(frozen=True)
class Doubt:
    """A warning that stays with a bundle."""

    text: str
    of_site: bool = False  # it never leaves this site, whose labels can settle it


@dataclass(frozen=True)
class PoolRecord:
    """One pool that the site took in. It stays out of a bundle that is shared."""

    fingerprint: str
    name: str
    period: tuple[str, str] | None  # its first and its last day
    records: int
    answers: int
    right: int  # of `guesses`, those that the answers confirmed
    added: tuple[str, ...]
    guesses: int = 0  # fewer than `answers` if only some came on a sheet, beside our guess


@dataclass(frozen=True)
class History:
    sites: dict[str, Contribution] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # class → why the model lacks it
    warnings: tuple[str, ...] = ()  # of the federated session
    changes: tuple[Change, ...] = ()
    added: tuple[str, ...] = ()  # the classes that late sites added, by their present names
    unnamed: tuple[str, ...] = ()  # those of them that were discovered and not yet named
    site_private: bool = False  # it holds something of one site's own records
    rounds: tuple[Round, ...] = ()
    assessment: Assessment = field(default_factory=Assessment)
    doubts: tuple[Doubt, ...] = ()
    without: tuple[str, ...] = ()  # the federation's features that the bundle does without
    pools: tuple[PoolRecord, ...] = ()
    unsupported: dict[str, int] = field(default_factory=dict)  # unnamed class → pools without it
