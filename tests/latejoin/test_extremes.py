"""One extreme reading among many ordinary ones, in synthetic records whose faults vary widely."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import latejoin
from latejoin_core.models.spread import Spread

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

FEATURES = 12
BRIEF = {"base_rounds": 3, "expert_rounds": 1}
SESSIONS = {
    "plain": {"statistics_only": True},
    "secure": {"statistics_only": True, "secure": True},
    "paper": {"method": "paper", **BRIEF},
}


def plant(seed, **counts):
    """A healthy reading has a deviation of 1. In a fault, all but the first have one of 60."""
    labels = np.repeat(list(counts), list(counts.values()))
    values = np.random.default_rng(seed).normal(size=(len(labels), FEATURES))
    values[labels == "worn"] *= [1] + [60] * (FEATURES - 1)
    values[labels == "worn", 0] += 100
    values[labels == "idle", 1] += 40
    return pd.DataFrame(values).add_prefix("f").assign(label=labels)


def federated(**session):
    sites = [plant(seed, good=20, worn=20) for seed in range(3)]
    return latejoin.federate(sites, engine="inprocess", **{"healthy": "good"} | session)


HEALTHY = plant(5, good=220).drop(columns="label")
EXTREME = HEALTHY + 20 * np.tile(np.vstack([np.eye(FEATURES)[1:], -np.eye(FEATURES)[1:]]), (10, 1))


def passing(bundle, table):
    said = bundle.predict(table)
    return ((said.prediction == "good") & ~said.unfamiliar).mean()


@pytest.fixture(scope="module")
def base():
    return federated(**SESSIONS["plain"])


@pytest.mark.parametrize("session", SESSIONS)
def test_a_reading_20_deviations_out_never_passes(session, tmp_path):
    bundle = federated(**SESSIONS[session])
    assert passing(bundle, EXTREME) == 0 and passing(bundle, HEALTHY) > 0.9
    latejoin.export(bundle, tmp_path / "model.onnx")
    table = pd.concat([HEALTHY, EXTREME]).astype(np.float32)
    runtime = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (unfamiliar,) = runtime.run(["unfamiliar"], {"features": table.to_numpy()})
    assert np.array_equal(unfamiliar, bundle.predict(table).unfamiliar)


def test_a_class_that_is_called_healthy_later_has_only_the_pooled_variance():
    unnamed = federated(healthy=None, **SESSIONS["plain"])
    named = latejoin.onboard(unnamed, HEALTHY, healthy="good").bundle
    assert Spread not in named.model.parts and passing(named, EXTREME) > 0.5


def test_without_moments_it_takes_the_sites_own_healthy_records(tmp_path):
    bundle = federated(withhold="moments", **BRIEF)
    assert Spread not in bundle.model.parts
    latejoin.onboard(bundle, plant(7, good=30), "label").bundle.save(tmp_path / "site.bundle")
    own = latejoin.load(tmp_path / "site.bundle")
    assert passing(own, EXTREME) == 0 and passing(own, HEALTHY) > 0.8


def test_the_bound_outlasts_sharing_merging_and_a_lost_sensor(base):
    found = latejoin.onboard(base, plant(7, idle=20).eval("f0 = f0 - 100"), "label")
    fleet = latejoin.merge([found.shared, base]).bundle
    narrow = latejoin.onboard(fleet, HEALTHY.drop(columns="f3"), without=["f3"]).bundle
    assert passing(narrow, EXTREME[EXTREME.f3.abs() < 10].drop(columns="f3")) == 0


def test_a_class_that_joins_the_healthy_one_widens_the_bound(base):
    found = latejoin.onboard(base, plant(7, idle=20), "label").bundle
    joined = latejoin.rename(found, {"idle": "good"})
    assert passing(joined, plant(8, idle=100)) > 0.9


def test_the_spread_holds_how_the_sites_differ():
    sites = [plant(seed, good=20, worn=20).eval(f"f1 = f1 + {30 * seed}") for seed in range(3)]
    sites[2] = sites[2].tail(23)  # too few healthy records to send their variances
    bundle = latejoin.federate(sites, engine="inprocess", healthy="good", statistics_only=True)
    deviations = bundle.model.band_of(0).deviations
    assert 15 < deviations[1] < 25 and np.abs(np.delete(deviations, 1) - 1).max() < 0.4
