"""The few sensors in which some records are furthest from healthy ones."""

import math
from collections.abc import Sequence

import numpy as np

from latejoin_core.models.healthy_band import HealthyBand

_SAMPLED = 16  # records, evenly spread
_NAMED = 3


def sampled(rows: np.ndarray) -> np.ndarray:
    return rows[((np.arange(_SAMPLED) + 0.5) / _SAMPLED * len(rows)).astype(int)]


def telling_sensors(band: HealthyBand, values: np.ndarray) -> list[int]:
    """The furthest first. The mean of absolute departures also finds one that swings."""
    departures = np.nan_to_num(np.abs(values - band.nearest_levels(values)) / band.deviations)
    means = departures.mean(axis=0)
    ranked = np.argsort(-means, stable=True)[:_NAMED].tolist()
    return [at for at in ranked if means[at] > means.max() / 3]


def explanation(features: Sequence[str], band: HealthyBand, values: np.ndarray) -> str:
    levels = band.nearest_levels(values)

    def phrase(at: int) -> str:
        readings = np.sort(values[~np.isnan(values[:, at]), at])
        usual = np.sort(levels[:, at])[len(levels) // 2]
        if 2 * abs(readings.mean() - usual) < np.abs(readings - usual).mean():
            low, high, middle = _told_apart(readings[0], readings[-1], usual)
            return f"{features[at]} swings from {low} to {high} about {middle}"
        level, healthy = _told_apart(readings[len(readings) // 2], usual)
        return f"{features[at]} is {level}, not {healthy}"

    return "; ".join(map(phrase, telling_sensors(band, values)))


def _told_apart(*numbers: float) -> list[str]:
    """With three digits, or as many as show two of their difference."""
    size, difference = max(map(abs, numbers)), max(numbers) - min(numbers)
    digits = max(3, math.ceil(math.log10(size / difference)) + 2) if difference > 0 else 3
    return [f"{float(f'{number:.{digits}g}'):.10g}" for number in numbers]
