"""The features of one record, for every channel.

Changing a formula changes what existing bundles are fed. Give a changed formula a new name.
The ONNX export traces this very code, so it keeps to the few NumPy functions that it knows.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from latejoin_core.recordings import spectra
from latejoin_core.recordings.columns import Span, spans
from latejoin_core.recordings.recipe import Extraction
from latejoin_core.recordings.spectra import band_levels, ratio, total

# As shares of the highest frequency, half the rate: octaves at the low end, then even steps.
BAND_EDGES = np.array([0, 1, 2, 4, 8, 12, 16, 24, 32, 40, 48, 56, 64]) / 64
# The envelope's bands end lower, since impacts repeat far more slowly than they ring.
ENVELOPE_EDGES = np.array([0, 1, 4, 16, 64]) / 256
PROFILE_PARTS = 4
# A long record's spectrum and envelope are taken in blocks of this many samples.
_BLOCK = 2**17

Reader = Callable[[Span], np.ndarray]  # gives (records, channels, the samples of that span)


def feature_names(recipe: Extraction) -> list[str]:
    """In the order of `extract`."""
    unit, half = ("Hz", recipe.rate / 2) if recipe.rate else ("per 1000 samples", 500)
    welch = "Welch " * recipe.welch

    def bands(kind: str, edges: np.ndarray) -> Iterator[str]:
        for low, high in pairwise(edges * half):
            yield f"{kind} {float(f'{low:.4g}'):g}-{float(f'{high:.4g}'):g} {unit}"

    own = [
        *(f"rms of {recipe.span}", "mean", "standard deviation", "peak to peak"),
        *("skewness", "kurtosis", "crest factor"),
        *(f"{welch}mean frequency {unit}", f"{welch}frequency spread {unit}"),
        f"{welch}spectral entropy",
        *bands(f"{welch}dB at", BAND_EDGES),
        *("envelope variation", "envelope skewness"),
        *bands(f"envelope {welch}dB at", ENVELOPE_EDGES),
        *(f"mean in part {part + 1} of {PROFILE_PARTS}" for part in range(PROFILE_PARTS)),
        *(f"deviation in part {part + 1} of {PROFILE_PARTS}" for part in range(PROFILE_PARTS)),
    ]
    channels = recipe.channels
    names = [f"{channel} {name}" for channel in channels for name in own]
    pairs = zip(channels, _partners(len(channels)), strict=False)
    return names + [f"{channel} correlation with {channels[at]}" for channel, at in pairs]


def extract(windows: np.ndarray, recipe: Extraction) -> np.ndarray:
    """(records, channels, samples) to (records, features)."""
    return extract_by_block(lambda span: windows[..., slice(*span)], windows.shape[-1], recipe)


def extract_by_block(read: Reader, length: int, recipe: Extraction) -> np.ndarray:
    """Each `_average` is one pass. The caches spare a record of one block from repeating work."""
    read, blocks = lru_cache(1)(read), spans(0, length, _BLOCK if recipe.welch else length)
    segment = min(spectra.SEGMENT, length // 2) if recipe.welch else length
    partners = _partners(len(recipe.channels))

    def spectrum(centred: np.ndarray) -> np.ndarray:
        return spectra.welch(centred, segment) if recipe.welch else spectra.periodogram(centred)

    highest = reduce(np.maximum, (np.max(read(one), axis=-1, keepdims=True) for one in blocks))
    lowest = reduce(np.minimum, (np.min(read(one), axis=-1, keepdims=True) for one in blocks))
    mean, deviation = _moments(read, blocks)
    # Exactly zero for a dead channel, whose shape would otherwise be that of rounding errors.
    deviation = deviation * np.sign(highest - lowest)
    scores = lru_cache(1)(lambda span: ratio(read(span) - mean, deviation))
    envelope = lru_cache(1)(lambda span: spectra.envelope(scores(span)))

    def shape(span: Span) -> list[np.ndarray]:
        own = scores(span)
        squares, others = own * own, np.take(own, np.resize(partners, own.shape[1]), axis=1)
        products = (squares * own, squares * squares, own * others, envelope(span))
        return [*map(_mean, products), spectrum(own)]

    def modulation(span: Span) -> list[np.ndarray]:
        swing = envelope(span) - level
        squares = swing * swing
        return [_mean(squares), _mean(squares * swing), spectrum(swing)]

    skewness, kurtosis, correlations, level, power = _average(shape, blocks)
    swing_variance, swing_cubes, swing_power = _average(modulation, blocks)
    sizes = [(length + part) // PROFILE_PARTS for part in reversed(range(PROFILE_PARTS))]
    borders = np.cumsum([0, *sizes]).tolist()
    parts = [_moments(read, spans(start, stop, _BLOCK)) for start, stop in pairwise(borders)]
    columns = [
        *(np.sqrt(mean * mean + deviation * deviation), mean, deviation, highest - lowest),
        *(skewness, kurtosis, ratio(np.maximum(highest - mean, mean - lowest), deviation)),
        *_spectral_shape(power, np.fft.rfftfreq(segment, 1 / (recipe.rate or 1000))),
        band_levels(power * (deviation * deviation), BAND_EDGES, segment),
        ratio(np.sqrt(swing_variance), level),
        ratio(swing_cubes, swing_variance * np.sqrt(swing_variance)),
        band_levels(swing_power, ENVELOPE_EDGES, segment),
        *(part_mean for part_mean, _ in parts),
        *(part_deviation for _, part_deviation in parts),
    ]
    own = np.concatenate(columns, axis=-1)
    rows = [np.reshape(one, (-1, one.shape[1] * one.shape[2])) for one in (own, correlations)]
    return np.concatenate([rows[0], rows[1][..., : len(partners)]], axis=-1)


def _spectral_shape(power: np.ndarray, frequencies: np.ndarray) -> list[np.ndarray]:
    shares = ratio(power, total(power))
    centroid = total(shares * frequencies)
    variance = np.maximum(total(shares * frequencies**2) - centroid * centroid, 0)
    entropy = total(shares * np.log(np.maximum(shares, spectra.TINY))) / -np.log(len(frequencies))
    return [centroid, np.sqrt(variance), entropy + 0]  # which turns −0 into 0


def _moments(read: Reader, blocks: list[Span]) -> tuple[np.ndarray, np.ndarray]:
    (mean,) = _average(lambda span: [_mean(read(span))], blocks)
    (variance,) = _average(lambda span: [_mean(np.square(read(span) - mean))], blocks)
    return mean, np.sqrt(variance)


def _average(measure: Callable[[Span], list[np.ndarray]], blocks: list[Span]) -> list[Any]:
    """Of each measure over the blocks, by their lengths."""
    if len(blocks) == 1:
        return measure(blocks[0])
    shares = np.diff(blocks)[:, 0] / (blocks[-1][1] - blocks[0][0])
    return [sum(map(np.multiply, own, shares)) for own in zip(*map(measure, blocks), strict=True)]


def _mean(values: np.ndarray) -> np.ndarray:
    return total(values) / values.shape[-1]


def _partners(channels: int) -> np.ndarray:
    """Each channel's is the next, in a ring: three phases give all three pairs."""
    return np.arange(1, channels + (channels > 2)) % channels
