"""What an audit finds: the decisions that changed between two bundles, and who paid for them."""

from dataclasses import dataclass

import pandas as pd

from latejoin_core.storage.bundle import Bundle


@dataclass(frozen=True)
class SupportGroup:
    """The flips among records whose class has about the same number of local records.

    A record counts under its true class. Without labels it counts under the class that it had
    before, and `harmed`, `helped`, `harm` and `harm_bound` are None. With no record in the group,
    `harm` and `harm_bound` are None.
    """

    name: str  # "absent", "sparse", "well-observed", "new" if added, or "unknown" if not recorded
    classes: tuple[str, ...]
    records: int
    changed: int
    harmed: int | None  # correct before, incorrect after
    helped: int | None  # incorrect before, correct after
    harm: float | None  # harmed / records
    harm_bound: float | None  # its one-sided 95% upper confidence bound


@dataclass(frozen=True)
class Accuracy:
    local: float  # over the table's records, as they come
    balanced: float  # the mean over the table's classes


@dataclass(frozen=True)
class SweepPoint:
    """What the same personalization would have done to the same table at another strength."""

    strength: float  # λ: finite, and 0 is direct adaptation
    chosen: bool  # the audited bundle has this strength
    changed: int
    accuracy: Accuracy | None  # None without labels
    groups: tuple[SupportGroup, ...]


@dataclass(frozen=True, eq=False)
class Audit:
    """Every decision on one table that differs between two related bundles.

    by_class: indexed by class, with the columns `group`, `support`, `displacement`, `records`,
        `lost` and `gained` (decisions), and with labels `harmed`, `helped`, `accuracy_before`
        and `accuracy_after`. A displacement is how far the centre moved, in pooled within-class
        deviations. What is not known is NaN.
    transfers: `before`, `after`, `records`, and with labels `harmed` and `helped`: the class
        `after` took so many records from the class `before`. The largest comes first.
    flips: one row for each changed decision: the table's identifiers, `row`, `before`, `after`,
        with labels `label` and `outcome` ("harmed", "helped" or "still wrong"), then `group` and
        `support` (of the class that the record counts under), `displacement_before` and
        `displacement_after` (of the two classes), and `margin`: the earlier winner's lead over
        the runner-up, in log-odds.
    """

    before: Bundle
    after: Bundle
    table: str  # its name
    finding: str  # in plain words
    steps: tuple[str, ...]  # the summary of each change that leads to `after`
    records: int
    changed: int
    harmed: int | None  # None without labels, like the next three
    helped: int | None
    accuracy_before: Accuracy | None
    accuracy_after: Accuracy | None
    groups: tuple[SupportGroup, ...]  # those that have a class
    by_class: pd.DataFrame
    transfers: pd.DataFrame
    flips: pd.DataFrame
    matched: dict[str, str]  # discovered class → the label that it was counted as
    certified: int | None  # records that provably keep their class; None unless only centres moved
    sweep: tuple[SweepPoint, ...]  # by rising λ; empty unless `after` is `before` personalized
    warnings: list[str]
