"""The terms of the adaptation loss, each given by its derivative, which is all that Adam needs."""

from torch import Tensor


def cross_entropy_gradient(logits: Tensor, one_hot: Tensor) -> Tensor:
    """∂L_CE/∂logits of each record or prototype: both terms of equation 4, before weighting."""
    return logits.softmax(dim=1).sub_(one_hot)


def distillation_gradient(logits: Tensor, old_logits: Tensor, temperature: float) -> Tensor:
    """Learning without Forgetting (Li and Hoiem, 2018), for each record's old outputs.

    The loss is KL(old ‖ new) between the old classes' outputs, both softened by the temperature.
    """
    new = (logits[:, : old_logits.shape[1]] / temperature).softmax(dim=1)
    return new.sub_((old_logits / temperature).softmax(dim=1)).div_(temperature)


def fisher_gradient(parameters: Tensor, anchor: Tensor, fisher: Tensor) -> Tensor:
    """Elastic weight consolidation (Kirkpatrick et al., 2017), for each parameter.

    The penalty is Σ F·(θ − θ*)². The ½ of the original is left to its weight.
    """
    return (parameters - anchor).mul_(fisher).mul_(2)
