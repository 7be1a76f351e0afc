"""A late site that differs, on synthetic sites whose truth is known."""

import re

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin_core.models.site_variation import SiteVariation
from onboarding.review.doubts import site_distance
from tests.onboarding.plants import WIDTH, site

KNOWN = dict.fromkeys("abcdef", 12)


def federated(distance=1.0, **settings):
    sites = [site(number, KNOWN, distance=distance) for number in (1, 2, 3)]
    return latejoin.federate(sites, engine="inprocess", **settings or {"statistics_only": True})


def onboard(base, pool, **options):
    return latejoin.onboard(base, pool.drop(columns="label"), **options)


def answered(base, pool, rows, **wrong):
    labels = pool.label.where(pool.index.isin(rows), "")
    for label, row in wrong.items():
        labels[row] = label
    return latejoin.onboard(base, pool.assign(label=labels), label="label")


def accuracy(bundle, names, **renamed):
    test = site(9, dict.fromkeys(names, 40), seed=1)
    return (bundle.predict(test).prediction == test.label.replace(renamed)).mean()


pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")


@pytest.fixture(scope="module")
def base():
    return federated()


@pytest.fixture(scope="module")
def alike():
    return federated(distance=0)


@pytest.fixture(scope="module")
def pool():
    return site(9, KNOWN | {"x": 24})


def test_only_sites_that_differ_leave_their_variation(base, alike):
    assert SiteVariation not in alike.model.parts
    assert base.model.parts[SiteVariation].spread == pytest.approx(2, abs=0.4)


@pytest.mark.slow
def test_a_federation_of_differing_sites_decides_without_its_representation(quick):
    bundle = federated(**quick)
    assert len(bundle.model.classifier.spaces) == 1
    assert accuracy(onboard(bundle, site(9, KNOWN | {"x": 24})).bundle, "abx", x="new-1") > 0.97


def test_a_condition_well_beyond_how_sites_differ_opens(base, pool):
    result = onboard(base, pool)
    assert [group.size for group in result.groups] == [24] and not result.undecided
    assert accuracy(result.bundle, "abcdefx", x="new-1") > 0.97
    assert result.bundle.history.site_private and "drift" in result.warnings[-1]


def test_nothing_opens_where_the_known_classes_are_not_in_place(alike, pool):
    result, test = onboard(alike, pool), site(9, dict.fromkeys("abcdefx", 40), seed=1)
    assert not result.groups and 24 in [group.size for group in result.undecided]
    before, after = (each.predict(test).drop(columns="group") for each in (alike, result.bundle))
    pd.testing.assert_frame_equal(before, after)


@pytest.mark.parametrize("counts", [KNOWN, {"a": 200}], ids=["every condition", "only one"])
def test_a_quiet_pool_opens_nothing(base, counts):
    result = onboard(base, site(9, counts))
    assert not result.groups and accuracy(result.bundle, counts) > 0.97


@pytest.mark.parametrize(
    ("start", "least", "most"), [("alike", 0.02, 0.09), ("base", 0.0001, 0.005)]
)
def test_the_screen_is_calibrated_for_the_site(request, start, least, most):
    """Where the federation's sites differ it leaves room for drift, which these records lack.

    That is 1.4 times the squared distance, beyond which normal records lie 3 times in 10,000.
    """
    base = request.getfixturevalue(start)
    aligned = latejoin.onboard(base, site(9, dict.fromkeys(KNOWN, 60)), "label").bundle
    assert base.predict(site(9, KNOWN, seed=1)).unfamiliar.mean() > 0.9
    assert least <= aligned.predict(site(9, dict.fromkeys(KNOWN, 2000), 1)).unfamiliar.mean() < most
    assert aligned.predict(site(9, {"x": 50}, seed=1)).unfamiliar.all()


def test_the_distance_grows_with_the_shift(alike):
    pools = (site(9, KNOWN, distance=distance) for distance in (0, 1))
    near, far = (site_distance(onboard(alike, each).evidence) for each in pools)
    assert not near.shifted and near.deviations < 0.3
    assert far.shifted and far.deviations == pytest.approx(2, abs=0.6)


def test_a_group_between_two_classes_opens_nothing_and_is_asked_about(base):
    others = site(9, dict.fromkeys("cdef", 12))
    ends = [site(9, {name: 12}, seed=ord(name)).drop(columns="label") for name in "ab"]
    pool = pd.concat([(sum(ends) / 2).assign(label="a"), others], ignore_index=True)
    result = onboard(base, pool)
    assert not result.groups and min(result.questions[:5]) < 12
    settled = answered(base, pool, result.questions[:5])
    assert not (settled.undecided or settled.groups or settled.warnings)


def test_questions_cover_every_condition_and_never_repeat(base, pool):
    first = onboard(base, pool).questions
    assert len(set(first)) == 20 and set(pool.label[first[:7]]) == set("abcdefx")
    result = answered(base, pool, first)
    assert len(result.questions) == 20 and not set(result.questions) & set(first)
    assert not result.warnings and accuracy(result.bundle, "abcdefx") > 0.97
    assert sorted(answered(base, pool, pool.index[3:]).questions) == [0, 1, 2]


def test_a_wrong_answer_is_pointed_out_and_costs_little(base, pool):
    asked, likelier = onboard(base, pool).questions, []
    for slip in (row for row in asked if pool.label[row] == "a"):
        result = answered(base, pool, asked, b=slip)
        assert any(f"row {slip + 1} is labelled" in text for text in result.warnings)
        likelier += re.findall(r"labelled 'b', but looks like (.*?)\.", " ".join(result.warnings))
        assert [group.name for group in result.groups] == ["x"]
        assert accuracy(result.bundle, "abcdefx") > 0.97
    assert set(likelier) == {"'a'"}


