"""Federations of synthetic plants, and ways to onboard and test one more."""

import pytest

import latejoin
from tests.onboarding.plants import site


def _plant(number, seed=0, distance=1.0, **counts):
    return site(number, counts, seed, distance)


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
