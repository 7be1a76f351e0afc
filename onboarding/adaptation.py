"""One training loop that grows the network under any memory configuration."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from latejoin_core.model import Model, needed
from latejoin_core.network import Layer, Network
from latejoin_core.training.batches import batch_size, batches
from latejoin_core.training.descent import Adam, activations, layer_views, repeatable
from onboarding.losses import distillation_loss, fisher_penalty, replay_loss
from onboarding.memory import Memory


def adapt_network(
    model: Model,
    memory: Memory,
    inputs: np.ndarray,
    labels: np.ndarray,
    added: int,
    random: np.random.Generator,
) -> Network:
    """The model's network with `added` more outputs, trained on these scaled records."""
    base, settings = needed(model.network, "network"), model.settings
    fresh = Network.glorot((base.widths[-2], base.widths[-1] + added), random).layers[0]
    start = base.adding_outputs(Layer(fresh.weight[:, :added], fresh.bias[:added]))
    objective = _Objective(model, memory, start, inputs, labels)
    parameters = torch.tensor(start.parameters, requires_grad=True)
    optimizer = Adam(parameters.detach(), settings.learning_rate)
    # Adam leaves a parameter whose gradient is always zero exactly where it was.
    free = torch.from_numpy(free_parameters(start, base.widths[-1], memory))
    size, epochs = batch_size(len(labels), settings), settings.adaptation_rounds
    with repeatable(), torch.enable_grad():
        for rows in batches(np.arange(len(labels)), size, epochs, settings, random):
            loss = objective(parameters, torch.from_numpy(rows))
            optimizer.step(torch.autograd.grad(loss, parameters)[0].mul_(free))
    return Network(start.widths, parameters.detach().numpy())


def free_parameters(network: Network, old_classes: int, memory: Memory) -> np.ndarray:
    """1 where a parameter may move and 0 where it is fixed."""
    mask = Network(network.widths, np.ones_like(network.parameters))
    if memory.fixed_encoder:
        mask.layers[0].weight[:] = mask.layers[0].bias[:] = 0
    if memory.fixed_outputs:
        mask.layers[-1].weight[:, :old_classes] = mask.layers[-1].bias[:old_classes] = 0
    return mask.parameters


def with_blank_outputs(fisher: Network, added: int) -> Network:
    """Fisher information for a wider output layer: the old classes say nothing of new rows."""
    return fisher.adding_outputs(Layer(np.zeros((fisher.widths[-2], added)), np.zeros(added)))


class _Objective:
    """The loss of one batch: cross-entropy, and whichever terms the memory adds."""

    def __init__(
        self, model: Model, memory: Memory, start: Network, inputs: np.ndarray, labels: np.ndarray
    ) -> None:
        self.memory, self.settings, self.widths = memory, model.settings, start.widths
        self.inputs, self.labels = torch.tensor(inputs, dtype=torch.float32), torch.tensor(labels)
        if memory.prototypes:
            prototypes = needed(model.prototypes, "prototypes")
            self.prototypes = torch.tensor(prototypes.means, dtype=torch.float32)
            self.prototype_classes = torch.tensor(prototypes.classes)
        if memory.distillation:
            self.old_logits = torch.tensor(needed(model.network, "network").outputs(inputs))
        if memory.fisher:
            added = start.widths[-1] - len(model.classes)
            fisher = with_blank_outputs(needed(model.fisher, "Fisher information"), added)
            self.fisher, self.anchor = (
                torch.tensor(fisher.parameters),
                torch.tensor(start.parameters),
            )

    def __call__(self, parameters: Tensor, rows: Tensor) -> Tensor:
        memory, settings = self.memory, self.settings
        layers = layer_views(parameters, self.widths)
        logits, labels = activations(layers, self.inputs[rows])[-1], self.labels[rows]
        if memory.prototypes:
            replayed = activations(layers[1:], self.prototypes)[-1]  # injected at φ
            classes, weight = self.prototype_classes, settings.prototype_weight
            loss = replay_loss(logits, labels, replayed, classes, weight)
        else:
            loss = cross_entropy(logits, labels)
        if memory.distillation:
            drift = distillation_loss(logits, self.old_logits[rows], settings.lwf_temperature)
            loss = loss + settings.lwf_weight * drift
        if memory.fisher:
            loss = loss + settings.ewc_weight * fisher_penalty(parameters, self.anchor, self.fisher)
        return loss
