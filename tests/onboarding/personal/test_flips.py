import numpy as np
import pytest
from scipy.stats import binom

from latejoin import InputError
from onboarding.personal.flips import (
    Tally,
    balanced,
    check_share,
    records_needed,
    support_groups,
    upper_bound,
)


def test_a_high_local_accuracy_hides_a_lost_class():
    truth = np.array([0] * 99 + [1])
    tally = Tally.of(truth, truth, np.zeros(100, dtype=int), 2)
    assert tally.correct_after.sum() / 100 == 0.99
    assert balanced(tally.correct_after, tally.records) == 0.5


def test_each_kind_of_flip_is_counted_under_the_true_class():
    truth, before, after = np.array([[0, 0, 1, 1, 1], [0, 0, 0, 2, 1], [0, 1, 1, 0, 1]])
    counts = {name: got.tolist() for name, got in vars(Tally.of(truth, before, after, 3)).items()}
    assert counts == {
        "records": [2, 3, 0],
        "changed": [1, 2, 0],
        "correct": [2, 1, 0],
        "harmed": [1, 0, 0],
        "helped": [0, 1, 0],
    }


def test_support_groups():
    groups = support_groups(np.array([0, 1, 4, 5, np.nan]))
    assert groups.tolist() == ["absent", "sparse", "sparse", "well-observed", "unknown"]


@pytest.mark.parametrize(("harmed", "records"), [(0, 1), (0, 59), (3, 20), (40, 10_000)])
def test_at_the_bound_so_few_harmed_records_have_a_chance_of_five_percent(harmed, records):
    assert binom.cdf(harmed, records, upper_bound(harmed, records)) == pytest.approx(0.05)


def test_no_evidence_bounds_nothing():
    assert upper_bound(0, 0) == upper_bound(4, 4) == 1


@pytest.mark.parametrize(("most", "needed"), [(0.01, 299), (0.05, 59), (0.1, 29), (0.5, 5)])
def test_the_records_that_a_bound_takes(most, needed):
    assert records_needed(most) == needed
    assert upper_bound(0, needed) < most < upper_bound(0, needed - 1)


@pytest.mark.parametrize("most", [-0.1, 5, float("nan"), "0.1", True])
def test_a_limit_on_harm_is_a_share(most):
    with pytest.raises(InputError, match="share from 0 to 1"):
        check_share(most)
