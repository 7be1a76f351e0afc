"""Novelty scores: the experts' and their alternatives. Higher is less familiar."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from latejoin._study.expanders import ADAPTIVE
from latejoin._study.trial import Arrival
from latejoin_core.models.model import Model, needed
from latejoin_core.models.network import represent, softmax


def softmax_score(model: Model, inputs: np.ndarray) -> np.ndarray:
    """Minus the maximum softmax probability (Hendrycks and Gimpel, 2017)."""
    return -softmax(model.logits(inputs).astype(np.float64)).max(axis=1)


def energy_score(model: Model, inputs: np.ndarray) -> np.ndarray:
    """−log Σ exp(logit) (Liu, Wang, Owens and Li, 2020)."""
    return -logsumexp(model.logits(inputs).astype(np.float64), axis=1)


def prototype_score(model: Model, inputs: np.ndarray) -> np.ndarray:
    """The distance in φ to the nearest prototype."""
    representations = represent(needed(model.experts, "experts").encoder, inputs)
    return cdist(representations, needed(model.prototypes, "prototypes").means).min(axis=1)


SCREENS: dict[str, Callable[[Model, np.ndarray], np.ndarray]] = {
    "softmax": softmax_score,
    "energy": energy_score,
    "experts": Model.novelty,
    ADAPTIVE: Model.novelty,
    "prototypes": prototype_score,
}
COMPARED_SCREENS = ("softmax", "energy", "experts", ADAPTIVE)


def screened(arrival: Arrival, screen: str) -> tuple[np.ndarray, np.ndarray]:
    """The pool's scores, and which exceed the federated threshold.

    A score that the federation did not calibrate gets its threshold as in equation 2.
    """
    score, model = SCREENS[screen], arrival.model
    scores = score(model, arrival.inputs)
    if score is Model.novelty:
        return scores, scores > model.threshold
    familiar = (arrival.scaler_at(site).transform(site.values) for site in arrival.sites)
    quantiles = [np.quantile(score(model, own), model.settings.quantile) for own in familiar]
    return scores, scores > np.mean(quantiles)
