"""Sites whose machines, recorders and channels differ. The signals are synthetic."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from matplotlib.figure import Figure

import latejoin
from client.opening import NodeConfig, deployed_site
from latejoin._export import signal_input
from latejoin._reports.line_figures import draw_lines
from latejoin_core.preparation import Preparation
from latejoin_core.storage.bundle import load
from latejoin_core.tables import read_table
from tests.machines import LINES, OTHER_LINES, vibration, write_site

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

QUICK = ["--engine", "inprocess", "--set", "statistics-only=true"]
LATE = {"window": "1s", "speed": "1050", "lines": "outer=4.31,inner=6.69"}
LATE_FLAGS = [word for name, value in LATE.items() for word in (f"--{name}", value)]


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    root = tmp_path_factory.mktemp("sites")
    write_site(root / "a", 12_800, seed=1)
    write_site(root / "b", 25_600, seed=2, rpm=1770)
    write_site(root / "late", 16_000, seed=3, rpm=1000, lines=OTHER_LINES)
    return root


@pytest.fixture(scope="module")
def base(sites):
    with latejoin.table_options(window="1s", speed={"a": 1500, "b": 1800}, lines=LINES):
        tables = [sites / "a", sites / "b"]
        return latejoin.federate(tables, healthy="good", engine="inprocess", statistics_only=True)


def is_right(verdicts):
    return verdicts.prediction.tolist() == [Path(file).parent.name for file in verdicts.file]


def test_a_machine_that_was_never_met_is_judged_by_its_own_lines(base, sites):
    assert base.model.preparation == Preparation()
    with pytest.raises(
        latejoin.InputError, match="needs --speed RPM and --lines inner=MULTIPLE,outer"
    ):
        base.predict(sites / "late")
    with latejoin.table_options(**LATE):
        verdicts = base.predict(sites / "late")
    assert is_right(verdicts)
    table = latejoin.features(sites / "late", **LATE)
    assert base.predict(table).novelty.tolist() == verdicts.novelty.tolist()
    with latejoin.table_options(speed=1050, lines=OTHER_LINES, rate=16_000):
        four = np.tile(vibration("inner", 1000, 16_000, lines=OTHER_LINES)[:, None], 4)
        assert base.predict(four).prediction.tolist() == ["inner"]


def test_each_site_gives_its_own_flags(cli, sites):
    speeds = ["--speed", "1500", "--speed", "late=1050"]
    lines = ["--lines", "outer=3.585", "--lines", "inner=5.415", "--lines", f"late={LATE['lines']}"]
    done = cli("federate", sites / "a", sites / "late", *speeds, *lines, *QUICK)
    assert done.status == 0, done.err
    assert re.search(r"1,050 rpm stated, and (99\d|1,00\d)", done.err)
    assert "other options" not in done.err
    assert cli("predict", "base.bundle", sites / "late", *LATE_FLAGS, "--out", "p.csv").status == 0
    assert is_right(pd.read_csv("p.csv"))
    watched = cli("monitor", "base.bundle", sites / "late/outer", *LATE_FLAGS, "--healthy", "good")
    assert (watched.status, "outer" in watched.out) == (1, True)


def test_a_deployed_site_gives_its_own_and_keeps_them_to_itself(base, sites):
    table = deployed_site(NodeConfig.parse({"data": str(sites / "late"), **LATE})).table
    assert list(table.features) == base.features
    assert table.preparation.machine.speed == 1050
    assert table.preparation.shared == Preparation()


def test_a_bundle_keeps_what_the_site_said_and_a_choice_comes_first(base, sites, tmp_path):
    with latejoin.table_options(**LATE):
        result = latejoin.onboard(base, sites / "late", "label")
    assert result.shared.model.preparation == Preparation()
    result.bundle.save(tmp_path / "site")
    site = load(tmp_path / "site")
    assert is_right(site.predict(sites / "late"))
    assert (
        site.predict(vibration("outer", 1000, 16_000, 2, OTHER_LINES)).prediction.tolist()
        == ["outer"] * 2
    )
    assert signal_input(site).recipe.span == "16000 samples at 16000 Hz"
    with latejoin.table_options(speed=1500, lines=LINES):
        assert is_right(site.predict(sites / "a"))


def test_the_windows_of_one_recording_stay_together(sites):
    table = read_table(latejoin.features(sites / "a", "0.5s", speed=1500, lines=LINES))
    assert table.recordings.tolist() == np.repeat(range(12), 2).tolist()
    assert "does not see 'file'" not in " ".join(table.warnings)


def test_other_lines_are_named_with_the_remedy(base, sites):
    for choices, remedy in (
        ({"speed": 1500, "lines": {"bpfo": 3.585, "bpfi": 5.415}}, "the same names everywhere"),
        ({}, "Extract it with --speed and --lines"),
    ):
        with pytest.raises(latejoin.InputError, match=remedy):
            base.predict(latejoin.features(sites / "a", **choices))


def test_the_figure_marks_the_lines_where_the_fault_is(base, sites):
    with latejoin.table_options(**LATE):
        pool = read_table(sites / "late", features=base.features)
    healthy, faulty = pool.excerpts.read(pool.rows[[0, -1]])
    draw_lines(figure := Figure(), {"This record": faulty, "Taken for good": healthy})
    envelope = figure.axes[1]
    orders, heights = envelope.lines[0].get_data()
    marks = {text.get_text(): text.xy[0] for text in envelope.texts}
    assert orders[heights.argmax()] == pytest.approx(marks["outer"], rel=0.005)
    assert (marks["outer"], marks["inner"]) == (4.31, 6.69)
    assert re.search(r"found at (99\d|1,00\d) rpm", envelope.get_xlabel())


@pytest.mark.slow
@pytest.mark.parametrize(("seconds", "channels"), [(1, "z"), (4, "x,y")])
def test_the_raw_model_agrees_with_predict(cli, base, seconds, channels):
    base.save("base.bundle")
    own = LATE | {"window": f"{seconds}s", "rate": "16000"}
    flags = [word for name, value in own.items() for word in (f"--{name}", value)]
    assert "needs --speed RPM" in cli("export", "base.bundle", "--raw").err
    assert "--window and --rate" in cli("export", "base.bundle", "--raw", *LATE_FLAGS).err
    assert "only for a --raw model" in cli("export", "base.bundle", *flags).err
    done = cli("export", "base.bundle", "--raw", *flags, "--channels", channels)
    assert f"{16_000 * seconds} samples at 16000 Hz" in done.out
    onnx.checker.check_model("model.onnx", full_check=True)
    session = onnxruntime.InferenceSession("model.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["lines"]) == OTHER_LINES

    faults = ["good", "outer", "inner"]
    signal = np.zeros((5, 16_000 * seconds, len(channels.split(","))), np.float32)
    signal[:3, :, -1] = [vibration(fault, 1000, 16_000, seconds, OTHER_LINES) for fault in faults]
    signal[4] = signal[1]
    signal[4, 7, -1] = np.nan
    prediction, novelty = session.run(["prediction", "novelty"], {"signal": signal})
    with latejoin.table_options(**own):
        expected = base.predict(signal[:4])
    assert prediction.tolist() == [*faults, "", ""]
    assert expected.prediction.fillna("").tolist() == [*faults, ""]
    np.testing.assert_allclose(novelty[:3], expected.novelty[:3], rtol=1e-4)


def write_channels(folder, names, rate):
    for label, pitch in (("low", 30), ("high", 300)):
        Path(folder, label).mkdir(parents=True)
        for take in range(3):
            time = np.arange(rate) / rate
            noise = np.random.default_rng([take, pitch]).normal(size=(rate, 2))
            samples = np.sin(2 * np.pi * pitch * time)[:, None] * [1, 3] + 0.1 * noise
            table = pd.DataFrame(samples, columns=names).assign(time=time)
            table.to_csv(f"{folder}/{label}/{take}.csv", index=False)


def advised(message):
    return shlex.split(" ".join(re.findall(r"--(?:channels|resample|window) \S*[^\s.]", message)))


@pytest.mark.parametrize("as_tables", [False, True])
def test_the_flag_in_the_message_joins_channels_with_other_names(cli, as_tables):
    write_channels("a", ["x", "y"], 1000)
    write_channels("b", ["vib", "y"], 1000)
    sources = ["a", "b", "--window", "250"]
    if as_tables:
        for site in "ab":
            cli("features", site, "--window", "250", "--out", f"{site}.csv")
        sources = ["a.csv", "b.csv"]
    refused = cli("federate", *sources, *QUICK)
    assert "but for the channels' names" in refused.err and "--ignore" not in refused.err
    done = cli("federate", *sources, *advised(refused.err.partition("error")[2]), *QUICK)
    assert done.status == 0, done.err
    bundle = latejoin.load("base.bundle")
    assert "vib rms of 250 samples at 1000 Hz" in bundle.features
    with pytest.raises(latejoin.InputError, match="add --channels x:vib,y"):
        bundle.predict(latejoin.features("a", 250))
    table = latejoin.features("a", 250)
    expected = bundle.predict("b").novelty
    with latejoin.table_options(channels="x:vib,y"):
        for source in ("a", table):
            np.testing.assert_allclose(bundle.predict(source).novelty, expected)


def test_the_flags_in_the_message_join_rates(cli):
    write_channels("a", ["x", "y"], 2560)
    write_channels("b", ["x", "y"], 1000)
    refused = cli("federate", "a", "b", "--window", "0.25s", *QUICK)
    flags = advised(refused.err.partition("error")[2])
    assert flags == ["--resample", "1000", "--window", "250"]
    assert cli("federate", "a", "b", *flags, *QUICK).status == 0
    assert is_right(latejoin.load("base.bundle").predict("a"))
