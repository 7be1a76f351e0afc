"""Synthetic plants. The federation knows the conditions a to f, and x and y are new."""

import numpy as np
import pandas as pd

WIDTH = 16
CENTRES = dict(zip("abcdefxy", 10 * np.eye(WIDTH), strict=False))


def site(number, counts, seed=0, distance=1.0):
    """Site `number` has an offset of its own, and a smaller one for each condition."""
    moves = np.random.default_rng(number).normal(size=(len(CENTRES) + 1, WIDTH)) * distance
    centres = {
        name: at + 2 * moves[-1] + 0.4 * moves[i] for i, (name, at) in enumerate(CENTRES.items())
    }
    labels = np.repeat(list(counts), list(counts.values()))
    noise = np.random.default_rng([number, seed]).normal(size=(len(labels), WIDTH))
    values = np.array([centres[name] for name in labels]) + noise
    return pd.DataFrame(values).add_prefix("f").assign(label=labels)
