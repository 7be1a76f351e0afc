"""A federation that has seen no fault screens, and late sites bring the first ones."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import latejoin

pytestmark = [
    pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]

FEATURES = list("uvwxyz")
PLACES = {"loose": 1, "cracked": 4}
SESSIONS = {
    "moments": {"statistics_only": True},
    "secure": {"statistics_only": True, "secure": True},
    "network": {"base_rounds": 2},
    "withheld": {"base_rounds": 2, "withhold": "moments"},
    "paper": {"base_rounds": 2, "expert_rounds": 10, "method": "paper"},
}


def plant(seed, offset=0.0, **counts):
    """Synthetic records: each fault raises one feature."""
    labels = np.repeat(list(counts), list(counts.values()))
    values = np.random.default_rng(seed).normal(offset, size=(len(labels), len(FEATURES)))
    for name, place in PLACES.items():
        values[labels == name, place] += 12
    return pd.DataFrame(values, columns=FEATURES).assign(label=labels)


SITES = [plant(seed, good=60) for seed in range(3)]
POOL = plant(7, good=100, loose=15, cracked=20)
TEST = plant(8, good=300, loose=30, cracked=30)
FAULTY = TEST.label != "good"


def federated(session):
    return latejoin.federate(SITES, healthy="good", engine="inprocess", **SESSIONS[session])


@pytest.fixture(scope="module")
def base():
    return federated("moments")


@pytest.mark.slow
@pytest.mark.parametrize("session", SESSIONS)
def test_every_kind_of_session_screens_and_exports(session, tmp_path):
    bundle = federated(session)
    found = bundle.predict(TEST)
    assert set(found.prediction) == {"good"}
    assert found.unfamiliar[FAULTY].mean() > 0.95
    assert found.unfamiliar[~FAULTY].mean() < (0.25 if session == "paper" else 0.12)
    latejoin.export(bundle, tmp_path / "model.onnx")
    served = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    given = {served.get_inputs()[0].name: TEST[FEATURES].to_numpy(np.float32)}
    assert served.run(["novelty"], given)[0].ravel() == pytest.approx(found.novelty, rel=1e-3)


def test_it_claims_no_accuracy(base, cli, tmp_path):
    base.save(tmp_path / "base.bundle")
    assert base.warnings == []
    assert "no accuracy to measure" in " ".join(cli("inspect", "base.bundle").out.split())
    assert json.loads(cli("inspect", "base.bundle", "--json").out)["accuracy"]["held_out"] is None


@pytest.mark.parametrize("every", [1, 7])
def test_labels_bring_the_first_faults(base, every):
    pool = POOL.assign(label=POOL.label.where(POOL.index % every == 0, ""))
    found = latejoin.onboard(base, pool, "label").bundle.predict(TEST)
    assert (found.prediction == TEST.label).mean() > 0.98
    assert found.confidence.median() > 0.9
    assert found.unfamiliar[~FAULTY].mean() < 0.12


def test_the_first_faults_are_found_without_labels(base):
    result = latejoin.onboard(base, POOL[FEATURES])
    assert sorted(group.size for group in result.groups) == [15, 20]
    assert ((result.bundle.predict(TEST).prediction != "good") == FAULTY).mean() > 0.98


def test_a_healthy_pool_opens_nothing(base):
    assert latejoin.onboard(base, plant(9, good=100)[FEATURES]).groups == []


@pytest.mark.parametrize("offset", [1.0, 5.0])
def test_a_site_that_differs_brings_them_with_a_few_labels(base, offset):
    pool = plant(7, offset, good=100, loose=15, cracked=20)
    test = plant(8, offset, good=100, loose=30, cracked=30)
    assert latejoin.onboard(base, pool[FEATURES]).questions
    pool["label"] = pool.label.where(pool.index % 7 == 0, "")
    found = latejoin.onboard(base, pool, "label").bundle.predict(test)
    assert (found.prediction == test.label).mean() > 0.95


def test_two_sites_first_faults_merge(base):
    pools = plant(7, good=60, loose=20), plant(9, good=60, cracked=20)
    merged = latejoin.merge([latejoin.onboard(base, pool, "label").bundle for pool in pools]).bundle
    found = merged.predict(TEST)
    assert (found.prediction == TEST.label).mean() > 0.98
    assert found.unfamiliar[~FAULTY].mean() < 0.12
