"""Taking a fleet's bundle in, and passing the plant's findings on.

The plant's pools change with every answer. Outside, they go by two fixed marks and a rising
revision, so that a merge keeps only the latest share, and the plant knows its own when they return.
"""

import hashlib
from dataclasses import replace

from latejoin._plant.fitting import QUESTIONS, STRETCHES
from latejoin._plant.setup import Setup, stored_columns
from latejoin._plant.store import Database
from latejoin_core.errors import InputError
from latejoin_core.names import feature_key, listing
from latejoin_core.storage.bundle import Bundle
from latejoin_core.storage.family import federation_of
from latejoin_core.storage.provenance import KEY_LENGTH, PoolSummary, concealed
from onboarding.fleet.union import resolved, united
from onboarding.merging.assembling import assembled
from onboarding.merging.kinship import Parent
from onboarding.merging.merging import merge_bundles
from onboarding.merging.standing import standing_by
from onboarding.sensors import without_sensors


def adopted(
    db: Database, setup: Setup, given: Parent, fleet: Bundle, current: Bundle
) -> tuple[Bundle, list[str]]:
    """What the plant's answers are to be fitted to from now on, and any warnings.

    `fleet` is what they were fitted to so far, which gave `current`.
    """
    warnings = []
    if given.bundle.history.site_private:
        given = Parent(merge_bundles([given], "name", None).bundle, given.name)
        warnings.append(f"{given.name} is site-private, so only what it would share was taken.")
    bundle, lacking = _for_stored_sensors(db, setup, given)
    if lacking:
        warnings.append(
            f"The plant has no readings of {listing(lacking)}, so its model does without them. "
            "Once your tables have brought them, run the same update again."
        )
    is_related = federation_of(bundle) == federation_of(fleet)
    if is_related and fleet.history.site_private:
        site = Parent(fleet, "the plant's first bundle")
        merged = merge_bundles([Parent(bundle, given.name)], "name", None, site)
        bundle = merged.bundle
        warnings += merged.warnings
    elif fleet.history.site_private:
        warnings.append(
            "The plant began with a site's own bundle, whose labelled records it never had. What "
            "only they had confirmed cannot follow it to another session: label it again, or undo."
        )
    bundle, disagreements = _without_own_pools(bundle, setup, current if is_related else None)
    return bundle, [*warnings, *disagreements]


def _for_stored_sensors(db: Database, setup: Setup, given: Parent) -> tuple[Bundle, list[str]]:
    features = given.bundle.features
    stored = set(map(feature_key, stored_columns(db)))
    unwanted = set(map(feature_key, setup.without))
    has_records = db.execute("SELECT 1 FROM blocks LIMIT 1").fetchone()
    lacking = [name for name in features if has_records and feature_key(name) not in stored]
    if 2 * len(lacking) > len(features):
        raise InputError(
            f"{given.name} needs {listing(lacking)}, which the plant's records lack. Add tables "
            "that have those columns too, or make a new plant for it."
        )
    lost = [name for name in features if name in lacking or feature_key(name) in unwanted]
    return without_sensors(given.bundle, lost), [
        n for n in lacking if feature_key(n) not in unwanted
    ]


def _without_own_pools(
    bundle: Bundle, setup: Setup, current: Bundle | None
) -> tuple[Bundle, list[str]]:
    """The answers will bring those records again. What they confirmed keeps its name."""
    marks = {concealed(_fingerprint(setup, name)) for name in (STRETCHES, QUESTIONS)}
    others = tuple(pool for pool in bundle.sources.pools if pool.mark not in marks)
    sources = replace(bundle.sources, pools=others)
    kept: frozenset[str] = frozenset()
    disagreements: list[str] = []
    if current and current.sources.root == sources.root:
        union = united([sources, replace(current.sources, pools=())])
        union, kept, disagreements = standing_by(current, current.sources, union)
        sources = union if disagreements else sources
    if len(others) == len(bundle.sources.pools) and not disagreements:
        return bundle, []
    sources, names = resolved(sources, kept)
    site = (bundle, bundle.sources) if bundle.history.site_private else None
    summary = "Set aside what this plant had shared, which its answers bring again."
    return assembled("merge", [bundle], sources, names, summary, site), disagreements


def marked(current: Bundle, fleet: Bundle, setup: Setup, revision: int) -> Bundle:
    """The model as it may leave the folder. A pool that it lacks withdraws an earlier one."""
    inherited = {pool.mark for pool in fleet.sources.pools}
    names = {each.fingerprint: each.name for each in current.history.pools}
    own = {names.get(pool.fingerprint): pool for pool in current.sources.pools}
    pools = [pool for pool in current.sources.pools if pool.mark in inherited]
    for name in (STRETCHES, QUESTIONS):
        fingerprint = _fingerprint(setup, name)
        pool = own.get(name, PoolSummary(fingerprint, 1))
        pools.append(replace(pool, fingerprint=fingerprint, revision=revision))
    child = current.changed(current.model, "plant", "Written from a plant's folder.")
    return Bundle(current.model, child.history, replace(current.sources, pools=tuple(pools)))


def _fingerprint(setup: Setup, pool: str) -> str:
    return hashlib.sha256(f"{setup.identity} {pool}".encode()).hexdigest()[:KEY_LENGTH]
