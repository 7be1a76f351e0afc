"""Files that the first release wrote, from synthetic records. Never regenerate them."""

import json
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import latejoin
from latejoin_core.packing import take_apart

STORED = Path(__file__).parent / "format-1"
BUNDLES = ("paper", "adaptive", "personalized")


def contains(whole, part):
    if isinstance(part, dict):
        return all(name in whole and contains(whole[name], item) for name, item in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


@pytest.mark.parametrize("name", BUNDLES)
def test_a_stored_bundle_opens_whole_and_predicts_as_it_did(name):
    bundle = latejoin.load(STORED / f"{name}.bundle")
    with zipfile.ZipFile(STORED / f"{name}.bundle") as archive:
        manifest = json.loads(archive.read("manifest.json"))
    assert contains(take_apart(bundle)[0], manifest["contents"])
    assert bundle.digest == manifest["digest"]
    expected = pd.read_csv(STORED / f"{name}-predictions.csv")
    predicted = bundle.predict(STORED / "records.csv")[expected.columns]
    pd.testing.assert_frame_equal(predicted, expected, check_dtype=False, rtol=1e-4)


@pytest.mark.parametrize("name", BUNDLES)
def test_a_late_site_can_start_from_it(name):
    bundle, records = latejoin.load(STORED / f"{name}.bundle"), pd.read_csv(STORED / "records.csv")
    pool = records.assign(a=records.a + 50, label="later")
    assert latejoin.onboard(bundle, pool, "label").bundle.classes == [*bundle.classes, "later"]


def test_a_stored_checkpoint_resumes(tmp_path):
    checkpoint = shutil.copy(STORED / "session.checkpoint", tmp_path)
    sites = sorted(STORED.glob("site-?.csv"))
    options = {"engine": "inprocess", "config": STORED / "settings.toml"}
    resumed = latejoin.federate(sites, checkpoint=checkpoint, resume=True, **options)
    unbroken = latejoin.federate(sites, **options)
    records = STORED / "records.csv"
    pd.testing.assert_frame_equal(resumed.predict(records), unbroken.predict(records), rtol=1e-3)


def test_a_stored_ledger_is_appended_to_in_the_same_form(tmp_path):
    ledger = Path(shutil.copy(STORED / "site-a.ledger.jsonl", tmp_path))
    before = ledger.read_text().splitlines()
    sites = sorted(STORED.glob("site-?.csv"))
    latejoin.federate(sites, engine="inprocess", config=STORED / "settings.toml", ledgers=tmp_path)
    after = ledger.read_text().splitlines()
    assert after[: len(before)] == before
    assert json.loads(after[len(before)]).keys() >= json.loads(before[0]).keys()
