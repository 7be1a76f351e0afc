"""A meter at rest is no stuck sensor. The records are synthetic."""

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin_core.tables import read_table
from latejoin_core.tables.cleaning import cleaned


def plant(seed, rest, **counts):
    random = np.random.default_rng(seed)
    labels = random.permutation(np.repeat(list(counts), list(counts.values())))
    values = random.normal(20, size=(len(labels), 3)) + 8 * (labels == "worn")[:, None]
    leak = np.where(labels == "leaking", rest + random.normal(7, 0.7, len(labels)), rest)
    return pd.DataFrame(values, columns=list("abc")).assign(leak=leak, label=labels)


def federated(rest, **counts):
    site = plant(0, rest, good=40, worn=40, **counts)
    return latejoin.federate([site], engine="inprocess", statistics_only=True)


@pytest.mark.parametrize("rest", [0.0, 4.2])
@pytest.mark.parametrize("known", [{}, {"leaking": 120}])
@pytest.mark.parametrize("leaking", [0, 30])
def test_a_value_at_which_known_classes_rest_is_a_reading(rest, known, leaking):
    pool = read_table(plant(1, rest, good=45, worn=45, leaking=leaking), ignore=["label"])
    assert cleaned(pool, federated(rest, **known).model).warnings == ()


def test_the_first_leak_is_a_new_condition():
    pool = plant(1, 0.0, good=45, worn=45, leaking=30).drop(columns="label")
    result = latejoin.onboard(federated(0.0), pool)
    assert [group.size for group in result.groups] == [30]


@pytest.mark.parametrize(("column", "value"), [("a", 0.0), ("a", 21.37), ("leak", 3.3)])
def test_any_other_repeated_value_is_still_stuck(column, value):
    pool = plant(1, 0.0, leaking=90)
    pool.loc[20:50, column] = value
    (warning,) = cleaned(read_table(pool), federated(0.0, leaking=40).model).warnings
    assert f"column '{column}'" in warning and "stuck" in warning


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("setting", [0.1, 0.7, 4.2])
def test_a_constant_column_hides_no_stuck_sensor(setting):
    pool = plant(1, 0.0, leaking=90).assign(setting=setting)
    pool.loc[20:50, "a"] = 21.37
    (warning,) = cleaned(read_table(pool)).warnings
    assert "column 'a'" in warning and "stuck" in warning


def whole_units(unit):
    """A steady flow, read in whole units by a meter that flickers when it steps."""
    random = np.random.default_rng(0)
    steps = random.choice([-1, 0, 1], 200, p=[0.2, 0.6, 0.2])
    flicker = random.uniform(-0.02, 0.02, 200) * (np.diff(steps, prepend=0) != 0)
    return plant(1, 0.0, leaking=200).assign(flow=unit * (52 + steps + flicker))


@pytest.mark.parametrize("unit", [0.1, 0.5, 1, 10])
def test_a_meter_that_reads_whole_units_is_not_stuck(unit):
    assert cleaned(read_table(whole_units(unit))).warnings == ()


def test_a_fine_sensor_that_is_stuck_at_a_whole_number_still_is():
    pool = plant(1, 0.0, leaking=200)
    pool.loc[::3, "a"] = 20.0
    (warning,) = cleaned(read_table(pool)).warnings
    assert "column 'a'" in warning and "stuck" in warning


def test_no_flow_reading_of_the_skab_pump_is_set_aside(shared_data):
    runs = pd.read_csv(shared_data / "pump_runs.csv.gz").drop(columns="anomaly").groupby("run")
    for _, run in runs:
        assert not np.isnan(cleaned(read_table(run)).values).any()
