"""Onboarding one pool after another: each is counted once, and refines what earlier ones found."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import JsonValue

from latejoin_core.names import counted, label_key, listing, quoted
from latejoin_core.storage.archive import digest
from latejoin_core.storage.bundle import GATHERING, Bundle
from latejoin_core.storage.provenance import KEY_LENGTH, PoolSummary
from latejoin_core.tables import Table
from onboarding.discovery.outcome import UNASSIGNED
from onboarding.expansion.deferred import asks_for_network, with_network
from onboarding.joining import Onboarding, onboard_table
from onboarding.merging.fingerprints import already_counted, fingerprint, record_hashes
from onboarding.merging.rebuilding import rebuilt
from onboarding.merging.refining import refined
from onboarding.merging.summarizing import Reading, moves_of, with_pool
from onboarding.merging.union import is_placeholder, record_counts


def onboard_pool(
    base: Bundle, pool: Table, reference: Table | None = None, settings: Mapping[str, object] = {}
) -> Onboarding:
    """`onboard_table`, with a bundle that knows what this pool added to it."""
    usable = pool.take(pool.usable)
    if not len(usable):  # nothing to record, and `onboard_table` says why
        return onboard_table(base, pool, reference, settings)
    chosen, hashes = base.model.settings.updated(settings), record_hashes(usable.values)
    guidance = _guidance(usable, hashes, reference, chosen.groups)
    blank = PoolSummary(fingerprint(hashes), len(hashes), guidance)
    earlier = next(
        (one for one in base.sources.pools if one.fingerprint == blank.fingerprint), None
    )
    pool = _in_merged_names(base, pool)
    start, warnings = base, list[str]()
    repeated = earlier and guidance in ("", earlier.guidance)
    if earlier and not repeated:
        start, warnings = _without(base, earlier)
        blank = replace(blank, revision=earlier.revision + 1)
    if asks_for_network(chosen):
        start = with_network(start)
    result = onboard_table(start, pool, reference, settings)
    if repeated:
        return _repeated(start, result)
    result = replace(result, warnings=[*result.warnings, *warnings])
    return _recorded(start, result, blank, usable, hashes)


def _guidance(pool: Table, hashes: np.ndarray, reference: Table | None, groups: int | None) -> str:
    """The same records with other labels, another reference or another count are read anew."""
    given: list[object] = []
    if pool.labels is not None and (pool.labels != "").any():
        given.append(fingerprint(pd.util.hash_array(hashes ^ pd.util.hash_array(pool.labels))))
    if reference is not None:
        given.append(_guidance(reference, record_hashes(reference.values), None, None))
    if groups is not None:
        given.append(groups)
    return digest(given)[:KEY_LENGTH] if given else ""


def _in_merged_names(base: Bundle, pool: Table) -> Table:
    """A site goes on using its own word for a class that a merge joined under another name."""
    if pool.labels is None:
        return pool
    sources, taken = base.sources, set(map(label_key, base.classes))
    words = {sources.namings[key].names[-1]: place for key, place in sources.places.items()}
    meant = {
        label_key(word): base.classes[place]
        for word, place in words.items()
        if not is_placeholder(word) and label_key(word) not in taken
    }
    read = {
        word: meant[label_key(word)] for word in pd.unique(pool.labels) if label_key(word) in meant
    }
    notes = [
        f"Read the label {quoted(word)} as {quoted(name)}, which a merge joined it with."
        for word, name in read.items()
    ]
    labels = pd.Series(pool.labels, dtype=object).replace(read).to_numpy() if read else pool.labels
    return replace(pool, labels=labels, warnings=(*pool.warnings, *notes))


def _repeated(base: Bundle, result: Onboarding) -> Onboarding:
    """Nothing is counted or opened. A change of settings stands, and a merged bundle that comes
    back to a site is aligned with it again.
    """
    evidence, history = result._evidence, base.history
    gathered = any(change.action in GATHERING for change in history.changes)
    realigned = evidence.aligned and gathered and not base.aligned
    records = counted(len(evidence.labels), "record")
    finding = f"No new condition: this bundle has already counted these {records}. "
    finding += (
        "It is now aligned with them."
        if realigned
        else "To read them anew, give some of them labels."
    )
    kind = evidence.before.settings.classifier or base.model.classifier_kind
    model = evidence.model if realigned else base.model
    model = replace(model, settings=result.bundle.model.settings, classifier_kind=kind)
    if realigned or (model.settings, kind) != (base.model.settings, base.model.classifier_kind):
        details: dict[str, JsonValue] = {"aligned": realigned}
        base = base.changed(model, "onboard", finding, details=details, site_private=realigned)
    evidence = replace(
        evidence,
        model=evidence.model if realigned else evidence.before,
        labels=np.where(evidence.labels < len(base.classes), evidence.labels, UNASSIGNED),
        groups=(),
        verdicts=tuple(verdict for verdict in evidence.verdicts if verdict.kind == "known"),
        questions=(),
        disputes=(),
    )
    return Onboarding(base, finding, [], list(evidence.pool.warnings), evidence, None)


def _without(base: Bundle, earlier: PoolSummary) -> tuple[Bundle, list[str]]:
    """The bundle as if this pool had never been onboarded, in the federation's frame."""
    pools = tuple(pool for pool in base.sources.pools if pool is not earlier)
    sources = replace(base.sources, pools=pools)
    counts = record_counts(sources)
    staying = [place for place, own in enumerate(sources.members) if counts.keys() & own]
    sources = replace(sources, members=tuple(sources.members[place] for place in staying))
    names = [base.classes[place] for place in staying]
    model = replace(rebuilt(sources, names), settings=base.model.settings)
    lost = [quoted(name) for name in base.classes if name not in names]
    lost += ["this site's alignment"] * bool(moves_of(base.sources, base.model).any())
    summary = f"Set aside the earlier reading of {counted(earlier.records, 'record')}"
    summary += f", and with it {', '.join(lost)}." if lost else "."
    history = replace(
        base.changed(model, "retract", summary).history,
        added=tuple(name for name in base.history.added if name in names),
        unnamed=tuple(name for name in base.history.unnamed if name in names),
        site_private=sources.private or any(one.private for pool in pools for one in pool.classes),
    )
    warning = f"This bundle had already counted this pool, with other labels or none. {summary}"
    return Bundle(model, history, sources), [warning]


