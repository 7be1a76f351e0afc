"""Adding discovered classes to every part of a model, so that the next site can start from it."""

from dataclasses import replace

import numpy as np

from latejoin_core.experts import Experts, median_error, untrained_expert
from latejoin_core.model import Model, needed
from latejoin_core.moments import extend_moments
from latejoin_core.network import Network, represent
from latejoin_core.randomness import stream
from latejoin_core.summaries import Prototypes, fisher_information, prototypes
from latejoin_core.training.autoencoders import train_experts
from onboarding.adaptation import adapt_network, with_blank_outputs
from onboarding.memory import Memory, rehearsal_records


def training_rows(
    model: Model, memory: Memory, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The records of the new classes, and those of old classes that the memory rehearses."""
    old = np.flatnonzero((labels >= 0) & (labels < len(model.classes)))
    most = model.settings.retain if memory.records else 0
    rehearsed = old[rehearsal_records(labels[old], most, stream(model.settings.seed, "rehearsal"))]
    return np.flatnonzero(labels >= len(model.classes)), rehearsed


def expand_network(model: Model, memory: Memory, inputs: np.ndarray, labels: np.ndarray) -> Network:
    """The paper's expansion. Labels past the model's classes are new; negative ones are unused."""
    rows = np.concatenate(training_rows(model, memory, labels))
    added, random = labels.max() + 1 - len(model.classes), stream(model.settings.seed, "expand")
    return adapt_network(model, memory, inputs[rows], labels[rows], int(added), random)


def expand(
    model: Model, memory: Memory, inputs: np.ndarray, labels: np.ndarray, names: tuple[str, ...]
) -> Model:
    """The model with an output, an expert and summaries for each new class."""
    network, experts = (
        expand_network(model, memory, inputs, labels),
        needed(model.experts, "experts"),
    )
    gaussians, used = model.gaussians, labels >= 0
    if gaussians:
        pairs = zip(gaussians.spaces, gaussians.points(inputs[used]), strict=True)
        gaussians = gaussians.with_moments(
            [extend_moments(space.moments, points, labels[used]) for space, points in pairs]
        )
    new = labels >= len(model.classes)
    inputs, labels = inputs[new], labels[new]
    representations = represent(experts.encoder, inputs)
    means, fisher = model.prototypes, model.fisher
    if means:
        means = Prototypes.joined([means, prototypes(representations, labels)])
    if fisher:  # each task's information adds to that of the tasks before it
        before = with_blank_outputs(fisher, len(names)).parameters
        fisher = Network(
            network.widths, before + fisher_information(network, inputs, labels).parameters
        )
    return replace(
        model,
        classes=model.classes + names,
        counts=np.concatenate([model.counts, np.bincount(labels)[len(model.classes) :]]),
        network=network,
        experts=_with_new_experts(model, experts, representations, labels),
        prototypes=means,
        fisher=fisher,
        gaussians=gaussians,
    )


def _with_new_experts(
    model: Model, experts: Experts, representations: np.ndarray, labels: np.ndarray
) -> Experts:
    """Train them as long as the federation trained its own, and scale them in the same way."""
    settings = model.settings
    random = stream(settings.seed, "new experts")
    rows = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    untrained = [untrained_expert(representations.shape[1], settings, random) for _ in rows]
    epochs = settings.expert_rounds * settings.expert_epochs
    trained = train_experts(untrained, rows, representations.__getitem__, epochs, settings, random)
    scales = [
        median_error(expert, representations[own])
        for expert, own in zip(trained, rows, strict=True)
    ]
    return Experts(
        experts.encoder, (*experts.autoencoders, *trained), np.concatenate([experts.scales, scales])
    )
