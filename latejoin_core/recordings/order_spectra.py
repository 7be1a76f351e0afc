"""A signal's spectrum and those of its envelopes, over multiples of the shaft's speed: orders.

The signal is whitened first. A faint fault then shows in a quiet band as well as in a loud one, and
the beats between a machine's steady tones do not pass for blows. But whitening also
flattens a fault that is itself a few pure tones. So there is one plain envelope too, in which only
deep modulation counts. The ONNX export traces this code.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from latejoin_core.recordings import spectra
from latejoin_core.recordings.columns import Span
from latejoin_core.recordings.spectra import mean_of, total

# In orders.
_SURROUNDINGS = 2  # on each side
_WHITENING_WIDTH = 0.4
_LOWEST_BAND = 16  # one starts at each octave from here, and ends at three times its start

_TAPERED = 0.3  # the share of the samples under the slopes of Tukey's window
_OVERSAMPLING = 4  # so that no peak falls between two lines of a transform
_SHALLOW = 0.02  # the depth of modulation that lies under the plain envelope's spectrum as a floor
_QUIETEST = 1e-8  # against the mean power. Whitening would lift mere rounding from below this.


@dataclass(frozen=True, eq=False)
class OrderSpectra:
    amplitudes: np.ndarray  # (records, channels, the spectrum and then each envelope's, orders)
    step: float  # between two orders

    @classmethod
    def of(cls, samples: np.ndarray, turn: float, highest_order: float) -> "OrderSpectra":
        """Of (records, channels, samples), in which the shaft takes `turn` samples to go round."""
        _, channels, length = samples.shape
        size = _power_of_two(length)
        per_order = size / turn
        highest = min(int((highest_order + _SURROUNDINGS) * per_order) + 1, size // 2)
        slow_size = _power_of_two(2 * highest)  # as many samples as the wanted orders need
        slow_length = round(slow_size * length / size)
        taper = _taper(slow_length) / _taper(slow_length).mean()

        shifted = samples - samples[..., :1]  # exactly zero for a dead channel
        lines = spectra.transform((shifted - mean_of(shifted)) * _taper(length), size)

        def envelope(band: np.ndarray) -> np.ndarray:
            factor = max(_power_of_two(band.shape[-1]) // slow_size, 1)
            sizes = abs(spectra.inverse(band, factor * slow_size))
            if factor > 1:
                sizes = np.reshape(sizes, (-1, channels, slow_size, factor)) @ np.ones(factor)
            return sizes[..., :slow_length]

        bands = list(_bands(_LOWEST_BAND * per_order, size // 2))
        whitened = _whitened(lines, _WHITENING_WIDTH * per_order)
        envelopes = [envelope(whitened[..., low:high]) for low, high in bands]
        plain = envelope(lines[..., bands[0][0] : size // 2])
        views = [
            spectra.inverse(lines[..., :highest], slow_size).real[..., :slow_length],
            *(one - mean_of(one) * taper for one in (*envelopes, plain)),
        ]
        stacked = np.reshape(
            np.concatenate(views, axis=-1), (-1, channels, len(views), slow_length)
        )
        fine = spectra.transform(stacked, _OVERSAMPLING * slow_size)[..., : _OVERSAMPLING * highest]
        # A modulation of depth m reaches m / 2 of the envelope's sum.
        is_plain = np.arange(len(views))[:, None] == len(views) - 1
        floors = np.reshape(total(plain), (-1, channels, 1, 1)) * (is_plain * _SHALLOW / 2)
        return cls(abs(fine) + floors, 1 / (_OVERSAMPLING * per_order))

    def levels(self, *orders: np.ndarray) -> list[np.ndarray]:
        """In dB: the mean of the power at these orders and of that around them, over the latter.

        So it is never below −3 dB, and a chance gap in the noise cannot cancel a line.
        """
        sums = np.cumsum(self.amplitudes, axis=-1)
        before, last = _neighbours(sums.shape[-1], round(_SURROUNDINGS / self.step))
        levels = []
        for own in orders:
            places = np.rint(np.abs(own) / self.step).astype(np.int64)
            places = np.minimum(places, self.amplitudes.shape[-1] - 1)
            around = _mean_between(sums, before[places], last[places])
            heights = np.take(self.amplitudes, places, axis=-1) / np.maximum(around, spectra.TINY)
            levels.append(10 / np.log(10) * np.log((1 + heights * heights) / 2))
        return levels


def _whitened(lines: np.ndarray, width: float) -> np.ndarray:
    power = np.square(abs(lines))
    smooth = _mean_between(
        np.cumsum(power, axis=-1), *_neighbours(power.shape[-1], round(width / 2))
    )
    quietest = np.maximum(_QUIETEST * mean_of(power), spectra.TINY)
    return lines * (1 / np.sqrt(smooth + quietest))


def _bands(lowest: float, top: int) -> Iterator[Span]:
    """They overlap, so that a resonance lies whole in one of them."""
    low = min(lowest, top / 4)
    while 1.5 * low < top:
        yield round(low), min(round(3 * low), top)
        low *= 2


@lru_cache(8)
def _neighbours(count: int, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """For each place: the one before its first neighbour, and its last. Place 0 never counts."""
    places = np.arange(count)
    return np.maximum(places - reach - 1, 0), np.clip(places + reach, 1, count - 1)


def _mean_between(sums: np.ndarray, before: np.ndarray, last: np.ndarray) -> np.ndarray:
    """From cumulative sums along the last axis."""
    return (np.take(sums, last, axis=-1) - np.take(sums, before, axis=-1)) / (last - before)


@lru_cache(8)
def _taper(length: int) -> np.ndarray:
    middles = (np.arange(length) + 0.5) / length
    from_end = np.minimum(middles, 1 - middles)
    return np.sin(np.pi / 2 * np.minimum(2 * from_end / _TAPERED, 1)) ** 2


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
