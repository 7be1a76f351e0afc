"""Numbers as integers modulo 2^(64·words), which add exactly and which a mask hides perfectly.

An encoded array is uint64 of shape (words, numbers): two's complement, the lowest word first.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from latejoin_core.limits import MAX_SITES

WORD_BITS = 64
RUN = 2**13  # numbers converted at a time, so that the many passes over them stay in the cache
# The sign, and room for every site to send the largest number: no sum can then wrap around.
SPARE_BITS = 1 + MAX_SITES.bit_length()


@dataclass(frozen=True)
class FixedPoint:
    words: int
    fraction_bits: int

    @property
    def limit(self) -> float:
        """One site's numbers must be smaller than this."""
        return 2.0 ** (WORD_BITS * self.words - SPARE_BITS - self.fraction_bits)

    def holds(self, values: np.ndarray) -> bool:
        least, most = values.min(keepdims=True).item(), values.max(keepdims=True).item()
        return bool(-self.limit < least and most < self.limit)

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Of numbers that it `holds`. Digits are signed at first, as those convert much faster."""
        values, encoded = values.ravel(), np.empty((self.words, values.size), np.int64)
        for run in runs(len(values)):
            rest = np.rint(np.multiply(values[run], 2.0**self.fraction_bits, dtype=np.float64))
            for word in range(self.words - 1, 0, -1):
                scaled = rest * 2.0 ** (-WORD_BITS * word)
                digit = np.floor(scaled)
                digit += scaled - digit >= 0.5
                rest -= digit * 2.0 ** (WORD_BITS * word)
                encoded[word, run] = digit
            encoded[0, run] = rest
            for word in range(1, self.words):
                encoded[word, run] -= encoded[word - 1, run] < 0
        return encoded.view(np.uint64)

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        signed = encoded.view(np.int64)
        if self.words == 1:
            return signed[0] * 2.0**-self.fraction_bits if self.fraction_bits else signed[0]
        scales = 2.0 ** (WORD_BITS * np.arange(self.words) - self.fraction_bits)
        values = np.empty(encoded.shape[1])
        for run in runs(len(values)):
            digits = signed[:, run].astype(np.float64)
            digits[1:] += signed[:-1, run] < 0
            values[run] = (digits * scales[:, None]).sum(axis=0)
        return values


class Rational(FixedPoint):
    """For arrays of `Fraction`, whose sums are to be used with no rounding in between."""

    def encode(self, values: np.ndarray) -> np.ndarray:
        ratios = (each.as_integer_ratio() for each in values.ravel().tolist())
        whole = ((above << self.fraction_bits) // below for above, below in ratios)
        raw = b"".join(each.to_bytes(8 * self.words, "little", signed=True) for each in whole)
        return np.frombuffer(raw, "<u8").reshape(-1, self.words).T.copy()

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        numbers = (each.astype("<u8").tobytes() for each in encoded.T)
        whole = (int.from_bytes(each, "little", signed=True) for each in numbers)
        return np.array([Fraction(each, 2**self.fraction_bits) for each in whole], dtype=object)


COUNTS = FixedPoint(1, 0)
# Records times a weight: as fine as float32 is near 0.05, and up to ±16 in the longest table.
WEIGHTS = FixedPoint(1, 28)
# Statistics of scaled inputs: steps of 1e-17, up to the longest table of the largest squares.
REALS = FixedPoint(2, 56)
# In the features' own units: finer than the least float64, and beyond any table's sum of squares.
EXACT = Rational(20, 1088)


def over_records(records: int) -> FixedPoint:
    """For sums of so many scaled values, in steps as coarse as a float's are at that size.

    In finer steps, the last digit of a total would show how small the smallest site's part is.
    """
    return FixedPoint(2, 52 - records.bit_length())


def add(total: np.ndarray, other: np.ndarray) -> None:
    """In place, with carries: each word's own sum would tell more than the total does."""
    total += other
    if len(total) > 1:
        carry = total[0] < other[0]
        for word, added in zip(total[1:], other[1:], strict=True):
            wrapped = word < added
            word += carry
            carry = wrapped | (carry & (word == 0))


def subtract(total: np.ndarray, other: np.ndarray) -> None:
    """In place. In two's complement, a − b = ~(~a + b)."""
    add(np.invert(total, out=total), other)
    np.invert(total, out=total)


def runs(numbers: int) -> list[slice]:
    return [slice(start, start + RUN) for start in range(0, numbers, RUN)]
