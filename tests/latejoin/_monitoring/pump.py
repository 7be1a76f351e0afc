"""A synthetic pump."""

import numpy as np
import pandas as pd

import latejoin

LEVELS = {"good": (10, 50, 3), "worn": (18, 50, 3), "loose": (10, 42, 3), "odd": (10, 50, 300)}
FEATURES = ["vibration", "flow", "noise"]


def pump(*stretches, spread=0.3, start="2025-03-03", step="h"):
    labels = [name for name, count in stretches for _ in range(count)]
    noise = np.random.default_rng(len(labels)).normal(0, spread, (len(labels), 3))
    table = pd.DataFrame([LEVELS[name] for name in labels] + noise, columns=FEATURES)
    return table.assign(time=pd.date_range(start, periods=len(labels), freq=step), label=labels)


def federated(tables, **settings):
    return latejoin.federate(tables, engine="inprocess", statistics_only=True, **settings)
