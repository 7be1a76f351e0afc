"""What a site can leave behind about the old classes: prototypes and Fisher information."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from latejoin_core.models.network import Layer, Network, chunks, softmax
from latejoin_core.packing import Array, check, check_shape


@dataclass(frozen=True)
class Prototypes:
    """Mean activations, one for each site and class."""

    means: Array  # (prototypes, width of φ)
    classes: Array  # (prototypes,) the class of each
    counts: Array  # (prototypes,) the records behind each

    def __post_init__(self) -> None:
        check_shape("means", self.means, None, None)
        check_shape("classes", self.classes, len(self.means))
        check_shape("counts", self.counts, len(self.means))
        check(self.classes.dtype.kind == "i", "the prototypes' classes are not whole numbers")
        check((self.counts > 0).all(), "a prototype has no records")

    @classmethod
    def joined(cls, parts: Sequence["Prototypes"]) -> "Prototypes":
        return cls(
            np.concatenate([part.means for part in parts]),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.counts for part in parts]),
        )

    def keeping(self, kept: np.ndarray) -> "Prototypes":
        """Those of the kept classes, numbered by their place in `kept`."""
        rows, classes = np.nonzero(self.classes[:, None] == kept)
        return Prototypes(self.means[rows], classes, self.counts[rows])


def prototypes(representations: np.ndarray, labels: np.ndarray) -> Prototypes:
    """Equation 3: p_c is the mean of φ(x) over one site's records of class c."""
    classes, counts = np.unique(labels, return_counts=True)
    means = [representations[labels == label].mean(axis=0, dtype=np.float64) for label in classes]
    return Prototypes(np.array(means, dtype=np.float32), classes, counts)


def fisher_information(network: Network, inputs: np.ndarray, labels: np.ndarray) -> Network:
    """The mean over records of each parameter's squared log-likelihood gradient.

    One record's gradient in a dense layer is the outer product of the layer's input and its
    error, so the sum of squares is a single matrix product. The result has the network's layout.
    """
    total = np.zeros(len(network.parameters))
    for rows in chunks(len(inputs)):
        *activations, logits = network.activations(inputs[rows])
        errors = softmax(logits)
        errors[np.arange(len(errors)), labels[rows]] -= 1
        squares = []
        for layer, activation in zip(network.layers[::-1], activations[::-1], strict=True):
            squares.append(Layer((activation**2).T @ errors**2, (errors**2).sum(axis=0)))
            errors = (errors @ layer.weight.T) * (activation > 0)
        total += Network.of(squares[::-1]).parameters
    return Network(network.widths, (total / len(inputs)).astype(np.float32))
