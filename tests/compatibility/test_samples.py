"""Files that each release since 0.2.0 wrote with `write_samples.py`. Never regenerate them."""

import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import latejoin
from latejoin_core.models.network import Network

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

HERE = Path(__file__).parent
INPUTS, FORMATS = HERE / "format-1", sorted(path.name for path in HERE.glob("format-[2-9]"))
RECORDS = pd.read_csv(INPUTS / "records.csv")
PREDICTIONS = {
    f"{folder}/{name}": own.dropna(axis=1, how="all").reset_index(drop=True)
    for folder in FORMATS
    for name, own in pd.read_csv(HERE / folder / "predictions.csv").groupby("bundle")
}
SESSIONS = {
    "adaptive": {},
    "paper": {"method": "paper"},
    "secure": {"secure": True, "min_sites": 2},
    "fedadam": {"strategy": "fedadam", "validate": 0.25},
}


# Today's model judges what these sites had shown, so their scores have changed.
REFITTED = {"format-2/aligned"} | {
    f"format-3/{name}"
    for name in [
        "adaptive-but-slow",
        "aligned",
        "answered",
        "guessed",
        "healthy-start",
        "merged-under-site",
        "narrowed",
    ]
}


def stored(name):
    return HERE / f"{name}.bundle"


def assert_predicts(bundle, name, rtol=1e-4):
    expected = PREDICTIONS[name]
    columns = ["prediction", "confidence", "novelty", "unfamiliar", *expected.filter(["confirmed"])]
    predicted = bundle.predict(RECORDS)[columns]
    pd.testing.assert_frame_equal(predicted, expected[columns], check_dtype=False, rtol=rtol)


@pytest.mark.parametrize("name", PREDICTIONS)
class TestAStoredBundle:
    def test_predicts_as_it_did_and_again_in_todays_format(self, name, tmp_path):
        bundle = latejoin.load(stored(name))
        if name not in REFITTED:
            assert_predicts(bundle, name)
        replace(bundle).save(tmp_path / "again.bundle")  # a copy, which forgets the stored bytes
        again = latejoin.load(tmp_path / "again.bundle")
        pd.testing.assert_frame_equal(again.predict(RECORDS), bundle.predict(RECORDS))

    def test_shows_its_digest_and_history(self, name, cli):
        with zipfile.ZipFile(stored(name)) as archive:
            manifest = json.loads(archive.read("manifest.json"))
        shown = json.loads(cli("inspect", stored(name), "--json").out)
        assert shown["digest"] == manifest["digest"]
        written = manifest["contents"]["history"]["changes"]
        for change, then in zip(shown["changes"], written, strict=True):
            assert change.items() >= then.items()
            typed = change | {"parents": [change["parent"], *change["other_parents"]]}
            assert all(typed[key] == then["details"][key] for key in typed.keys() & then["details"])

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
        expected = latejoin.load(stored(name)).predict(RECORDS)
        assert list(prediction) == list(expected.prediction)
        np.testing.assert_allclose(novelty, expected.novelty, rtol=1e-3)


@pytest.mark.parametrize("kind", ["adaptive", "paper", "withheld"])
@pytest.mark.parametrize("folder", FORMATS)
def test_a_stored_bundle_merges_with_a_new_one_as_it_did(folder, kind):
    name, pool = f"{folder}/{kind}", pd.read_csv(INPUTS / "pool.csv").query("label != 'rough'")
    other = latejoin.onboard(stored(name), pool, "label").bundle
    merged = latejoin.merge([stored(f"{name}-but-slow"), other]).bundle
    expected = latejoin.load(stored(f"{name}-merged"))
    assert merged.classes == expected.classes
    assert merged.model.counts.tolist() == expected.model.counts.tolist()
    assert list(merged.predict(RECORDS).prediction) == list(expected.predict(RECORDS).prediction)


@pytest.mark.parametrize("folder", FORMATS)
def test_a_stored_bundle_knows_the_pool_that_it_has_counted(folder):
    before, pool = latejoin.load(stored(f"{folder}/discovered")), pd.read_csv(INPUTS / "pool.csv")
    later = pd.read_csv(INPUTS / "site-b.csv").replace({"label": {"loud": "later"}}).eval("c = -c")
    after, alone = (
        latejoin.onboard(before, table, "label").bundle.model
        for table in (pd.concat([pool.assign(label=""), later]), later)
    )
    assert after.counts.tolist() == alone.counts.tolist()
    ours, theirs = (each.screen.spaces[0].moments for each in (after, alone))
    assert ours.degrees_of_freedom == theirs.degrees_of_freedom


@pytest.mark.parametrize("folder", FORMATS)
def test_the_audit_replays_a_stored_personalization(folder):
    base, site = stored(f"{folder}/adaptive"), pd.read_csv(INPUTS / "site-a.csv")
    anew = latejoin.personalize(base, site.assign(a=site.a + 1, d=site.d - 1), strength=1).bundle
    shifts = np.arange(2, 5, 0.25)
    test = pd.concat(RECORDS.assign(a=RECORDS.a - by, b=RECORDS.b + by) for by in shifts)
    sweep = latejoin.audit(base, stored(f"{folder}/personalized"), test).sweep
    assert sweep == latejoin.audit(base, anew, test).sweep
    assert len({point.changed for point in sweep}) > 1


@pytest.mark.parametrize("kind", SESSIONS)
@pytest.mark.parametrize("folder", FORMATS)
@pytest.mark.slow
def test_a_stored_checkpoint_resumes_and_its_ledger_grows(folder, kind, tmp_path):
    name = f"{folder}/{kind}"
    checkpoint = shutil.copy(HERE / f"{name}.checkpoint", tmp_path)
    ledger = Path(shutil.copy(HERE / f"{name}.ledger.jsonl", tmp_path / "site-a.ledger.jsonl"))
    before = ledger.read_text().splitlines()
    session = {"engine": "inprocess", "config": INPUTS / "settings.toml", **SESSIONS[kind]}
    files = {"checkpoint": checkpoint, "resume": True, "ledgers": tmp_path}

    resumed = latejoin.federate(sorted(INPUTS.glob("site-?.csv")), **files, **session)

    if kind == "paper":
        assert_predicts(resumed, name, rtol=1e-3)
    else:  # the stored bundle's classifier also has a space that no session takes any more
        unbroken = latejoin.load(stored(name)).model
        inputs = unbroken.scaler.transform(RECORDS[resumed.features].to_numpy())
        ours, theirs = (each.parts[Network].logits(inputs) for each in (resumed.model, unbroken))
        np.testing.assert_allclose(ours, theirs, atol=1e-2)
        np.testing.assert_allclose(
            resumed.predict(RECORDS).novelty, PREDICTIONS[name].novelty, 1e-3
        )
        known = RECORDS[RECORDS.label != "slow"]
        assert list(resumed.predict(known).prediction) == list(known.label)
    after = ledger.read_text().splitlines()
    assert after[: len(before)] == before
    added = [json.loads(line) for line in after[len(before) :]]
    assert ("base", 1) not in {(line["phase"], line["round"]) for line in added}
