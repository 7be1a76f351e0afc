"""Windows of one recording do not vouch for each other. The recordings are synthetic."""

import numpy as np
import pandas as pd
import pytest

import latejoin
from client.experts import training_rows
from client.folds import folds
from client.site import EstablishedSite, Policy
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.moments import class_moments, pool_moments
from latejoin_core.tables import read_table

FEATURES = [f"c{n} rms of 64 samples at 100 Hz" for n in range(30)]


def windows(seed, recordings=4, each=8):
    """Recordings of one class differ far more than the windows of one recording do."""
    random, count = np.random.default_rng(seed), 2 * recordings
    labels = np.repeat(["good", "worn"], recordings)
    centres = random.normal(size=(count, 30)) + 1.5 * (labels == "worn")[:, None]
    values = np.repeat(centres, each, axis=0) + 0.05 * random.normal(size=(count * each, 30))
    named = {"file": np.repeat([f"{seed}-{n}.csv" for n in range(count)], each)}
    return pd.DataFrame(values, columns=FEATURES).assign(**named, label=np.repeat(labels, each))


def federate(sites):
    return latejoin.federate(sites, engine="inprocess", statistics_only=True)


@pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")
@pytest.mark.slow
def test_the_threshold_holds_for_a_recording_that_nobody_has_seen():
    sites, fresh = [windows(seed) for seed in range(3)], windows(9, 100, 1)
    assert federate(sites).predict(fresh).unfamiliar.mean() < 0.15
    as_if_independent = federate([site.drop(columns="file") for site in sites])
    assert as_if_independent.predict(fresh).unfamiliar.mean() > 0.3


@pytest.mark.parametrize("recordings", [1, 4])
def test_a_fold_is_judged_by_the_moments_of_the_other_recordings(recordings):
    table = windows(0, recordings)
    model = federate([table]).model
    site = EstablishedSite("site-a", read_table(table, label="label"), Policy())
    records, every = site.records(model), np.arange(len(table))
    parts = list(folds(site, model, model.parts[Gaussians], every))
    assert sorted(np.concatenate([rows for rows, _ in parts])) == every.tolist()
    for rows, centres in parts:
        rest = np.setdiff1d(every, rows) if recordings > 1 else every
        assert (
            bool(centres.sites)
            == (recordings == 1)
            == table.file[rows].isin(table.file[rest]).any()
        )
        expected = class_moments(records.inputs(rest), records.labels[rest], 2)
        np.testing.assert_allclose(centres.spaces[0].moments.scatter, expected.scatter, atol=1e-9)


def test_the_experts_are_calibrated_on_whole_recordings():
    table = windows(0)
    model, site = (
        federate([table]).model,
        EstablishedSite("a", read_table(table, label="label"), Policy()),
    )
    trained = np.concatenate([*training_rows(site, site.records(model), model.recipe).values()])
    assert table.file[trained].value_counts().tolist() == [8] * 6


@pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")
def test_a_fold_of_coarse_moments_is_judged_as_if_it_had_never_been_sent():
    tables = [windows(seed, 10, 1).drop(columns="file") for seed in range(2)]
    options = {"engine": "inprocess", "statistics_only": True, "withhold": "variation"}
    model = latejoin.federate(tables, **options).model
    site, other = (
        EstablishedSite("site-a", read_table(t, label="label"), Policy()) for t in tables
    )
    ours, theirs, every = site.records(model), other.records(model), np.arange(20)
    parts = list(folds(site, model, model.parts[Gaussians], every))
    assert len(parts) == 5
    for rows, centres in parts:
        rest = np.setdiff1d(every, rows)
        own = class_moments(ours.inputs(rest), ours.labels[rest], 2)
        sent = own, class_moments(theirs.inputs(), theirs.labels, 2)
        expected = own.scatter + sent[1].scatter
        np.fill_diagonal(expected, pool_moments(sent).scatter.diagonal())
        np.testing.assert_allclose(centres.spaces[0].moments.scatter, expected, atol=1e-9)
