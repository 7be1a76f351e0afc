"""Long and wide exports of a synthetic pump."""

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin_core.errors import InputError
from latejoin_core.tables import Timeline, read_table, table_options

TAGS = ["flow", "pressure", "vibration", "current"]
TIMES = pd.date_range("2026-03-02", periods=48, freq="10min", name="time")
WIDE = pd.DataFrame(np.random.default_rng(0).normal(20, 1, (48, 4)).round(2), TIMES, TAGS)
LABELS = np.repeat(["good", "worn"], 24)


def long(wide=WIDE, **others):
    table = wide.assign(**others).reset_index().melt(["time", *others], var_name="tag")
    return table.dropna(subset="value")


def late(table, seconds):
    """Each tag is stamped this much after the one before."""
    delays = table.tag.map(TAGS.index) * seconds
    return table.assign(time=table.time + pd.to_timedelta(delays, "s"))


def widened(table):
    return table.pivot(index="time", columns="tag", values="value").reset_index()


def assert_records(table, expected=WIDE):
    values = table.with_features(TAGS).values[Timeline.of(table).records]
    np.testing.assert_allclose(values, expected.to_numpy())


JITTER = pd.to_timedelta(np.random.default_rng(1).uniform(-40, 40, 192), "s")
EXPORTS = {
    "tag after tag": long(),
    "time after time": long().sort_values("time"),
    "newest first": long().sort_values("time")[::-1],
    "shuffled": long().sample(frac=1, random_state=0),
    "staggered": late(long(), 1),
    "staggered over the whole step": late(long(), 150),
    "jittered": long().assign(time=long().time + JITTER),
    "exported twice": pd.concat([long(), long()[20:30]]),
    "units": long().assign(unit=long().tag.str[:2], table=long().tag.map(TAGS.index)),
    "wincc": long().set_axis(["TimeString", "VarName", "VarValue"], axis=1).iloc[:, [1, 0, 2]],
    "since 1970": long().assign(time=(long().time - pd.Timestamp(0)).dt.total_seconds()),
    "metric": long().set_axis(["ts", "metric", "val"], axis=1),
    "other words": long().set_axis(["Zeit", "Größe", "Wert"], axis=1),
    "a column of times for each tag": pd.concat(
        [
            own[["time", "value"]]
            .set_axis([f"{tag} Time", f"{tag} ValueY"], axis=1)
            .reset_index(drop=True)
            for tag, own in late(long(), 1).groupby("tag")
        ],
        axis=1,
    ),
    "wide and staggered": widened(late(long(), 1)),
    "wide and staggered, newest first": widened(late(long(), 70))[::-1],
}


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize("features", [TAGS, None])
def test_every_export_gives_the_same_records(saved, name, features):
    frame = EXPORTS[name]
    for source in (frame, saved(frame.to_csv(index=False, sep=";", decimal=","))):
        table = read_table(source, features=features)
        assert_records(table)
        assert sorted(table.features) == sorted(TAGS)
        assert "48 records, one every" in table.warnings[0]


def test_influxdb_repeats_its_annotations_and_its_header_for_each_tag(saved):
    annotations = "#group,false,false,true\n#datatype,dateTime:RFC3339,double,string\n#default,,,\n"
    export = long().assign(first="")[["first", "time", "value", "tag"]]
    header = ["", "_time", "_value", "_field"]
    tables = (own.to_csv(index=False, header=header) for _, own in export.groupby("tag"))
    path = saved("\n".join(annotations + table for table in tables))
    for features in (TAGS, None):
        assert_records(read_table(path, features=features))


def test_records_at_irregular_times_keep_their_stamps():
    seconds = np.random.default_rng(0).exponential(60, 48).round().cumsum() + np.arange(48)
    wide = WIDE.set_axis(TIMES[0] + pd.to_timedelta(seconds, "s").rename("time"))
    table = read_table(long(wide))
    assert_records(table)
    assert table.identifiers.time.tolist() == wide.index.tolist()


@pytest.mark.parametrize("layout", [long, lambda wide: wide])
def test_a_slow_tag_is_carried_until_its_next_reading_is_due(layout):
    is_logged = (TIMES.minute == 0) & ~TIMES.hour.isin([3, 7])
    table = read_table(layout(WIDE.assign(vibration=WIDE.vibration.where(is_logged))))
    held = WIDE.vibration.where(TIMES.minute == 0).ffill().mask(TIMES.hour.isin([3, 7]))
    assert_records(table, WIDE.assign(vibration=held))
    assert "Carried forward: 'vibration'" in table.warnings[0]


