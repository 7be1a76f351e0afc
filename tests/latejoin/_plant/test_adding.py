import os
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import latejoin
from latejoin._plant import verdicts, watching
from latejoin._plant.plant import Plant
from tests.pumps import SENSORS, hour, log, pump


def told(plant):
    """Each machine and alarm. The ids, which follow the order of arrival, are left out."""
    status = plant.status()
    machines = {each.name: (each.state, each.records, each.last) for each in status.machines}
    alarms = [
        replace(alarm, id="", severity=alarm.severity and round(alarm.severity, 3))
        for alarm in plant.alarms(limit=1000)
    ]
    return machines, sorted(alarms, key=lambda alarm: (alarm.machine, alarm.start, alarm.condition))


def eventful(seed):
    """Faults that come and go, a frozen sensor, empty rows, a stop and a pump that falls silent."""
    random = np.random.default_rng(seed)
    pumps = []
    for name in ("P1", "P2", "P3"):
        conditions = random.choice(["good", "worn", "clogged"], 8, p=[0.6, 0.2, 0.2])
        own = pump(name, *zip(conditions, random.integers(2, 60, 8), strict=True), start=100)
        own["speed"] = 1500.0
        frozen, empty, stopped = random.integers(len(own), size=3)
        own.loc[frozen : frozen + 25, "flow"] = 51.2345
        own.loc[empty : empty + 8, SENSORS] = np.nan
        own.loc[stopped : stopped + 30, "speed"] = 0
        pumps.append(own)
    return pd.concat(pumps).sort_values("time", kind="stable", ignore_index=True)


def with_history(folder, fleet):
    plant = Plant.create(folder, fleet, by="pump", running="speed > 100")
    start = pd.concat([pump(name, ("good", 100)) for name in ("P1", "P2", "P3")]).assign(speed=1500)
    plant.add([start])
    plant.label(log(("", "good", 0, 99)))
    return plant, start


@settings(max_examples=5)
@given(st.integers(0, 999), st.integers(1, 9), st.integers(0, 40), st.booleans())
def test_adding_in_pieces_gives_the_alarms_of_adding_at_once(
    tmp_path_factory, fleet, seed, cuts, overlap, is_shuffled
):
    table = eventful(seed)
    random = np.random.default_rng(seed)
    edges = [0, *np.unique(random.integers(1, len(table), cuts)), len(table)]
    pieces = [table[max(a - overlap, 0) : b] for a, b in pairwise(edges)]
    once, _ = with_history(tmp_path_factory.mktemp("once"), fleet)
    pieced, _ = with_history(tmp_path_factory.mktemp("pieces"), fleet)
    once.add([table])
    for place in random.permutation(len(pieces)) if is_shuffled else range(len(pieces)):
        pieced.add([pieces[place]])
    assert told(pieced) == told(once)
    assert once.status().records == len(table) + 300


def test_the_alarms_are_those_of_monitor(tmp_path, fleet):
    plant, start = with_history(tmp_path / "north", fleet)
    plant.add([table := eventful(1)])
    plant.bundle(tmp_path / "site.bundle")
    expected = latejoin.monitor(tmp_path / "site.bundle", pd.concat([start, table]))
    shown = plant.clock().shown
    ours = [
        (one.machine, one.condition, shown(one.start), shown(one.end), one.open, one.records)
        for one in plant.alarms()
    ]
    columns = ["machine", "condition", "start", "end", "open", "records"]
    assert sorted(ours) == sorted(expected.alarms[columns].itertuples(index=False, name=None))
    assert {"silent", "frozen", "worn", "unfamiliar"} <= {each[1] for each in ours}


def test_an_alarm_outlasts_the_verdicts_that_are_looked_at(plant, monkeypatch):
    monkeypatch.setattr(watching, "LOOKED_BACK", 0)
    monkeypatch.setattr(watching, "LEAST_LOOKED_BACK", 3)
    for start in range(400, 600, 40):
        plant.add([pump("P2", ("worn", 40), start=start)])
    (alarm,) = (each for each in plant.alarms("P2") if each.condition == "worn")
    assert (plant.clock().shown(alarm.start), alarm.records, alarm.open) == (hour(370), 230, True)


