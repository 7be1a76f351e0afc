import numpy as np

from latejoin_core.models.scaling import feature_statistics
from strategies.scaling import far_features, stuck_features


def test_other_units_are_noticed_at_the_one_site_and_a_wild_record_is_not():
    sites = np.random.default_rng(0).normal(50, 5, (3, 40, 4))
    sites[1, :, 0] *= 1000
    sites[2, :, 1] /= 1000
    sites[0, 0, 2] = 1e6
    far = far_features([feature_statistics(site) for site in sites], np.full((3, 2), 20))
    assert np.argwhere(far).tolist() == [[1, 0], [2, 1]]


def test_a_healthy_site_among_faulty_ones_is_ordinary_unless_its_units_differ():
    sites = np.random.default_rng(0).normal(5, 0.1, (3, 40, 3))
    sites[1:, 10:, ::2] *= 500  # three records in four are faults, which dwarf the healthy ones
    sites[0, :, 1] *= 1000
    sites[:, :10, 2] = sites[0, :, 2] = 0  # a leak meter
    statistics = [feature_statistics(site) for site in sites]
    counts = np.array([[40, 0], [10, 30], [10, 30]])
    assert np.argwhere(far_features(statistics, counts)).tolist() == [[0, 1]]
    assert not stuck_features(statistics, counts).any()


def test_healthy_sites_may_run_at_other_levels():
    sites = np.random.default_rng(0).normal(5, 0.1, (3, 40, 2))
    sites[0] *= [8, 1000]
    far = far_features([feature_statistics(site) for site in sites], np.full((3, 1), 40))
    assert np.argwhere(far).tolist() == [[0, 1]]
