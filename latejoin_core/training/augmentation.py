"""Noise shaped like the records' own scatter within classes.

A network shown a few records of a class learns their accidents. With such noise it learns to
ignore the directions in which every class varies, as a shared covariance would have it do.
"""

import numpy as np

from latejoin_core.models.moments import class_means

MIXED = 4  # residuals in one draw: enough to leave the lines through single records
# In a class, up to which the noise is as wide as the class. More records need less of it, and
# would have their curved borders blurred.
FEW_RECORDS = 6


def class_residuals(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each point less its class's mean, widened for the means' lost degrees of freedom."""
    degrees_of_freedom = max(len(labels) - len(np.unique(labels)), 1)
    residuals = points - class_means(points, labels, labels.max() + 1)[labels]
    return (residuals * np.sqrt(len(labels) / degrees_of_freedom)).astype(np.float32)


def residual_noise(residuals: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """(count, width), with a mean of zero and the residuals' covariance."""
    noise = np.zeros((count, residuals.shape[1]), dtype=np.float32)
    for weights in random.standard_normal((MIXED, count, 1), dtype=np.float32) / MIXED**0.5:
        noise += weights * residuals[random.integers(len(residuals), size=count)]
    return noise


def augmented(
    inputs: np.ndarray, labels: np.ndarray, steps: list[np.ndarray], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """The same steps, over inputs and labels that have a noisy copy of a record for each visit."""
    rows, ends = np.concatenate(steps), np.cumsum([len(step) for step in steps])
    strength = min(1.0, FEW_RECORDS * len(np.unique(labels)) / len(labels)) ** 0.5
    copies = residual_noise(strength * class_residuals(inputs, labels), len(rows), random)
    copies += inputs[rows]
    return copies, labels[rows], np.split(np.arange(len(rows)), ends[:-1])
