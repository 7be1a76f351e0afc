"""The terms of the adaptation loss."""

from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div


def replay_loss(
    logits: Tensor, labels: Tensor, prototype_logits: Tensor, classes: Tensor, weight: float
) -> Tensor:
    """Equation 4: L_CE(x, y) + λ_p · L_CE(p, c), each a mean."""
    return cross_entropy(logits, labels) + weight * cross_entropy(prototype_logits, classes)


def distillation_loss(logits: Tensor, old_logits: Tensor, temperature: float) -> Tensor:
    """Learning without Forgetting (Li and Hoiem, 2018), on the old outputs alone.

    KL(old ‖ new) of the softened outputs. It has the gradient of their cross-entropy.
    """
    new = (logits[:, : old_logits.shape[1]] / temperature).log_softmax(dim=1)
    return kl_div(new, (old_logits / temperature).softmax(dim=1), reduction="batchmean")


def fisher_penalty(parameters: Tensor, anchor: Tensor, fisher: Tensor) -> Tensor:
    """Elastic weight consolidation (Kirkpatrick et al., 2017): Σ F·(θ − θ*)², its ½ left to λ."""
    return (fisher * (parameters - anchor).square()).sum()
