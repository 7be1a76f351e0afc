import numpy as np

from latejoin_core.models.network import Network
from latejoin_core.models.scaling import feature_statistics
from strategies.aggregation import average_experts, far_features, federated_average


def filled(value):
    return Network((1, 1), np.full(2, value, dtype=np.float32))


def test_fedavg_weights_by_record_count():
    assert federated_average([filled(1), filled(5)], [30, 10]).parameters.tolist() == [2, 2]


def test_each_expert_is_averaged_over_its_holders_alone():
    counts = np.array([[3, 0, 0, 1], [1, 7, 0, 3]])
    updates = [[filled(4), filled(8)], [filled(8), filled(9), filled(0)]]
    averaged = average_experts([filled(-1)] * 4, updates, counts)
    assert [expert.parameters[0] for expert in averaged] == [5, 9, -1, 2]


def test_other_units_are_noticed_at_the_one_site_and_a_wild_record_is_not():
    sites = np.random.default_rng(0).normal(50, 5, (3, 40, 4))
    sites[1, :, 0] *= 1000
    sites[2, :, 1] /= 1000
    sites[0, 0, 2] = 1e6
    far = far_features([feature_statistics(site) for site in sites])
    assert np.argwhere(far).tolist() == [[1, 0], [2, 1]]
