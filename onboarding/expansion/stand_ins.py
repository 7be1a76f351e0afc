"""What takes the place of moments in a bundle that has none, read out of its experts."""

import numpy as np

from latejoin_core.models.experts import Experts
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.moments import Moments, class_means
from latejoin_core.models.network import represent
from latejoin_core.models.summaries import Prototypes
from latejoin_core.predictor import Predictor

BEST_FITTING = 3  # records: few enough that a class which is rare in the pool has them
# The records' worth of trust in the stand-in covariance, and in a stand-in centre. A small pool
# is meant to outweigh both.
DEGREES_OF_FREEDOM, CENTRE_RECORDS = 30, 3


def stand_in_centres(model: Predictor, inputs: np.ndarray) -> np.ndarray:
    """Class means in φ, from the prototypes if they were released.

    An expert draws its input toward its own class. Its reconstruction of the records that fit it
    best is therefore a fair centre, even for a class that the pool lacks.
    """
    if released := model.parts.get(Prototypes):
        return class_means(released.means, released.classes, len(model.classes))
    experts = model.parts[Experts]
    best = np.argsort(experts.scaled_errors(inputs), axis=0, kind="stable")[:BEST_FITTING]
    centres = [
        autoencoder.outputs(represent(experts.encoder, inputs[rows])).mean(axis=0)
        for autoencoder, rows in zip(experts.autoencoders, best.T, strict=True)
    ]
    return class_means(np.maximum(centres, 0), experts.classes, len(model.classes))


def stand_in_gaussian(model: Predictor, inputs: np.ndarray) -> Gaussian:
    """In φ: the stand-in centres, and the experts' typical error spread evenly."""
    means = stand_in_centres(model, inputs)
    classes, width = means.shape
    variance = np.median(model.parts[Experts].scales) / width
    moments = Moments(
        np.full(classes, CENTRE_RECORDS), means, np.zeros((width, width)), DEGREES_OF_FREEDOM
    )
    return Gaussian(moments, np.full(width, DEGREES_OF_FREEDOM * variance), np.zeros((width, 0)))