def test_older_records_are_judged_again_a_machine_at_a_time(tmp_path, fleet, monkeypatch):
    table = pd.concat([pump(name, ("clogged", 30), ("good", 300)) for name in ("P1", "P2")])
    plant = Plant.create(tmp_path, fleet, by="pump")
    plant.add([table])
    monkeypatch.setattr(verdicts, "AT_ONCE", 500)
    plant.label(log(("P1", "clogged", 0, 29)))
    assert "clogged" not in {alarm.condition for alarm in plant.alarms()}
    assert [plant.catch_up(), plant.catch_up(), plant.catch_up()] == [True, False, False]
    assert [alarm.records for alarm in plant.alarms() if alarm.condition == "clogged"] == [30, 30]


@pytest.mark.parametrize("decimals", [3, 1])
def test_an_overlap_counts_once_even_if_it_is_rounded(plant, month, decimals):
    export = pd.concat([month, month[:5], pump("P1", ("good", 7), start=400)])
    step = plant.add([export.round(dict.fromkeys(SENSORS, decimals))])
    assert step.summary == "Added 7 records from 'the table'. The plant already had 1,205 more."


def test_other_readings_at_the_same_time_are_kept_and_named(plant):
    step = plant.add([pump("P1", ("worn", 4), start=396)])
    assert plant.status().records == 1204
    assert "4 records came at the time of an earlier one" in " ".join(step.warnings)


def test_undoing_an_add_takes_its_records_out(plant):
    before = told(plant)
    step = plant.add([pd.concat([pump("P1", ("worn", 30), start=390), pump("P9", ("good", 9))])])
    assert told(plant) != before
    plant.undo(step.id)
    assert told(plant) == before


def test_records_after_a_reset_of_the_clock_are_the_newest(plant):
    after = pump("P1", ("worn", 8)).assign(time=pd.date_range("2000-01-01", periods=8, freq="h"))
    assert "a clock that was reset" in " ".join(plant.add([after[:5]]).warnings)
    plant.add([after])
    assert told(plant)[0]["P1"] == ("worn", 408, plant.clock().parse(str(hour(407))))


def test_tables_with_no_times_overlap_by_their_readings(tmp_path, fleet):
    table = pump("", ("good", 60), ("worn", 10))[SENSORS]
    table.iloc[30:45] = table.iloc[30]
    plant = Plant.create(tmp_path, fleet)
    for piece in (table[:35], table[20:50], table[:50], table[49:], table[5:25]):
        plant.add([piece])
    assert told(plant)[0] == {"": ("worn", 70, 70)}
    plant.label(pd.DataFrame({"start": [61], "end": [70], "condition": ["worn"]}))
    assert plant.status().confirmed == ["worn"]


