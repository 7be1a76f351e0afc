"""Training all of a site's denoising autoencoders at once, each as if it were alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from latejoin_core.models.network import Network, chunks
from latejoin_core.packages import explaining_absence
from latejoin_core.training.recipe import Recipe, visited_rows

with explaining_absence():  # a late site that retrains comes here first
    import torch

    from latejoin_core.training.descent import (
        Adam,
        activations,
        backpropagate,
        layer_views,
        repeatable,
    )

LARGEST_EXPERT_BATCH = 32  # all of a site's experts step together


def train_experts(
    autoencoders: Sequence[Network],
    rows: Sequence[np.ndarray],
    representations_of: Callable[[np.ndarray], np.ndarray],
    epochs: int,
    recipe: Recipe,
    random: np.random.Generator,
    proximal_mu: float = 0.0,
) -> list[Network]:
    """Train each expert for some epochs on its own rows, computing φ only for those visited."""
    recipe = replace(recipe, most_steps=recipe.most_expert_steps)
    size = recipe.batch_size(max(map(len, rows)), LARGEST_EXPERT_BATCH)
    schedules = [recipe.batches(own, size, epochs, random) for own in rows]
    steps = [step for schedule in schedules for step in schedule]
    visited, places = visited_rows(steps, max(own.max() for own in rows) + 1)
    schedules = [[places[step] for step in schedule] for schedule in schedules]
    points = np.concatenate([representations_of(visited[part]) for part in chunks(len(visited))])
    return train_autoencoders(autoencoders, points, schedules, recipe, random, proximal_mu)


def train_autoencoders(
    autoencoders: Sequence[Network],
    representations: np.ndarray,
    schedules: Sequence[Sequence[np.ndarray]],
    recipe: Recipe,
    random: np.random.Generator,
    proximal_mu: float = 0.0,
) -> list[Network]:
    """Minimize mean squared error from noisy to clean φ, plus L2 on the weights and FedProx's term.

    `schedules` gives each expert's rows for each of its steps. The experts are stacked longest
    schedule first, so those still training are always the leading rows of one tensor.
    """
    order = sorted(range(len(autoencoders)), key=lambda index: -len(schedules[index]))
    settings, widths = recipe.settings, autoencoders[0].widths
    parameters = torch.from_numpy(np.stack([autoencoders[index].parameters for index in order]))
    gradient, received = torch.zeros_like(parameters), parameters.clone()
    decay = torch.zeros(parameters.shape[1])
    for weight, _ in layer_views(decay, widths):
        weight.fill_(2 * settings.expert_l2)
    optimizer = Adam(parameters, recipe.expert_rate_factor * settings.learning_rate)
    noise = torch.Generator().manual_seed(int(random.integers(2**63)))
    rows, shares = _padded([schedules[index] for index in order])
    active = 0
    with repeatable():
        for step, training in enumerate(shares.any(axis=2).sum(axis=1).tolist()):
            if training != active:
                active = training
                layers = layer_views(parameters[:active], widths)
                gradients = layer_views(gradient[:active], widths)
            clean = torch.from_numpy(representations[rows[step, :active]])
            noisy = clean.add(
                torch.randn(clean.shape, generator=noise), alpha=settings.expert_noise
            )
            values = activations(layers, noisy)
            weights = torch.from_numpy(shares[step, :active, :, None] * (2 / widths[-1]))
            backpropagate(layers, values, values[-1].sub_(clean).mul_(weights), gradients)
            if proximal_mu:
                gradient[:active].add_(parameters[:active] - received[:active], alpha=proximal_mu)
            optimizer.step(gradient[:active].addcmul_(parameters[:active], decay))
    return [Network(widths, flat) for flat in parameters.numpy()[np.argsort(order)]]


def _padded(schedules: Sequence[Sequence[np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Rows and their shares of the batch's mean, (steps, experts, batch); padding's share is 0."""
    size = max(len(schedule[0]) for schedule in schedules)
    rows = np.zeros((len(schedules[0]), len(schedules), size), dtype=np.intp)
    shares = np.zeros(rows.shape, dtype=np.float32)
    for expert, schedule in enumerate(schedules):
        for step, batch in enumerate(schedule):
            rows[step, expert, : len(batch)] = batch
            shares[step, expert, : len(batch)] = 1 / len(batch)
    return rows, shares
