"""No alarm means that the machine was looked at. The pumps are synthetic."""

import numpy as np
import pandas as pd
import pytest

import latejoin
from tests.latejoin._monitoring.pump import FEATURES, pump


def alarms(bundle, table, **options):
    found = latejoin.monitor(bundle, table, **options).alarms
    return list(zip(found.machine, found.condition, found.open, strict=True))


def in_turn(**tables):
    named = (table.drop(columns="label").assign(tag=name) for name, table in tables.items())
    return pd.concat(named).sort_values("time", kind="stable", ignore_index=True)


def test_a_machine_that_stops_reporting_is_silent(bundle):
    result = latejoin.monitor(bundle, in_turn(A=pump(("good", 90)), B=pump(("good", 30))))
    assert result.finding == "B has been silent since Tue 2025-03-04 05:00."
    assert "60 hours" in result.alarms.features.item()
    assert alarms(bundle, in_turn(A=pump(("good", 90)), B=pump(("good", 85)))) == []


def test_a_pause_that_recurs_is_no_silence(bundle):
    by_day = pump(("good", 119)).loc[lambda table: table.time.dt.hour < 8]
    assert alarms(bundle, in_turn(A=pump(("good", 120)), B=by_day), by="tag") == []


def test_interleaved_machines_are_followed_apart(bundle):
    tables = {name: pump(("good", 40 + n)) for n, name in enumerate("ABC")}
    log = in_turn(**tables, D=pump(("good", 25), ("worn", 15)))
    assert alarms(bundle, log) == [("D", "worn", True)]
    assert alarms(bundle, log, by="none") == []


@pytest.mark.parametrize(
    ("sensors", "reason"), [(FEATURES, "every sensor"), (["flow"], "the reading of 'flow'")]
)
def test_readings_that_repeat_are_frozen(bundle, sensors, reason):
    table = pump(("good", 60))
    table.loc[30:, sensors] = table.loc[30, sensors].tolist()
    (alarm,) = latejoin.monitor(bundle, table).alarms.itertuples()
    assert (alarm.condition, alarm.start, alarm.open) == ("frozen", table.time[30], True)
    assert alarm.features.startswith(reason)
    assert alarms(bundle, table[:38]) == []
    assert alarms(bundle, table[30:]) == [("", "frozen", True)]


def test_a_coarse_or_slow_sensor_and_a_set_point_are_not_frozen(bundle):
    table = pump(("good", 900))
    table["vibration"] = table.vibration.where(table.index % 24 == 0).ffill()
    assert alarms(bundle, table.assign(flow=table.flow.round(), noise=3.0)) == []


def test_a_slow_sensors_reading_counts_once(bundle):
    table = pump(("good", 120))
    table["noise"] = table.noise.where(table.index % 6 == 0).ffill()
    table.loc[60:65, "noise"] += 9
    assert alarms(bundle, table) == []
    table.loc[66:, "noise"] += 9
    assert alarms(bundle, table) == [("", "unfamiliar", True)]


def test_a_dead_sensor_is_named_and_is_no_evidence(bundle):
    table = pump(("good", 400), spread=1)
    table.loc[20:, "vibration"] = np.nan
    result = latejoin.monitor(bundle, table)
    assert "worn" not in set(result.alarms.condition) and not result.alarms.open.any()
    assert "could not be judged: the lack of 'vibration'" in result.finding
    assert any("no reading of 'vibration' since Mon" in warning for warning in result.warnings)
    assert alarms(bundle, pump(("loose", 9)).assign(vibration=np.nan)) == [("", "loose", True)]


def test_a_sensor_that_dies_does_not_end_its_alarm(bundle):
    table = pump(("good", 10), ("worn", 50))
    table.loc[20:, "vibration"] = np.nan
    assert alarms(bundle, table) == [("", "worn", True)]


def test_a_second_fault_is_its_own_alarm(bundle):
    log = pump(("odd", 40), ("worn", 7), ("odd", 40))
    assert alarms(bundle, log) == [("", "unfamiliar", True), ("", "worn", False)]
