"""Each input's rank among the federation's records, from histograms that add up across sites."""

from dataclasses import dataclass

import numpy as np

from latejoin_core.models.graph import Tensor, interpolated
from latejoin_core.models.network import chunks
from latejoin_core.models.scaling import Scaler
from latejoin_core.packing import Array, check, check_shape

# Bins of the scaled inputs: a sixteenth of a deviation wide at the mean, out to 27 deviations.
EVEN_EDGES = np.linspace(-4, 4, 129)
# A concentration or an energy spans decades above its own zero, all within one such bin.
DECADE_EDGES = np.geomspace(1e-5, 1, 41)  # deviations from that zero, eight to a decade
BINS = len(EVEN_EDGES) + 2 * len(DECADE_EDGES) - 1
KNOT_LEVELS = np.linspace(0.002, 0.998, 33)  # short of the ends, which one bad cell would set
RANK_RANGE = np.sqrt(12)  # gives evenly spread ranks a variance of one
# Past the last knot. Flat tails would hide how far out a new condition or another site lies.
TAIL_SLOPE = 0.5


def bin_edges(scaler: Scaler) -> np.ndarray:
    """(features, BINS + 1), in scaled inputs. The scaler fixes them, so all sites have the same."""
    about_zero = np.concatenate([-DECADE_EDGES, DECADE_EDGES])[:, None] * scaler.scales
    even = np.tile(EVEN_EDGES[:, None], len(scaler.scales))
    edges = np.vstack([even, scaler.transform(about_zero)]).T
    return np.sort(np.clip(edges, EVEN_EDGES[0], EVEN_EDGES[-1]), axis=1)


def histograms(scaler: Scaler, inputs: np.ndarray) -> np.ndarray:
    """The records in each bin, (features, BINS). The end bins take all that lies beyond."""
    counts, inner = np.zeros((inputs.shape[1], BINS), dtype=np.int64), bin_edges(scaler)[:, 1:-1]
    for rows in chunks(len(inputs)):
        columns = np.sort(np.ascontiguousarray(inputs[rows].T))  # faster than a search for each
        below = [np.searchsorted(*each, side="right") for each in zip(columns, inner, strict=True)]
        counts += np.diff(below, prepend=0, append=columns.shape[1])
    return counts


@dataclass(frozen=True)
class Ranks:
    """A rising, piecewise linear function of each input: its centred distribution function."""

    knots: Array  # (features, knots) in scaled inputs
    levels: Array  # (features, knots) the rank at each

    def __post_init__(self) -> None:
        check_shape("knots", self.knots, None, None)
        check_shape("levels", self.levels, *self.knots.shape)
        gaps, rises = np.diff(self.knots), np.diff(self.levels)
        check(gaps.size and (gaps >= 0).all() and (rises >= 0).all(), "the ranks do not rise")
        check(not rises[gaps == 0].any(), "one value has two ranks")

    @classmethod
    def of(cls, scaler: Scaler, counts: np.ndarray) -> "Ranks":
        """From summed `histograms`. Records in one bin share their mean rank, as ties do."""
        edges, shares = bin_edges(scaler), counts / counts.sum(axis=1, keepdims=True)
        below = np.cumsum(shares, axis=1)
        bins = np.array([np.searchsorted(own, KNOT_LEVELS) for own in below])
        knots = np.take_along_axis(edges[:, :-1] + edges[:, 1:], bins, axis=1) / 2
        levels = RANK_RANGE * np.take_along_axis(below - shares / 2 - 0.5, bins, axis=1)
        # Bins of no width, where edges coincide, can put two bins' middles on one value.
        firsts = np.array([np.searchsorted(own, own) for own in knots])
        return cls(knots, np.take_along_axis(levels, firsts, axis=1))

    def transform(self, inputs: Tensor) -> Tensor:
        """(records, features)."""
        inside = np.clip(inputs, self.knots[:, 0], self.knots[:, -1])
        return interpolated(inside, self.knots, self.levels) + TAIL_SLOPE * (inputs - inside)
