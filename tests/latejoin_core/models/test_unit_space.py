"""Thin moments, and taking them out, against the full matrices. The records are synthetic."""

import numpy as np
import pytest

from latejoin_core.models.gaussian import Gaussian, mean_log_distances
from latejoin_core.models.moment_sums import moment_sums
from latejoin_core.models.moments import ThinMoments, class_moments
from latejoin_core.models.random_units import RandomUnits
from latejoin_core.models.ranks import Ranks
from latejoin_core.models.symmetric import floored_diagonal
from latejoin_core.models.unit_space import UNIT_SHRINKAGES, UnitSpace

RANDOM = np.random.default_rng(0)
LABELS = np.arange(400) % 3
INPUTS = RANDOM.normal(size=(400, 5)) + np.eye(5)[LABELS]
RANKS = Ranks(np.tile([-3.0, 3.0], (5, 1)), np.tile([-1.0, 1.0], (5, 1)))
UNITS = RandomUnits.drawn(RANKS, class_moments(INPUTS, LABELS, 3), 512, RANDOM)
POINTS = UNITS.encode(INPUTS)


@pytest.mark.parametrize("records", [0, 1, 3, 30])
def test_thin_moments_add_what_the_full_ones_do(records):
    own = POINTS[:records], LABELS[:records], 3
    thin, full = moment_sums(ThinMoments.of(*own)), moment_sums(class_moments(*own))
    for found, expected in zip(thin, full, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-11)


def test_other_records_with_the_same_moments_give_the_same_root():
    points, labels = POINTS[:20], np.zeros(20, int)
    about_the_mean = np.linalg.qr(np.c_[np.ones(20), RANDOM.normal(size=(20, 19))])[0]
    turn = np.eye(20)
    turn[1:, 1:] = np.linalg.qr(RANDOM.normal(size=(19, 19)))[0]
    others = about_the_mean @ turn @ about_the_mean.T @ points
    assert np.abs(others - points).max() > 0.5
    roots = [ThinMoments.of(each, labels, 1).root for each in (points, others)]
    np.testing.assert_allclose(*roots, atol=1e-8)


@pytest.mark.parametrize("form", [ThinMoments.of, class_moments])
def test_taking_a_site_out_is_fitting_without_it(form):
    pooled, rest = class_moments(POINTS, LABELS, 3), class_moments(POINTS[30:], LABELS[30:], 3)
    own = form(POINTS[:30], LABELS[:30], 3)
    found = UnitSpace(UNITS, pooled, ()).log_distances_without(own, INPUTS[:30])
    assert len(found) == 4 * len(UNIT_SHRINKAGES)
    diagonal = floored_diagonal((rest if form is class_moments else pooled).scatter)
    for (width, shrinkage), distances in found.items():
        fitted = Gaussian(rest, shrinkage * diagonal, np.zeros((512, 0))).marginal(np.arange(width))
        expected = mean_log_distances([fitted.distances(POINTS[:30, :width])])
        np.testing.assert_allclose(distances, expected, rtol=1e-8)
