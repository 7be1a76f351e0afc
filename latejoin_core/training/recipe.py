"""How long the networks train, and the order in which records are visited."""

import math
from dataclasses import dataclass

import numpy as np

from latejoin_core.settings import Settings

PAPER_BATCH = 4
LARGEST_BATCH = 128  # beyond it a step costs more and learns no more


@dataclass(frozen=True)
class Recipe:
    """The settings, as a method adjusts them. The defaults are the paper's."""

    settings: Settings
    most_steps: int | None = None  # in an epoch, which then samples a table that is larger still
    epoch_factor: int = 1  # of `base_epochs`
    expert_rate_factor: float = 1  # of `learning_rate`
    held_out_share: float = 0.0  # of each class, kept from its expert to calibrate it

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
