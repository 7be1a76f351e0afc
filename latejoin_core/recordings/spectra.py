"""Power spectra and envelopes along the last axis. The ONNX export has its own transforms."""

from collections.abc import Callable
from functools import lru_cache, singledispatch
from typing import Any

import numpy as np
from scipy import fft

from latejoin_core.recordings.columns import Span

SEGMENT = 256  # SciPy's default. A longer one tells more lines apart, and less of a short burst.
TINY = 1e-300
# The quietest band that is told apart, against the channel's power. Below lies rounding noise.
_QUIETEST = 1e-12
_SILENCE_DB = -300.0

Reader = Callable[[Span], np.ndarray]  # gives (records, channels, the samples of that span)


@singledispatch
def transform(samples: Any, size: int) -> np.ndarray:
    """The first size // 2 + 1 complex lines. Zeros fill up the samples."""
    return fft.rfft(samples, size)


@singledispatch
def inverse(lines: Any, size: int) -> np.ndarray:
    """So many complex samples. Zeros fill up the lines."""
    return fft.ifft(lines, size)


@singledispatch
def squared_transform(samples: Any) -> np.ndarray:
    power = np.abs(fft.rfft(samples))
    return np.square(power, out=power)


@singledispatch
def envelope(samples: Any) -> np.ndarray:
    """The size of the analytic signal, as from `scipy.signal.hilbert`, in half the time."""
    lines = fft.rfft(samples)
    lines *= -1j
    squares = fft.irfft(lines, samples.shape[-1], overwrite_x=True)
    squares *= squares
    squares += samples * samples
    return np.sqrt(squares, out=squares)


def periodogram(centred: np.ndarray) -> np.ndarray:
    """The power at each frequency under one Hann window, which all but hides both ends."""
    hann, scales = _hann(centred.shape[-1])
    return squared_transform(centred * hann) * scales


def welch(centred: np.ndarray, segment: int) -> np.ndarray:
    """Welch's (1967) average of periodograms that overlap by half and reach from end to end.

    Each is scaled to the power of the samples nearest to its middle. So every sample counts
    alike, the first and last too, and the lines add up to the variance.
    """
    _, channels, length = centred.shape
    hann, scales = _hann(segment)
    run, places, nearest = _segments(length, segment)
    runs = np.reshape(centred, (-1, channels, length // run, run))
    segments = np.reshape(np.take(runs, places, axis=2), (-1, channels, len(places), segment))
    power = np.vecdot(segments * nearest, segments)
    lines = squared_transform(segments * hann)
    weights = np.reshape(ratio(power, lines @ scales), (-1, channels, 1, len(places)))
    return np.reshape(weights @ lines, (-1, channels, len(scales))) * scales


@lru_cache(2)
def _segments(length: int, segment: int) -> tuple[int, np.ndarray, np.ndarray]:
    """The length of a run, each segment's runs, and the weights of the samples nearest to it.

    Whole runs are copied faster than single samples.
    """
    count = 1 + int(np.ceil(2 * (length - segment) / segment))
    starts = np.linspace(0, length - segment, count).round().astype(np.int64)
    places = starts[:, None] + np.arange(segment)
    borders = np.r_[0, (starts[:-1] + starts[1:] + segment) // 2, length][:, None]
    is_nearest = (borders[:-1] <= places) & (places < borders[1:])
    run = int(np.gcd.reduce([*starts, segment]))
    return run, places[:, ::run] // run, is_nearest / length


def _hann(length: int) -> tuple[np.ndarray, np.ndarray]:
    """The window, and what turns each squared line under it into power."""
    hann = np.hanning(length + 1)[:-1]
    lines = np.arange(length // 2 + 1)
    sides = np.where((lines == 0) | (2 * lines == length), 1, 2)
    return hann, sides / (length * (hann @ hann))


def band_levels(power: np.ndarray, edges: np.ndarray, segment: int) -> np.ndarray:
    """In dB. A line that straddles an edge is shared out."""
    lines, bounds = np.arange(power.shape[-1]), edges * segment / 2
    bounds = np.where(edges == 0, -np.inf, np.where(edges == 1, np.inf, bounds))
    below = np.clip(bounds - lines[:, None] + 0.5, 0, 1)
    levels = power @ (np.diff(below) + _QUIETEST)
    return 10 / np.log(10) * np.log(np.maximum(levels, 10 ** (_SILENCE_DB / 10)))


def total(values: np.ndarray) -> np.ndarray:
    return np.sum(values, axis=-1, keepdims=True)


def mean_of(values: np.ndarray) -> np.ndarray:
    return total(values) / values.shape[-1]


def mean_product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """In one pass, with no array in between."""
    return np.reshape(np.vecdot(first, second), (-1, *first.shape[1:-1], 1)) / first.shape[-1]


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """0 where there is nothing below."""
    return above * (np.sign(below) / np.maximum(below, TINY))
