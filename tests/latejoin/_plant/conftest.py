import pandas as pd
import pytest

from latejoin._plant.plant import Plant
from tests.pumps import federation, log, pump


@pytest.fixture(scope="session")
def fleet():
    return federation()


@pytest.fixture
def empty(tmp_path, fleet):
    return Plant.create(tmp_path / "north", fleet, time="time", by="pump")


@pytest.fixture
def month():
    """P1 is well, P2 wears out, and P3 clogs, which the fleet has never seen."""
    pumps = [
        pump("P1", ("good", 400)),
        pump("P2", ("good", 370), ("worn", 30)),
        pump("P3", ("good", 360), ("clogged", 40)),
    ]
    return pd.concat(pumps, ignore_index=True)


@pytest.fixture
def plant(empty, month):
    empty.add([month])
    empty.label(log(("", "good", 0, 299)))
    return empty
