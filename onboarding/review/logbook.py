"""What a bundle's history keeps of each pool that its site took in."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.names import command_line, counted, quoted
from latejoin_core.storage.history import Doubt, History, PoolRecord
from latejoin_core.tables import Table, Timeline

if TYPE_CHECKING:  # `inspect` reads the log without SciPy
    from onboarding.review.evidence import Evidence
    from onboarding.review.trust import Trust


def with_pool_recorded(
    history: History, evidence: "Evidence", fingerprint: str, trust: "Trust"
) -> History:
    """A pool that is read anew replaces its record, and new doubts replace the site's old ones."""
    pool, model = evidence.pool, evidence.model
    earlier = tuple(each for each in history.pools if each.fingerprint != fingerprint)
    record = PoolRecord(
        fingerprint,
        pool.name,
        _period(pool),
        len(pool),
        trust.answers,
        trust.agreement.right,
        evidence.groups,
        trust.agreement.guesses,
    )
    if len(earlier) < len(history.pools) and not (trust.answers or evidence.groups):
        return history
    counts = np.bincount(evidence.labels[evidence.labels >= 0], minlength=len(model.classes))
    unsupported = dict.fromkeys(set(evidence.groups) & set(history.unnamed), 0) | {
        name: pools + 1
        for name, pools in history.unsupported.items()
        if name in history.unnamed
        and name in model.classes
        and counts[model.classes.index(name)] < model.settings.min_class_records
    }
    standing = history.doubts
    if evidence.doubts or trust.enough:
        standing = tuple(doubt for doubt in standing if not doubt.of_site)
    return replace(
        history,
        pools=(*earlier, record),
        unsupported=dict(sorted(unsupported.items())),
        doubts=(*standing, *(Doubt(text, of_site=True) for text in evidence.doubts)),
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
    """The first and the last day, if the pool has dates."""
    try:
        line = Timeline.of(pool)
    except InputError:  # the period is only a note, and `monitor` names the cause
        return None
    return (
        (f"{line.times.min():%Y-%m-%d}", f"{line.times.max():%Y-%m-%d}") if line.has_dates else None
    )
