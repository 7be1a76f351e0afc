"""Novelty scores: the experts' and their alternatives. Higher is less familiar."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from latejoin._study.expanders import ADAPTIVE
from latejoin._study.trial import JoiningSite
from latejoin_core.models.experts import Experts
from latejoin_core.models.network import represent, softmax
from latejoin_core.models.summaries import Prototypes
from latejoin_core.predictor import Predictor


def softmax_score(model: Predictor, inputs: np.ndarray) -> np.ndarray:
    """Minus the maximum softmax probability (Hendrycks and Gimpel, 2017)."""
    return -softmax(model.logits(inputs).astype(np.float64)).max(axis=1)


def energy_score(model: Predictor, inputs: np.ndarray) -> np.ndarray:
    """−log Σ exp(logit) (Liu, Wang, Owens and Li, 2020)."""
    return -logsumexp(model.logits(inputs).astype(np.float64), axis=1)


def prototype_score(model: Predictor, inputs: np.ndarray) -> np.ndarray:
    """The distance in φ to the nearest prototype."""
    representations = represent(model.parts[Experts].encoder, inputs)
    return cdist(representations, model.parts[Prototypes].means).min(axis=1)


SCREENS: dict[str, Callable[[Predictor, np.ndarray], np.ndarray]] = {
    "softmax": softmax_score,
    "energy": energy_score,
    "experts": Predictor.novelty,
    ADAPTIVE: Predictor.novelty,
    "prototypes": prototype_score,
}
COMPARED_SCREENS = ("softmax", "energy", "experts", ADAPTIVE)


def screened(arrival: JoiningSite, screen: str) -> tuple[np.ndarray, np.ndarray]:
    """The pool's scores, and which exceed the federated threshold.

    A score that the federation did not calibrate gets its threshold as in equation 2.
    """
    score, model = SCREENS[screen], arrival.model
    scores = score(model, arrival.inputs)
    if score is Predictor.novelty:
        return scores, scores > model.threshold
    familiar = (arrival.scaler_at(site).transform(site.values) for site in arrival.sites)
    quantiles = [np.quantile(score(model, own), model.settings.quantile) for own in familiar]
    return scores, scores > np.mean(quantiles)
