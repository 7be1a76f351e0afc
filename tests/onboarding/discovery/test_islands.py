import numpy as np
import pytest

from onboarding.discovery.islands import candidate_counts, is_island

RECORDS = 40_000


def verdict(points, members):
    centres, nearest = np.zeros((1, 3)), np.zeros(len(points), dtype=int)
    return is_island(points, np.eye(3), centres, nearest, members)


@pytest.mark.parametrize(("size", "expected"), [(30, False), (80, True)])
def test_a_rare_group_beyond_a_valley(size, expected):
    points = np.random.default_rng(0).normal(size=(RECORDS, 3))
    points[:size, 0] += 7
    assert verdict(points, np.arange(RECORDS) < size) is expected


@pytest.mark.parametrize("degrees_of_freedom", [2, 5, 50])
def test_the_far_end_of_a_tail_is_none(degrees_of_freedom):
    points = np.random.default_rng(0).standard_t(degrees_of_freedom, size=(RECORDS, 3))
    assert not verdict(points, points[:, 0] >= np.sort(points[:, 0])[-80])


def test_a_small_pool_is_not_searched():
    assert not candidate_counts(9_999) and candidate_counts(10_000)
