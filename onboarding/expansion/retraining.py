"""Training the network and new experts on the classes that a late site adds."""

from dataclasses import replace
from typing import Any

import numpy as np

from latejoin_core.models.calibration import HeldOutScores, training_share
from latejoin_core.models.experts import Experts, median_error, untrained_expert
from latejoin_core.models.model import Model, needed
from latejoin_core.models.network import Network, represent
from latejoin_core.models.summaries import Prototypes, fisher_information, prototypes
from latejoin_core.randomness import stream
from latejoin_core.training.autoencoders import train_experts
from onboarding.expansion.adaptation import adapt_network, with_blank_outputs
from onboarding.expansion.memory import Memory, training_rows
from onboarding.expansion.stand_ins import CAUTION, REPLAY_WEIGHT, replayed


def expand_network(model: Model, memory: Memory, inputs: np.ndarray, labels: np.ndarray) -> Network:
    """The paper's expansion. Labels past the model's classes are new; negative ones are unused."""
    if memory.replay:
        replays = replayed(model, inputs, labels, stream(model.settings.seed, "replay"))
        weight = REPLAY_WEIGHT * model.settings.prototype_weight
        model = replace(model, prototypes=replays).with_settings(prototype_weight=weight)
    rows = np.concatenate(training_rows(model, memory, labels))
    added, random = labels.max() + 1 - len(model.classes), stream(model.settings.seed, "expand")
    network = adapt_network(model, memory, inputs[rows], labels[rows], int(added), random)
    if not memory.replay:
        return network
    weights, biases = network.layers[-1]
    new = np.arange(len(biases)) >= len(model.classes)
    return network.with_outputs(weights, biases - CAUTION * new)


def retrained_parts(
    model: Model, memory: Memory, inputs: np.ndarray, labels: np.ndarray
) -> dict[str, Any]:
    """The fields that training changes: an output, an expert and summaries for each class."""
    network, known = expand_network(model, memory, inputs, labels), len(model.classes)
    inputs, labels = inputs[labels >= known], labels[labels >= known]
    representations = represent(needed(model.experts, "experts").encoder, inputs)
    means, fisher, held_out = model.prototypes, model.fisher, model.held_out
    if means:
        means = Prototypes.joined([means, prototypes(representations, labels)])
    if fisher:  # each task's information adds to that of the tasks before it
        before = with_blank_outputs(fisher, network.widths[-1] - known).parameters
        fisher = Network(
            network.widths, before + fisher_information(network, inputs, labels).parameters
        )
    random = stream(model.settings.seed, "new experts")
    rows = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    if held_out and not model.gaussians:  # the experts screen, so their scores must be held out
        rows = [training_share(own, random) for own in rows]
    experts = _with_new_experts(model, representations, rows, random)
    unseen = np.setdiff1d(np.arange(len(labels)), np.concatenate(rows))
    if held_out and len(unseen):
        scores = HeldOutScores.of(experts.novelty(inputs[unseen]), labels[unseen])
        held_out = HeldOutScores.joined([held_out, scores])
    return {
        "network": network,
        "experts": experts,
        "prototypes": means,
        "fisher": fisher,
        "held_out": held_out,
    }


def _with_new_experts(
    model: Model, representations: np.ndarray, rows: list[np.ndarray], random: np.random.Generator
) -> Experts:
    """Train them as long as the federation trained its own, and scale them in the same way."""
    settings, experts = model.settings, needed(model.experts, "experts")
    untrained = [untrained_expert(representations.shape[1], settings, random) for _ in rows]
    epochs = settings.expert_rounds * settings.expert_epochs
    trained = train_experts(untrained, rows, representations.__getitem__, epochs, settings, random)
    scales = [
        median_error(expert, representations[own])
        for expert, own in zip(trained, rows, strict=True)
    ]
    return experts.adding(trained, scales)
