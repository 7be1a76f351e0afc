"""Growing the network of a bundle without moments, where nothing else can decide.

The layers after φ learn from made-up activations, as many of each class. A new class's are its
records. An old class's lie about its stand-in centre, and the network's own earlier outputs are
their targets, so the borders between old classes stay where the federation drew them.
"""

import numpy as np

from latejoin_core.models.network import Dense, Network, represent, softmax
from latejoin_core.predictor import Predictor
from latejoin_core.randomness import stream
from latejoin_core.training.augmentation import class_residuals, residual_noise
from latejoin_core.training.classifier import train_classifier
from onboarding.expansion.memory import rehearsal_records
from onboarding.expansion.stand_ins import stand_in_centres

STEPS_PER_ROUND = 8  # of `adaptation_rounds`; with many more, the groups' stray members are learned
DRAWS_PER_CLASS = 8  # in a step
RATE_FACTOR = 3  # of `learning_rate`: batches this large bear longer steps
REHEARSED_SHARE = 0.5  # of an old class's draws, where the site may rehearse its own records
JITTER = 0.5  # within-class deviations, added to every draw
MOST_RECORDS = 500  # of a class; the steps would not get to see more
# Nats taken off the new outputs. They learn from real records, in groups that have taken in some of
# the neighbouring classes', and so would win too often.
NEW_CLASS_BIAS = 2.0


def replay_network(
    model: Predictor, inputs: np.ndarray, labels: np.ndarray, rehearsed: np.ndarray
) -> Network:
    """With an output for each label past the model's classes. Negative labels are unused.

    `rehearsed` are the rows of old classes that the site's retention policy allows.
    """
    settings, network, known = model.settings, model.parts[Network], len(model.classes)
    random, classes = stream(settings.seed, "replay"), int(labels.max()) + 1
    steps, upper = STEPS_PER_ROUND * settings.adaptation_rounds, Network.of(network.layers[1:])
    drawn = np.tile(np.arange(classes), steps * DRAWS_PER_CLASS)
    points, real = _activations(model, inputs, labels, rehearsed, drawn, random)
    targets = np.eye(classes, dtype=np.float32)[drawn]
    targets[~real, :known] = softmax(upper.outputs(points[~real]))

    fresh = Network.glorot((upper.widths[-2], classes), random).layers[0]
    start = upper.adding_outputs(Dense(fresh.weight[:, known:], fresh.bias[known:]))
    batches, rate = np.split(np.arange(len(drawn)), steps), RATE_FACTOR * settings.learning_rate
    *hidden, (weight, bias) = train_classifier(start, points, targets, batches, rate).layers
    outputs = Dense(weight, bias - NEW_CLASS_BIAS * (np.arange(classes) >= known))
    return Network.of([network.layers[0], *hidden, outputs])


def _activations(
    model: Predictor,
    inputs: np.ndarray,
    labels: np.ndarray,
    rehearsed: np.ndarray,
    drawn: np.ndarray,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """A point of φ for each class in `drawn`, and whether it comes from a record of that class."""
    encoder, known = model.parts[Network].encoder, len(model.classes)
    sample = rehearsal_records(labels, MOST_RECORDS, random)
    sample = sample[labels[sample] >= 0]
    residuals = class_residuals(represent(encoder, inputs[sample]), labels[sample])
    points, old = random.choice(residuals, len(drawn)), drawn < known
    points[old] += stand_in_centres(model, inputs)[drawn[old]]

    records = np.concatenate([rehearsed, sample[labels[sample] >= known]])
    real = np.isin(drawn, labels[records]) & (~old | (random.random(len(drawn)) < REHEARSED_SHARE))
    for label in np.unique(labels[records]):
        own, places = records[labels[records] == label], real & (drawn == label)
        points[places] = random.choice(represent(encoder, inputs[own]), np.count_nonzero(places))
    return np.maximum(points + JITTER * residual_noise(residuals, len(drawn), random), 0), real
