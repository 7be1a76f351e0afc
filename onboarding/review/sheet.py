"""The review sheet: a pool with what was found in it, to be labelled in part and fed back."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from latejoin_core.names import counted, feature_key, quoted
from latejoin_core.tables import Table
from onboarding.discovery.outcome import UNASSIGNED
from onboarding.review.evidence import Evidence

FINDINGS = ("group", "typical", "novelty", "unfamiliar")


def review_sheet(evidence: Evidence) -> pd.DataFrame:
    """Identifiers, `label`, the findings and the features, for every record in the pool's order."""
    pool, model = evidence.pool, evidence.model
    usable = np.flatnonzero(pool.usable)
    numbers, novelty = np.full(len(pool), UNASSIGNED), np.full(len(pool), np.nan)
    numbers[usable], novelty[usable] = evidence.labels, evidence.novelty
    ranks = np.zeros(len(pool), dtype=np.int64)
    for records in evidence.typical:
        ranks[usable[records]] = np.arange(1, len(records) + 1)
    names = np.array([*model.classes, *evidence.groups, ""], dtype=object)[numbers]
    for each in evidence.held:
        names[usable[each.members]] = each.group.name
    carried, labels = _without_earlier_review(pool)
    columns = {
        "label": labels,
        "group": names,
        "typical": pd.arrays.IntegerArray(ranks, mask=ranks == 0),
        "novelty": novelty,
        "unfamiliar": ~(novelty <= model.threshold),
    }
    own = pd.DataFrame({column_name(name, pool): cells for name, cells in columns.items()})
    carried = _making_way(carried, own.columns, pool)
    if pool.naming_column() is None:
        name = _free("record", " (review)", [*carried, *pool.features])
        carried.insert(0, name, pool.record_names(np.arange(len(pool))))
    measured = pd.DataFrame(pool.values, columns=list(pool.features))
    return pd.concat([carried, own, measured], axis=1).set_axis(pool.identifiers.index)


def column_name(name: str, pool: Table) -> str:
    """What the sheet calls one of its own columns. A feature must keep its name, so it wins."""
    return _free(name, " (review)", pool.features)


def own_columns(pool: Table) -> list[str]:
    """The names under which a sheet that is fed back holds labels and findings."""
    return [column_name(name, pool) for name in ("label", *FINDINGS)]


def forgotten_labels(pool: Table) -> list[str]:
    """A warning if the pool is a review sheet whose labels were not asked for."""
    if pool.labels is not None or not (count := (_without_earlier_review(pool)[1] != "").sum()):
        return []
    column = quoted(column_name("label", pool))
    return [
        f"{pool.name} has {counted(int(count), 'label')} in {column}, which discovery did not "
        f"use. Add --label {column}."
    ]


def _without_earlier_review(pool: Table) -> tuple[pd.DataFrame, np.ndarray]:
    """The pool's own identifiers, and the labels that it has been given so far."""
    carried = pool.identifiers.reset_index(drop=True)
    labels = np.full(len(pool), "", dtype=object) if pool.labels is None else pool.labels
    present = {feature_key(name): name for name in carried}
    earlier = [present[key] for name in FINDINGS if (key := column_name(name, pool)) in present]
    # One or two such names may be the user's own columns. More are a sheet, perhaps trimmed.
    if len(earlier) < len(FINDINGS) - 1:
        return carried, labels
    typed = present.get(column_name("label", pool))
    if typed is not None and pool.labels is None:
        labels = carried.pop(typed).astype("string").fillna("").str.strip().to_numpy(dtype=object)
    return carried.drop(columns=earlier), labels


def _making_way(carried: pd.DataFrame, own: Collection[str], pool: Table) -> pd.DataFrame:
    taken = [*carried, *own, *pool.features]
    clashing = [name for name in carried if feature_key(name) in own]
    return carried.rename(columns={name: _free(name, " (input)", taken) for name in clashing})


def _free(name: str, suffix: str, taken: Collection[str]) -> str:
    keys = set(map(feature_key, taken))
    while feature_key(name) in keys:
        name += suffix
    return name
