"""The features of one record, for every channel.

Changing a formula changes what existing bundles are fed. Give a changed formula a new name.
The ONNX export traces this very code, so it keeps to the few NumPy functions that it knows.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from latejoin_core.recordings import spectra
from latejoin_core.recordings.columns import BLOCK, Span, spans
from latejoin_core.recordings.recipe import Extraction
from latejoin_core.recordings.spectra import (
    Reader,
    band_levels,
    mean_of,
    mean_product,
    ratio,
    total,
)

# As shares of the highest frequency, half the rate: octaves at the low end, then even steps.
BAND_EDGES = np.array([0, 1, 2, 4, 8, 12, 16, 24, 32, 40, 48, 56, 64]) / 64
# The envelope's bands end lower, since impacts repeat far more slowly than they ring.
ENVELOPE_EDGES = np.array([0, 1, 4, 16, 64]) / 256
PROFILE_PARTS = 4
# A record of more samples than this, over all its channels, is taken in blocks if it can be.
MOST_HELD = 2**22


@lru_cache(16)
def feature_names(recipe: Extraction) -> tuple[str, ...]:
    """In the order of `extract`."""
    unit, half = ("Hz", recipe.rate / 2) if recipe.rate else ("per 1000 samples", 500)
    of_spectrum = [f"mean frequency {unit}", f"frequency spread {unit}", "spectral entropy"]

    def bands(edges: np.ndarray) -> Iterator[str]:
        for low, high in pairwise(edges * half):
            yield f"dB at {float(f'{low:.4g}'):g}-{float(f'{high:.4g}'):g} {unit}"

    own = [
        *(f"rms of {recipe.span}", "mean", "standard deviation", "peak to peak"),
        *("skewness", "kurtosis", "crest factor"),
        *([*of_spectrum, *bands(BAND_EDGES)] if recipe.periodogram else ()),
        *("envelope variation", "envelope skewness"),
        *(f"envelope {band}" for band in bands(ENVELOPE_EDGES) if recipe.periodogram),
        *(f"mean in part {part + 1} of {PROFILE_PARTS}" for part in range(PROFILE_PARTS)),
        *(f"deviation in part {part + 1} of {PROFILE_PARTS}" for part in range(PROFILE_PARTS)),
    ]
    welch = [f"Welch {name}" for name in (*of_spectrum, *bands(BAND_EDGES))]
    welch += [f"envelope Welch {band}" for band in bands(ENVELOPE_EDGES)]
    channels = recipe.channels
    pairs = zip(channels, _partners(len(channels)), strict=False)
    return (
        *(f"{channel} {name}" for channel in channels for name in own),
        *(f"{channel} correlation with {channels[at]}" for channel, at in pairs),
        *(f"{channel} {name}" for channel in channels for name in welch if recipe.welch),
    )


def extract(windows: np.ndarray, recipe: Extraction) -> np.ndarray:
    """(records, channels, samples) to (records, features)."""
    return extract_by_block(lambda span: windows[..., slice(*span)], windows.shape[-1], recipe)


def extract_by_block(read: Reader, length: int, recipe: Extraction) -> np.ndarray:
    """Each `_average` is one pass. The caches spare a record of one block from repeating work."""
    is_whole = recipe.periodogram or length * len(recipe.channels) <= MOST_HELD
    read, blocks = lru_cache(1)(read), spans(0, length, length if is_whole else BLOCK)
    segment = min(spectra.SEGMENT, length // 2)
    partners = _partners(len(recipe.channels))

    highest = reduce(np.maximum, (np.max(read(one), axis=-1, keepdims=True) for one in blocks))
    lowest = reduce(np.minimum, (np.min(read(one), axis=-1, keepdims=True) for one in blocks))
    mean, deviation = _moments(read, blocks)
    # Exactly zero for a dead channel, whose shape would otherwise be that of rounding errors.
    deviation = deviation * np.sign(highest - lowest)
    scores = lru_cache(1)(lambda span: ratio(read(span) - mean, deviation))
    envelope = lru_cache(1)(lambda span: spectra.envelope(scores(span)))
    swing = lru_cache(1)(lambda span: envelope(span) - level)

    def shape(span: Span) -> list[np.ndarray]:
        own = scores(span)
        squares = own * own
        others = np.take(own, np.resize(partners, own.shape[1]), axis=1) if len(partners) else own
        pairs = (squares, own), (squares, squares), (own, others)
        return [*(mean_product(*pair) for pair in pairs), mean_of(envelope(span))]

    def modulation(span: Span) -> list[np.ndarray]:
        squares = np.square(swing(span))
        return [mean_of(squares), mean_product(squares, swing(span))]

    def spectral(spectrum: Callable[[np.ndarray], np.ndarray], size: int) -> list[np.ndarray]:
        """The signal's features, and last the envelope's."""
        power, swing_power = _average(
            lambda span: [spectrum(scores(span)), spectrum(swing(span))], blocks
        )
        return [
            *_spectral_shape(power, np.fft.rfftfreq(size, 1 / (recipe.rate or 1000))),
            band_levels(power * (deviation * deviation), BAND_EDGES, size),
            band_levels(swing_power, ENVELOPE_EDGES, size),
        ]

    skewness, kurtosis, correlations, level = _average(shape, blocks)
    swing_variance, swing_cubes = _average(modulation, blocks)
    of_whole = spectral(spectra.periodogram, length) if recipe.periodogram else []
    sizes = [(length + part) // PROFILE_PARTS for part in reversed(range(PROFILE_PARTS))]
    borders = np.cumsum([0, *sizes]).tolist()
    parts = [_moments(read, spans(start, stop, BLOCK)) for start, stop in pairwise(borders)]
    columns = [
        *(np.sqrt(mean * mean + deviation * deviation), mean, deviation, highest - lowest),
        *(skewness, kurtosis, ratio(np.maximum(highest - mean, mean - lowest), deviation)),
        *of_whole[:-1],
        ratio(np.sqrt(swing_variance), level),
        ratio(swing_cubes, swing_variance * np.sqrt(swing_variance)),
        *of_whole[-1:],
        *(part_mean for part_mean, _ in parts),
        *(part_deviation for _, part_deviation in parts),
    ]
    rows = [_by_channel(columns), _by_channel([correlations])[..., : len(partners)]]
    if recipe.welch:
        rows.append(_by_channel(spectral(partial(spectra.welch, segment=segment), segment)))
    return np.concatenate(rows, axis=-1)


def _by_channel(columns: list[np.ndarray]) -> np.ndarray:
    """Several of (records, channels, features) as one row for each record."""
    own = np.concatenate(columns, axis=-1)
    return np.reshape(own, (-1, own.shape[1] * own.shape[2]))


def _spectral_shape(power: np.ndarray, frequencies: np.ndarray) -> list[np.ndarray]:
    shares = ratio(power, total(power))
    centroid = total(shares * frequencies)
    variance = np.maximum(total(shares * frequencies**2) - centroid * centroid, 0)
    entropy = total(shares * np.log(np.maximum(shares, spectra.TINY))) / -np.log(len(frequencies))
    return [centroid, np.sqrt(variance), entropy + 0]  # which turns −0 into 0


def _moments(read: Reader, blocks: list[Span]) -> tuple[np.ndarray, np.ndarray]:
    (mean,) = _average(lambda span: [mean_of(read(span))], blocks)

    def squares(span: Span) -> list[np.ndarray]:
        centred = read(span) - mean
        return [mean_product(centred, centred)]

    (variance,) = _average(squares, blocks)
    return mean, np.sqrt(variance)


def _average(measure: Callable[[Span], list[np.ndarray]], blocks: list[Span]) -> list[Any]:
    """Of each measure over the blocks, by their lengths."""
    if len(blocks) == 1:
        return measure(blocks[0])
    shares = np.diff(blocks)[:, 0] / (blocks[-1][1] - blocks[0][0])
    return [sum(map(np.multiply, own, shares)) for own in zip(*map(measure, blocks), strict=True)]


def _partners(channels: int) -> np.ndarray:
    """Each channel's is the next, in a ring: three phases give all three pairs."""
    return np.arange(1, channels + (channels > 2)) % channels
