"""The order in which records are visited."""

import math

import numpy as np

from latejoin_core.settings import Settings

PAPER_BATCH = 4
LARGEST_BATCH = 128
MOST_STEPS = 64  # in an epoch of `adaptive`, which samples a table that is larger still
LONE_EPOCHS = 5  # times as many, for a network that `adaptive` cannot pair with moments


def base_epochs(settings: Settings) -> int:
    alone = settings.method == "adaptive" and "moments" in settings.withhold
    return settings.base_epochs * (LONE_EPOCHS if alone else 1)


def batch_size(records: int, settings: Settings, largest: int = LARGEST_BATCH) -> int:
    if settings.batch_size is not None:
        return settings.batch_size
    if settings.method == "paper":
        return PAPER_BATCH
    return min(max(PAPER_BATCH, math.ceil(records / MOST_STEPS)), largest)


def batches(
    rows: np.ndarray, size: int, epochs: int, settings: Settings, random: np.random.Generator
) -> list[np.ndarray]:
    """The rows of each step, shuffled anew every epoch. An epoch's last batch may be short."""
    sampled = settings.method == "adaptive" and settings.batch_size is None
    visited = min(len(rows), size * MOST_STEPS) if sampled else len(rows)
    orders = (random.permutation(rows)[:visited] for _ in range(epochs))
    return [order[start : start + size] for order in orders for start in range(0, visited, size)]


def visited_rows(steps: list[np.ndarray], records: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that these steps use, and each record's place among them.

    A round on a large table scales only the records that it trains on.
    """
    used = np.zeros(records, dtype=bool)
    used[np.concatenate(steps)] = True
    return np.flatnonzero(used), np.cumsum(used) - 1
