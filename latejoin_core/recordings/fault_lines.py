"""How far each fault's line stands out, in a way that means the same on every machine.

A fault strikes so many times in each turn of the shaft: its order. The blows ring in some band, so
the order shows in the spectrum of that band's envelope (Randall and Antoni, 2011). A gear or a
blade hums instead, and shows in the spectrum itself. Each is measured against its surroundings,
and all frequencies are orders. So neither the gain, the rate nor the speed enters.

The true speed is unknown. Each candidate near the stated one is weighed by how far the shaft's
harmonics and the strongest line stand out there, and the features are means under those weights.

The ONNX export traces this very code. Give a changed formula a new name.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np

from latejoin_core.errors import InputError
from latejoin_core.names import quoted
from latejoin_core.recordings.columns import Span
from latejoin_core.recordings.machine import Line
from latejoin_core.recordings.order_spectra import OrderSpectra
from latejoin_core.recordings.spectra import Reader, total

HARMONICS = np.arange(1, 4)
AMPLE_TURNS = 10  # with fewer in a record, its lines are too wide to stand out well

_HARMONIC_WEIGHTS = 1 / HARMONICS  # slip smears the higher ones
_SHAFT_HARMONICS = np.arange(1, 5)
_LINE_EVIDENCE = 4  # how many of the shaft's harmonics the strongest line counts for
_NOISE_LEVEL = 4  # in dB: what the best of all bands and speeds reaches by chance
_LINES_APART = 4  # a record's resolution must go this often into the gap between two lines
_PIECE_TURNS = 32  # slip and drift blur a line over more turns, so a long record is taken in pieces

# As logarithms of a frequency over what the stated speed makes it.
_SPEEDS = np.linspace(-0.08, 0.08, 81)
_SPEED_DEVIATION = 0.04  # of the prior
_SLIP = 0.008  # a line this far from its place loses 1 dB, and at twice as far 4 dB
_LINE_RANGE = _SPEEDS[-1] + 3 * _SLIP


class ShortWindow(InputError):  # noqa: N818
    """A record cannot part two lines. One of `seconds` would."""

    def __init__(self, lines: Sequence[Line], length: int, rate: float, speed: float) -> None:
        needed = 60 * _fewest_turns(lines) / speed
        digits = 1 - math.floor(math.log10(needed))
        self.seconds = math.ceil(round(needed * 10**digits, 6)) / 10**digits
        super().__init__(
            f"gives records of {length / rate:.3g} s, too short to part {_closest(lines)[1]} at "
            f"{speed:,.6g} rpm. That takes --window {self.seconds:g}s or more, which is "
            f"{round(self.seconds * rate):,} samples."
        )


def slowest_speed(lines: Sequence[Line], length: int, rate: float) -> float:
    """At which a record parts the lines. A window in seconds may be rounded down by a sample."""
    return 60 * _fewest_turns(lines) * rate / (length + 1)


def _fewest_turns(lines: Sequence[Line]) -> float:
    return _LINES_APART / _closest(lines)[0]


def _closest(lines: Sequence[Line]) -> tuple[float, str]:
    """The least gap between two orders that must be told apart, and what those are."""
    rising = sorted(lines, key=lambda line: line.order)
    gaps = [(min(rising[0].order, 1), f"{quoted(rising[0].name)} from its sidebands")]
    for low, high in pairwise(rising):
        gaps.append((high.order - low.order, f"{quoted(low.name)} from {quoted(high.name)}"))
    return min(gaps)


@dataclass(frozen=True)
class Analysis:
    """Of records that have one length and one stated speed."""

    lines: tuple[Line, ...]
    length: int  # samples in a record
    turn: float  # samples in a turn of the shaft

    @classmethod
    def of(cls, lines: tuple[Line, ...], length: int, rate: float, speed: float) -> "Analysis":
        turn = 60 * rate / speed
        if speed < slowest_speed(lines, length, rate):
            raise ShortWindow(lines, length, rate, speed)
        highest = max(lines, key=lambda line: line.order)
        if 2 * (highest.order + 1) >= turn:
            raise InputError(
                f"has the rate {rate:g} Hz, too low for the line {quoted(highest.name)}, which is "
                f"at {highest.order * speed / 60:,.0f} Hz. Check --speed and --lines."
            )
        return cls(lines, length, turn)

    @property
    def pieces(self) -> list[Span]:
        turns = max(_PIECE_TURNS, _fewest_turns(self.lines))
        count = max(1, int(self.length / self.turn / turns))
        size = self.length // count
        return [(at * size, (at + 1) * size) for at in range(count)]

    def measure(self, read: Reader) -> np.ndarray:
        """(records, features + 1). The last column is the true speed over the stated one."""
        pieces = self.pieces
        return reduce(np.add, (self._of_piece(read(span)) for span in pieces)) / len(pieces)

    def clearest(self, piece: np.ndarray) -> "View":
        """Of (channels, samples): the channel and band in which a line stands out most."""
        spectra = self.spectra(piece[None])
        speed = np.nan_to_num(self._of_piece(piece[None])[0, -1], nan=1)
        near = speed * np.exp(np.linspace(-2 * _SLIP, 2 * _SLIP, 33))
        combs = (np.outer(HARMONICS * line.order, near) for line in self.lines)
        levels = np.max(
            [_HARMONIC_WEIGHTS @ own[0] for own in spectra.levels(*combs)], axis=(0, -1)
        )
        channel, band = np.unravel_index(levels[:, 1:].argmax(), levels[:, 1:].shape)
        amplitudes = spectra.amplitudes[0, channel]
        orders = np.arange(amplitudes.shape[-1]) * spectra.step / speed
        return View(int(channel), self.turn / speed, orders, amplitudes[0], amplitudes[1 + band])

    def spectra(self, piece: np.ndarray) -> OrderSpectra:
        highest = HARMONICS[-1] * max(line.order for line in self.lines) + 1
        highest = max(highest, _SHAFT_HARMONICS[-1])
        return OrderSpectra.of(piece, self.turn, highest * np.exp(_LINE_RANGE))

    @cached_property
    def _families(self) -> list["_Family"]:
        turns = self.pieces[0][1] / self.turn
        return [_Family.of(line, turns, self.turn) for line in self.lines]

    def _of_piece(self, piece: np.ndarray) -> np.ndarray:
        spectra = self.spectra(piece)
        families = self._families
        shaft_orders = np.outer(_SHAFT_HARMONICS, np.exp(_SPEEDS))
        shaft, *levels = spectra.levels(shaft_orders, *(family.orders for family in families))
        shaft = np.sum(shaft, axis=-2)
        lines = [family.at_each_speed(own) for family, own in zip(families, levels, strict=True)]

        strongest = reduce(np.maximum, (envelope + spectrum for envelope, spectrum in lines))
        decibels = _in_spectrum(shaft) + _in_envelope(shaft) + _LINE_EVIDENCE * strongest
        log_weights = decibels * (np.log(10) / 10) - (_SPEEDS / _SPEED_DEVIATION) ** 2 / 2
        weights = np.exp(log_weights - np.max(log_weights, axis=-1, keepdims=True))
        weights = weights / total(weights)

        columns = []
        for envelope, spectrum in lines:
            columns.append(_softplus(total(weights * envelope) - _NOISE_LEVEL))
            columns.append(total(weights * spectrum))
        columns.append(total(weights * np.exp(_SPEEDS)))
        loudness = np.sum(np.sum(total(spectra.amplitudes), axis=1), axis=1)
        with np.errstate(invalid="ignore"):  # where every channel is dead, the cells are empty
            return np.concatenate(columns, axis=-1) * (loudness / loudness)


@dataclass(frozen=True, eq=False)
class View:
    """What an analyst would look at."""

    channel: int
    turn: float  # samples in a turn, at the speed that was found
    orders: np.ndarray  # of that speed
    spectrum: np.ndarray
    envelope: np.ndarray  # its spectrum


@dataclass(frozen=True, eq=False)
class _Family:
    """A line's harmonics, with a sideband one order below and one above each."""

    orders: np.ndarray  # (the harmonics and then their sidebands, the shifts at which it is sought)
    slip_loss: np.ndarray  # (speeds, shifts) in dB
    weights: np.ndarray  # (harmonics,)

    @classmethod
    def of(cls, line: Line, turns: float, turn: float) -> "_Family":
        is_recorded = (HARMONICS * line.order + 1) * np.exp(_LINE_RANGE) < turn / 2
        count = max(np.count_nonzero(is_recorded), 1)
        harmonics = HARMONICS[:count] * line.order
        weights = _HARMONIC_WEIGHTS[:count] / _HARMONIC_WEIGHTS[:count].sum()
        step = min(1 / (2 * turns * harmonics[-1]), _SLIP / 2)  # half the resolution
        shifts = np.arange(-int(_LINE_RANGE / step), int(_LINE_RANGE / step) + 1) * step
        members = np.concatenate([harmonics, harmonics - 1, harmonics + 1])
        slip_loss = np.square((shifts - _SPEEDS[:, None]) / _SLIP)
        return cls(np.outer(members, np.exp(shifts)), slip_loss, weights)

    def at_each_speed(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The level in the envelope and that in the spectrum, each (records, speeds)."""
        none = np.zeros(len(self.weights))
        own = np.concatenate([self.weights, none, none]) @ levels
        sidebands = np.concatenate([none, self.weights, self.weights]) / 2 @ levels
        # Two faults of one bearing share their sidebands, so these count only as far as the line.
        in_envelope = _in_envelope(own + np.minimum(own, sidebands) / 2)
        # Many a sound machine hums at a line. It is wear that gives the hum sidebands.
        in_spectrum = _in_spectrum((own + 4 * sidebands) / 5)
        envelope, spectrum = (
            np.max(np.reshape(level, (-1, 1, level.shape[-1])) - self.slip_loss, axis=-1)
            for level in (in_envelope, in_spectrum)
        )
        return envelope, spectrum


def _in_spectrum(levels: np.ndarray) -> np.ndarray:
    """The best channel's, of (records, channels, the spectrum and then each envelope's, n)."""
    return np.take(np.max(levels, axis=1), 0, axis=1)


def _in_envelope(levels: np.ndarray) -> np.ndarray:
    """The best channel's and envelope's."""
    return np.max(np.take(np.max(levels, axis=1), np.arange(1, levels.shape[2]), axis=1), axis=1)


def _softplus(values: np.ndarray) -> np.ndarray:
    return np.log(1 + np.exp(values))
