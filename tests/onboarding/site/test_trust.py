"""When a site is told that it has answered enough, and how accurate its model is."""

import numpy as np
import pytest

import latejoin
from latejoin._reports.site_view import SiteView
from tests import pumps

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")

KNOWN = dict.fromkeys("abcdef", 15)


def rounds(answered, base, pool, count):
    rows, result = [], answered(base, pool)
    for _ in range(count):
        rows += result.questions[:5]
        result = answered(base, pool, rows)
        yield result


def named(result, pool):
    return (result.bundle.predict(pool).prediction == pool.label).mean()


def test_nothing_is_claimed_before_a_round_of_answers(base, plant, answered):
    pool = plant(9, **KNOWN)
    for rows in ([], [0, 20, 40]):
        result = answered(base, pool, rows)
        assert result.accuracy is None and not result.enough


@pytest.mark.slow
def test_answers_that_agree_become_enough_and_narrow_the_interval(base, plant, answered):
    pool = plant(9, **KNOWN, x=20)
    first, _, third = rounds(answered, base, pool, 3)
    assert not first.enough and third.enough and not third.bundle.history.doubts
    assert all(each.accuracy[0] <= named(each, pool) <= each.accuracy[1] for each in (first, third))
    assert np.ptp(third.accuracy) < min(0.2, np.ptp(first.accuracy))


def test_many_answers_about_one_condition_are_not_enough(base, plant, answered):
    pool = plant(9, **KNOWN)
    result = answered(base, pool, range(12))
    assert result.trust.agreement.right == 12 and not result.enough


@pytest.mark.slow
def test_answers_that_the_records_do_not_explain_leave_a_doubt(base, plant, answered):
    pool = plant(9, a=90)
    pool["label"] = np.random.default_rng(0).choice(list("abc"), len(pool))
    *_, result = rounds(answered, base, pool, 4)
    assert named(result, pool) < 0.7 and result.accuracy[0] < 0.7 and not result.enough
    assert any("do not bear the model out" in each.text for each in result.bundle.history.doubts)


def test_an_answer_is_no_evidence_for_its_own_guess(base, plant, answered):
    """A mean begins at each label, so the new model names every answered record rightly."""
    pool = plant(9, **KNOWN).replace({"label": {"a": "b", "b": "a"}})
    result = answered(base, pool, [0, 30, 45, 60, 75])
    assert result.bundle.predict(pool).prediction[0] == "b"
    assert (result.trust.agreement.right, result.trust.answers) == (4, 5)


def test_a_guess_is_what_the_bundle_in_use_predicts(alike, plant, answered):
    found = answered(alike, plant(9, 0, 0, **KNOWN, x=20)).bundle
    result = latejoin.onboard(found, plant(9, 1, 0, x=6), "label")
    assert result.bundle.classes[6:] == ["x"]
    assert (result.trust.agreement.right, result.trust.agreement.guesses) == (0, 6)


def test_a_pool_that_is_labelled_whole_claims_no_accuracy(base, plant):
    result = latejoin.onboard(base, plant(9, **KNOWN), "label")
    assert result.enough and result.accuracy is None and not result.questions


def test_one_labelled_row_is_not_enough_and_settles_no_doubt(base, plant, answered):
    doubted = answered(base, plant(9, **KNOWN)).bundle
    result = latejoin.onboard(doubted, plant(9, 1, a=1), "label")
    assert not result.enough and result.accuracy is None
    assert result.bundle.doubts == doubted.doubts != []


@pytest.mark.slow
def test_the_interval_is_no_higher_than_the_held_out_answers_allow(base, plant, answered):
    """Two classes are one cloud here, and self-training alone would part them with confidence."""
    pool = plant(9, a=120)
    pool["label"] = np.random.default_rng(0).choice(list("ab"), len(pool))
    result = answered(base, pool, range(40))
    assert not result.enough and result.accuracy[0] <= named(result, pool) < 0.8


def test_only_a_persons_labels_are_reported_as_labels(base, plant, answered):
    started = latejoin.onboard(base, plant(9, a=30, b=30), "label").bundle
    month = plant(9, 1, a=30, b=30)
    rests_on = {row[1]: row[2] for row in SiteView.of(answered(started, month, [0])).verdicts}
    assert rests_on == {"a": "1 label", "b": "earlier labels"}


def test_right_answers_become_enough_once_a_class_has_opened_near_a_known_one():
    truth = np.repeat(["good", "worn", "clogged"], [230, 30, 40])
    base, pool = pumps.federation(), pumps.readings(truth, 1).assign(label="")
    result = latejoin.onboard(base, pool, "label")
    for _ in range(2):
        asked = list(result.questions[:5])
        pool.loc[asked, "label"] = truth[asked]
        result = latejoin.onboard(base, pool, "label")
    assert result.enough and result.accuracy[0] > 0.9
