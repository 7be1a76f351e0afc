"""What a site can leave behind about the old classes: prototypes and Fisher information."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from latejoin_core.models.experts import Experts
from latejoin_core.models.network import Dense, Network, chunks, softmax
from latejoin_core.models.parts import Marginal, Members, Parts, firsts, in_pairs, renumbered
from latejoin_core.packing import Array, check, check_shape


@dataclass(frozen=True)
class Prototypes:
    """Mean activations in the experts' φ, one for each site and class."""

    kind: ClassVar[str] = "prototypes"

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

    def check_fit(self, features: int, classes: int, parts: Parts) -> None:
        check_shape("prototypes", self.means, None, parts[Experts].encoder.widths[-1])
        check(set(self.classes) <= set(range(classes)), "a prototype has no class")

    def disclosure(self) -> dict[str, str]:
        return {"prototypes": f"{len(self.means)} class means in φ"}

    def marginal(self, marginal: Marginal) -> "Prototypes":
        return self

    def regrouped(self, members: Members, parts: Parts) -> "Prototypes":
        rows, classes = renumbered(self.classes, members)
        return Prototypes(self.means[rows], classes, self.counts[rows])


@dataclass(frozen=True)
class Fisher:
    """The diagonal of the Fisher information, in the layout of the network's parameters."""

    kind: ClassVar[str] = "fisher"

    diagonal: Network

    def check_fit(self, features: int, classes: int, parts: Parts) -> None:
        fits = self.diagonal.widths == parts[Network].widths
        check(fits and (self.diagonal.parameters >= 0).all(), "the Fisher information is unsound")

    def disclosure(self) -> dict[str, str]:
        return {"fisher": "how much each weight matters, which can show a badly fitted record"}

    def marginal(self, marginal: Marginal) -> "Fisher":
        (weight, bias), *rest = self.diagonal.layers
        return Fisher(Network.of([Dense(weight[marginal.kept], bias), *rest]))

    def regrouped(self, members: Members, parts: Parts) -> "Fisher":
        """The layers that joining adds to the network get an estimate: the chain rule on the
        squared gradients of the output layer, without their cross terms.
        """
        diagonal, network = self.diagonal, parts[Network]
        for sources, targets in in_pairs(members):
            network = network.with_larger_outputs(sources, targets)
            *hidden, last = diagonal.layers
            weight, bias = last.weight.copy(), last.bias.copy()
            weight[:, targets] += weight[:, sources]
            bias[targets] += bias[sources]
            into, out_of = (np.square(layer.weight).T for layer in network.layers[-2:])
            added = Dense(weight @ out_of, bias @ out_of)
            diagonal = Network.of([*hidden, added, Dense(into @ weight, bias)])
        return Fisher(diagonal.keeping_outputs(firsts(members)))

    def widened(self, added: int) -> Network:
        """For a wider output layer: the old classes say nothing of the new rows."""
        blank = Dense(np.zeros((self.diagonal.widths[-2], added)), np.zeros(added))
        return self.diagonal.adding_outputs(blank)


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
            squares.append(Dense((activation**2).T @ errors**2, (errors**2).sum(axis=0)))
            errors = (errors @ layer.weight.T) * (activation > 0)
        total += Network.of(squares[::-1]).parameters
    return Network(network.widths, (total / len(inputs)).astype(np.float32))
