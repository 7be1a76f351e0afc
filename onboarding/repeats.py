"""Counting each pool once, however often it comes and whatever it repeats."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from latejoin_core.names import counted, quoted
from latejoin_core.storage.archive import digest
from latejoin_core.storage.bundle import Bundle
from latejoin_core.storage.provenance import KEY_LENGTH, PoolSummary
from latejoin_core.tables import Table
from onboarding.fleet.fingerprints import already_counted, fingerprint, record_hashes
from onboarding.fleet.rebuilding import rebuilt
from onboarding.fleet.union import record_counts


@dataclass(frozen=True)
class Start:
    """Where the onboarding of one pool starts from."""

    bundle: Bundle  # without any earlier reading that this one replaces
    blank: PoolSummary  # the pool's identity, with nothing summarized yet
    hashes: np.ndarray  # of its usable records
    repeats: np.ndarray  # whether an earlier pool held each of them
    counted: bool  # the fleet already has this pool, read in the same way
    warnings: list[str]


def start_of(base: Bundle, pool: Table, reference: Table | None, groups: int | None) -> Start:
    """`pool` has only usable records."""
    hashes = record_hashes(pool.values)
    blank = PoolSummary(fingerprint(hashes), len(hashes), _guidance(pool, reference, groups))
    earlier = next((p for p in base.sources.pools if p.mark == blank.mark), None)
    if earlier and blank.guidance in ("", earlier.guidance):
        return Start(base, blank, hashes, np.zeros(len(hashes), dtype=bool), True, [])
    warnings = []
    if earlier:
        base, summary = _without(base, earlier)
        blank = replace(blank, revision=earlier.revision + 1)
        warnings.append(
            f"This bundle had already counted this pool, with other labels or none. {summary}"
        )
    return Start(base, blank, hashes, already_counted(hashes, base.sources.pools), False, warnings)


def labelled_before(start: Start, pool: Table) -> np.ndarray:
    """(records,) those that repeat an earlier pool of this site's, and bring it no more labels."""
    stale, bundle = np.zeros(len(pool), dtype=bool), start.bundle
    if pool.labels is None or not start.repeats.any():
        return stale
    answers = {each.fingerprint: each.answers for each in bundle.history.pools}
    hashes = record_hashes(pool.values)
    for earlier in bundle.sources.pools:
        told = already_counted(hashes, [earlier]) & (pool.labels != "")
        stale |= told & (told.sum() <= answers.get(earlier.fingerprint, 0))
    return stale


def _guidance(pool: Table, reference: Table | None, groups: int | None) -> str:
    """The same records with other labels, another reference or another count are read anew."""
    given: list[object] = []
    if pool.labels is not None and (pool.labels != "").any():
        hashes = record_hashes(pool.values) ^ pd.util.hash_array(pool.labels)
        given.append(fingerprint(pd.util.hash_array(hashes)))
    if pool.insisted is not None and pool.insisted.any():
        given.append(fingerprint(record_hashes(pool.values[pool.insisted])))
    if reference is not None:
        given.append(_guidance(reference, None, None))
    if groups is not None:
        given.append(groups)
    return digest(given)[:KEY_LENGTH] if given else ""


def _without(base: Bundle, earlier: PoolSummary) -> tuple[Bundle, str]:
    """The bundle as if this pool had never been onboarded, and a sentence that says so."""
    pools = tuple(pool for pool in base.sources.pools if pool is not earlier)
    sources = replace(base.sources, pools=pools)
    counts = record_counts(sources)
    staying = [place for place, own in enumerate(sources.members) if counts.keys() & own]
    sources = replace(sources, members=tuple(sources.members[place] for place in staying))
    names = [base.classes[place] for place in staying]
    site = base.model.site.without_pool(earlier.fingerprint)
    site = site.regrouped([[place] for place in staying], base.model.parts)
    model = rebuilt(sources, names).with_site(site)
    model = replace(model, settings=base.model.settings, preparation=base.model.preparation)
    lost = [quoted(name) for name in base.classes if name not in names]
    summary = f"Set aside the earlier reading of {counted(earlier.records, 'record')}"
    summary += f", and with it {', '.join(lost)}." if lost else "."
    history = replace(
        base.changed(model, "retract", summary).history,
        added=tuple(name for name in base.history.added if name in names),
        unnamed=tuple(name for name in base.history.unnamed if name in names),
    )
    return Bundle(model, history, sources), summary
