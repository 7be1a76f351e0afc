"""Screening with one reconstruction expert per class: the paper's equations 1 and 2."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from latejoin_core.models.graph import Tensor, squared_lengths
from latejoin_core.models.network import Network, in_chunks, represent
from latejoin_core.models.parts import Marginal, Members, Parts
from latejoin_core.packing import Array, check, check_shape
from latejoin_core.settings import Settings

SMALLEST_ERROR = 1e-9  # an exact reconstruction must leave quotients and logarithms finite


@dataclass(frozen=True)
class Experts:
    """An autoencoder g_c and its scale s_c for each class, and the φ that they were trained on.

    They keep their own copy of φ, because some memory configurations move the network's.
    """

    kind: ClassVar[str] = "experts"

    encoder: Network
    autoencoders: tuple[Network, ...]
    scales: Array  # (experts,)
    owners: tuple[int, ...] = ()  # each expert's class, once merging has given a class several
    blended: bool = False  # see `novelty`

    def __post_init__(self) -> None:
        check_shape("scales", self.scales, len(self.autoencoders))
        check((self.scales > 0).all(), "an expert's scale is not positive")
        ends = {expert.widths[end] for expert in self.autoencoders for end in (0, -1)}
        check(ends <= {self.encoder.widths[-1]}, "the experts do not fit the representation")
        owned, owners = len(self.classes) == len(self.scales), set(self.owners)
        check(owned and owners == set(range(len(owners))), "a class has no expert")

    @property
    def classes(self) -> np.ndarray:
        """(experts,) the class of each."""
        return np.array(self.owners) if self.owners else np.arange(len(self.scales))

    def scaled_errors(self, inputs: Tensor) -> Tensor:
        """e_c(x) / s_c, of shape (records, experts)."""

        def errors(some: Tensor) -> Tensor:
            return expert_errors(self.autoencoders, represent(self.encoder, some))

        return in_chunks(errors, inputs) / self.scales.astype(np.float64)

    def novelty(self, inputs: Tensor) -> Tensor:
        """Equation 1, right: S(x) = min_c e_c(x) / s_c.

        A loose class has a large s_c, and so passes records that other experts fit far better.
        If `blended`, S is instead the geometric mean of e_c / s_c with weights 1 / e_c².
        """
        return self._novelty_from(self.scaled_errors(inputs))

    def _novelty_from(self, scaled: Tensor) -> Tensor:
        if not self.blended:
            return np.min(scaled, axis=1)
        scaled = np.maximum(scaled, SMALLEST_ERROR)
        weights = (scaled * self.scales.astype(np.float64)) ** -2.0
        return np.exp(np.sum(np.log(scaled) * weights, axis=1) / np.sum(weights, axis=1))

    def class_scores(self, inputs: np.ndarray) -> np.ndarray:
        scores, classes = self.scaled_errors(inputs), self.classes
        if self.blended:
            errors = np.maximum(scores, SMALLEST_ERROR) * self.scales
            scores = errors * (self._novelty_from(scores) / errors.min(axis=1))[:, None]
        return np.transpose([scores[:, classes == own].min(axis=1) for own in np.unique(classes)])

    def check_fit(self, features: int, classes: int, parts: Parts) -> None:
        fits = (self.encoder.widths[0], len(set(self.classes))) == (features, classes)
        check(fits, "the experts do not fit the features and classes")

    def disclosure(self) -> dict[str, str]:
        return {"experts": "one autoencoder per class, and its median error"}

    def marginal(self, marginal: Marginal) -> "Experts":
        return replace(self, encoder=self.encoder.marginal(marginal))

    def regrouped(self, members: Members, parts: Parts) -> "Experts":
        """A joined class keeps the experts of all its members."""
        owners, rows = np.nonzero([np.isin(self.classes, own) for own in members])
        autoencoders = tuple(self.autoencoders[index] for index in rows)
        several = tuple(owners.tolist()) if len(rows) > len(members) else ()
        return replace(self, autoencoders=autoencoders, scales=self.scales[rows], owners=several)

    def adding(self, autoencoders: Sequence[Network], scales: Sequence[float]) -> "Experts":
        """With one more class for each of these."""
        first = len(set(self.owners))
        return replace(
            self,
            autoencoders=(*self.autoencoders, *autoencoders),
            scales=np.concatenate([self.scales, scales]),
            owners=self.owners and (*self.owners, *range(first, first + len(scales))),
        )


def untrained_expert(width: int, settings: Settings, random: np.random.Generator) -> Network:
    hidden, latent = settings.expert_hidden, settings.expert_latent
    return Network.glorot((width, hidden, latent, hidden, width), random)


def expert_errors(autoencoders: Sequence[Network], representations: Tensor) -> Tensor:
    """Equation 1, left: e_c(x) = ‖φ(x) − g_c(φ(x))‖², of shape (records, experts)."""
    errors = []
    for autoencoder in autoencoders:
        residuals = autoencoder.outputs(representations)
        residuals -= representations
        errors.append(squared_lengths(residuals))
    return np.concatenate(errors, axis=1).astype(np.float64)


def median_error(autoencoder: Network, representations: np.ndarray) -> float:
    """One site's term of s_c in equation 2."""
    return max(float(np.median(expert_errors([autoencoder], representations))), SMALLEST_ERROR)
