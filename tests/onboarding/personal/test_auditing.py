import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import mahalanobis
from sklearn.metrics import balanced_accuracy_score

import latejoin
from latejoin import InputError
from onboarding.personal.moving import count_certified


@pytest.fixture(scope="module")
def personal(base, known):
    return latejoin.personalize(base, known, strength=2, shared_offset=False).bundle


@pytest.fixture(scope="module")
def expanded(base, plant):
    return latejoin.onboard(base, plant(6, a=8, b=8, c=2, e=30).drop(columns="label")).bundle


def test_the_counts_agree_with_predict(base, personal, unseen, decisions):
    audit = latejoin.audit(base, personal, unseen)
    was, now, truth = decisions(base, unseen), decisions(personal, unseen), unseen.label.to_numpy()
    harmed, helped = (was == truth) & (now != truth), (was != truth) & (now == truth)
    assert harmed.any() and helped.any()
    assert (audit.changed, audit.harmed, audit.helped) == (
        sum(was != now),
        sum(harmed),
        sum(helped),
    )
    members = {"absent": ["d"], "sparse": ["c"], "well-observed": ["a", "b"]}
    assert {group.name: list(group.classes) for group in audit.groups} == members
    for group in audit.groups:
        own = np.isin(truth, group.classes)
        assert (group.harmed, group.helped) == (harmed[own].sum(), helped[own].sum())
        assert group.harm == harmed[own].mean() < group.harm_bound
    assert audit.accuracy_after.local == (now == truth).mean()
    assert audit.accuracy_before.balanced == pytest.approx(balanced_accuracy_score(truth, was))
    taken = pd.crosstab(was, now)
    assert audit.transfers.records.sum() == audit.changed
    assert all(
        taken.at[one.before, one.after] == one.records for one in audit.transfers.itertuples()
    )
    assert audit.flips.index.tolist() == np.flatnonzero(was != now).tolist()


def test_a_flip_has_its_support_displacement_and_margin(base, personal, unseen):
    flips = latejoin.audit(base, personal, unseen.assign(part=np.arange(len(unseen)) + 900)).flips
    flip = flips[(flips.before == "d") & (flips.after == "a") & (flips.outcome == "harmed")].iloc[0]
    old, new = (bundle.model.metric for bundle in (base, personal))
    moved = mahalanobis(old.moments.means[0], new.moments.means[0], np.linalg.inv(old.covariance))
    record = base.model.scaler.transform(unseen[base.features].to_numpy()[[flip.name]])
    *_, second, first = np.sort(base.model.logits(record)[0])
    assert (int(flip.part), flip.row, flip.support) == (flip.name + 900, flip.name + 1, 0)
    assert (flip.displacement_before, flip.displacement_after) == (0, pytest.approx(moved))
    assert flip.margin == pytest.approx(first - second, abs=1e-4)


@pytest.mark.parametrize("shared_offset", [False, True])
def test_the_sweep_equals_personalizing_again(base, known, unseen, shared_offset):
    def audited(strength):
        bundle = latejoin.personalize(base, known, "label", strength, shared_offset).bundle
        return latejoin.audit(base, bundle, unseen)

    sweep = audited(3).sweep
    assert [point.strength for point in sweep if point.chosen] == [3]
    assert sweep[0].strength == 0
    for point in sweep[::4]:
        again = audited(point.strength)
        assert (point.groups, point.accuracy) == (again.groups, again.accuracy_after)


@settings(max_examples=25)
@given(st.integers(0, 999), st.floats(0, 0.5), st.floats(0, 60), st.booleans())
@pytest.mark.slow
def test_no_record_that_flips_is_certified(base, plant, seed, drift, strength, shared_offset):
    site = plant(seed, drift, a=8, b=2, c=1)
    after = latejoin.personalize(base, site, "label", strength, shared_offset).bundle.model
    values = np.random.default_rng(seed).normal(1, 2, size=(3000, 8))
    flipped = base.model.judge(values).classes != after.judge(values).classes
    assert flipped.any()
    assert count_certified(base.model, after, values[flipped]) == 0


def test_a_gentle_move_certifies_most_records(base, plant):
    bundle = latejoin.personalize(base, plant(4, a=10, b=10), strength=64).bundle
    audit = latejoin.audit(base, bundle, plant(3, a=50, b=50, c=50, d=50))
    assert 150 < audit.certified <= 200 - audit.changed


