"""Screening with one reconstruction expert per class: the paper's equations 1 and 2."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from latejoin_core.network import Network, chunks, represent
from latejoin_core.packing import Array, check, check_shape
from latejoin_core.settings import Settings

SMALLEST_SCALE = 1e-9  # an expert that reconstructs its class exactly must not divide by zero


@dataclass(frozen=True)
class Experts:
    """An autoencoder g_c and its scale s_c for each class, and the φ that they were trained on.

    They keep their own copy of φ, because some memory configurations move the network's.
    """

    encoder: Network
    autoencoders: tuple[Network, ...]
    scales: Array  # (classes,)

    def __post_init__(self) -> None:
        check_shape("scales", self.scales, len(self.autoencoders))
        check((self.scales > 0).all(), "an expert's scale is not positive")
        ends = {expert.widths[end] for expert in self.autoencoders for end in (0, -1)}
        check(ends <= {self.encoder.widths[-1]}, "the experts do not fit the representation")

    def scaled_errors(self, inputs: np.ndarray) -> np.ndarray:
        """e_c(x) / s_c, of shape (records, classes)."""
        errors = [
            expert_errors(self.autoencoders, represent(self.encoder, inputs[rows]))
            for rows in chunks(len(inputs))
        ]
        return np.concatenate(errors) / self.scales

    def novelty(self, inputs: np.ndarray) -> np.ndarray:
        """Equation 1, right: S(x) = min_c e_c(x) / s_c."""
        return self.scaled_errors(inputs).min(axis=1)

    def keeping(self, kept: np.ndarray) -> "Experts":
        autoencoders = tuple(self.autoencoders[index] for index in kept)
        return replace(self, autoencoders=autoencoders, scales=self.scales[kept])


def untrained_expert(width: int, settings: Settings, random: np.random.Generator) -> Network:
    hidden, latent = settings.expert_hidden, settings.expert_latent
    return Network.glorot((width, hidden, latent, hidden, width), random)


def expert_errors(autoencoders: Sequence[Network], representations: np.ndarray) -> np.ndarray:
    """Equation 1, left: e_c(x) = ‖φ(x) − g_c(φ(x))‖², of shape (records, experts)."""
    errors = np.empty((len(representations), len(autoencoders)))
    for index, autoencoder in enumerate(autoencoders):
        residuals = autoencoder.outputs(representations)
        residuals -= representations
        errors[:, index] = np.einsum("ij,ij->i", residuals, residuals)
    return errors


def median_error(autoencoder: Network, representations: np.ndarray) -> float:
    """One site's term of s_c in equation 2."""
    return max(float(np.median(expert_errors([autoencoder], representations))), SMALLEST_SCALE)
