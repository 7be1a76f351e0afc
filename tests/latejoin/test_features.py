import json

import numpy as np
import pandas as pd

import latejoin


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
    pd.testing.assert_frame_equal(pd.read_csv("a.csv"), latejoin.features("a", 128, 1000))
    quick = ["--engine", "inprocess", "--set", "statistics-only=true"]
    assert cli("federate", "a.csv", "b", *recipe, *quick).status == 0
    predictions = latejoin.load("base.bundle").predict("today")
    assert predictions.prediction.tolist() == ["high"] * 8 + ["low"] * 8
    assert "among the recordings" in cli("features", "a", "--out", "a/table.csv").err
