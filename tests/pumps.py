"""Synthetic pumps with hourly records, and a fleet that knows two of their conditions."""

import numpy as np
import pandas as pd

import latejoin

SENSORS = ["flow", "pressure", "vibration", "temperature", "current"]
NOISE = np.array([1.0, 0.1, 0.1, 1.0, 0.3])
MEANS = {
    "good": [52, 4.0, 2.0, 60, 14.5],
    "worn": [52, 4.0, 3.2, 68, 14.5],
    "clogged": [42, 5.0, 2.0, 60, 14.5],
    "leak": [52, 3.0, 2.0, 60, 11.5],
}
START = pd.Timestamp("2025-03-03")


def hour(number):
    return START + pd.Timedelta(hours=number)


def readings(conditions, seed):
    noise = np.random.default_rng(seed).normal(size=(len(conditions), len(SENSORS))) * NOISE
    means = np.array([MEANS[name] for name in conditions])
    return pd.DataFrame(np.round(means + noise, 3), columns=SENSORS)


def pump(name, *stretches, start=0, seed=0):
    """Each stretch is a condition and its hours."""
    conditions = [condition for condition, hours in stretches for _ in range(hours)]
    times = pd.date_range(hour(start), periods=len(conditions), freq="h")
    return readings(conditions, [seed, start, *name.encode()]).assign(time=times, pump=name)


def log(*rows):
    """Each row is a machine, a condition, and its first and last hour."""
    stretches = [(hour(start), hour(end), what, machine) for machine, what, start, end in rows]
    return pd.DataFrame(stretches, columns=["start", "end", "condition", "machine"])


def federation(conditions=("good", "worn"), sensors=SENSORS, seed=0, **settings):
    labels = np.repeat(conditions, 60)
    sites = [readings(labels, [seed, site])[sensors].assign(label=labels) for site in range(2)]
    quick = {"base_rounds": 1, "expert_rounds": 1, **settings}
    return latejoin.federate(sites, engine="inprocess", healthy="good", seed=seed, **quick)
