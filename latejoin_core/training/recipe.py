"""How long the networks train, and the order in which records are visited."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from latejoin_core.models.network import Dense, Network
from latejoin_core.settings import Settings

PAPER_BATCH = 4
LARGEST_BATCH = 128  # beyond it a step costs more and learns no more
AUGMENTED_BATCH = 32  # at least: noisy records need a larger mean, and it costs hardly more than 4
FEWEST_AUGMENTED_STEPS = 8  # in an epoch. Records then return, each time with other noise


@dataclass(frozen=True)
class Recipe:
    """The settings, as a method adjusts them. The defaults are the paper's."""

    settings: Settings
    most_steps: int | None = None  # in an epoch, which then samples a table that is larger still
    epoch_factor: int = 1  # of `base_epochs`
    augmented: bool = False  # whether the network's records get noise like their classes' scatter
    encoder_gain: float = 1  # of the first layer's starting weights
    base_rate_factor: float = 1  # of `learning_rate`
    blended_experts: bool = False  # see `Experts.novelty`
    most_expert_steps: int | None = None  # as `most_steps`
    expert_rate_factor: float = 1  # of `learning_rate`
    held_out_share: float = 0.0  # of each class, kept from its expert to calibrate it
    # Whether a plain session rounds as a secure one does, rather than as Flower's FedAvg does.
    exact_sums: bool = False

    @property
    def base_epochs(self) -> int:
        return self.settings.base_epochs * self.epoch_factor

    def batch_size(self, records: int, largest: int = LARGEST_BATCH) -> int:
        if self.most_steps is None:
            return self.settings.batch_size or PAPER_BATCH
        return min(max(PAPER_BATCH, math.ceil(records / self.most_steps)), largest)

    def batches(
        self, rows: np.ndarray, size: int, epochs: int, random: np.random.Generator
    ) -> list[np.ndarray]:
        """The rows of each step, shuffled anew every epoch. An epoch's last batch may be short."""
        visited = min(len(rows), size * self.most_steps) if self.most_steps else len(rows)
        orders = (random.permutation(rows)[:visited] for _ in range(epochs))
        return [order[at : at + size] for order in orders for at in range(0, visited, size)]

    def base_batches(self, rows: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
        """The rows of each step in a round of the network."""
        size = self.batch_size(len(rows))
        if self.augmented:
            size = self.settings.batch_size or max(size, AUGMENTED_BATCH)
            least = FEWEST_AUGMENTED_STEPS * size
            rows = np.resize(random.permutation(rows), max(len(rows), least))
        return self.batches(rows, size, self.base_epochs, random)

    def untrained_network(self, widths: Sequence[int], random: np.random.Generator) -> Network:
        (weight, bias), *later = Network.glorot(widths, random).layers
        return Network.of([Dense(self.encoder_gain * weight, bias), *later])

    def training_share(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The rows that an expert trains on when the others are to calibrate it."""
        return np.sort(random.permutation(rows)[round(self.held_out_share * len(rows)) :])


def visited_rows(steps: list[np.ndarray], records: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that these steps use, and each record's place among them.

    A round on a large table scales only the records that it trains on.
    """
    used = np.zeros(records, dtype=bool)
    used[np.concatenate(steps)] = True
    return np.flatnonzero(used), np.cumsum(used) - 1
