from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, kl_div

from latejoin_core.models.network import Dense, Network
from latejoin_core.models.summaries import Fisher, Prototypes
from latejoin_core.training.descent import layer_views
from onboarding.discovery.outcome import from_labels
from onboarding.expansion.adaptation import Objective, adapt_network
from onboarding.expansion.memory import MEMORIES, Memory

OLD, ADDED = 6, 3
EVERY_TERM = Memory("every term", True, True, True, True, True, True)


@pytest.fixture(scope="module")
def model(paper_bundle):
    # The true Fisher information is so small here that a wrong penalty would pass unseen.
    fisher = paper_bundle.model.parts[Fisher].diagonal
    values = np.random.default_rng(0).uniform(0, 0.01, len(fisher.parameters)).astype(np.float32)
    return paper_bundle.model.with_parts(Fisher(Network(fisher.widths, values))).with_settings(
        prototype_weight=0.7, lwf_weight=3.0, ewc_weight=500.0, adaptation_rounds=2
    )


@pytest.fixture(scope="module")
def pool(model, split):
    inputs = model.scaler.transform(split.pool[list(model.features)].to_numpy())
    return inputs, from_labels(model, split.pool.label.to_numpy()).labels


def forward(layers, values):
    for weight, bias in layers[:-1]:
        values = torch.relu(values @ weight + bias)
    return values @ layers[-1][0] + layers[-1][1]


def textbook_loss(model, memory, start, parameters, inputs, labels):
    layers, inputs = layer_views(parameters, start.widths), torch.tensor(inputs).float()
    logits = forward(layers, inputs)
    loss = cross_entropy(logits, torch.tensor(labels))
    if memory.prototypes:
        replayed = forward(layers[1:], torch.tensor(model.parts[Prototypes].means))
        loss = loss + 0.7 * cross_entropy(replayed, torch.tensor(model.parts[Prototypes].classes))
    if memory.distillation:
        old = torch.tensor(model.parts[Network].outputs(inputs.numpy()))
        softened = (logits[:, :OLD] / 2).log_softmax(1), (old / 2).softmax(1)
        loss = loss + 3 * kl_div(*softened, reduction="batchmean")
    if memory.fisher:
        fisher = torch.tensor(model.parts[Fisher].widened(ADDED).parameters)
        loss = loss + 500 * (fisher * (parameters - torch.tensor(start.parameters)) ** 2).sum()
    return loss


@pytest.mark.parametrize("memory", [*MEMORIES.values(), EVERY_TERM], ids=lambda row: row.name)
@pytest.mark.slow
def test_the_written_out_gradient_is_that_of_the_loss(model, pool, memory):
    random, rows = np.random.default_rng(0), np.array([5, 1, 70])
    start = model.parts[Network].adding_outputs(
        Dense(random.normal(size=(40, ADDED)), np.zeros(ADDED))
    )
    objective = Objective(model, memory, start, *pool)
    # Away from the start, where the penalty and the distillation loss both vanish.
    objective.parameters += torch.tensor(random.normal(0, 0.03, len(objective.parameters))).float()
    parameters = torch.tensor(objective.network().parameters, requires_grad=True)
    textbook_loss(model, memory, start, parameters, pool[0][rows], pool[1][rows]).backward()
    expected = Network(start.widths, parameters.grad.numpy())
    if memory.fixed_outputs:
        expected.layers[-1].weight[:, :OLD] = expected.layers[-1].bias[:OLD] = 0
    moving = Network.of(expected.layers[1:]) if memory.fixed_encoder else expected

    np.testing.assert_allclose(objective.gradient(rows), moving.parameters, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("memory", MEMORIES.values(), ids=MEMORIES)
def test_exactly_what_table_1_fixes_stays_the_same_bit_for_bit(model, pool, memory):
    before = model.parts.get(Network)
    after = adapt_network(model, memory, *pool, ADDED, np.random.default_rng(0))
    old = after.keeping_outputs(np.arange(OLD))
    same = [
        all(map(np.array_equal, one, other))
        for one, other in zip(before.layers, old.layers, strict=True)
    ]
    replays = memory.name in ("global", "local", "dual")
    assert same == [replays, False, False, replays or memory.name == "frozen-head"]
    assert after.widths == (*before.widths[:-1], OLD + ADDED)


def test_a_network_with_one_hidden_layer_grows_behind_a_fixed_representation(model, pool):
    shallow = Network.glorot((len(model.features), 150, OLD), np.random.default_rng(0))
    model = replace(model, parts=model.parts.without(Fisher).adding(shallow))
    after = adapt_network(model, MEMORIES["dual"], *pool, ADDED, np.random.default_rng(0))
    assert np.array_equal(after.keeping_outputs(np.arange(OLD)).parameters, shallow.parameters)
    assert after.layers[-1].bias[OLD:].all()
