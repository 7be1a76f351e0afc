"""Marginalizing empty cells under Gaussian classes with a shared covariance.

With precision Λ, the values of the empty cells m that best suit class c are its conditional mean
(Little and Rubin, Statistical Analysis with Missing Data):

    x_m = μ_m − Λ_mm⁻¹ Λ_mo (x_o − μ_o)

The distance of the record so completed is exactly its marginal distance, over the filled cells o.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.graph import Value

MOST_CELLS = 2**22  # that are worked on at once, so that memory stays flat
TOLERANCE = 1e-22  # of the squared residual, relative to its start: near rounding in doubles
STEPS_PER_FEATURE = 8  # conjugate gradients need one at most, were it not for rounding


@dataclass(frozen=True)
class Completions:
    """Records with empty cells, as each class would fill them."""

    inputs: np.ndarray  # (records, features), zero where empty
    empty: np.ndarray  # (records, features)
    cells: np.ndarray  # (empty cells, classes), row by row
    distances: np.ndarray  # (records, classes) marginal

    def filled_by(self, classes: np.ndarray | int) -> np.ndarray:
        """The records, each completed by its class."""
        records, filled = np.nonzero(self.empty)[0], self.inputs.copy()
        own = np.broadcast_to(classes, len(filled))[records]
        filled[self.empty] = self.cells[np.arange(len(records)), own]
        return filled

    @property
    def likeliest(self) -> np.ndarray:
        return self.filled_by(self.distances.argmin(axis=1))

    def logits(self, logits_of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """(records, classes): each class, judged on its own completion.

        Classes that only the empty cells would have told apart then come out equally likely.
        """
        classes = range(self.distances.shape[1])
        return np.transpose([logits_of(self.filled_by(place))[:, place] for place in classes])


@dataclass(frozen=True)
class Imputer:
    space: Gaussian  # of the scaled inputs

    @cached_property
    def precision(self) -> np.ndarray:
        return self.space.whitening.matrix @ self.space.whitening.matrix.T

    def completions(self, inputs: np.ndarray, empty: np.ndarray) -> Completions:
        inputs, space = np.where(empty, 0.0, inputs), self.space
        pulls, anchors = inputs @ self.precision, space.moments.means @ self.precision
        distances, counts = space.distances(inputs), empty.sum(axis=1)
        cells, starts = np.empty((counts.sum(), len(anchors))), np.cumsum(counts) - counts
        for count in np.unique(counts[counts > 0]).tolist():
            alike = np.flatnonzero(counts == count)
            size = max(MOST_CELLS // (count * (count + len(anchors))), 1)
            for rows in np.split(alike, range(size, len(alike), size)):
                columns = np.nonzero(empty[rows])[1].reshape(-1, count)
                patterns, places = np.unique(columns, axis=0, return_inverse=True)
                inverses = np.linalg.inv(self.precision[patterns[:, :, None], patterns[:, None]])
                slopes = anchors.T[columns] - pulls[rows[:, None], columns, None]
                solved = inverses[places.ravel()] @ slopes
                cells[starts[rows, None] + np.arange(count)] = solved
                distances[rows] -= (slopes * solved).sum(axis=1) * space.predictive_factor
        return Completions(inputs, empty, cells, distances)

    def traced(self, inputs: Value, empty: Value) -> tuple[Value, Value]:
        """Every completion, (records, classes, features), and the likeliest, (records, features).

        ONNX has no solver, so this one runs conjugate gradients. `empty` holds ones and zeros.
        """
        means, factor = self.space.moments.means, self.space.predictive_factor
        start, mask = inputs.then("Unsqueeze", [1]), empty.then("Unsqueeze", [1])
        slopes = (start - means) @ -self.precision * mask

        def dot(first: Value, second: Value) -> Value:
            return (first * second).then("ReduceSum", [2])

        floor = dot(slopes, slopes) * TOLERANCE + 1e-300

        def step(solved: Value, residual: Value, direction: Value) -> tuple[Value, list[Value]]:
            curved, before = direction @ self.precision * mask, dot(residual, residual)
            length = before / (dot(direction, curved) + 1e-300)
            residual = residual - curved * length
            after = dot(residual, residual)
            unsolved = after.then("Greater", floor).astype(np.float64).then("ReduceSum", keepdims=0)
            turned = residual + direction * (after / (before + 1e-300))
            return unsolved.then("Greater", 0.0), [solved + direction * length, residual, turned]

        most = STEPS_PER_FEATURE * means.shape[1]
        completed = start + inputs.graph.loop(step, [slopes * 0.0, slopes, slopes], most)[0]
        offsets = completed - means
        nearest = (dot(offsets @ self.precision, offsets) * factor[:, None]).then("ArgMin", axis=1)
        chosen = nearest.then("Equal", np.arange(len(means))[:, None]).astype(np.float64)
        return completed, (completed * chosen).then("ReduceSum", [1], keepdims=0)
