"""Class centres for a bundle without moments, read out of its experts."""

import numpy as np

from latejoin_core.gaussian import Gaussian
from latejoin_core.model import Model, needed
from latejoin_core.moments import Moments, class_means
from latejoin_core.summaries import Prototypes

PASSES = 4
FREEDOM = 30  # how many records' worth of trust the round covariance gets against the pool's


def stand_in_prototypes(model: Model) -> Prototypes:
    """An expert draws any input toward its own class, so repeating it finds a typical member."""
    experts = needed(model.experts, "experts")
    means = []
    for autoencoder in experts.autoencoders:
        point = np.zeros((1, experts.encoder.widths[-1]), dtype=np.float32)
        for _ in range(PASSES):
            point = np.maximum(autoencoder.outputs(point), 0)
        means.append(point[0])
    return Prototypes(np.array(means), experts.classes, model.counts[experts.classes])


def stand_in_gaussian(model: Model) -> Gaussian:
    """In φ: the prototypes as centres, and the experts' typical error spread evenly."""
    prototypes, classes = model.prototypes or stand_in_prototypes(model), len(model.classes)
    means = class_means(prototypes.means, prototypes.classes, classes)
    width = means.shape[1]
    variance = np.median(needed(model.experts, "experts").scales) / width
    counts = np.minimum(model.counts, FREEDOM // 5)
    moments = Moments(counts, means, np.zeros((width, width)), FREEDOM)
    return Gaussian(moments, np.full(width, FREEDOM * variance), np.zeros((width, 0)))
