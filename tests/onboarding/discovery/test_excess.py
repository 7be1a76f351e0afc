"""The test that decides whether any class may open, on simulated scores."""

import numpy as np
import pytest

from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.settings import Settings
from onboarding.discovery import excess
from onboarding.discovery.excess import expectation, measure_excess, novel_count

LEVEL = Settings().false_alarm


@pytest.fixture(autouse=True)
def fewer_simulations(monkeypatch):
    monkeypatch.setattr(excess, "SIMULATIONS", 1000)


def p_value(calibration, classes, pool, nearest, random):
    expected = expectation(HeldOutScores.of(calibration, classes), pool, nearest)
    return measure_excess(expected, pool, 5, random).p_value


def alarms(held_out, pool_size, novel=0, shift=0.0, trials=400):
    random, count = np.random.default_rng(0), 0
    for _ in range(trials):
        calibration, pool = random.lognormal(size=held_out), random.lognormal(size=pool_size)
        pool[:novel] *= np.exp(shift)
        classes, nearest = np.arange(held_out) % 4, np.arange(pool_size) % 4
        count += p_value(calibration, classes, pool, nearest, random) <= LEVEL
    return count / trials


@pytest.mark.slow
@pytest.mark.parametrize(("held_out", "pool_size"), [(100, 100), (60, 20_000), (2000, 40)])
def test_false_alarms_stay_under_the_level_whatever_the_sizes(held_out, pool_size):
    assert alarms(held_out, pool_size) <= LEVEL + 2 * np.sqrt(LEVEL * (1 - LEVEL) / 400)


def test_a_modest_shift_of_many_records_is_found():
    assert alarms(100, 100, novel=50, shift=1.5, trials=20) == 1


def test_a_few_records_far_beyond_a_small_calibration_are_found():
    assert alarms(100, 20_000, novel=100, shift=8, trials=20) == 1


def test_a_site_that_sees_only_the_loosest_class_has_nothing_new():
    random, classes = np.random.default_rng(0), np.arange(240) % 6
    calibration = random.lognormal(np.where(classes == 0, 3, 0))
    pool = random.lognormal(3, size=200)
    assert p_value(calibration, classes, pool, np.full(200, 0), random) > 0.1
    assert p_value(calibration, classes, pool, np.full(200, 1), random) < 0.01


def test_the_novel_count_is_what_uniform_chances_leave_over():
    assert novel_count(np.append(np.linspace(0.001, 0.999, 100), np.full(40, 0.2))) == 40
