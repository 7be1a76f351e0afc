"""Training the network and new experts on the classes that a late site adds."""

import numpy as np

from latejoin_core.activity import doing
from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.experts import Experts, median_error, untrained_expert
from latejoin_core.models.network import Network, represent
from latejoin_core.models.parts import Parts
from latejoin_core.models.summaries import Fisher, Prototypes, fisher_information, prototypes
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from latejoin_core.training.autoencoders import train_experts
from onboarding.expansion.adaptation import adapt_network
from onboarding.expansion.memory import Memory, training_rows
from onboarding.expansion.replay import replay_network


def expand_network(
    model: Predictor, memory: Memory, inputs: np.ndarray, labels: np.ndarray
) -> Network:
    """The paper's expansion. Labels past the model's classes are new; negative ones are unused."""
    new, rehearsed = training_rows(model, memory, labels)
    if memory.replay:
        return replay_network(model, inputs, labels, rehearsed)
    rows = np.concatenate([new, rehearsed])
    added, random = labels.max() + 1 - len(model.classes), stream(model.settings.seed, "expand")
    return adapt_network(model, memory, inputs[rows], labels[rows], int(added), random)


def retrained_parts(
    model: Predictor, memory: Memory, inputs: np.ndarray, labels: np.ndarray
) -> Parts:
    """With an output, an expert and summaries for each class."""
    doing("training the network")
    network, known = expand_network(model, memory, inputs, labels), len(model.classes)
    inputs, labels = inputs[labels >= known], labels[labels >= known]
    representations = represent(model.parts[Experts].encoder, inputs)
    means = model.parts.get(Prototypes)
    fisher = model.parts.get(Fisher)
    held_out = model.parts.get(HeldOutScores)
    if means:
        means = Prototypes.joined([means, prototypes(representations, labels)])
    if fisher:  # each task's information adds to that of the tasks before it
        before = fisher.widened(network.widths[-1] - known).parameters
        added = fisher_information(network, inputs, labels).parameters
        fisher = Fisher(Network(network.widths, before + added))
    random = stream(model.settings.seed, "new experts")
    rows = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    if held_out and not model.centres_screen:  # the experts' scores must then be held out
        rows = [model.recipe.training_share(own, random) for own in rows]
    experts = _with_new_experts(model, representations, rows, random)
    unseen = np.setdiff1d(np.arange(len(labels)), np.concatenate(rows))
    if held_out and len(unseen):
        scores = HeldOutScores.of(experts.novelty(inputs[unseen]), labels[unseen])
        held_out = HeldOutScores.joined([held_out, scores])
    return model.parts.adding(network, experts, means, fisher, held_out)


def _with_new_experts(
    model: Predictor,
    representations: np.ndarray,
    rows: list[np.ndarray],
    random: np.random.Generator,
) -> Experts:
    """Train them as long as the federation trained its own, and scale them in the same way."""
    settings, experts = model.settings, model.parts[Experts]
    untrained = [untrained_expert(representations.shape[1], settings, random) for _ in rows]
    epochs = settings.expert_rounds * settings.expert_epochs
    trained = train_experts(
        untrained, rows, representations.__getitem__, epochs, model.recipe, random
    )
    scales = [
        median_error(expert, representations[own])
        for expert, own in zip(trained, rows, strict=True)
    ]
    return experts.adding(trained, scales)
