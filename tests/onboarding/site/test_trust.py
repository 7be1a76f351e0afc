"""When a site is told that it has answered enough, and how accurate its model is."""

import numpy as np
import pytest

import latejoin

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
    assert result._trust.right == 12 and not result.enough


@pytest.mark.slow
def test_answers_that_the_records_do_not_explain_leave_a_doubt(base, plant, answered):
    pool = plant(9, a=90)
    pool["label"] = np.random.default_rng(0).choice(list("abc"), len(pool))
    *_, result = rounds(answered, base, pool, 4)
    assert named(result, pool) < 0.7 and result.accuracy[0] < 0.7 and not result.enough
    assert any("do not bear the model out" in each.text for each in result.bundle.history.doubts)


def test_an_answer_is_no_evidence_for_its_own_guess(base, plant, answered):
    """A look begins at each label, so the model itself names every answered record rightly."""
    pool = plant(9, **KNOWN).replace({"label": {"a": "b", "b": "a"}})
    rows = [0, 30, 45, 60, 75]
    result = answered(base, pool, rows)
    assert result.bundle.predict(pool).prediction[0] == "b"
    assert (result._trust.right, result._trust.answers) == (4, 5)


def test_a_pool_that_is_labelled_whole_has_an_exact_share(base, plant):
    pool = plant(9, **KNOWN)
    result = latejoin.onboard(base, pool, "label")
    assert result.enough and result.accuracy == (named(result, pool),) * 2
