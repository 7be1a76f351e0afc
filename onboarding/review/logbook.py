"""What a bundle's history keeps of each pool that its site took in."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from latejoin_core.errors import InputError
from latejoin_core.names import command_line, counted, quoted
from latejoin_core.parsing.times import read_times
from latejoin_core.storage.history import Doubt, History, PoolRecord
from latejoin_core.tables import Table

if TYPE_CHECKING:  # `inspect` reads the log without SciPy
    from onboarding.review.evidence import Evidence
    from onboarding.review.trust import Trust


def with_pool_recorded(
    history: History, evidence: "Evidence", fingerprint: str, trust: "Trust"
) -> History:
    """A pool that is read anew replaces its record, and new doubts replace the site's old ones."""
    pool, model = evidence.pool, evidence.model
    earlier = tuple(each for each in history.pools if each.fingerprint != fingerprint)
    (right, guesses), added = trust.agreement, evidence.groups
    record = PoolRecord(
        fingerprint, pool.name, _period(pool), len(pool), trust.answers, right, added, guesses
    )
    if len(earlier) < len(history.pools) and not (trust.answers or evidence.groups):
        return replace(history, former_fit=None)
    counts = np.bincount(evidence.labels[evidence.labels >= 0], minlength=len(model.classes))
    unsupported = dict.fromkeys(set(evidence.groups) & set(history.unnamed), 0) | {
        name: pools + 1
        for name, pools in history.unsupported.items()
        if name in history.unnamed
        and name in model.classes
        and counts[model.classes.index(name)] < model.settings.min_class_records
    }
    standing = history.doubts
    if evidence.doubts or trust.settles:
        standing = tuple(doubt for doubt in standing if not doubt.of_site)
    return replace(
        history,
        pools=(*earlier, record),
        unsupported=dict(sorted(unsupported.items())),
        doubts=(*standing, *(Doubt(text, of_site=True) for text in evidence.doubts)),
        former_fit=None,
    )


def unsupported(history: History) -> list[tuple[str, int]]:
    """The classes to offer for dropping, each with the number of later pools that lacked it."""
    return [(name, n) for name, n in history.unsupported.items() if n and name in history.unnamed]


def unsupported_warnings(history: History, path: str = "BUNDLE") -> list[str]:
    return [
        f"Nobody has confirmed {quoted(name)}, and the {counted(pools, 'pool')} since it opened "
        f"did not show it again. Name it if it is real, or else drop it with "
        f"`{command_line(['latejoin', 'rename', path, '--drop', name])}`."
        for name, pools in unsupported(history)
    ]


def _period(pool: Table) -> tuple[str, str] | None:
    """The first and the last day, if a column is named for time and holds dates."""
    for name, column in pool.identifiers.items():
        if column.dtype.kind == "M" or any(word in str(name).lower() for word in ("time", "date")):
            try:
                times = read_times(column, pool.rows, None, [])
            except InputError:  # the period is only a note, and `monitor` names the cause
                continue
            if isinstance(first := times.min(), pd.Timestamp):
                return f"{first:%Y-%m-%d}", f"{times.max():%Y-%m-%d}"
    return None
