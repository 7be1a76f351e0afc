"""A group that the pool cannot prove new waits for a person. The plants are synthetic."""

import json

import pandas as pd
import pytest

import latejoin

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")


@pytest.fixture(scope="module")
def pool(plant):
    """At a like site, but with no known condition to show that."""
    return plant(9, 2, 0, x=30, y=20)


@pytest.fixture(scope="module")
def held(alike, pool, answered):
    return answered(alike, pool)


@pytest.fixture(scope="module")
def later(plant):
    return plant(9, 99, 0, **dict.fromkeys("abcdefxy", 40))


def test_it_is_named_in_predict_and_takes_no_record(alike, held, later, tmp_path):
    held.bundle.save(tmp_path / "site.bundle")
    found = latejoin.load(tmp_path / "site.bundle").predict(later)
    assert list(found)[-1] == "group" and held.bundle.classes == alike.classes
    expected = later.label.map({"x": "group-1", "y": "group-2"}).fillna("")
    assert (found.group == expected).mean() > 0.98
    assert found.drop(columns="group").equals(alike.predict(later).drop(columns="group"))


def test_it_is_reported_and_asked_about_first(held, pool, cli):
    assert held.finding.startswith("2 provisional groups in 50 of 50 records")
    assert set(pool.label[held.questions[:2]]) == {"x", "y"}
    held.bundle.save("site.bundle")
    shown = json.loads(cli("inspect", "site.bundle", "--json").out)
    assert shown["provisional"] == {"group-1": 30, "group-2": 20}


def test_a_later_pool_keeps_its_name(held, plant, answered):
    again = answered(held.bundle, plant(9, 1, 0, y=25))
    assert [group.name for group in again.undecided] == ["group-2"]
    assert [group.name for group in again.bundle.model.site.groups] == ["group-1", "group-2"]


def test_an_answer_in_any_pool_makes_it_a_class(alike, held, pool, plant, answered, later):
    for start, records in ((alike, pool), (held.bundle, plant(9, 1, 0, x=12))):
        found = answered(start, records, [0]).bundle.predict(later)
        assert (found.prediction[later.label == "x"] == "x").mean() > 0.95
        assert (found.group[later.label == "x"] == "").all()


def test_a_count_makes_it_a_class(alike, pool, answered):
    result = answered(alike, pool, groups=2)
    assert [group.size for group in result.groups] == [30, 20] and not result.undecided


def test_rename_makes_it_a_class_or_drops_it(held, later):
    named = latejoin.rename(held.bundle, {"group-1": "x"}, drop=["group-2"])
    found, kept = named.predict(later), later.label != "y"
    assert (found.prediction == later.label)[kept].mean() > 0.98 and set(found.group) == {""}
    assert named.model.counts[-1] == 30 and not found.confirmed.any()
    assert named.history.changes[-1].parent == held.bundle.digest


def test_rename_takes_it_for_a_known_class_as_it_looks_here(alike, plant, answered):
    far = answered(alike, plant(9, 0, 2, a=40))
    named, test = latejoin.rename(far.bundle, {"group-1": "a"}), plant(9, 99, 2, a=100)
    found = named.predict(test)
    assert alike.predict(test).unfamiliar.all() and named.classes == alike.classes
    assert (found.prediction == "a").all() and found.unfamiliar.mean() < 0.2


def test_it_stays_at_its_site(alike, held, later):
    pd.testing.assert_frame_equal(held.shared.predict(later), alike.predict(later))
