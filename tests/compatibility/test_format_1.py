"""Files that release 0.1.0 wrote, from synthetic records. Never regenerate them.

Each bundle has that release's predictions for `records.csv` beside it. The sessions ran over
`site-a.csv` and `site-b.csv` with `settings.toml`. `paper` and `adaptive` are expanded bundles.
"""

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

STORED = Path(__file__).parent / "format-1"
SITES = sorted(STORED.glob("site-?.csv"))
SESSION = {"engine": "inprocess", "config": STORED / "settings.toml"}
RECORDS = pd.read_csv(STORED / "records.csv")
BUNDLES = sorted(path.stem for path in STORED.glob("*.bundle"))
CHECKPOINTS = sorted(path.stem for path in STORED.glob("checkpoints/*.checkpoint"))
SESSIONS = {  # the settings of each kind of checkpoint, and the bundle of its unbroken session
    "paper": ({"method": "paper"}, "paper-base"),
    "adaptive": ({}, "adaptive-base"),
    "statistics-only": ({"statistics_only": True}, "statistics-only"),
}


def stored(name):
    return STORED / f"{name}.bundle"


def manifest_of(name):
    with zipfile.ZipFile(stored(name)) as archive:
        return json.loads(archive.read("manifest.json"))


def released_predictions(name):
    return pd.read_csv(STORED / f"{name}-predictions.csv")


def assert_predicts(bundle, expected, rtol=1e-4):
    predicted = bundle.predict(RECORDS)[expected.columns]
    pd.testing.assert_frame_equal(predicted, expected, check_dtype=False, rtol=rtol)


