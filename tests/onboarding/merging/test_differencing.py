"""Bundles that release 0.1.0 wrote merge by subtracting their common parent."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin import InputError

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

STORED = Path(__file__).parents[2] / "compatibility" / "format-1"
POOL = pd.read_csv(STORED / "pool.csv")


def stored(name):
    return latejoin.load(STORED / f"{name}.bundle")


def with_later(bundle):
    later = POOL[POOL.label == "hot"].eval("a = a + 50").assign(label="later")
    return latejoin.onboard(bundle, later, "label", adaptation_rounds=2).bundle


@pytest.mark.slow
def test_they_need_their_parent_and_the_refusal_names_it():
    base, siblings = stored("adaptive-base"), [stored("adaptive"), stored("discovered")]
    with pytest.raises(InputError, match=f"--base.*{base.digest[:12]}"):
        latejoin.merge(siblings)
    result = latejoin.merge(siblings, "similar", base)
    assert result.bundle.classes == [*siblings[0].classes, "new-1"]
    assert (result.bundle.predict(POOL).prediction == POOL.label.replace("rough", "new-1")).all()
    assert latejoin.audit(siblings[1], result.bundle, POOL).changed == 0
    assert latejoin.merge([*siblings, base], "similar").bundle.digest == result.bundle.digest


def test_subtracting_recovers_what_the_site_added():
    old, base = stored("adaptive"), stored("adaptive-base")
    merged = latejoin.merge([latejoin.rename(base, {"hot": "warm"})], site=old).bundle
    for ours, theirs in zip(
        merged.model.classifier.spaces, old.model.classifier.spaces, strict=True
    ):
        np.testing.assert_allclose(ours.moments.means, theirs.moments.means, atol=1e-9)
        np.testing.assert_allclose(ours.moments.scatter, theirs.moments.scatter, atol=1e-4)
        assert ours.degrees_of_freedom == theirs.degrees_of_freedom
    assert merged.model.threshold == pytest.approx(old.model.threshold, rel=0.15)


@pytest.mark.parametrize(
    ("name", "parent"),
    [
        *((name, "adaptive-base") for name in ("aligned", "personalized", "folded", "renamed")),
        ("paper-merged", "paper-base"),
        ("memory-finetune", "paper-base"),
        ("memory-replay", "withheld"),
    ],
)
def test_every_kind_merges_with_a_bundle_of_today(name, parent):
    old = stored(name)
    merged = latejoin.merge([old, with_later(stored(parent))]).bundle
    assert set(merged.classes) == {*old.classes, "later"}
    assert not merged.history.site_private


def test_a_parent_that_would_count_twice_is_refused_until_it_is_the_base():
    cousins = [stored("merged"), stored("renamed")]
    with pytest.raises(
        InputError, match=f"share a later parent, {stored('discovered').digest[:12]}"
    ):
        latejoin.merge([*cousins, stored("adaptive")], base=stored("adaptive-base"))
    merged = latejoin.merge(cousins, base=stored("discovered")).bundle
    assert merged.model.counts[3:].tolist() == stored("renamed").model.counts[3:].tolist()


@pytest.mark.slow
def test_children_of_a_format_1_bundle_need_no_base():
    old = stored("discovered")
    merged = latejoin.merge([with_later(old), latejoin.rename(old, {"new-2": "worn"})]).bundle
    assert merged.classes[3:] == ["new-1", "worn", "later"]
