"""Bundles that name the spectrum of the whole record. See `recordings/`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin_core.recordings.formulas import feature_names
from latejoin_core.recordings.recipe import Extraction
from latejoin_core.tables import read_table
from tests.compatibility.recordings.write_sample import CLOCKS, WINDOW, write_recordings

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

HERE = Path(__file__).parent / "recordings"


def test_a_stored_bundle_gets_the_columns_that_it_names(tmp_path):
    stored = pd.read_csv(HERE / "round-features.csv")
    features = latejoin.load(HERE / "round.bundle").features
    table = read_table(write_recordings(tmp_path / "later", "round", 1), features=features)
    np.testing.assert_allclose(table.values, stored[features], rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_stored_bundle_takes_recordings_and_asks_for_them(tmp_path, clock):
    folder = write_recordings(tmp_path / "later", clock, 1)
    bundle = latejoin.load(HERE / f"{clock}.bundle")
    stored = pd.read_csv(HERE / f"{clock}-predictions.csv")
    verdicts = bundle.predict(folder)
    assert verdicts.prediction.tolist() == stored.prediction.tolist()
    np.testing.assert_allclose(verdicts.novelty, stored.novelty, rtol=1e-5)
    with pytest.raises(latejoin.InputError, match="Give the recordings themselves"):
        bundle.predict(latejoin.features(folder, WINDOW))


def test_a_table_with_both_spectra_serves_beside_todays(tmp_path):
    folder = write_recordings(tmp_path / "site", "round", 0)
    today = latejoin.features(folder, WINDOW)
    both = feature_names(Extraction(("x", "y"), WINDOW, 1000, periodogram=True))
    earlier = read_table(folder, label="label", features=both).frame()
    bundle = latejoin.federate([today, earlier], engine="inprocess", statistics_only=True)
    assert bundle.features == today.columns[2:].tolist()
    assert any("without a kind of spectrum" in warning for warning in bundle.warnings)
    assert bundle.model.counts.sum() == 2 * len(today)
    assert not bundle.predict(earlier).filter(like=" dB at ").size
