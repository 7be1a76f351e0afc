"""A late site with fewer sensors, or other units. The records are synthetic."""

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin_core.models.centres import Gaussians
from onboarding.sensors import without_sensors
from onboarding.units import unit_warnings

USUAL = {"force": 120.0, "current": 8.0, "temperature": 60.0, "vibration": 2.0, "flow rate": 30.0}
SHIFTS = {"good": 0, "worn": [0, 1, 1, 0, 1], "loose": [0, 0, 1, 1, -1], "burnt": [1, 1, 0, -1, 0]}
KNOWN = ["good", "worn", "loose"]


def plant(seed, classes=KNOWN, each=14):
    random, labels = np.random.default_rng(seed), np.repeat(classes, each)
    shifts = np.array([np.broadcast_to(SHIFTS[name], 5) for name in labels])
    values = np.array([*USUAL.values()]) * (
        1 + 0.01 * (random.normal(size=shifts.shape) + 8 * shifts)
    )
    return pd.DataFrame(values, columns=list(USUAL)).assign(label=labels)


def federate(drop=(), **settings):
    sites = [plant(seed).drop(columns=list(drop)) for seed in range(3)]
    return latejoin.federate(sites, engine="inprocess", **settings)


@pytest.fixture(scope="module")
def base():
    return federate(statistics_only=True)


@pytest.fixture(scope="module")
def pool():
    return plant(5, [*KNOWN, "burnt", "burnt"]).drop(columns="label")


def test_the_bundle_is_that_of_a_federation_that_never_had_the_sensor(base):
    ours, ideal = (
        without_sensors(base, ["Flow Rate"]),
        federate(["flow rate"], statistics_only=True),
    )
    assert ours.features == ideal.features
    first, second = (each.model.parts[Gaussians].spaces[0].moments for each in (ours, ideal))
    np.testing.assert_allclose(first.means, second.means, atol=1e-12)
    np.testing.assert_allclose(first.scatter, second.scatter, atol=1e-12)
    assert 0.88 < 1 - ours.predict(plant(9, each=200)).unfamiliar.mean() < 0.99


def test_the_refusal_offers_without_and_that_works(base, pool, cli):
    base.save("base.bundle")
    pool.drop(columns="flow rate").to_csv("pool.csv", index=False)
    refused = cli("onboard", "base.bundle", "pool.csv")
    assert refused.status == 2 and "--without 'flow rate'" in refused.err
    assert cli("onboard", "base.bundle", "pool.csv", "--without", "flow rate").err == ""
    test = plant(9, [*KNOWN, "burnt"]).drop(columns="flow rate")
    predicted = latejoin.load("site.bundle").predict(test).prediction.replace("new-1", "burnt")
    assert (predicted == test.label).all()


def test_a_column_left_blank_stays_a_sensor(base, pool):
    blank = latejoin.onboard(base, pool.assign(vibration=np.nan))
    asked = latejoin.onboard(base, pool, without="vibration")
    assert blank.bundle.features == base.features and not asked.warnings
    assert any("no readings under 'vibration'" in warning for warning in blank.warnings)
    back, without = (each.bundle.predict(pool) for each in (blank, asked))
    assert (back.prediction == without.prediction).mean() > 0.95
    assert back.unfamiliar[back.prediction.isin(base.classes)].mean() < 0.15


def test_naming_a_lost_sensor_again_changes_nothing(base):
    narrow = without_sensors(base, ["force"])
    assert without_sensors(narrow, ["force"]) is narrow


@pytest.mark.parametrize(("lost", "cause"), [(["forse"], "no such feature"), ([*USUAL], "every")])
def test_a_wrong_name_or_every_name_is_refused(base, pool, lost, cause):
    with pytest.raises(latejoin.InputError, match=cause):
        latejoin.onboard(base, pool, without=lost)


def test_numbers_that_the_bundle_does_not_use_are_named(base, pool):
    wider = pool.assign(serial=np.arange(len(pool)) + 100, humidity=pool.force / 3)
    (warning,) = latejoin.onboard(base, wider).warnings
    assert "'humidity'" in warning and "serial" not in warning


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")
@pytest.mark.parametrize("settings", [{}, {"method": "paper"}, {"withhold": "moments"}])
def test_every_part_follows(settings, quick, tmp_path):
    pool = plant(5, [*KNOWN, "burnt"]).drop(columns="force")
    result = latejoin.onboard(federate(**settings, **quick), pool, "label", without=["force"])
    result.bundle.save(tmp_path / "site.bundle")
    assert latejoin.load(tmp_path / "site.bundle").features == list(USUAL)[1:]
    doubts = result.bundle.history.changes[0].details["doubts"]
    assert bool(doubts) == ("withhold" in settings)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"current": (1000, 0)}, ["'current', which reads 1,000 times"]),
        ({"force": (0.001, 0)}, ["'force', which reads 1/1,000 times"]),
        ({"vibration": (3.3, 0)}, ["'vibration', which reads about 6"]),
        ({"temperature": (1.8, 32), "flow rate": (60, 0)}, ["°F for °C", "60 times"]),
        ({}, []),
        (dict.fromkeys(USUAL, (2, 0)), []),
    ],
)
def test_other_units_are_named_with_their_factor(base, pool, changes, words):
    other = pool.assign(**{name: pool[name] * a + b for name, (a, b) in changes.items()})
    warnings = unit_warnings(base.model, other.to_numpy())
    assert len(warnings) == len(words)
    assert all(word in " ".join(warnings) for word in words)


def test_a_pool_of_empty_records_is_refused(base, pool):
    with pytest.raises(latejoin.InputError, match="no usable record"):
        latejoin.onboard(base, pool.assign(force=np.nan, current=np.nan, vibration=np.nan))


def test_a_sensor_stuck_through_the_pool_is_set_aside_for_that_pool(base, pool):
    result = latejoin.onboard(base, pool.assign(vibration=2.013))
    assert "vibration" in result.bundle.features and len(result.groups) == 1
    assert any("stuck sensor" in warning for warning in result.warnings)