def contains(whole, part):
    if isinstance(part, dict):
        return all(name in whole and contains(whole[name], item) for name, item in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


def test_no_stored_file_has_gone():
    assert (len(BUNDLES), len(CHECKPOINTS)) == (29, 12)


@pytest.mark.parametrize("name", BUNDLES)
class TestAStoredBundle:
    def test_predicts_as_it_did_and_again_once_saved_anew(self, name, tmp_path):
        bundle = latejoin.load(stored(name))
        assert_predicts(bundle, released_predictions(name))
        bundle.save(tmp_path / "again.bundle")
        assert_predicts(latejoin.load(tmp_path / "again.bundle"), released_predictions(name))

    def test_shows_its_digest_history_and_settings(self, name, cli):
        manifest, shown = manifest_of(name), json.loads(cli("inspect", stored(name), "--json").out)
        model = manifest["contents"]["model"]
        assert shown["digest"] == manifest["digest"]
        assert contains(shown, manifest["contents"]["history"])
        assert contains(shown, {key: model[key] for key in ("features", "classes", "settings")})

    @pytest.mark.slow
    def test_is_expanded_by_a_late_site_and_audited(self, name):
        before = latejoin.load(stored(name))
        known = RECORDS.assign(label=released_predictions(name).prediction)
        pool = pd.concat([known, known.assign(a=known.a + 50, label="later")], ignore_index=True)
        after = latejoin.onboard(before, pool, "label", adaptation_rounds=2).bundle
        assert after.classes == [*before.classes, "later"]
        flipped = before.predict(pool).prediction != after.predict(pool).prediction
        assert latejoin.audit(before, after, pool).changed == flipped.sum()

    def test_is_renamed(self, name):
        renamed = latejoin.rename(stored(name), {"hot": "warm"})
        assert_predicts(renamed, released_predictions(name).replace({"prediction": "hot"}, "warm"))

    def test_is_personalized_if_it_has_moments(self, name):
        site = pd.read_csv(SITES[0]).query("label == 'hot'").eval("d = d + 20")
        if manifest_of(name)["contents"]["model"]["gaussians"] is None:
            with pytest.raises(latejoin.InputError, match="moments"):
                latejoin.personalize(stored(name), site)
            return
        personal = latejoin.personalize(stored(name), site, strength=0, shared_offset=False).bundle
        assert set(personal.predict(site).prediction) == {"hot"}

    def test_is_exported(self, name, tmp_path):
        latejoin.export(stored(name), tmp_path / "model.onnx", double=True)
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
        features = {"features": RECORDS[list("abcd")].to_numpy()}
        prediction, novelty = session.run(["prediction", "novelty"], features)
        assert list(prediction) == list(released_predictions(name).prediction)
        np.testing.assert_allclose(novelty, released_predictions(name).novelty, rtol=1e-3)


@pytest.mark.parametrize("name", ["adaptive-base", "statistics-only"])
def test_a_stored_bundle_discovers_the_two_conditions_of_an_unlabelled_pool(name):
    pool = pd.read_csv(STORED / "pool.csv")
    result = latejoin.onboard(stored(name), pool.drop(columns="label"))
    found = set(zip(pool.label, result.bundle.predict(pool).prediction, strict=True))
    assert (len(result.groups), len(found), len(dict(map(reversed, found)))) == (2, 5, 5)


@pytest.mark.parametrize("memory", ["dual", "global", "local", "ewc", "frozen-head", "finetune"])
def test_each_memory_expands_a_stored_bundle_as_it_did(memory):
    result = latejoin.onboard(stored("paper-base"), STORED / "pool.csv", "label", memory=memory)
    assert_predicts(result.bundle, released_predictions(f"memory-{memory}"))


def test_distillation_expands_a_stored_bundle_as_it_did():
    # The default weight magnifies rounding until processors disagree, in release 0.1.0 too.
    settings = {"memory": "lwf", "lwf_weight": 100}
    result = latejoin.onboard(stored("paper-base"), STORED / "pool.csv", "label", **settings)
    assert_predicts(result.bundle, released_predictions("memory-lwf-100"))


def test_stored_groups_are_merged_and_dropped_as_they_were():
    merged = latejoin.rename(stored("discovered"), {"new-1": "worn", "new-2": "worn"})
    assert_predicts(merged, released_predictions("merged"))
    names = {"new-1": "crack", "calm": "idle"}
    dropped = latejoin.rename(stored("discovered"), names, drop=["new-2"])
    assert_predicts(dropped, released_predictions("renamed"))


def test_the_audit_traces_stored_bundles_to_their_stored_parents():
    assert len(latejoin.audit(stored("adaptive-base"), stored("merged"), RECORDS).steps) == 2
    assert len(latejoin.audit(stored("adaptive"), stored("personalized"), RECORDS).steps) == 1


def test_a_stored_review_sheet_is_labelled_and_fed_back():
    sheet = pd.read_csv(STORED / "review.csv")
    truth = pd.read_csv(STORED / "pool.csv").label
    sheet["label"] = truth.where(sheet.typical.notna())
    result = latejoin.onboard(stored("adaptive-base"), sheet, "label")
    assert {group.name for group in result.groups} == {"slow", "rough"}


@pytest.mark.parametrize("name", CHECKPOINTS)
@pytest.mark.slow
def test_a_stored_checkpoint_resumes_where_it_stopped(name, tmp_path):
    kind, _, place = name.partition("-before-")
    phase, number = place.split("-")
    settings, unbroken = SESSIONS[kind]
    checkpoint = shutil.copy(STORED / "checkpoints" / f"{name}.checkpoint", tmp_path)
    options = {"checkpoint": checkpoint, "resume": True, "ledgers": tmp_path}
    resumed = latejoin.federate(SITES, **options, **SESSION, **settings)

    expected = released_predictions(unbroken)
    if kind == "paper":
        assert_predicts(resumed, expected, rtol=1e-3)
    else:  # `adaptive` may improve, but must get the known classes right
        known = RECORDS[RECORDS.label != "slow"]
        assert list(resumed.predict(known).prediction) == list(known.label)
    sent = pd.read_json(tmp_path / "site-a.ledger.jsonl", lines=True)
    if phase == "base":
        assert sent.query("phase == 'base'")["round"].min() == int(number)
    elif phase != "scaling":
        assert "base" not in set(sent.phase)


def test_a_checkpoint_from_early_in_training_goes_on_with_todays_recipe(tmp_path):
    checkpoint = shutil.copy(STORED / "session.checkpoint", tmp_path)
    resumed = latejoin.federate(SITES, checkpoint=checkpoint, resume=True, **SESSION)
    known = RECORDS[RECORDS.label != "slow"]
    assert list(resumed.predict(known).prediction) == list(known.label)


def test_a_stored_ledger_is_appended_to_in_the_same_form(tmp_path):
    ledger = Path(shutil.copy(STORED / "site-a.ledger.jsonl", tmp_path))
    before = ledger.read_text().splitlines()
    latejoin.federate(SITES, ledgers=tmp_path, **SESSION)
    after = ledger.read_text().splitlines()
    assert after[: len(before)] == before
    assert json.loads(after[len(before)]).keys() >= json.loads(before[0]).keys()
