"""The paper's session as one would first write it: a module and an optimizer for each network."""

import copy
from collections.abc import Callable
from itertools import pairwise

import pandas as pd
import torch
from torch import Tensor, nn

Loss = Callable[[nn.Module, Tensor, Tensor], Tensor]


def plain_session(sites: list[pd.DataFrame]) -> None:
    """Base and expert training only: no messages, checks, thresholds or summaries."""
    classes = sorted(set(sites[0].label))
    values = [torch.tensor(site.select_dtypes("number").to_numpy("f4")) for site in sites]
    inputs = [(own - torch.cat(values).mean(0)) / torch.cat(values).std(0) for own in values]
    labels = [torch.tensor([classes.index(name) for name in site.label]) for site in sites]
    network = _perceptron(inputs[0].shape[1], 150, 90, 40, len(classes))
    for _ in range(20):
        _federated_round(network, inputs, labels, 1, _classification)
    with torch.no_grad():
        representations = [network[:2](own) for own in inputs]
    experts = [_perceptron(150, 64, 32, 64, 150) for _ in classes]
    for _ in range(30):
        for label, expert in enumerate(experts):
            own = [phi[y == label] for phi, y in zip(representations, labels, strict=True)]
            _federated_round(expert, own, own, 2, _reconstruction)


def _perceptron(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def _classification(module: nn.Module, inputs: Tensor, labels: Tensor) -> Tensor:
    return nn.functional.cross_entropy(module(inputs), labels)


def _reconstruction(module: nn.Module, inputs: Tensor, clean: Tensor) -> Tensor:
    error = nn.functional.mse_loss(module(inputs + 0.02 * torch.randn_like(inputs)), clean)
    weights = (layer.weight for layer in module.children() if isinstance(layer, nn.Linear))
    return error + 1e-4 * sum(weight.square().sum() for weight in weights)


def _federated_round(
    shared: nn.Module, inputs: list[Tensor], targets: list[Tensor], epochs: int, loss: Loss
) -> None:
    states = []
    for own_inputs, own_targets in zip(inputs, targets, strict=True):
        module = copy.deepcopy(shared)
        optimizer = torch.optim.Adam(module.parameters(), lr=1e-3)
        for _ in range(epochs):
            for rows in torch.randperm(len(own_inputs)).split(4):
                optimizer.zero_grad()
                loss(module, own_inputs[rows], own_targets[rows]).backward()
                optimizer.step()
        states.append(module.state_dict())
    shared.load_state_dict({key: sum(s[key] for s in states) / len(states) for key in states[0]})
