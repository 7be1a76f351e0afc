"""Samples at another rate, a block at a time."""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

import numpy as np

from latejoin_core.recordings.columns import Span

NEAR = 0.02  # a rate this much lower lacks too little of the top band to matter

_LARGEST_TERM = 4096  # of the ratio of two rates. The filter's length grows with it.
_ZERO_CROSSINGS = 24  # on each side of the filter. SciPy's 10 would dim the top band by 1 dB.
_KAISER_BETA = 8  # keeps aliases 80 dB down

Samples = Callable[[Span], np.ndarray]  # gives (channels, the samples of that span)


def serves(rate: float, wanted: float) -> bool:
    """Whether a recording at this rate holds all that one at the wanted rate would."""
    return rate * (1 + NEAR) >= wanted


def ratio_of(wanted: float, rate: float) -> Fraction:
    if wanted > rate:
        return 1 / ratio_of(rate, wanted)
    return 1 / Fraction(rate / wanted).limit_denominator(max(1, int(_LARGEST_TERM * wanted / rate)))


def resampled(read: Samples, length: int, ratio: Fraction) -> Samples:
    """A reader of `ratio` times as many samples."""
    if ratio == 1:
        return read
    from scipy.signal import resample_poly  # which is slow to import

    up, down = ratio.numerator, ratio.denominator
    taps = _low_pass(max(up, down))
    margin = len(taps) // (2 * up * down) + 1  # in steps of `down` samples, which give `up`

    def read_resampled(span: Span) -> np.ndarray:
        first = max(span[0] // up - margin, 0)
        samples = read((first * down, min((span[1] // up + 1 + margin) * down, length)))
        offset = samples[:, :1]  # the filter's ripple would turn a large one into a tone
        changed = resample_poly(samples - offset, up, down, -1, taps, padtype="reflect") + offset
        return changed[:, span[0] - first * up : span[1] - first * up]

    return read_resampled


@lru_cache(8)
def _low_pass(factor: int) -> np.ndarray:
    from scipy.signal import firwin

    return firwin(2 * _ZERO_CROSSINGS * factor + 1, 1 / factor, window=("kaiser", _KAISER_BETA))