def _recorded(
    start: Bundle, result: Onboarding, blank: PoolSummary, pool: Table, hashes: np.ndarray
) -> Onboarding:
    bundle, evidence, known = result.bundle, result._evidence, len(start.classes)
    repeats = already_counted(hashes, start.sources.pools) & (evidence.labels < known)
    reading = Reading(
        evidence.inputs,
        np.where(repeats, UNASSIGNED, evidence.labels),
        hashes,
        evidence.model.settings,
    )
    model, improved = refined(start, bundle.model, reading)
    if bundle is start and not improved:
        return result
    finding = " ".join([result.finding, *_news(improved, int(repeats.sum()))])
    if bundle is start:
        support = {name: improved.get(name, 0) for name in start.classes}
        details: dict[str, JsonValue] = {"records": len(pool), "support": dict(support)}
        bundle = start.changed(model, "onboard", finding, details=details)
    *earlier, change = bundle.history.changes
    history = replace(bundle.history, changes=(*earlier, replace(change, summary=finding)))
    sources = with_pool(start.sources, bundle.model, reading, blank)
    return replace(result, bundle=Bundle(model, history, sources), finding=finding)


def _news(improved: dict[str, int], repeats: int) -> list[str]:
    news = []
    if improved:
        records = counted(sum(improved.values()), "more record")
        news.append(f"Refined {listing(improved)} with {records}.")
    if repeats:
        news.append(f"Left out {counted(repeats, 'record')} that an earlier pool also held.")
    return news
