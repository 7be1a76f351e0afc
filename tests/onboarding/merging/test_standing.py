"""What a site has confirmed changes only by its own act."""

import pytest

import latejoin
from onboarding.merging.sharing import shared

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")


@pytest.fixture(scope="module")
def theirs(base, records):
    return latejoin.onboard(base, records(1, "crack", "leak"), "label", healthy="calm").bundle


@pytest.fixture(scope="module")
def mine(theirs, records):
    return latejoin.onboard(shared(theirs)[0], records(2, "crack"), "label").bundle


@pytest.mark.parametrize(
    ("act", "told"),
    [
        ({"names": {"crack": "calm"}}, "now calls it 'calm'"),
        ({"names": {"crack": "leak"}}, "now calls it 'leak'"),
        ({"names": {"crack": "split", "hot": "crack"}}, "now calls it 'split'"),
        ({"names": {"calm": "broken"}}, "now calls it 'broken'"),
        ({"drop": ["crack"]}, "has dropped it"),
    ],
)
@pytest.mark.parametrize("by_way_of_a_fleet", [False, True])
def test_another_plant_cannot_undo_a_confirmed_class(
    theirs, mine, records, act, told, by_way_of_a_fleet
):
    changed = shared(latejoin.rename(theirs, **act))[0]
    if by_way_of_a_fleet:
        changed = latejoin.merge([changed, shared(mine)[0]]).bundle
    result, test = latejoin.merge([changed], site=mine), records(9, "crack", each=100, known=50)
    found = result.bundle.predict(test)
    assert (found.prediction == test.label).mean() > 0.98 and found.confirmed.mean() > 0.8
    assert result.bundle.healthy == "calm"
    assert any(told in warning for warning in result.warnings)


def test_a_class_that_this_site_never_met_follows_the_other_plant(theirs, mine):
    changed = shared(latejoin.rename(theirs, {"leak": "seal"}))[0]
    assert latejoin.merge([changed], site=mine).bundle.classes[3:] == ["crack", "seal"]


def test_two_confirmed_classes_are_not_joined_for_looking_alike(base, site, records):
    mine = latejoin.onboard(site(base, 1, "crack"), records(2, "crack", crack="twin"), "label")
    merged = latejoin.merge([site(base, 3, "crack", crack="third")], "similar", site=mine.bundle)
    assert {"crack", "twin"} <= set(merged.bundle.classes)


def test_another_plants_word_for_a_confirmed_class_takes_none_of_its_records(base, records):
    mine = latejoin.onboard(base, records(2, "crack"), "label").bundle
    pool = records(1, "crack", "leak").replace({"crack": "riss"})
    result = latejoin.merge([latejoin.onboard(base, pool, "label").shared], site=mine)
    test = records(9, "crack", "leak", each=100)
    assert (result.bundle.predict(test).prediction == test.label).mean() > 0.98
    assert "riss" not in result.bundle.classes
    assert any("'riss'" in warning and "left out" in warning for warning in result.warnings)
