import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latejoin

ROOT = Path(__file__).parents[2]
ARCHIVES = ROOT.parent / "shared" / "data" / "raw"


def test_from_folders_of_synthetic_tones_to_predictions(cli, tmp_path):
    random = np.random.default_rng(0)
    for site in ("a", "b", "today"):
        for label, pitch in (("low", 0.2), ("high", 2.0)):
            (tmp_path / site / label).mkdir(parents=True)
            for take in range(4):
                tone = np.sin(pitch * np.arange(256)) + 0.1 * random.normal(size=256)
                np.save(tmp_path / site / label / f"{take}.npy", tone)
    recipe = ["--window", "128", "--rate", "1000"]
    summary = json.loads(cli("features", "a", "--out", "a.csv", *recipe, "--json").out)
    assert (summary["recordings"], summary["records"], summary["rate"]) == (8, 16, 1000)
    assert (summary["channels"], summary["rate_from"]) == (["channel 1"], "--rate")
    assert (summary["clock"], summary["left_out"], summary["label_from"]) == (None, {}, "folder")
    pd.testing.assert_frame_equal(pd.read_csv("a.csv"), latejoin.features("a", 128, 1000))
    quick = ["--engine", "inprocess", "--set", "statistics-only=true"]
    federated = cli("federate", "a.csv", "b", *recipe, *quick, "--channels", "1")
    assert federated.status == 0
    assert "Read b. Channels: 'channel 1'. Rate: 1000 Hz, from --rate." in federated.err
    predictions = latejoin.load("base.bundle").predict("today")
    assert predictions.prediction.tolist() == ["high"] * 8 + ["low"] * 8
    assert "among the recordings" in cli("features", "a", "--out", "a/table.csv").err


@pytest.mark.slow
@pytest.mark.skipif(not ARCHIVES.is_dir(), reason="needs ../shared/data/raw")
@pytest.mark.parametrize(
    ("archive", "records", "classes"),
    [("motor_currents", 260, 13), ("bearing_vibration", 175, 7), ("bearing_machines", 38, 3)],
)
def test_the_manuals_commands_lead_from_an_archive_to_predictions(cli, archive, records, classes):
    shutil.copy(ARCHIVES / f"{archive}.zip", ".")
    page = (ROOT / "docs" / "tables.md").read_text(encoding="utf-8")
    (block,) = (one for one in re.findall(r"```sh\n(.*?)```", page, re.S) if archive in one)
    for program, *arguments in map(shlex.split, block.splitlines()):
        if program == "unzip":
            shutil.unpack_archive(*arguments)
            continue
        finished = cli(*arguments)
        assert (program, finished.status) == ("latejoin", 0), finished.err
        assert "does not see 'file'" not in finished.err
    predictions = pd.read_csv("predictions.csv")
    paths = predictions.file.map(Path)
    truth = [path.parent.name or path.stem for path in paths]
    assert (len(predictions), len(set(truth))) == (records, classes)
    # Far above chance: the labels, the recipe and the rows stayed in step. It is no benchmark.
    assert (predictions.prediction == truth).mean() > min(3 / classes, 0.7)