def test_the_last_average_of_an_export_is_completed_by_the_next(tmp_path, fleet):
    table = pump("P1", ("good", 240))
    once = Plant.create(tmp_path / "once", fleet, by="pump", choices={"every": "4h"})
    pieced = Plant.create(tmp_path / "pieces", fleet, by="pump", choices={"every": "4h"})
    once.add([table])
    for stop in (81, 162, 240):
        pieced.add([table[max(stop // 4 * 4 - 120, 0) : stop]])
    ours, expected = pieced.trace("P1"), once.trace("P1")
    assert ours.records == 60
    assert np.array_equal(ours.sensors[0].mean, expected.sensors[0].mean)
    assert np.allclose(ours.severity, expected.severity)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (lambda table: table.drop(columns="flow"), "missing the feature column 'flow'"),
        (lambda table: table.assign(time=range(len(table))), "has numbers for times"),
        (lambda table: table.drop(columns="pump"), "no column 'pump'"),
    ],
)
def test_a_table_that_does_not_fit_adds_nothing_of_any_table(plant, changed, cause):
    good = pump("P1", ("good", 20), start=400)
    with pytest.raises(latejoin.InputError, match=cause):
        plant.add([good, changed(pump("P2", ("good", 20), start=400))])
    assert plant.status().records == 1200


def test_an_inbox_gives_each_file_once_it_is_whole(plant, tmp_path):
    inbox = tmp_path / "inbox"
    inbox.mkdir()
    pump("P1", ("good", 5), start=400).to_csv(inbox / "hour.csv", index=False)
    (inbox / "notes.csv").write_text("a,b\n1,2\n")
    (inbox / "next.csv.part").write_text("flow")
    assert plant.take_in(inbox) == []
    for path in inbox.iterdir():
        os.utime(path, (0, 0))
    assert [(one.name, bool(one.error)) for one in plant.take_in(inbox)] == [
        ("hour.csv", False),
        ("notes.csv", True),
    ]
    assert plant.take_in(inbox) == []
    assert plant.deliveries()[0].name == "notes.csv"

    pump("P1", ("good", 9), start=400).to_csv(inbox / "hour.csv", index=False)
    os.utime(inbox / "hour.csv", (1, 1))
    plant.take_in(inbox)
    assert plant.status().records == 1209


def test_an_export_may_lack_a_spare_column_that_an_earlier_one_had(plant):
    records = pump("P1", ("good", 20), start=400)
    plant.add([records[:12].assign(spare=np.arange(12) % 5 / 3)])
    assert plant.add([records[8:]]).summary.startswith("Added 8 records")


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_the_newest_record_tells_an_exports_day_from_its_month(empty, tmp_path, form):
    records = pump("P1", ("good", 30))
    empty.add([records[:26]])
    records[26:].to_csv(tmp_path / "next.csv", index=False, date_format=form)
    empty.add([tmp_path / "next.csv"])
    assert empty.clock().shown(empty.status().machines[0].last) == hour(29)
    pump("P1", ("good", 4), start=96).to_csv(tmp_path / "far.csv", index=False, date_format=form)
    with pytest.raises(latejoin.InputError, match="ambiguous"):
        empty.add([tmp_path / "far.csv"])


def test_a_table_for_each_machine_needs_no_by(tmp_path, fleet):
    plant = Plant.create(tmp_path / "plain", fleet)
    plant.add([pump("P1", ("good", 30)), pump("P2", ("worn", 30))])
    assert [(one.name, one.state) for one in plant.status().machines] == [
        ("P2", "worn"),
        ("P1", "no alarm"),
    ]


def test_a_flag_that_only_init_has_is_said_to_be_so(plant):
    with pytest.raises(latejoin.InputError, match="takes --by only at `plant init`"):
        plant.add([pump("P1", ("good", 5), start=400).drop(columns="pump")])


def test_a_record_from_the_future_is_named(plant):
    step = plant.add([pump("P1", ("good", 1), start=24 * 365 * 60)])
    assert "1 record came with a time in the future" in step.warnings[0]


@pytest.mark.parametrize("first", [1, 20])
def test_an_export_of_one_moment_needs_no_time_flag(tmp_path, fleet, first):
    plant = Plant.create(tmp_path / "plain", fleet)
    for start, hours in ((0, first), (first, 1)):
        records = [pump(name, ("good", hours), start=start) for name in ("P1", "P2", "P3")]
        pd.concat(records).to_csv(tmp_path / "export.csv", index=False)
        plant.add([tmp_path / "export.csv"])
    assert [plant.clock().shown(one.last) for one in plant.status().machines] == [hour(first)] * 3


def test_undoing_an_earlier_add_says_that_its_overlap_goes_too(plant):
    first = plant.add([pump("P1", ("good", 10), start=400)])
    plant.add([pump("P1", ("good", 20), start=400)])
    assert "add that table again" in plant.undo(first.id).warnings[0]
