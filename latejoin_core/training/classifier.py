"""One site's local training of the shared classifier."""

from collections.abc import Sequence

import numpy as np
import torch

from latejoin_core.models.network import Network
from latejoin_core.training.descent import Adam, activations, backpropagate, layer_views, repeatable


def train_classifier(
    network: Network,
    inputs: np.ndarray,
    labels: np.ndarray,  # each record's class, or (records, classes) probabilities
    steps: Sequence[np.ndarray],
    learning_rate: float,
    proximal_mu: float = 0.0,
) -> Network:
    """Minimize mean cross-entropy with a fresh Adam, on the rows given for each step.

    FedProx (Li et al., 2020) adds μ/2 · ‖w − w₀‖², where w₀ are the weights that came.
    """
    parameters, received = torch.tensor(network.parameters), torch.tensor(network.parameters)
    gradient = torch.zeros_like(parameters)
    layers, gradients = (layer_views(flat, network.widths) for flat in (parameters, gradient))
    optimizer = Adam(parameters, learning_rate)
    inputs = inputs.astype(np.float32, copy=False)
    one_hot = np.eye(network.widths[-1], dtype=np.float32)
    with repeatable():
        for rows in steps:
            values = activations(layers, torch.from_numpy(inputs[rows]))
            targets = labels[rows] if labels.ndim == 2 else one_hot[labels[rows]]
            errors = values[-1].softmax(dim=1).sub_(torch.from_numpy(targets))
            backpropagate(layers, values, errors.div_(len(rows)), gradients)
            if proximal_mu:
                gradient.add_(parameters - received, alpha=proximal_mu)
            optimizer.step(gradient)
    return Network(network.widths, parameters.numpy())