@pytest.mark.slow
def test_nothing_is_certified_when_the_decider_changes(paper_base, known, unseen):
    audit = latejoin.audit(paper_base, latejoin.personalize(paper_base, known).bundle, unseen)
    assert audit.certified is None
    assert len(audit.sweep) > 5


def test_without_labels_only_changes_are_counted(base, personal, unseen):
    labelled = latejoin.audit(base, personal, unseen)
    bare = latejoin.audit(base, personal, unseen.drop(columns="label"))
    for audit in (bare, latejoin.audit(base, personal, unseen, label=None)):
        assert audit.changed == labelled.changed
        assert (audit.harmed, audit.accuracy_after, audit.groups[0].harm) == (None, None, None)
        assert "outcome" not in audit.flips
    with pytest.raises(InputError, match="missing the label column"):
        latejoin.audit(base, personal, unseen, label="state")


def test_onboarding_is_audited_too(base, expanded, plant, decisions):
    test = plant(7, a=40, b=40, c=40, d=40, e=40, f=5)
    audit = latejoin.audit(base, expanded, test)
    assert audit.matched == {"new-1": "e"}
    found = (decisions(expanded, test) == "new-1") & (test.label == "e")
    assert audit.by_class.helped["new-1"] == found.sum() > 35
    expected = ["well-observed", "well-observed", "sparse", "absent", "new", "unknown"]
    assert audit.by_class.group.tolist() == expected
    assert (audit.certified, audit.sweep) == (None, ())
    assert "neither bundle has a class for 'f'" in audit.warnings[0]
    backward = latejoin.audit(expanded, base, test)
    assert (backward.harmed, backward.helped) == (audit.helped, audit.harmed)
    assert "other order" in backward.warnings[0]


def test_a_new_name_is_no_flip(base, expanded, plant):
    test, named = plant(7, a=20, e=20), latejoin.rename(expanded, {"new-1": "e"})
    assert latejoin.audit(expanded, named, test).changed == 0
    assert latejoin.audit(named, expanded, test, label=None).changed == 0
    assert latejoin.audit(base, named, test).by_class.support["e"] >= 25


def test_two_sites_may_give_one_name_to_two_conditions(base, expanded, plant):
    other = latejoin.onboard(base, plant(8, a=8, b=8, c=2, f=30).drop(columns="label")).bundle
    audit = latejoin.audit(expanded, other, plant(9, a=20, e=20, f=20))
    assert audit.matched == {"new-1": "f", "new-1 (before)": "e"}
    assert audit.harmed >= 19 and audit.helped >= 19


def test_strangers_are_refused(base, paper_base, unseen):
    with pytest.raises(InputError, match="not related"):
        latejoin.audit(base, paper_base, unseen)


@pytest.mark.slow
def test_the_command_is_a_gate(cli, base, personal, unseen):
    base.save("base.bundle")
    personal.save("personal.bundle")
    unseen.to_csv("test.csv", index=False)
    unseen.drop(columns="label").to_csv("bare.csv", index=False)
    pair, expected = (
        ("audit", "base.bundle", "personal.bundle"),
        latejoin.audit(base, personal, unseen),
    )
    failed = cli(*pair, "test.csv", "--max-harm", 0.05, "--json", "--out", "flips.csv")
    summary = json.loads(failed.out)
    assert (failed.status, summary["passed"], summary["harmed"]) == (1, False, expected.harmed)
    assert "absent classes" in failed.err
    assert len(pd.read_csv("flips.csv")) == len(summary["flips"]) == expected.changed
    passed = cli(*pair, "test.csv", "--max-harm", expected.groups[0].harm, "--report", "audit.html")
    assert passed.status == 0 and expected.finding in passed.out
    assert "on other records" in passed.err and Path("audit.html").is_file()
    assert cli("audit", "base.bundle", "base.bundle", "test.csv", "--max-harm", 0).status == 0
    assert cli(*pair, "bare.csv").status == 0
    assert cli(*pair, "bare.csv", "--max-harm", 0.05).status == 2
    assert cli(*pair, "test.csv", "--out", "test.csv").status == 2