@pytest.mark.slow
def test_one_label_claims_a_group_at_a_site_that_is_otherwise_at_home(alike):
    pool = site(9, dict.fromkeys("bcdef", 12) | {"x": 24}, distance=0).replace({"x": "a"})
    assert len(onboard(alike, pool).groups) == 1
    result = answered(alike, pool, [70])
    assert not result.groups and (result.bundle.predict(pool).prediction == pool.label).all()


def test_a_reference_does_not_hide_a_new_condition(base):
    reference, pool = site(9, dict.fromkeys(KNOWN, 5), 2), site(9, dict.fromkeys("abcdefx", 20))
    assert [group.size for group in onboard(base, pool, reference=reference).groups] == [20]


@pytest.mark.parametrize("count", [0, 2])
def test_a_given_count_is_kept(base, pool, count):
    assert len(onboard(base, pool, groups=count).groups) == count


def test_copies_a_wild_record_and_no_retention_change_nothing(base, pool):
    wild = pool[:1].assign(f3=1e9, f12=-1e9)
    result = onboard(base, pd.concat([pool, wild, *[pool[5:6]] * 50]), retain=0)
    assert [group.size for group in result.groups] == [24]
    assert accuracy(result.bundle, "abcdefx", x="new-1") > 0.97


@pytest.mark.parametrize("records", [1, 4, 5, 9])
def test_a_tiny_pool_does_no_harm(base, records):
    result = onboard(base, site(9, {"a": records}))
    assert len(result.questions) == records and accuracy(result.bundle, "a") > 0.9


def test_a_lost_sensor_is_marginalized(base, pool):
    result = onboard(base, pool.drop(columns="f15"), without=["f15"])
    assert [group.size for group in result.groups] == [24]


@pytest.mark.slow
def test_a_rare_condition_is_found_in_a_large_pool(base):
    familiar = dict.fromkeys(KNOWN, 2000)
    assert not onboard(base, site(9, familiar)).groups
    assert [group.size for group in onboard(base, site(9, familiar | {"x": 30})).groups] == [30]


@pytest.mark.parametrize(("recordings", "opened"), [(2, 0), (6, 1)])
def test_windows_of_a_few_recordings_prove_no_new_condition(recordings, opened):
    names = {f"f{n}": f"c{n} rms of 64 samples at 100 Hz" for n in range(WIDTH)}
    sites = [site(number, KNOWN).rename(columns=names) for number in (1, 2, 3)]
    base = latejoin.federate(sites, engine="inprocess", statistics_only=True)
    pool = site(9, KNOWN | {"x": 24}).rename(columns=names)
    files = np.where(pool.label == "x", pool.index % recordings, pool.index + recordings)
    result = onboard(base, pool.assign(file=[f"{number}.csv" for number in files]))
    assert (len(result.groups), len(result.undecided)) == (opened, 1 - opened)
    assert any("windows of only 2" in text for text in result.warnings) != opened


def test_a_column_in_other_units_opens_nothing(alike):
    pool = site(9, KNOWN | {"x": 24}, distance=0)
    result = onboard(alike, pool.assign(f0=(pool.f0 + 50) * 1000))
    assert "'f0'" in result.warnings[0] and result.undecided and not result.groups


def test_a_count_cannot_be_filled_with_reference_records(base):
    reference = site(9, dict.fromkeys(KNOWN, 6), seed=2)
    with pytest.raises(latejoin.InputError, match="does not divide into 2"):
        onboard(base, site(9, {"x": 12}), reference=reference, groups=2)


@pytest.mark.slow
@pytest.mark.parametrize(("width", "each"), [(512, 38), (250, 12)])
def test_a_pool_with_more_features_than_records_is_still_divided(width, each):
    def wide(number, counts):
        table, random = site(number, counts), np.random.default_rng([number, 1])
        mixing = np.random.default_rng(0).normal(size=(WIDTH, width))
        values = table.iloc[:, :WIDTH].to_numpy() @ mixing
        values += 2 * random.normal(size=values.shape)
        return pd.DataFrame(values).add_prefix("f").assign(label=table.label)

    sites = [wide(number, dict.fromkeys(KNOWN, 16)) for number in (1, 2, 3)]
    base = latejoin.federate(sites, engine="inprocess", statistics_only=True)
    result = onboard(base, wide(9, dict.fromkeys([*KNOWN, "x", "y"], each)))
    assert [group.size for group in (*result.groups, *result.undecided)] == [each, each]


def moved(counts, steps, seed=0):
    """Each condition goes its own way, so that no common offset gives the shift away."""
    pool = site(9, counts, seed, distance=0)
    for feature, (name, step) in enumerate(steps.items(), 10):
        pool.loc[pool.label == name, f"f{feature}"] += step
    return pool


def test_a_class_that_moved_furthest_is_not_new_if_the_others_moved_too(alike):
    steps = dict.fromkeys("abcde", 2.8) | {"f": 8}
    result = onboard(alike, moved(KNOWN | {"x": 24}, steps))
    assert not result.groups and 24 in {group.size for group in result.undecided}
    assert "drift" in result.warnings[-1]


def test_two_moved_classes_alone_open_nothing(alike):
    result = onboard(alike, moved({"a": 24, "b": 24}, {"a": 2.8, "b": -6}))
    assert not result.groups and "drift" in result.warnings[-1]


def test_the_slight_lean_of_a_large_pool_is_no_shift(alike):
    counts = dict.fromkeys([*KNOWN, "x"], 100)
    result = onboard(alike, moved(counts, dict.fromkeys(KNOWN, 1)))
    assert len(result.groups) == 1 and not result.warnings
