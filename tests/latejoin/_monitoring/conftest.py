"""A synthetic pump, and a fleet that knows two of its faults."""

import pytest

from tests.latejoin._monitoring.pump import federated, pump


@pytest.fixture(scope="session")
def sites():
    tables = (pump(("good", 60 + n), ("worn", 40), ("loose", 40), spread=1) for n in range(2))
    return [table.drop(columns="time") for table in tables]


@pytest.fixture(scope="session")
def bundle(sites):
    return federated(sites, healthy="good")
