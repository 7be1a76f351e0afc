"""The few features in which an alarm's records are furthest from healthy ones."""

import numpy as np

from latejoin_core.models.centres import Gaussians
from latejoin_core.predictor import Predictor
from latejoin_core.tables import Table

SAMPLED = 16  # records of an alarm, evenly spread
_NAMED = 3


def explanations(
    model: Predictor, healthy: list[int], table: Table, samples: np.ndarray
) -> list[str]:
    """One for each row of `samples`, which holds positions in the table."""
    values = table.values[samples]
    inputs = model.scaler.transform(values)
    centres, deviations = _reference(model, healthy)
    middles = inputs.mean(axis=1)
    usual = centres[np.abs((middles[:, None] - centres) / deviations).sum(axis=2).argmin(axis=1)]
    # The mean of absolute values also finds a feature that swings about its usual level.
    departures = (np.abs(inputs - usual[:, None]) * ~np.isnan(values)).mean(axis=1) / deviations
    swings = 2 * np.abs(middles - usual) / deviations < departures
    lows, highs = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    levels, usual = model.scaler.restore(middles), model.scaler.restore(usual)

    def phrase(alarm: int, at: int) -> str:
        name, low, high = model.features[at], lows[alarm, at], highs[alarm, at]
        if swings[alarm, at]:
            return f"{name} swings from {low:.5g} to {high:.5g} about {usual[alarm, at]:.5g}"
        return f"{name} is {levels[alarm, at]:.5g}, not {usual[alarm, at]:.5g}"

    telling = departures > departures.max(axis=1, keepdims=True) / 3
    empty = (2 * np.isnan(values).mean(axis=(1, 2)) > 1).tolist()
    return [
        "most cells are empty"
        if empty[alarm]
        else "; ".join(phrase(alarm, at) for at in ranked if telling[alarm, at])
        for alarm, ranked in enumerate(np.argsort(-departures, axis=1)[:, :_NAMED].tolist())
    ]


def _reference(model: Predictor, healthy: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The healthy centres and the deviations within a class, or else those of all records."""
    width, gaussians = len(model.features), model.parts.get(Gaussians)
    if not (gaussians and healthy):
        return np.zeros((1, width)), np.ones(width)
    space = gaussians.spaces[0]
    return space.moments.means[healthy], np.sqrt(space.covariance.diagonal())
