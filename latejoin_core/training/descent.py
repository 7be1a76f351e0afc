"""Gradient descent on flat parameter vectors.

These networks are so small that a step's cost is torch's overhead per operation. So a stack of
networks is one tensor, Adam is one fused call, and the backward pass is written out.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.optim.adam import adam

from latejoin_core.models.network import part_sizes


@contextmanager
def repeatable() -> Iterator[None]:
    """One thread, so that sums keep their order on every engine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    # Weight decay drives unused weights into the denormal range, where arithmetic crawls.
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def layer_views(parameters: Tensor, widths: Sequence[int]) -> list[tuple[Tensor, Tensor]]:
    """Each layer's weight (..., inputs, outputs) and bias (..., 1, outputs), sharing memory."""
    parts = parameters.split(part_sizes(widths), dim=-1)
    return [
        (weight.unflatten(-1, (-1, bias.shape[-1])), bias.unsqueeze(-2))
        for weight, bias in zip(parts[::2], parts[1::2], strict=True)
    ]


def activations(layers: Sequence[tuple[Tensor, Tensor]], inputs: Tensor) -> list[Tensor]:
    """The inputs, each hidden activation and the outputs, of one network or of a stack."""
    affine = torch.addmm if inputs.dim() == 2 else torch.baddbmm
    values = [inputs]
    for depth, (weight, bias) in enumerate(layers, start=1):
        value = affine(bias, values[-1], weight)
        values.append(value.relu_() if depth < len(layers) else value)
    return values


def backpropagate(
    layers: Sequence[tuple[Tensor, Tensor]],
    values: Sequence[Tensor],
    errors: Tensor,
    gradients: Sequence[tuple[Tensor, Tensor]],
) -> None:
    """Fill `gradients` from the loss's derivative with respect to the outputs."""
    product = torch.mm if errors.dim() == 2 else torch.bmm
    for depth in reversed(range(len(layers))):
        product(values[depth].mT, errors, out=gradients[depth][0])
        torch.sum(errors, dim=-2, keepdim=True, out=gradients[depth][1])
        if depth:
            errors = product(errors, layers[depth][0].mT).mul_(values[depth].sign())


class Adam:
    """Adam for one tensor. `torch.optim.Adam` spends two seconds importing a compiler."""

    def __init__(self, parameters: Tensor, learning_rate: float) -> None:
        self._state = (parameters, torch.zeros_like(parameters), torch.zeros_like(parameters))
        self._steps = torch.zeros(())
        self._learning_rate = learning_rate

    def step(self, gradient: Tensor) -> None:
        """Update as many leading rows as the gradient has."""
        parameters, first, second = (part[: len(gradient)] for part in self._state)
        adam(
            [parameters], [gradient], [first], [second], [], [self._steps],
            fused=True, amsgrad=False, maximize=False, weight_decay=0.0,
            lr=self._learning_rate, beta1=0.9, beta2=0.999, eps=1e-7,  # Keras's, as in the paper
        )  # fmt: skip
