"""Files that release 0.2.0 wrote with `write_samples.py`. Never regenerate them."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import latejoin

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

STORED, INPUTS = Path(__file__).parent / "format-2", Path(__file__).parent / "format-1"
RECORDS = pd.read_csv(INPUTS / "records.csv")
PREDICTIONS = pd.read_csv(STORED / "predictions.csv", index_col=["bundle", "row"])
SESSIONS = {
    "adaptive": {},
    "paper": {"method": "paper"},
    "secure": {"secure": True, "min_sites": 2},
    "fedadam": {"strategy": "fedadam", "validate": 0.25},
}


def stored(name):
    return STORED / f"{name}.bundle"


def assert_predicts(bundle, name, rtol=1e-4):
    expected = PREDICTIONS.loc[name].dropna(axis=1, how="all").reset_index(drop=True)
    columns = ["prediction", "confidence", "novelty", "unfamiliar"]
    predicted = bundle.predict(RECORDS)[columns]
    pd.testing.assert_frame_equal(predicted, expected[columns], check_dtype=False, rtol=rtol)


@pytest.mark.parametrize("name", PREDICTIONS.index.unique("bundle"))
class TestAStoredBundle:
    def test_predicts_as_it_did_and_again_once_saved_anew(self, name, tmp_path):
        bundle = latejoin.load(stored(name))
        assert_predicts(bundle, name)
        bundle.save(tmp_path / "again.bundle")
        assert_predicts(latejoin.load(tmp_path / "again.bundle"), name)

    def test_shows_its_digest_and_history(self, name, cli):
        with zipfile.ZipFile(stored(name)) as archive:
            manifest = json.loads(archive.read("manifest.json"))
        shown = json.loads(cli("inspect", stored(name), "--json").out)
        assert shown["digest"] == manifest["digest"]
        assert shown["changes"] == manifest["contents"]["history"]["changes"]

    @pytest.mark.slow
    def test_is_expanded_by_a_late_site(self, name):
        before = latejoin.load(stored(name))
        pool = RECORDS.assign(a=RECORDS.a + 50, label="later")
        after = latejoin.onboard(before, pool, "label", adaptation_rounds=2).bundle
        assert after.classes == [*before.classes, "later"]

    def test_is_exported(self, name, tmp_path):
        latejoin.export(stored(name), tmp_path / "model.onnx", double=True)
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
        features = {"features": RECORDS[latejoin.load(stored(name)).features].to_numpy()}
        prediction, novelty = session.run(["prediction", "novelty"], features)
        assert list(prediction) == list(PREDICTIONS.loc[name].prediction)
        np.testing.assert_allclose(novelty, PREDICTIONS.loc[name].novelty, rtol=1e-3)


@pytest.mark.parametrize("kind", ["adaptive", "paper", "withheld"])
def test_a_stored_bundle_merges_with_a_new_one_as_it_did(kind):
    pool = pd.read_csv(INPUTS / "pool.csv").query("label != 'rough'")
    other = latejoin.onboard(stored(kind), pool, "label").bundle
    merged = latejoin.merge([stored(f"{kind}-but-slow"), other]).bundle
    assert merged.classes == latejoin.load(stored(f"{kind}-merged")).classes


@pytest.mark.parametrize("name", SESSIONS)
@pytest.mark.slow
def test_a_stored_checkpoint_resumes_and_its_ledger_grows(name, tmp_path):
    checkpoint = shutil.copy(STORED / f"{name}.checkpoint", tmp_path)
    ledger = Path(shutil.copy(STORED / f"{name}.ledger.jsonl", tmp_path / "site-a.ledger.jsonl"))
    before = ledger.read_text().splitlines()
    session = {"engine": "inprocess", "config": INPUTS / "settings.toml", **SESSIONS[name]}
    files = {"checkpoint": checkpoint, "resume": True, "ledgers": tmp_path}

    resumed = latejoin.federate(sorted(INPUTS.glob("site-?.csv")), **files, **session)

    assert_predicts(resumed, name, rtol=1e-3)
    after = ledger.read_text().splitlines()
    assert after[: len(before)] == before
    added = [json.loads(line) for line in after[len(before) :]]
    assert ("base", 1) not in {(line["phase"], line["round"]) for line in added}
