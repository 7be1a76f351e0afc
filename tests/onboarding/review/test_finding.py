"""The first sentence of a healthy month, in which very few records raise an alarm."""

import numpy as np
import pandas as pd
import pytest

import latejoin

FEATURES = [f"sensor {number}" for number in range(8)]


def healthy(count, seed, spread=1.0):
    """Synthetic."""
    return pd.DataFrame(np.random.default_rng(seed).normal(0, spread, (count, 8)), columns=FEATURES)


@pytest.mark.parametrize(("reading", "by_chance"), [(1.6, True), (6.0, False)])
def test_a_lone_alarm_may_be_false_only_if_it_is_mild(reading, by_chance):
    sites = [healthy(100, seed).assign(label="good") for seed in range(3)]
    base = latejoin.federate(sites, healthy="good", engine="inprocess", statistics_only=True)
    month = healthy(100, 9, spread=0.7)
    month.loc[40] = reading
    result = latejoin.onboard(base, month)
    assert result.finding.startswith("1 of 100 records does not look healthy: 1 unlike anything")
    assert ("So few may all be false alarms." in result.finding) == by_chance
