"""The first tests are a worked example: shared centres at 0 and 4, and one local A record at 3."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

from latejoin_core.models.personal import OFFSET_RESTRAINT, LocalMeans, displacements, site_offset
from onboarding.personal.certificates import certified, margins


def means_of(points, labels, shared):
    members = np.eye(len(shared), dtype=int)[labels].T
    return LocalMeans.from_totals(members.sum(axis=1), members @ (points - shared[labels]))


SHARED = np.array([[0.0], [4.0]])
ONE_RECORD = means_of(np.array([[3.0]]), np.array([0]), SHARED)


def personalized(strength):
    return SHARED + displacements(ONE_RECORD, strength, shared_offset=False)


def squared(points, means):
    return np.square(points[:, None] - means).sum(axis=2)


def gaussian(squared_distances):
    return -squared_distances / 2


def heavy_tailed(squared_distances):
    return -8 * np.log1p(squared_distances) + np.arange(squared_distances.shape[1]) / 3


def lead_of_b(query, means):
    return np.diff(gaussian(squared(np.array([[query]]), means))).item()


@pytest.mark.parametrize(
    ("means", "centre", "boundary", "at_three", "at_two_and_a_quarter"),
    [
        (SHARED, 0, 2, "B", "B"),
        (personalized(0), 3, 3.5, "A", "A"),
        (personalized(2), 1, 2.5, "B", "A"),
    ],
)
def test_the_three_classifiers(means, centre, boundary, at_three, at_two_and_a_quarter):
    assert means.ravel().tolist() == [centre, 4]
    assert lead_of_b(boundary, means) == 0
    decisions = ["B" if lead_of_b(query, means) > 0 else "A" for query in (3, 2.25)]
    assert decisions == [at_three, at_two_and_a_quarter]


def test_the_strength_must_exceed_five_to_keep_the_query():
    tie = brentq(lambda strength: lead_of_b(2.25, personalized(strength)), 0, 99)
    assert tie == pytest.approx(5)
    assert lead_of_b(2.25, personalized(4.99)) < 0 < lead_of_b(2.25, personalized(5.01))


def test_the_certificate_on_the_example():
    queries = np.array([[2.25], [2.49], [2.51], [3.0]])
    kept = certified(
        np.ones(4, dtype=int), gaussian, squared(queries, SHARED), np.array([1.0, 0.0])
    )
    assert kept.tolist() == [False, False, True, True]
    assert margins(gaussian(squared(queries, SHARED)))[[0, 3]].tolist() == [1, 4]


def site(random, support=(7, 2, 0, 1), features=3):
    shared = random.normal(size=(len(support), features)) * 3
    labels = np.repeat(np.arange(len(support)), support)
    return shared, shared[labels] + 1 + random.normal(size=(len(labels), features)), labels


@pytest.mark.parametrize("strength", [0.1, 2, 50])
def test_the_shared_offset_minimizes_its_objective(strength):
    shared, points, labels = site(np.random.default_rng(0))
    one = np.eye(5)  # the unknowns are four centres and the offset
    tie, restraint = np.sqrt([strength, strength * OFFSET_RESTRAINT])
    terms = np.vstack([one[labels], tie * (one[:4] - one[4]), restraint * one[4]])
    best = np.linalg.lstsq(terms, np.vstack([points, tie * shared, np.zeros(3)]))[0]
    local = means_of(points, labels, shared)
    np.testing.assert_allclose(shared + displacements(local, strength, True), best[:4])
    np.testing.assert_allclose(site_offset(local, strength), best[4])


def test_holding_records_out_equals_never_having_had_them():
    shared, points, labels = site(np.random.default_rng(1))
    held = np.isin(np.arange(10), [0, 7, 9])
    part = means_of(points[held], labels[held], shared)
    left = means_of(points, labels, shared).without(part)
    assert left.support.tolist() == [6, 1, 0, 0]
    expected = [points[1:7].mean(axis=0) - shared[0], points[8] - shared[1], [0] * 3, [0] * 3]
    np.testing.assert_allclose(left.offsets, expected)


@given(
    seed=st.integers(0, 2**32),
    support=st.lists(st.integers(0, 6), min_size=2, max_size=6),
    features=st.integers(1, 5),
    strength=st.floats(0, 100),
    shared_offset=st.booleans(),
    score=st.sampled_from([gaussian, heavy_tailed]),
)
def test_no_certified_record_ever_flips(seed, support, features, strength, shared_offset, score):
    random = np.random.default_rng(seed)
    shared, points, labels = site(random, support, features)
    moved = displacements(means_of(points, labels, shared), strength, shared_offset)
    queries = random.normal(size=(2000, features)) * 3
    before, after = squared(queries, shared), squared(queries, shared + moved)
    winners = score(before).argmax(axis=1)
    safe = certified(winners, score, before, np.linalg.norm(moved, axis=1))
    assert (winners == score(after).argmax(axis=1))[safe].all()
    assert certified(winners, score, before, np.zeros(len(shared))).all()
