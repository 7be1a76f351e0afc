"""Where a bundle came from: who contributed what, and what was done to it since."""

from dataclasses import dataclass, field

from pydantic import JsonValue


@dataclass(frozen=True)
class Contribution:
    """One established site's part in the federated session."""

    records: dict[str, int]  # by class
    releases: tuple[str, ...]  # what its policy allowed beyond the essentials
    rounds: dict[str, int]  # replies accepted, by step


@dataclass(frozen=True)
class Change:
    """One offline operation on a bundle."""

    action: str  # "onboard", "personalize" or "rename"
    parent: str  # the digest of the bundle that it started from
    summary: str
    details: dict[str, JsonValue] = field(default_factory=dict)


@dataclass(frozen=True)
class History:
    sites: dict[str, Contribution] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # class → why the model lacks it
    warnings: tuple[str, ...] = ()  # of the federated session
    changes: tuple[Change, ...] = ()
    added: tuple[str, ...] = ()  # the classes that late sites added, by their present names
    unnamed: tuple[str, ...] = ()  # those of them that were discovered and not yet named
    site_private: bool = False  # it holds a mean that is as good as a record
