"""A synthetic plant whose conditions a to d are known to the federation, and e and f are not."""

import numpy as np
import pandas as pd
import pytest

import latejoin

FEATURES = [f"sensor {number}" for number in range(8)]
CENTRES = dict(zip("abcdef", np.eye(8) * [[4], [4], [4], [4], [10], [10], [0], [0]], strict=False))
DRIFT = np.array([3.0, -2, 0, 0, 0, 0, 5, -5])


@pytest.fixture(scope="session")
def plant():
    def records(seed, drift=0.0, **counts):
        random = np.random.default_rng(seed)
        labels = np.repeat(list(counts), list(counts.values()))
        values = np.array([CENTRES[label] for label in labels]) + drift * DRIFT
        table = pd.DataFrame(values + random.normal(size=values.shape), columns=FEATURES)
        return table.assign(label=labels)

    return records


@pytest.fixture(scope="session")
def federated(plant, quick):
    sites = [plant(seed, a=15, b=15, c=15, d=15) for seed in (101, 102, 103)]
    return lambda **settings: latejoin.federate(sites, engine="inprocess", **quick | settings)


@pytest.fixture(scope="session")
def base(federated):
    return federated()


@pytest.fixture(scope="session")
def paper_base(federated):
    return federated(method="paper", base_rounds=10, expert_rounds=10)


@pytest.fixture(scope="session")
def without_moments(federated):
    with pytest.warns(latejoin.LatejoinWarning, match="moments"):
        return federated(withhold="moments")


@pytest.fixture(scope="session")
def known(plant):
    """A drifted site's labelled records: a and b well observed, c sparse and d absent."""
    return plant(1, drift=1, a=10, b=10, c=2)


@pytest.fixture(scope="session")
def unseen(plant):
    return plant(2, drift=1, a=150, b=100, c=100, d=100)


@pytest.fixture(scope="session")
def decisions():
    return lambda bundle, table: bundle.predict(table).prediction.to_numpy(dtype=str)
