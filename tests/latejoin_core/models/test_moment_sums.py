import numpy as np

from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.moment_sums import moment_sums, moments_from_sums
from latejoin_core.models.moments import class_moments

LABELS = np.arange(30) % 2


def through_sums(points):
    sites = [moment_sums(class_moments(points[at::3], LABELS[at::3], 3)) for at in range(3)]
    return moments_from_sums(np.array([15, 15, 0]), *map(sum, zip(*sites, strict=True)))


def test_sums_give_the_moments_of_all_records_and_a_constant_feature_no_spread():
    points = np.random.default_rng(0).normal(size=(30, 4))
    points[:, 2] = 0.1 + 7.3 * LABELS
    found, exact = through_sums(points), class_moments(points, LABELS, 3)
    np.testing.assert_allclose(found.means, exact.means)
    np.testing.assert_allclose(found.scatter, exact.scatter, atol=1e-11)
    assert not found.scatter[2].any() and found.degrees_of_freedom == 28


def test_classes_that_are_almost_points_still_have_a_covariance():
    random = np.random.default_rng(0)
    for spread in (1e-5, 1e-6, 1e-7, 1e-8):
        points = 30 * random.normal(size=(2, 80))[LABELS] + spread * random.normal(size=(30, 80))
        moments = through_sums(points).keeping(np.arange(2))
        assert np.linalg.eigvalsh(Gaussian.shrunk(moments, 0.002).covariance).min() > 0
