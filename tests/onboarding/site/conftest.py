"""Synthetic plants. The federation knows the conditions a to f, and x and y are new."""

import numpy as np
import pandas as pd
import pytest

import latejoin

WIDTH = 16
CENTRES = dict(zip("abcdefxy", 10 * np.eye(WIDTH), strict=False))


def _plant(number, seed=0, distance=1.0, **counts):
    """Plant `number` has an offset of its own, and a smaller one for each condition."""
    moves = np.random.default_rng(number).normal(size=(len(CENTRES) + 1, WIDTH)) * distance
    centres = {
        name: at + 2 * moves[-1] + 0.4 * moves[i] for i, (name, at) in enumerate(CENTRES.items())
    }
    labels = np.repeat(list(counts), list(counts.values()))
    noise = np.random.default_rng([number, seed]).normal(size=(len(labels), WIDTH))
    values = np.array([centres[name] for name in labels]) + noise
    return pd.DataFrame(values).add_prefix("f").assign(label=labels)


def _federated(distance):
    sites = [_plant(number, 0, distance, **dict.fromkeys("abcdef", 20)) for number in (1, 2, 3)]
    return latejoin.federate(sites, engine="inprocess", statistics_only=True)


@pytest.fixture(scope="session")
def plant():
    return _plant


@pytest.fixture(scope="session")
def base():
    """Of sites that differ."""
    return _federated(1.0)


@pytest.fixture(scope="session")
def alike():
    return _federated(0.0)


@pytest.fixture(scope="session")
def answered():
    """Onboard a pool with the labels of these rows alone."""

    def onboard(bundle, pool, rows=(), **options):
        labels = pool.label.where(pool.index.isin(rows), "")
        return latejoin.onboard(bundle, pool.assign(label=labels), "label", **options)

    return onboard


@pytest.fixture(scope="session")
def accuracy():
    """On later records of a plant."""

    def measure(bundle, names, number=9, distance=1.0):
        test = _plant(number, 99, distance, **dict.fromkeys(names, 50))
        return (bundle.predict(test).prediction == test.label).mean()

    return measure
