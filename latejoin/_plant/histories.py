"""Each machine's healthy history, learned again only when its own healthy stretches change."""

from dataclasses import replace

import numpy as np
import pandas as pd

from latejoin._plant import sampling
from latejoin._plant.records import Series, StoredRecords
from latejoin._plant.sampling import Stretches
from latejoin._plant.setup import ColumnLayout, clock_of, layout_of
from latejoin._plant.store import Database
from latejoin_core.models.healthy_history import HealthyHistory
from latejoin_core.models.site import Site
from latejoin_core.names import label_key
from latejoin_core.predictor import Predictor
from latejoin_core.preparation import NONE
from latejoin_core.storage.archive import array_hash, digest
from latejoin_core.storage.bundle import Bundle
from latejoin_core.storage.provenance import KEY_LENGTH
from latejoin_core.tables import Table
from latejoin_core.tables.cleaning import cleaned
from latejoin_core.tables.machines import is_running
from latejoin_core.tables.series_columns import SeriesChoices
from onboarding.site.histories import with_histories


def with_own_histories(bundle: Bundle, histories: list[HealthyHistory]) -> Bundle:
    site = bundle.model.site
    if not (histories and any(each.variation for each in (*site.histories, *histories))):
        return bundle
    assert bundle.model.healthy_place is not None
    added = (replace(each, place=bundle.model.healthy_place) for each in histories)
    model = bundle.model.with_site(replace(site, histories=(*site.histories, *added)))
    return Bundle(model, bundle.history, bundle.provenance)


def histories_of(
    db: Database, bundle: Bundle, fleet: Bundle, stretches: Stretches, earlier: Bundle
) -> list[HealthyHistory]:
    """A history's fingerprint covers all that it rests on, so one in `earlier` can be reused."""
    if bundle.healthy is None or clock_of(db).kind == "order":
        return []
    # The fleet's model gives the deviation of a sensor that never moves, and no answer changes it.
    teacher = (fleet if bundle.healthy in fleet.classes else bundle).model
    teacher = teacher.with_site(Site()).with_healthy(bundle.healthy)
    assert teacher.healthy_place is not None
    basis = array_hash(teacher.band_of(teacher.healthy_place).deviations)
    layout = layout_of(db, teacher)
    known = {each.fingerprint: each for each in earlier.model.site.histories}

    histories: dict[str, HealthyHistory] = {}
    pools = {}
    fingerprints = {}
    for series, own in stretches.items():
        if spans := [span for span, name in own if label_key(name) == label_key(bundle.healthy)]:
            stored = sampling.of_history(db, series, spans)
            hashes = [array_hash(stored.times), array_hash(stored.values(layout.places))]
            fingerprint = digest([basis, series.name, *hashes])[:KEY_LENGTH]
            if fingerprint in known:
                histories[series.name] = known[fingerprint]
            else:
                pools[series.name] = _pool(db, layout, series, stored, teacher)
                fingerprints[series.name] = fingerprint
    inherited = bundle.model.site.histories
    for each in _learned(teacher, list(pools.values()), (*inherited, *histories.values())):
        histories[each.machine] = replace(each, fingerprint=fingerprints[each.machine])
    return [histories[name] for name in sorted(histories)]


def _pool(
    db: Database, layout: ColumnLayout, series: Series, stored: StoredRecords, model: Predictor
) -> Table:
    table = layout.table(stored, series.name)
    identifiers = pd.DataFrame({"time": clock_of(db).column(stored.times), "machine": series.name})
    identifiers["file"] = stored.recordings
    table = replace(table, identifiers=identifiers).take(is_running(table) & table.usable)
    return cleaned(table, model) if len(table) else table


def _learned(
    model: Predictor, pools: list[Table], others: tuple[HealthyHistory, ...]
) -> list[HealthyHistory]:
    """`others` lend their variation to a machine whose records show only its level."""
    if not sum(map(len, pools)):
        return []
    identifiers = pd.concat([pool.identifiers for pool in pools], ignore_index=True)
    identifiers["file"] = identifiers.groupby(["machine", "file"], sort=False).ngroup()
    is_named = bool(pools[0].name)
    whole = replace(
        pools[0],
        values=np.concatenate([pool.values for pool in pools]),
        identifiers=identifiers if is_named else identifiers.drop(columns="machine"),
        rows=np.arange(len(identifiers)) + 1,
        series=SeriesChoices("time", "machine" if is_named else NONE),
    )
    lent = tuple(replace(each, place=0) for each in others if each.variation)[:1]
    every = np.ones(len(whole), bool)
    learned = with_histories(model.with_site(Site(histories=lent)), whole, every, every, "new")
    return [each for each in learned.model.site.histories if each.fingerprint == "new"]
