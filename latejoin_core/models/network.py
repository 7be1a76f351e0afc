"""The multilayer perceptron, served with NumPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from latejoin_core.models.graph import Tensor, Value, rectified
from latejoin_core.models.parts import Marginal, Members, Parts, firsts, in_pairs
from latejoin_core.packing import Array, check

CHUNK = 4096  # records handled at once, so that activations stay in cache and memory stays flat


class Dense(NamedTuple):
    weight: np.ndarray  # (inputs, outputs)
    bias: np.ndarray  # (outputs,)


def part_sizes(widths: Sequence[int]) -> list[int]:
    """Lengths of each layer's weight and bias, in the order of the flat parameter vector."""
    return [size for inputs, outputs in pairwise(widths) for size in (inputs * outputs, outputs)]


@dataclass(frozen=True)
class Network:
    """Dense layers with ReLU between them and a linear output.

    The parameters are one flat float32 vector, which makes averaging, masking and the Fisher
    penalty one operation each.
    """

    kind: ClassVar[str] = "network"

    widths: tuple[int, ...]  # inputs, hidden layers, outputs
    parameters: Array

    def __post_init__(self) -> None:
        check(len(self.widths) >= 2 and min(self.widths) >= 1, "the widths are not a network's")
        fits = self.parameters.shape == (sum(part_sizes(self.widths)),)
        check(fits and self.parameters.dtype == np.float32, "the parameters do not fit the widths")

    @classmethod
    def of(cls, layers: Sequence[Dense]) -> "Network":
        widths = (len(layers[0].weight), *(len(layer.bias) for layer in layers))
        parts = [part.ravel() for layer in layers for part in layer]
        return cls(widths, np.concatenate(parts, dtype=np.float32))

    @classmethod
    def glorot(cls, widths: Sequence[int], random: np.random.Generator) -> "Network":
        layers = []
        for inputs, outputs in pairwise(widths):
            limit = np.sqrt(6 / (inputs + outputs))
            layers.append(
                Dense(random.uniform(-limit, limit, (inputs, outputs)), np.zeros(outputs))
            )
        return cls.of(layers)

    @cached_property
    def layers(self) -> list[Dense]:
        parts = np.split(self.parameters, np.cumsum(part_sizes(self.widths))[:-1])
        return [
            Dense(weight.reshape(-1, len(bias)), bias)
            for weight, bias in zip(parts[::2], parts[1::2], strict=True)
        ]

    @property
    def encoder(self) -> "Network":
        """The first layer alone. Its activation is the shared representation φ."""
        return Network.of(self.layers[:1])

    def activations(self, inputs: Tensor) -> list[Tensor]:
        """The inputs, each hidden activation and the outputs."""
        values = [inputs.astype(np.float32, copy=False)]
        for depth, (weight, bias) in enumerate(self.layers, start=1):
            value = values[-1] @ weight
            value += bias
            values.append(rectified(value, np.float32) if depth < len(self.layers) else value)
        return values

    def outputs(self, inputs: Tensor) -> Tensor:
        return in_chunks(lambda some: self.activations(some)[-1], inputs)

    def logits(self, inputs: Tensor) -> Tensor:
        return self.outputs(inputs)

    def check_fit(self, features: int, classes: int, parts: Parts) -> None:
        fits = len(self.widths) > 2 and (self.widths[0], self.widths[-1]) == (features, classes)
        check(fits, "the network does not fit the features and classes")

    def disclosure(self) -> dict[str, str]:
        return {"network": "the classifier's weights"}

    def marginal(self, marginal: Marginal) -> "Network":
        """The estimate of the lost inputs is linear, so it folds into the first layer."""
        (weight, bias), *rest = self.layers
        return Network.of([Dense(marginal.weight @ weight, marginal.bias @ weight + bias), *rest])

    def regrouped(self, members: Members, parts: Parts) -> "Network":
        network = self
        for sources, targets in in_pairs(members):  # so that few layers are added
            network = network.with_larger_outputs(sources, targets)
        return network.keeping_outputs(firsts(members))

    def with_larger_outputs(self, sources: np.ndarray, targets: np.ndarray) -> "Network":
        """Each target's output becomes the larger of its own and its source's. No other changes.

        An average of the two rows would lose the records of both. max(a, b) = b + relu(a − b) takes
        one more layer, which passes on the last hidden activation and has a unit for each pair.
        """
        *hidden, (weight, bias) = self.layers
        added = Dense(
            np.hstack([np.eye(len(weight)), weight[:, sources] - weight[:, targets]]),
            np.concatenate([np.zeros(len(weight)), bias[sources] - bias[targets]]),
        )
        outputs = Dense(np.vstack([weight, np.eye(len(bias))[targets]]), bias)
        return Network.of([*hidden, added, outputs])

    def with_outputs(self, weight: np.ndarray, bias: np.ndarray) -> "Network":
        return Network.of([*self.layers[:-1], Dense(weight, bias)])

    def keeping_outputs(self, kept: np.ndarray) -> "Network":
        weight, bias = self.layers[-1]
        return self.with_outputs(weight[:, kept], bias[kept])

    def adding_outputs(self, added: Dense) -> "Network":
        weight, bias = self.layers[-1]
        return self.with_outputs(np.hstack([weight, added.weight]), np.hstack([bias, added.bias]))


def represent(encoder: Network, inputs: Tensor) -> Tensor:
    """φ(x), of shape (records, first hidden width)."""
    return rectified(encoder.outputs(inputs), np.float32)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    return weights / weights.sum(axis=1, keepdims=True)


def chunks(records: int) -> list[slice]:
    """Slices that cover the records; one empty slice if there are none."""
    return [slice(start, start + CHUNK) for start in range(0, max(records, 1), CHUNK)]


def in_chunks(score: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    """`score` of all the records, in memory that does not grow. A graph takes them at once."""
    if isinstance(inputs, Value) or len(inputs) <= CHUNK:
        return score(inputs)
    return np.concatenate([score(inputs[rows]) for rows in chunks(len(inputs))])
