"""The few features in which an alarm's records are furthest from healthy ones."""

import math

import numpy as np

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
        name, normal = model.features[at], usual[alarm, at]
        if swings[alarm, at]:
            low, high, middle = _told_apart(lows[alarm, at], highs[alarm, at], normal)
            return f"{name} swings from {low} to {high} about {middle}"
        level, healthy_level = _told_apart(levels[alarm, at], normal)
        return f"{name} is {level}, not {healthy_level}"

    telling = departures > departures.max(axis=1, keepdims=True) / 3
    empty = (2 * np.isnan(values).mean(axis=(1, 2)) > 1).tolist()
    return [
        "most cells are empty"
        if empty[alarm]
        else "; ".join(phrase(alarm, at) for at in ranked if telling[alarm, at])
        for alarm, ranked in enumerate(np.argsort(-departures, axis=1)[:, :_NAMED].tolist())
    ]


def _told_apart(*numbers: float) -> list[str]:
    """With three digits, or as many as show two of their difference."""
    size, difference = max(map(abs, numbers)), max(numbers) - min(numbers)
    digits = max(3, math.ceil(math.log10(size / difference)) + 2) if difference > 0 else 3
    return [f"{float(f'{number:.{digits}g}'):.10g}" for number in numbers]


def _reference(model: Predictor, healthy: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The healthy means and the deviations within a class, or else those of all records.

    A class that this site has shown is taken as it looks here, and any other as the fleet has it.
    """
    width, metric = len(model.features), model.metric
    if not (metric and healthy):
        return np.zeros((1, width)), np.ones(width)
    return metric.moments.means[healthy], np.sqrt(metric.covariance.diagonal())
