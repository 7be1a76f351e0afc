"""The paper's equations 1 to 3 on numbers small enough to work out on paper."""

import numpy as np
import pytest
import torch

from latejoin_core.models.calibration import score_quantiles
from latejoin_core.models.experts import Experts, expert_errors, median_error
from latejoin_core.models.network import Dense, Network, represent
from latejoin_core.models.summaries import fisher_information, prototypes
from strategies.thresholds import expert_scales, mean_quantiles


def linear(weight, bias):
    return Network.of([Dense(np.array(weight, dtype=float), np.array(bias, dtype=float))])


ENCODER = linear([[1, 0], [0, 1]], [0, -1])  # φ(x) = (max(x₁, 0), max(x₂ − 1, 0))
HALVING = linear([[0.5, 0], [0, 0.5]], [0, 0])  # g(φ) = φ / 2
CONSTANT = linear([[0, 0], [0, 0]], [3, 1])  # g(φ) = (3, 1)
RECORDS = np.array([[2.0, 5.0], [-1.0, 3.0], [3.0, 0.0]])  # φ = (2, 4), (0, 2), (3, 0)


def test_equation_1_errors_are_squared_distances_in_the_representation():
    errors = expert_errors([HALVING, CONSTANT], represent(ENCODER, RECORDS))
    assert errors.tolist() == [[1 + 4, 1 + 9], [0 + 1, 9 + 1], [2.25, 0 + 1]]


def test_equation_1_takes_the_minimum_after_scaling():
    experts = Experts(ENCODER, (HALVING, CONSTANT), np.array([0.5, 4.0]))
    assert experts.novelty(RECORDS).tolist() == [10 / 4, 1 / 0.5, 1 / 4]


def test_equation_2_scale_is_the_unweighted_mean_of_the_holders_medians():
    assert median_error(HALVING, represent(ENCODER, RECORDS)) == 2.25
    counts = np.array([[5, 5, 0], [500, 0, 0], [5, 5, 0]])
    scales = expert_scales(np.sum([[1, 10, 0], [2, 0, 0], [6, 20, 0]], axis=0), counts)
    np.testing.assert_array_equal(scales, [3, 15, np.nan])


def test_equation_2_threshold_is_the_mean_of_the_sites_quantiles():
    sites = [score_quantiles(np.arange(21.0), 0.95), score_quantiles(np.arange(101.0), 0.95)]
    summed = sum(site.scores for site in sites)
    assert mean_quantiles(summed, 2, 0.95).at(0.95) == pytest.approx((19 + 95) / 2)


def test_equation_3_averages_activations_and_not_inputs():
    found = prototypes(represent(ENCODER, RECORDS), np.array([4, 4, 1]))
    assert found.classes.tolist() == [1, 4]
    assert found.means.tolist() == [[3, 0], [1, 3]]  # φ of the mean input would be (0.5, 3)


def test_fisher_information_is_the_mean_of_squared_single_record_gradients():
    random = np.random.default_rng(0)
    network = Network.glorot((4, 5, 3, 3), random)
    inputs, labels = random.normal(size=(7, 4)), random.integers(3, size=7)
    parts = [torch.tensor(part, requires_grad=True) for layer in network.layers for part in layer]
    squares = []
    for record, label in zip(torch.tensor(inputs, dtype=torch.float32), labels, strict=True):
        hidden = ((record @ parts[0] + parts[1]).relu() @ parts[2] + parts[3]).relu()
        likelihood = (hidden @ parts[4] + parts[5]).log_softmax(0)[label]
        squares.append(torch.cat([g.ravel() for g in torch.autograd.grad(likelihood, parts)]) ** 2)
    found = fisher_information(network, inputs, labels).parameters
    np.testing.assert_allclose(found, torch.stack(squares).mean(0), rtol=1e-4, atol=1e-8)
