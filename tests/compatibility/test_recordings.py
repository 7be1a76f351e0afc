"""Scripts for release 0.2.0 that run `features` and use its table. See `recordings/`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latejoin
from tests.compatibility.recordings.write_sample import CLOCKS, WINDOW, write_recordings

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

HERE = Path(__file__).parent / "recordings"


def test_the_released_columns_keep_their_names_places_and_values(tmp_path):
    released = pd.read_csv(HERE / "round-features.csv")
    table = latejoin.features(write_recordings(tmp_path / "later", "round", 1), WINDOW)
    pd.testing.assert_frame_equal(table.iloc[:, : released.shape[1]], released, rtol=1e-8)


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_released_bundle_takes_todays_table(tmp_path, cli, clock):
    folder, bundle = write_recordings(tmp_path / "later", clock, 1), HERE / f"{clock}.bundle"
    cli("features", folder, "--window", WINDOW, "--out", "later.csv")
    released = pd.read_csv(HERE / f"{clock}-predictions.csv")
    for source in ("later.csv", latejoin.features(folder, WINDOW), folder):
        verdicts = latejoin.load(bundle).predict(source)
        assert verdicts.prediction.tolist() == released.prediction.tolist()
        np.testing.assert_allclose(verdicts.novelty, released.novelty, rtol=1e-5)
    done = cli("onboard", bundle, "later.csv")
    assert "Welch" not in done.err
    assert "Welch" not in cli("predict", bundle, "later.csv").out


def test_a_released_table_federates_with_todays(tmp_path):
    today = latejoin.features(write_recordings(tmp_path / "site", "round", 0), WINDOW)
    sites = [today, today.iloc[::-1], HERE / "round-features.csv"]
    bundle = latejoin.federate(sites, engine="inprocess", statistics_only=True)
    assert bundle.features == latejoin.load(HERE / "round.bundle").features
    assert any("without a kind of spectrum" in warning for warning in bundle.warnings)
    assert bundle.model.counts.sum() > 2 * len(today)
