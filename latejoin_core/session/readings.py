"""How the model that a site was sent does on its records. Readings ride on the site's replies."""

from dataclasses import dataclass

from pydantic import FiniteFloat, NonNegativeInt

from latejoin_core.packing import Array, check, check_shape


@dataclass(frozen=True)
class Confusions:
    """Counts of shape (candidate models, true classes, predicted classes)."""

    joint: Array  # under the federation's model
    others_alone: Array | None = None  # under a model of the other sites' records
    held_out: bool = True  # False if the joint model was trained on the records counted

    def __post_init__(self) -> None:
        check_shape("confusions", self.joint, None, None, None)
        for counts in (self.joint, self.others_alone):
            if counts is not None:
                check_shape("confusions", counts, *self.joint.shape)
                check(counts.dtype.kind == "i" and (counts >= 0).all(), "a count is no count")


@dataclass(frozen=True)
class Readings:
    loss: FiniteFloat | None = None  # the mean over the records that train
    held_back: NonNegativeInt = 0  # records that `validate` keeps from the network
    correct: NonNegativeInt = 0  # of those
    confusions: Confusions | None = None

    def __post_init__(self) -> None:
        check(self.correct <= self.held_back, "it gets more records right than it tried")
