"""One training loop that grows the network under any memory configuration."""

import numpy as np
import torch
from torch import Tensor

from latejoin_core.models.network import Dense, Network, represent
from latejoin_core.models.summaries import Fisher, Prototypes
from latejoin_core.predictor import Predictor
from latejoin_core.training.descent import Adam, activations, backpropagate, layer_views, repeatable
from onboarding.expansion.losses import (
    cross_entropy_gradient,
    distillation_gradient,
    fisher_gradient,
)
from onboarding.expansion.memory import Memory


def adapt_network(
    model: Predictor,
    memory: Memory,
    inputs: np.ndarray,
    labels: np.ndarray,
    added: int,
    random: np.random.Generator,
) -> Network:
    """The model's network with `added` more outputs, trained on these scaled records."""
    base, settings = model.parts[Network], model.settings
    fresh = Network.glorot((base.widths[-2], base.widths[-1] + added), random).layers[0]
    start = base.adding_outputs(Dense(fresh.weight[:, :added], fresh.bias[:added]))
    objective = Objective(model, memory, start, inputs, labels)
    optimizer = Adam(objective.parameters, settings.learning_rate)
    size, epochs = model.recipe.batch_size(len(labels)), settings.adaptation_rounds
    with repeatable():
        for rows in model.recipe.batches(np.arange(len(labels)), size, epochs, random):
            optimizer.step(objective.gradient(rows))
    return objective.network()


class Objective:
    """Mean cross-entropy of a batch, plus whichever terms the memory adds.

    A fixed φ is computed once, and `parameters` are then only those of the layers after it.
    Prototypes are injected there, as further rows of every batch.
    """

    def __init__(
        self,
        model: Predictor,
        memory: Memory,
        start: Network,
        inputs: np.ndarray,
        labels: np.ndarray,
    ) -> None:
        self._memory, self._settings, self._start = memory, model.settings, start
        self._old_classes = len(model.classes)
        moving = Network.of(start.layers[1:]) if memory.fixed_encoder else start
        self._fixed = len(start.parameters) - len(moving.parameters)
        self.parameters = torch.tensor(moving.parameters)
        self._gradient = torch.zeros_like(self.parameters)
        self._layers = layer_views(self.parameters, moving.widths)
        self._gradients = layer_views(self._gradient, moving.widths)

        if memory.distillation:
            self._old_logits = model.parts[Network].outputs(inputs)
        if memory.fisher:
            added = start.widths[-1] - self._old_classes
            fisher = model.parts[Fisher].widened(added)
            self._fisher = torch.tensor(fisher.parameters[self._fixed :])
            self._anchor = self.parameters.clone()
        records = len(labels)
        if memory.fixed_encoder:
            inputs = represent(start.encoder, inputs)
        if memory.prototypes:
            prototypes = model.parts[Prototypes]
            inputs = np.concatenate([inputs, prototypes.means])
            labels = np.concatenate([labels, prototypes.classes])
        self._replayed = np.arange(records, len(labels))
        self._inputs, self._labels = inputs.astype(np.float32, copy=False), labels
        self._one_hot = np.eye(start.widths[-1], dtype=np.float32)

    def gradient(self, rows: np.ndarray) -> Tensor:
        """The loss's derivative at `parameters`, for the records in these rows."""
        memory, settings, count = self._memory, self._settings, len(rows)
        batch = np.concatenate([rows, self._replayed])
        values = activations(self._layers, torch.from_numpy(self._inputs[batch]))
        one_hot = torch.from_numpy(self._one_hot[self._labels[batch]])
        errors = cross_entropy_gradient(values[-1], one_hot)
        if memory.distillation:
            old_logits = torch.from_numpy(self._old_logits[rows])
            drift = distillation_gradient(values[-1][:count], old_logits, settings.lwf_temperature)
            errors[:count, : self._old_classes].add_(drift, alpha=settings.lwf_weight)
        errors.mul_(torch.from_numpy(self._shares(count)))
        backpropagate(self._layers, values, errors, self._gradients)
        if memory.fisher:
            pull = fisher_gradient(self.parameters, self._anchor, self._fisher)
            self._gradient.add_(pull, alpha=settings.ewc_weight)
        if memory.fixed_outputs:  # Adam never moves a parameter whose gradient is always zero
            for part in self._gradients[-1]:
                part[:, : self._old_classes] = 0
        return self._gradient

    def network(self) -> Network:
        """The whole network as it now stands."""
        fixed = self._start.parameters[: self._fixed]
        return Network(self._start.widths, np.concatenate([fixed, self.parameters.numpy()]))

    def _shares(self, records: int) -> np.ndarray:
        """Equation 4, L_CE(x, y) + λ_p·L_CE(p, c): each row's weight in its own term's mean."""
        prototypes = len(self._replayed)
        shares = np.full((records + prototypes, 1), 1 / records, dtype=np.float32)
        shares[records:] = self._settings.prototype_weight / max(prototypes, 1)
        return shares
