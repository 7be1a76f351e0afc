"""Synthetic tones, recorded at several rates."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

import latejoin
from latejoin_core.recordings.resampling import ratio_of, resampled
from latejoin_core.tables import read_table, table_options


def tones(rate, seconds=2):
    time = np.arange(round(seconds * rate)) / rate
    return 50 + np.sin(2 * np.pi * 70 * time) + 0.5 * np.sin(2 * np.pi * 410 * time)


def recorded(folder, *rates):
    folder.mkdir(exist_ok=True)
    for at, rate in enumerate(rates):
        wavfile.write(folder / f"{at}.wav", rate, tones(rate))
    return folder


@pytest.mark.parametrize("rate", [990, 1010, 2560, 48_828])
def test_blocks_leave_no_seam_and_nothing_folds_back(rate):
    too_high = np.sin(2 * np.pi * 700 / rate * np.arange(2 * rate)) if rate > 1400 else 0
    samples = (tones(rate) + too_high)[None]
    read = resampled(lambda span: samples[:, slice(*span)], 2 * rate, ratio_of(1000, rate))
    (joined,) = np.hstack([read(span) for span in ((0, 7), (7, 1300), (1300, 1999))])
    assert joined[30:-30] == pytest.approx(tones(1000)[30:1969], abs=0.01)
    assert joined == pytest.approx(tones(1000)[:1999], abs=1.1)


def strong(table):
    return table.filter(regex="rms|kurtosis|mean frequency|1 Welch dB at (62.5|375)-").to_numpy()


@pytest.mark.filterwarnings("error")
def test_recordings_come_to_one_rate(tmp_path):
    table = latejoin.features(recorded(tmp_path, 1000, 2560, 12_000), "0.5s", resample=1000)
    assert table.columns[1] == "channel 1 rms of 500 samples at 1000 Hz"
    assert strong(table) == pytest.approx(np.tile(strong(table)[:4], (3, 1)), rel=0.01, abs=0.02)


def test_files_a_percent_apart_are_kept_and_named(tmp_path):
    with pytest.warns(
        latejoin.LatejoinWarning, match="from 990 to 1010 Hz to 1000 Hz: '0.wav' and"
    ):
        table = latejoin.features(recorded(tmp_path, 990, 1000, 1000, 1010), "1s")
    assert strong(table) == pytest.approx(np.tile(strong(table)[2:4], (4, 1)), rel=0.01, abs=0.02)


def test_a_rate_that_is_too_low_is_raised_only_if_asked_and_with_a_warning(tmp_path):
    with pytest.warns(latejoin.LatejoinWarning, match="Prefer --resample 1000"):
        table = latejoin.features(recorded(tmp_path, 1000), "1s", resample=2000)
    with pytest.raises(latejoin.InputError, match="lacks the highest frequencies"):
        read_table(tmp_path, features=table.columns[1:])


def test_a_bundles_rate_is_met_and_a_sites_own_is_remembered(tmp_path):
    wanted = latejoin.features(tones(1000), 1000, 1000)
    with table_options(rate=2560, window="1s"):
        table = read_table(tones(2560), features=wanted.columns)
    assert strong(table.frame()) == pytest.approx(strong(wanted), rel=0.01, abs=0.02)
    assert table.identifiers.window.tolist() == ["array [0:2560]", "array [2560:5120]"]
    later = read_table(tones(2560), features=wanted.columns, preparation=table.preparation)
    assert later.values.tolist() == table.values.tolist()


@pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")
def test_nothing_leaks_across_a_gap(tmp_path):
    is_late = np.arange(800) >= 400
    samples = pd.DataFrame({"time": np.arange(800) / 2000 + is_late, "x": 100.0 * is_late})
    samples.to_csv(tmp_path / "a.csv", index=False)
    table = latejoin.features(tmp_path, 100, channels=["x"], resample=1000)
    assert table["x mean"].tolist() == [0, 0, 100, 100]
    assert not table["x peak to peak"].any()
