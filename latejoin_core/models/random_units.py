"""Random ReLU units that each read the ranks of two inputs: a space with curved class borders.

They have what makes a forest strong on sensor tables, indifference to a feature's scale and few
features at a time. Nothing in them is trained, so the classes' moments in them add up exactly.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from latejoin_core.models.graph import Tensor, rectified
from latejoin_core.models.moments import Moments, class_moments, pool_moments
from latejoin_core.models.network import chunks
from latejoin_core.models.parts import Marginal, Members, Parts
from latejoin_core.models.ranks import Ranks
from latejoin_core.packing import Array, check, check_shape

WIDTHS = (64, 128, 256, 512, 1024)  # the widest has a scatter of 8 MB
# From so many records on, a mean shows how a class is spread and no longer where its records lie.
CROWD = 25
FAN_IN = 2  # three did worse on tables of many features
# In the average class. With fewer, the units gain too little to pay for their time and size.
FEWEST_RECORDS = 50
UNITS_PER_ROOT_RECORD = 20  # a covariance any wider is mostly noise
# Of one class at one site, for each unit. More would take time and not change the moments.
MOST_RECORDS_PER_UNIT = 8
EVEN_SHARE = 0.5  # of the draws ignore relevance, since an input may matter only beside another


def offered_width(counts: np.ndarray) -> int:
    """The most units worth trying on classes of these sizes; 0 for a small federation."""
    most = UNITS_PER_ROOT_RECORD * np.sqrt(counts.sum()) * (counts.mean() >= FEWEST_RECORDS)
    return max((width for width in WIDTHS if width <= most), default=0)


def relevance(moments: Moments) -> np.ndarray:
    """Each input's correlation ratio η²: the share of its variance that lies between classes."""
    offsets = moments.means - np.average(moments.means, axis=0, weights=moments.counts)
    between = moments.counts @ offsets**2
    return between / (between + moments.scatter.diagonal() + 1e-9)


@dataclass(frozen=True)
class RandomUnits:
    """unit_j = relu(bias_j + Σ_k weight_jk · rank of the input source_jk).

    They are a part by themselves only while the sites have yet to send moments in them.
    """

    kind: ClassVar[str] = "units"

    ranks: Ranks
    sources: Array  # (units, FAN_IN) places among the features
    weights: Array  # (units, FAN_IN)
    biases: Array  # (units,)

    def __post_init__(self) -> None:
        check_shape("biases", self.biases, None)
        check_shape("sources", self.sources, len(self.biases), FAN_IN)
        check_shape("weights", self.weights, len(self.biases), FAN_IN)
        check(0 < len(self.biases) <= WIDTHS[-1], "there are no units, or too many")
        known = np.isin(self.sources, np.arange(self.features)).all()
        check(self.sources.dtype.kind == "i" and known, "a unit reads no feature")

    @classmethod
    def drawn(
        cls, ranks: Ranks, moments: Moments, width: int, random: np.random.Generator
    ) -> "RandomUnits":
        """`moments` are those of the inputs, and tilt the draw toward the telling ones."""
        tilt = relevance(moments) + 1e-9
        chances = EVEN_SHARE / len(tilt) + (1 - EVEN_SHARE) * tilt / tilt.sum()
        again = len(chances) < FAN_IN
        sources = [random.choice(len(chances), FAN_IN, again, chances) for _ in range(width)]
        weights = random.standard_normal((width, FAN_IN))
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        return cls(ranks, np.array(sources, dtype=np.int64), weights, random.uniform(-1, 1, width))

    @property
    def features(self) -> int:
        return len(self.ranks.knots)

    @property
    def width(self) -> int:
        return len(self.biases)

    @property
    def most_records(self) -> int:
        """Of one class in one site's moments."""
        return MOST_RECORDS_PER_UNIT * self.width

    @cached_property
    def _reading(self) -> tuple[np.ndarray, Ranks, np.ndarray]:
        """The features that any unit reads, their ranks, and the weights as (those, units).

        One dense product is faster than gathering each unit's inputs.
        """
        read = np.unique(self.sources)
        matrix, places = np.zeros((len(read), self.width)), np.searchsorted(read, self.sources)
        np.add.at(matrix, (places, np.arange(self.width)[:, None]), self.weights)
        return read, Ranks(self.ranks.knots[read], self.ranks.levels[read]), matrix

    def encode(self, inputs: Tensor) -> Tensor:
        """(records, units), from scaled inputs."""
        read, ranks, matrix = self._reading
        points = ranks.transform(np.take(inputs, read, axis=1)) @ matrix
        points += self.biases
        return rectified(points)

    def moments(
        self,
        inputs: np.ndarray,
        labels: np.ndarray,
        classes: int,
        random: np.random.Generator,
        chosen: np.ndarray | None = None,
    ) -> Moments:
        """Of one site's records, in time and memory that a long table does not raise."""
        order, most = random.permutation(len(labels)), self.most_records
        rows = np.concatenate([order[labels[order] == label][:most] for label in range(classes)])
        rows = rows if chosen is None else rows[chosen[rows]]
        total = class_moments(np.zeros((0, self.width)), labels[:0], classes)
        for part in chunks(len(rows)):
            points, own = self.encode(inputs[rows[part]]), labels[rows[part]]
            total = pool_moments([total, class_moments(points, own, classes)])
        return total

    def keeping(self, units: np.ndarray) -> "RandomUnits":
        """With only the units at these places."""
        return RandomUnits(self.ranks, self.sources[units], self.weights[units], self.biases[units])

    def within(self, features: np.ndarray) -> np.ndarray:
        """The places of the units that read only these features."""
        return np.flatnonzero(np.isin(self.sources, features).all(axis=1))

    def marginal(self, marginal: Marginal) -> "RandomUnits":
        kept, units = marginal.kept, self.keeping(self.within(marginal.kept))
        ranks = Ranks(self.ranks.knots[kept], self.ranks.levels[kept])
        return replace(units, ranks=ranks, sources=np.searchsorted(kept, units.sources))

    def check_fit(self, features: int, classes: int, parts: Parts) -> None:
        check(self.features == features, "the units do not fit the features")

    def regrouped(self, members: Members, parts: Parts) -> "RandomUnits":
        return self

    def disclosure(self) -> dict[str, str]:
        return {"ranks": "each feature's quantiles over all classes and sites"}
