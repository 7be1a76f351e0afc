"""What a user says of a machine, and where a recording states its speed."""

import h5py
import numpy as np
import pandas as pd
import pytest
from nptdms import ChannelObject, RootObject, TdmsWriter
from scipy.io import savemat, wavfile

import latejoin
from latejoin_core.recordings.machine import Line, Seconds, lines_of, speed_of, window_of
from tests.machines import LINES, vibration

SAMPLES = vibration("outer")
EXPECTED = latejoin.features(SAMPLES, None, 12_800, speed=1500, lines=LINES)


def test_as_people_type_it():
    assert [*map(window_of, (2048, "2048", "1s", "250 ms"))] == [
        2048,
        2048,
        Seconds(1),
        Seconds(0.25),
    ]
    assert [*map(speed_of, (1797, "1797 RPM", "25Hz", " shaft"))] == [1797, 1797, 1500, "shaft"]
    for text in (
        LINES,
        "outer=3.585,inner=5.415",
        "inner = 5,415; outer = 3,585",
        "outer=3.585 inner=5.415",
    ):
        assert lines_of(text) == (Line("inner", 5.415), Line("outer", 3.585))


@pytest.mark.parametrize(
    ("choices", "problem"),
    [
        ({"window": 1.0}, "a time such as 1s"),
        ({"window": "0s"}, "a time such as 1s"),
        ({"window": "1s", "rate": None}, "states no rate"),
        ({"rate": None}, "states no rate"),
        ({"speed": -5}, "turns a minute"),
        ({"speed": float("nan")}, "turns a minute"),
        ({"speed": "1,797"}, "turns a minute"),
        ({"speed": "tacho"}, "no column or variable 'tacho'"),
        ({"speed": None}, "Give that with --speed"),
        ({"lines": None}, "Add them: --lines"),
        ({"lines": "3.585,5.415"}, "a name and a multiple"),
        ({"lines": {"outer": -1}}, "a name and a multiple"),
        ({"lines": {"outer": 0}}, "a multiple from"),
        ({"lines": "a=3,A=4"}, "of its own"),
        ({"lines": "a=3,b=3"}, "of its own"),
    ],
)
def test_a_bad_choice_is_named(choices, problem):
    with pytest.raises(latejoin.InputError, match=problem):
        latejoin.features(SAMPLES, **{"rate": 12_800, "speed": 1500, "lines": LINES} | choices)


def with_attribute(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("acc", data=SAMPLES).attrs["RPM"] = 1500


def with_property(path):
    with TdmsWriter(path) as writer:
        writer.write_segment([RootObject({"rpm": 1500}), ChannelObject("rig", "acc", SAMPLES)])


def with_setting(line):
    return lambda path: path.write_text("\n".join([line, "acc", *map(str, SAMPLES)]))


def with_column(name, speed):
    return lambda path: pd.DataFrame({name: speed, "acc": SAMPLES}).to_csv(path, index=False)


STATEMENTS = {
    "column.csv": ("rpm", with_column("RPM", 1500)),
    "hertz.csv": ("speed", with_column("Speed [Hz]", 25)),
    "setting.csv": ("rpm", with_setting("RPM: 1500")),
    "unit.csv": ("speed", with_setting("Shaft speed = 25 Hz")),
    "slow.npz": ("n", lambda path: np.savez(path, acc=SAMPLES, n=[1499, 1500, 1500, 1501.0])),
    "variable.mat": ("RPM", lambda path: savemat(path, {"X097_DE": SAMPLES, "X097RPM": 1500})),
    "unnamed.npy": ("column 1", lambda path: np.save(path, np.c_[0 * SAMPLES + 1500, SAMPLES])),
    "attribute.h5": ("rpm", with_attribute),
    "property.tdms": ("rpm", with_property),
    "run2_1500.wav": ("name", lambda path: wavfile.write(path, 12_800, SAMPLES)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", STATEMENTS)
def test_every_statement_of_the_speed_gives_the_same_features(tmp_path, name):
    speed, write = STATEMENTS[name]
    write(tmp_path / name)
    table = latejoin.features(tmp_path / name, "1s", 12_800, speed=speed, lines=LINES)
    pd.testing.assert_frame_equal(table.drop(columns="file"), EXPECTED)


def test_each_window_has_its_own_speed_and_the_doubtful_ones_are_named():
    samples = np.r_[SAMPLES, vibration("outer", 900), SAMPLES, SAMPLES]
    speeds = np.r_[np.repeat([1500, 900, 0], 12_800), np.linspace(1400, 1600, 12_800)]
    with pytest.warns(latejoin.LatejoinWarning) as told:
        table = latejoin.features(
            np.c_[samples, speeds], "1s", 12_800, speed="column 2", lines=LINES
        )
    assert len(table) == 3
    assert table["outer line in the envelope"].min() > 10
    stopped, changing = (str(one.message) for one in told)
    assert "left out 1 window in which the speed is unknown or below 240 rpm" in stopped
    assert "the speed changes within 1 record" in changing


def test_the_window_that_is_asked_for_does_for_the_slowest_file(tmp_path):
    for speed in (900, 1500, 600):
        wavfile.write(tmp_path / f"{speed % 7}_{speed}.wav", 12_800, SAMPLES)
    with pytest.raises(latejoin.InputError, match=r"at 600 rpm\. That takes --window 0\.4s"):
        latejoin.features(tmp_path, 1024, speed="name", lines=LINES)
    with pytest.warns(latejoin.LatejoinWarning, match="holds only 4 turns"):
        assert len(latejoin.features(tmp_path, "0.4s", speed="name", lines=LINES)) == 6
