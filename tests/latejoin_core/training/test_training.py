"""The written-out training loops against torch's own modules, autograd and Adam."""

import numpy as np
import pytest
import torch

from latejoin_core.methods import method_of
from latejoin_core.models.network import Network
from latejoin_core.settings import Settings
from latejoin_core.training.autoencoders import train_autoencoders
from latejoin_core.training.classifier import train_classifier
from latejoin_core.training.recipe import Recipe

PAPER = Recipe(Settings(method="paper"))


def plain_training(network, steps, loss_of):
    linears = [torch.nn.Linear(*layer.weight.shape) for layer in network.layers]
    for linear, (weight, bias) in zip(linears, network.layers, strict=True):
        linear.weight.data, linear.bias.data = torch.tensor(weight.T.copy()), torch.tensor(bias)
    module = torch.nn.Sequential(*[m for linear in linears for m in (linear, torch.nn.ReLU())][:-1])
    optimizer = torch.optim.Adam(module.parameters(), lr=1e-3, eps=1e-7)
    for rows in steps:
        optimizer.zero_grad()
        loss_of(module, linears, rows).backward()
        optimizer.step()
    parts = [part for linear in linears for part in (linear.weight.T.ravel(), linear.bias)]
    return torch.cat(parts).detach().numpy()


@pytest.mark.slow
def test_the_classifier_trains_as_plain_torch_does():
    random = np.random.default_rng(1)
    network = Network.glorot((6, 8, 5, 3), random)
    inputs, labels = random.normal(size=(14, 6)).astype("f4"), random.integers(3, size=14)
    steps = PAPER.batches(np.arange(14), 4, 3, random)

    def loss(module, linears, rows):
        logits = module(torch.tensor(inputs[rows]))
        return torch.nn.functional.cross_entropy(logits, torch.tensor(labels[rows]))

    trained = train_classifier(network, inputs, labels, steps, 1e-3).parameters
    assert np.abs(trained - network.parameters).max() > 5e-3
    np.testing.assert_allclose(trained, plain_training(network, steps, loss), atol=1e-5)


def test_stacked_experts_of_unequal_classes_each_train_as_if_alone():
    random = np.random.default_rng(2)
    recipe = Recipe(Settings(expert_noise=0, expert_l2=0.01))
    points = random.random((23, 6), dtype="f4")
    experts = [Network.glorot((6, 4, 2, 4, 6), random) for _ in range(3)]
    schedules = [recipe.batches(own, 4, 2, random) for own in np.split(np.arange(23), [3, 16])]

    def loss(module, linears, rows):
        clean = torch.tensor(points[rows])
        penalty = sum(linear.weight.square().sum() for linear in linears)
        return torch.nn.functional.mse_loss(module(clean), clean) + 0.01 * penalty

    trained = train_autoencoders(experts, points, schedules, recipe, random)
    for before, after, steps in zip(experts, trained, schedules, strict=True):
        np.testing.assert_allclose(after.parameters, plain_training(before, steps, loss), atol=1e-5)


def test_an_epoch_of_the_paper_visits_every_record_once():
    steps = PAPER.batches(np.arange(10, 1010), 4, 1, np.random.default_rng(0))
    assert sorted(np.concatenate(steps)) == list(range(10, 1010))


@pytest.mark.parametrize(
    ("settings", "records", "size"),
    [
        ({"method": "paper"}, 100_000, 4),
        ({"method": "adaptive"}, 36, 4),
        ({"method": "adaptive"}, 640, 10),
        ({"method": "adaptive"}, 100_000, 128),
        ({"method": "adaptive", "batch_size": 7}, 100_000, 7),
    ],
)
def test_only_adaptive_scales_the_batch(settings, records, size):
    chosen = Settings(**settings)
    assert method_of(chosen).recipe(chosen).batch_size(records) == size
