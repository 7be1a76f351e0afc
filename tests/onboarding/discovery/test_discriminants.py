import numpy as np
import pytest
from scipy.spatial.distance import cdist

from latejoin_core.models.gaussian import squared_distances
from latejoin_core.models.moments import class_moments
from onboarding.discovery.discriminants import Discriminants


@pytest.mark.parametrize(("width", "apart"), [(2, 3), (12, 3), (12, 1e4)])
def test_distances_to_the_centres_are_those_of_the_covariance_within_classes(width, apart):
    random = np.random.default_rng(0)
    labels = np.arange(80) % 4
    points = apart * random.normal(size=(4, width))[labels] + random.normal(size=(80, width))
    moments = class_moments(points, labels, 4)
    whitening = np.linalg.inv(np.linalg.cholesky(points.T @ points)).T
    means = moments.means @ whitening

    found = Discriminants.of(means, moments.counts, moments.degrees_of_freedom)

    distances = squared_distances(found.coordinates(points @ whitening), found.centres(means))
    expected = cdist(points, moments.means, "mahalanobis", VI=np.linalg.inv(moments.covariance))
    np.testing.assert_allclose(distances, expected**2, rtol=1e-4)
