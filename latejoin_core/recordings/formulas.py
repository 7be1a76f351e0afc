"""The features of one window, for every channel.

Changing a formula changes what existing bundles are fed. Give a changed formula a new name.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import fft, signal, special

from latejoin_core.recordings.recipe import Extraction

# As shares of the highest frequency, half the rate: octaves at the low end, then even steps.
BAND_EDGES = np.array([0, 1, 2, 4, 8, 12, 16, 24, 32, 40, 48, 56, 64]) / 64
# The envelope's bands end lower, since impacts repeat far more slowly than they ring.
ENVELOPE_EDGES = np.array([0, 1, 4, 16, 64]) / 256
PROFILE_PARTS = 4
# The quietest band that is told apart, against the channel's power. Below lies rounding noise.
_QUIETEST = 1e-12
_SILENCE_DB = -300.0


def feature_names(recipe: Extraction) -> list[str]:
    """In the order of `extract`."""
    unit, half = ("Hz", recipe.rate / 2) if recipe.rate else ("per 1000 samples", 500)

    def bands(kind: str, edges: np.ndarray) -> Iterator[str]:
        for low, high in pairwise(edges * half):
            yield f"{kind} {float(f'{low:.4g}'):g}-{float(f'{high:.4g}'):g} {unit}"

    own = [
        *(f"rms of {recipe.span}", "mean", "standard deviation", "peak to peak"),
        *("skewness", "kurtosis", "crest factor"),
        *(f"mean frequency {unit}", f"frequency spread {unit}", "spectral entropy"),
        *bands("dB at", BAND_EDGES),
        *("envelope variation", "envelope skewness"),
        *bands("envelope dB at", ENVELOPE_EDGES),
        *(f"mean in part {part + 1} of {PROFILE_PARTS}" for part in range(PROFILE_PARTS)),
        *(f"deviation in part {part + 1} of {PROFILE_PARTS}" for part in range(PROFILE_PARTS)),
    ]
    channels = recipe.channels
    names = [f"{channel} {name}" for channel in channels for name in own]
    return names + [
        f"{channels[a]} correlation with {channels[b]}" for a, b in _pairs(len(channels))
    ]


def extract(windows: np.ndarray, rate: float | None) -> np.ndarray:
    """(records, channels, samples) to (records, features)."""
    mean = windows.mean(axis=-1)
    # Exactly zero for a dead channel, whose shape would otherwise be that of rounding errors.
    spread = np.ptp(windows, axis=-1)
    centred = (windows - mean[..., None]) * (spread > 0)[..., None]
    scores, deviation = _standardized(centred)
    squares = scores * scores

    power = _power_spectrum(centred)
    shares = _ratio(power, power.sum(axis=-1, keepdims=True))
    frequencies = fft.rfftfreq(windows.shape[-1], 1 / (rate or 1000))
    centroid = shares @ frequencies

    envelope = np.abs(signal.hilbert(scores))
    level = envelope.mean(axis=-1)
    swing = envelope - level[..., None]
    swing_scores, swing_deviation = _standardized(swing)

    parts = np.array_split(windows, PROFILE_PARTS, axis=-1)
    columns = [
        *(np.hypot(mean, deviation), mean, deviation, spread),
        (squares * scores).mean(axis=-1),
        (squares * squares).mean(axis=-1),
        np.abs(scores).max(axis=-1),
        centroid,
        np.sqrt(np.maximum(shares @ frequencies**2 - centroid**2, 0)),
        special.entr(shares).sum(axis=-1) / np.log(shares.shape[-1]),
        *_band_levels(power, BAND_EDGES, windows.shape[-1]),
        _ratio(swing_deviation, level),
        (swing_scores * swing_scores * swing_scores).mean(axis=-1),
        *_band_levels(_power_spectrum(swing), ENVELOPE_EDGES, windows.shape[-1]),
        *(part.mean(axis=-1) for part in parts),
        *(part.std(axis=-1) for part in parts),
    ]
    correlations = [(scores[:, a] * scores[:, b]).mean(axis=-1) for a, b in _pairs(scores.shape[1])]
    return np.column_stack([np.stack(columns, axis=-1).reshape(len(windows), -1), *correlations])


def _pairs(channels: int) -> list[tuple[int, int]]:
    """Each channel with the next, in a ring: three phases give all three pairs."""
    return [(at, (at + 1) % channels) for at in range(channels if channels > 2 else channels - 1)]


def _standardized(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    deviation = np.sqrt((centred * centred).mean(axis=-1))
    return _ratio(centred, deviation[..., None]), deviation


def _power_spectrum(centred: np.ndarray) -> np.ndarray:
    """The power at each frequency, which adds up to the variance."""
    _, density = signal.periodogram(centred, window="hann", detrend=False)
    return density / centred.shape[-1]


def _band_levels(power: np.ndarray, edges: np.ndarray, samples: int) -> np.ndarray:
    """(bands, records, channels) in dB. A line that straddles an edge is shared out."""
    lines, bounds = np.arange(power.shape[-1]), edges * samples / 2
    bounds = np.where(edges == 0, -np.inf, np.where(edges == 1, np.inf, bounds))
    shares = (
        np.clip(high - lines + 0.5, 0, 1) - np.clip(low - lines + 0.5, 0, 1)
        for low, high in pairwise(bounds)
    )
    levels = np.stack([power @ share for share in shares]) + _QUIETEST * power.sum(axis=-1)
    return 10 * np.log10(np.maximum(levels, 10 ** (_SILENCE_DB / 10)))


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.inf)
