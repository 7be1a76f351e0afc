import numpy as np

from latejoin_core.models.scaling import feature_statistics
from strategies.scaling import far_features


def test_other_units_are_noticed_at_the_one_site_and_a_wild_record_is_not():
    sites = np.random.default_rng(0).normal(50, 5, (3, 40, 4))
    sites[1, :, 0] *= 1000
    sites[2, :, 1] /= 1000
    sites[0, 0, 2] = 1e6
    far = far_features([feature_statistics(site) for site in sites])
    assert np.argwhere(far).tolist() == [[1, 0], [2, 1]]
