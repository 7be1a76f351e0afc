"""One synthetic signal by every route: a folder, one file, an array and the raw ONNX model."""

import json
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

import latejoin
from client.opening import NodeConfig, deployed_site
from latejoin_core.recordings.formulas import extract, feature_names
from latejoin_core.recordings.recipe import Extraction

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

ARCHIVES = Path(__file__).parents[3] / "shared" / "data" / "raw"


def tones(pitch, window, records=30):
    noise = np.random.default_rng(window + records).normal(size=(records, window, 2))
    return np.sin(pitch * np.arange(window))[:, None] + 0.3 * noise


def trained(recipe):
    tables = [
        pd.DataFrame(
            extract(tones(pitch, recipe.window or 64).swapaxes(1, 2), recipe),
            columns=feature_names(recipe),
        ).assign(label=label)
        for label, pitch in (("low", 0.2), ("high", 2.0))
    ]
    return latejoin.federate([pd.concat(tables)], engine="inprocess", statistics_only=True)


@pytest.fixture(scope="module")
def bundle():
    return trained(Extraction(("x", "y"), 64, 1000))


def test_one_file_and_an_array_give_what_a_folder_gives(bundle, cli):
    samples = np.vstack([*tones(0.2, 64, 2), *tones(2.0, 64, 1)])
    Path("today").mkdir()
    pd.DataFrame(samples[:, ::-1], columns=["y", "x"]).to_csv("today/a.csv", index=False)
    np.savez("a.npz", x=samples[:, 0], y=samples[:, 1])
    expected = bundle.predict("today")
    assert expected.prediction.tolist() == ["low", "low", "high"]
    rows = latejoin.features(samples, 64, 1000).to_numpy()
    for source in ("today/a.csv", "a.npz", samples, samples.reshape(3, 64, 2), rows):
        np.testing.assert_allclose(bundle.predict(source).novelty, expected.novelty)
    bundle.save("b.bundle")
    assert cli("predict", "b.bundle", "today/a.csv").out.count("a.csv [") == 3
    with pytest.raises(latejoin.InputError, match=r"has 1 column.*from 'x' and 'y'"):
        bundle.predict(samples[:, 0])


def test_a_table_of_other_spectra_is_refused_with_a_remedy_that_works():
    todays = trained(Extraction(("channel 1", "channel 2"), 64, 1000))
    samples = np.vstack(tones(2.0, 64, 2))
    with pytest.raises(latejoin.InputError, match="Give the recordings themselves"):
        todays.predict(latejoin.features(samples, 64, 1000).filter(regex="^(?!.*Welch)"))
    assert todays.predict(samples).prediction.tolist() == ["high", "high"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("window", "welch"), [(9, True), (1000, True), (1031, True), (250, False), (1031, False)]
)
def test_the_raw_model_matches_predict(tmp_path, window, welch):
    bundle = trained(Extraction(("x", "y"), window, 1000, welch=welch, periodogram=not welch))
    latejoin.export(bundle, tmp_path / "raw.onnx", raw=True, double=True)
    onnx.checker.check_model(tmp_path / "raw.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "raw.onnx")
    signal = np.vstack([tones(pitch, window, 2) for pitch in (0.2, 2.0, 1.0)])
    signal[1, :, 0] = 0.1  # a dead sensor
    prediction, novelty = session.run(["prediction", "novelty"], {"signal": signal})
    expected = bundle.predict(signal)
    assert list(prediction) == list(expected.prediction)
    np.testing.assert_allclose(novelty, expected.novelty, rtol=1e-5)
    assert json.loads(session.get_modelmeta().custom_metadata_map["channels"]) == ["x", "y"]
    signal[0, 3] = np.nan
    index, unfamiliar = session.run(["class_index", "unfamiliar"], {"signal": signal[:1]})
    assert (index[0], unfamiliar[0]) == (-1, True)


def test_a_raw_model_needs_windows_of_a_signal(tmp_path, default_bundle):
    for bundle, remedy in (
        (default_bundle, "without --raw"),
        (trained(Extraction(("x", "y"))), "--window"),
    ):
        with pytest.raises(latejoin.InputError, match=remedy):
            latejoin.export(bundle, tmp_path / "raw.onnx", raw=True)


@pytest.mark.slow
@pytest.mark.skipif(not ARCHIVES.is_dir(), reason="needs ../shared/data/raw")
@pytest.mark.parametrize(
    ("archive", "window", "rate", "labels", "header"),
    [("motor_currents", 1000, 1000, "folder", None), ("bearing_vibration", 2048, 51200, "name", 0)],
)
def test_the_raw_model_on_real_signals(tmp_path, archive, window, rate, labels, header):
    path = ARCHIVES / f"{archive}.zip"
    table = latejoin.features(path, window, rate, label_from=labels)
    bundle = latejoin.federate([table], engine="inprocess", statistics_only=True)
    latejoin.export(bundle, tmp_path / "raw.onnx", raw=True)
    with zipfile.ZipFile(path) as files:
        samples = pd.concat(
            pd.read_csv(files.open(one), header=header) for one in table.file.unique()
        )
    signal = samples.to_numpy("float32").reshape(len(table), window, -1)
    session = onnxruntime.InferenceSession(tmp_path / "raw.onnx")
    (prediction,) = session.run(["prediction"], {"signal": signal})
    assert list(prediction) == list(bundle.predict(table).prediction)


def test_monitors_time_is_the_clock_within_recordings_or_their_names(bundle, cli):
    Path("line").mkdir()
    times = np.arange(192) / 1000 + (np.arange(192) >= 100)
    samples = pd.DataFrame(np.vstack(tones(0.2, 64, 3)), columns=["x", "y"]).assign(Uhr=times)
    for day in (1, 2):
        samples.to_csv(f"line/2025030{day}_120000.csv", index=False)
    bundle.save("b.bundle")
    by_clock, by_name = (
        cli("monitor", "b.bundle", "line", "--healthy", "low", "--time", time)
        for time in ("Uhr", "file")
    )
    assert (by_clock.status, by_name.status) == (0, 0), by_name.err
    assert "'Uhr' has 1 gap" in by_clock.err and "2025-03-02" in by_name.out


def test_a_deployed_site_reads_recordings_as_its_operator_chose(tmp_path):
    for label in ("low", "high"):
        (tmp_path / "site" / label).mkdir(parents=True)
        np.save(tmp_path / "site" / label / "a.npy", np.vstack(tones(0.2, 64, 5)))
    choices = {"window": "64", "rate": "1000", "channels": "2", "label-from": "1"}
    site = deployed_site(NodeConfig.parse({"data": str(tmp_path / "site"), **choices}))
    assert site.table.features[0] == "channel 2 rms of 64 samples at 1000 Hz"