@pytest.mark.parametrize("layout", [long, lambda wide: wide])
def test_a_missed_reading_or_a_dead_sensor_is_not_filled(layout):
    holed = WIDE.assign(flow=WIDE.flow[:20], current=WIDE.current.drop(TIMES[[5, 30]]))
    assert_records(read_table(layout(holed)), holed)


@pytest.mark.parametrize("layout", [long, lambda wide, **others: wide.assign(**others)])
def test_every_averages_each_machine_by_itself(layout):
    pumps = [layout(WIDE + at, unit=name, label=LABELS) for at, name in enumerate("AB")]
    with table_options(every="1h"):
        table = read_table(pd.concat(pumps), label="label")
    hourly = WIDE.resample("1h").mean()
    assert_records(table, pd.concat([hourly, hourly + 1]))
    assert table.labels.tolist() == [*LABELS[::6]] * 2
    line = Timeline.of(table)
    assert (line.names, line.times.tolist()) == (["A", "B"], [*hourly.index] * 2)


def test_every_makes_no_record_without_a_reading():
    with table_options(every="1min"):
        assert_records(read_table(WIDE))


@pytest.mark.parametrize("step", ["10", "soon", "0s", "-1h"])
def test_a_step_needs_a_unit(step):
    with pytest.raises(InputError, match="--every takes a step"), table_options(every=step):
        read_table(WIDE)


def test_the_bundle_remembers_the_step(tmp_path):
    with table_options(every="20min"), pytest.warns(latejoin.LatejoinWarning, match="24 records"):
        bundle = latejoin.federate([long(label=LABELS)], engine="inprocess", statistics_only=True)
    bundle.save(tmp_path / "a.bundle")
    with pytest.warns(latejoin.LatejoinWarning, match="24 records"):
        assert latejoin.load(tmp_path / "a.bundle").predict(WIDE).index.equals(TIMES[::2])
    assert len(latejoin.monitor(bundle, long()).verdicts) == 24


@pytest.mark.parametrize(("good", "bad"), [("Good", "Bad - Comm Failure"), (192, 24)])
def test_a_reading_of_bad_quality_is_empty_and_the_column_survives(good, bad):
    export = long().assign(Quality=[bad if row == 50 else good for row in range(192)])
    table = read_table(export)
    assert_records(table, WIDE.assign(pressure=WIDE.pressure.drop(TIMES[2])))
    assert table.identifiers.Quality.tolist() == [good] * 2 + [bad] + [good] * 45


def test_words_among_the_values_are_states_or_no_readings(saved):
    states = pd.DataFrame({"time": TIMES[[0, 24]], "tag": "label", "value": ["good", "worn"]})
    export = pd.concat([states, long()], ignore_index=True)
    export.loc[7, "value"] = "I/O Timeout"
    for features in (None, TAGS):
        table = read_table(saved(export.to_csv(index=False)), label="label", features=features)
        assert_records(table, WIDE.assign(flow=WIDE.flow.drop(TIMES[5])))
        assert table.labels.tolist() == LABELS.tolist()


def test_tags_may_begin_with_their_machine():
    export = pd.concat([long(WIDE.add_prefix("P1.")), long(WIDE.add_prefix("P2.") + 1)])
    table = read_table(export, features=TAGS)
    assert_records(table, pd.concat([WIDE, WIDE + 1]))
    assert Timeline.of(table).names == ["P1", "P2"]


@pytest.mark.parametrize("layout", [long, lambda wide: late(long(wide), 1)])
def test_a_reset_clock_keeps_the_newest_records_last(layout):
    times = TIMES[:30].append(TIMES[30:] - pd.Timedelta(days=9000))
    table = read_table(layout(WIDE.set_axis(times)))
    assert_records(table)
    assert "reset" in " ".join(table.warnings)


def test_an_export_that_lacks_a_tag_or_its_times_says_so():
    with pytest.raises(InputError, match="missing the feature column 'speed'"):
        read_table(long(), features=[*TAGS, "speed"])
    with pytest.raises(InputError, match="no column of times"):
        read_table(long().assign(time=np.random.default_rng(0).random(192)), features=TAGS)


def test_a_frame_may_have_its_times_and_tags_in_the_index():
    assert_records(read_table(long().set_index(["time", "tag"]), features=TAGS))


def test_a_wide_table_with_a_column_called_value_is_not_pivoted():
    one_feature = pd.DataFrame({"time": TIMES, "operator": LABELS, "value": WIDE.flow.to_numpy()})
    assert read_table(one_feature).features == ("value",)
    table = read_table(WIDE.reset_index().assign(name=LABELS, value=WIDE.flow.to_numpy()))
    assert (len(table), table.features) == (48, (*TAGS, "value"))
