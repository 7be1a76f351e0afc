"""Standardizing features, from statistics that can be pooled across sites."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from latejoin_core.models.graph import Tensor, filled_with_zeros
from latejoin_core.models.network import chunks
from latejoin_core.packing import Array, check, check_shape

LARGEST_INPUT = 1e6  # deviations from the mean; squared errors of anything larger overflow float32


@dataclass(frozen=True)
class FeatureStatistics:
    """Count, mean and variance of each feature's filled cells; all of shape (features,)."""

    counts: Array
    means: Array
    variances: Array

    def __post_init__(self) -> None:
        check_shape("means", self.means, None)
        check_shape("counts", self.counts, len(self.means))
        check_shape("variances", self.variances, len(self.means))
        check((self.counts >= 0).all() and (self.variances >= 0).all(), "a statistic is negative")

    @classmethod
    def from_power_sums(cls, totals: np.ndarray) -> "FeatureStatistics":
        """The statistics of all sites' records together."""
        means, squares = totals[1:] / np.maximum(totals[0], 1)
        variances = np.maximum((squares - means * means).astype(np.float64), 0)
        return cls(totals[0].astype(np.int64), means.astype(np.float64), variances)


def feature_statistics(values: np.ndarray) -> FeatureStatistics:
    present = ~np.isnan(values)
    counts = present.sum(axis=0)
    means = values.sum(axis=0, where=present) / np.maximum(counts, 1)
    deviations = values - means
    squares = np.square(deviations, out=deviations).sum(axis=0, where=present)
    return FeatureStatistics(counts, means, squares / np.maximum(counts, 1))


def power_sums(values: np.ndarray) -> np.ndarray:
    """Σ1, Σx and Σx² of the filled cells as fractions, (3, features), with no rounding at all.

    Were each site's part rounded, the last digits of their total would tell the parts apart.
    """
    sums = np.zeros((3, values.shape[1]), dtype=object)
    for rows in chunks(len(values)):
        filled = ~np.isnan(values[rows])
        cells = np.where(filled, values[rows], 0).astype(np.float64, copy=False)
        high = cells * (2**27 + 1)
        high -= high - cells  # Veltkamp's split: the products of its halves fit in a float
        low = cells - high
        sums[0] += filled.sum(axis=0).astype(object)
        sums[1] += _exact_sums(cells)
        sums[2] += _exact_sums(high * high) + _exact_sums(2 * high * low) + _exact_sums(low * low)
    return sums


def _exact_sums(rest: np.ndarray) -> np.ndarray:
    """Of the columns, which it uses up: ExtractVector of Rump, Ogita and Oishi (2008)."""
    sums = np.zeros(rest.shape[1], dtype=object)
    while (largest := np.abs(rest).max(axis=0)).any():
        pivots = np.ldexp(2.0, np.frexp(largest)[1] + len(rest).bit_length())
        leading = rest + pivots
        leading -= pivots
        rest -= leading
        sums += np.array([Fraction(each) for each in leading.sum(axis=0).tolist()])
    return sums


def pool_statistics(sites: Sequence[FeatureStatistics]) -> FeatureStatistics:
    """The statistics of all sites' records together, by the law of total variance."""
    counts = np.stack([site.counts for site in sites])
    means = np.stack([site.means for site in sites])
    variances = np.stack([site.variances for site in sites])
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    mean = (shares * means).sum(axis=0)
    variance = (shares * (variances + (means - mean) ** 2)).sum(axis=0)
    return FeatureStatistics(counts.sum(axis=0), mean, variance)


@dataclass(frozen=True)
class Scaler:
    """Raw features to model inputs: (x − mean) / scale, then arcsinh if `squash`."""

    means: Array
    scales: Array
    squash: bool = False

    def __post_init__(self) -> None:
        check_shape("means", self.means, None)
        check_shape("scales", self.scales, len(self.means))
        check((self.scales > 0).all(), "a scale is not positive")

    @classmethod
    def fitted(cls, statistics: FeatureStatistics, squash: bool) -> "Scaler":
        deviations = np.sqrt(statistics.variances)
        # Rounding gives a constant feature a tiny deviation, which must not become its scale.
        constant = deviations <= 1e-12 * np.abs(statistics.means)
        return cls(statistics.means, np.where(constant, 1.0, deviations), squash)

    def refitted(self, values: np.ndarray) -> "Scaler":
        """One site's own scaler. A feature that it never measured keeps this one's statistics."""
        statistics = feature_statistics(values)
        own, measured = Scaler.fitted(statistics, self.squash), statistics.counts > 0
        means = np.where(measured, own.means, self.means)
        return Scaler(means, np.where(measured, own.scales, self.scales), self.squash)

    def transform(self, values: Tensor) -> Tensor:
        """(records, features) float64. An empty cell becomes the mean."""
        inputs = values - self.means
        inputs /= self.scales
        inputs = filled_with_zeros(inputs)
        inputs = np.clip(inputs, -LARGEST_INPUT, LARGEST_INPUT, out=inputs)
        return _arcsinh(inputs) if self.squash else inputs

    def restore(self, inputs: np.ndarray) -> np.ndarray:
        """Model inputs back in the features' own units."""
        return (np.sinh(inputs) if self.squash else inputs) * self.scales + self.means


def _arcsinh(values: Tensor) -> Tensor:
    """In place. NumPy's own is slower, and ONNX runtimes have theirs in single precision only."""
    sizes = values * values
    sizes += 1.0
    sizes = np.sqrt(sizes, out=sizes)
    sizes += np.absolute(values)
    return np.copysign(np.log(sizes, out=sizes), values, out=values)
