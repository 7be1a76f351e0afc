"""Empty cells against the marginal Gaussian, on synthetic records."""

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin_core.models import missing
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.missing import Imputer
from latejoin_core.models.moments import class_moments


@pytest.mark.parametrize("most_cells", [missing.MOST_CELLS, 1])
def test_a_completed_record_lies_at_its_marginal_distance(monkeypatch, most_cells):
    monkeypatch.setattr(missing, "MOST_CELLS", most_cells)
    random, labels = np.random.default_rng(0), np.arange(60) % 3
    points = (random.normal(size=(60, 6)) + 3 * np.eye(6)[labels]) @ random.normal(size=(6, 6))
    space, empty = Gaussian.shrunk(class_moments(points, labels, 3)), random.random((60, 6)) < 0.3
    empty[:, 0] = False
    found = Imputer(space).completions(points, empty)
    expected = [
        space.marginal(np.flatnonzero(~gaps)).distances(point[None, ~gaps])[0]
        for point, gaps in zip(points, empty, strict=True)
    ]
    np.testing.assert_allclose(found.distances, expected)
    np.testing.assert_allclose(found.logits(space.distances), expected)
    np.testing.assert_array_equal(found.likeliest[~empty], points[~empty])


@pytest.fixture(scope="module")
def bundle():
    """`twin` follows `load` closely, and only `heat` tells hot from cold."""

    def site(seed):
        random, labels = np.random.default_rng(seed), np.repeat(["cold", "hot", "idle"], 12)
        load = random.normal(size=36) + 10 * (labels != "idle")
        heat = random.normal(size=36) + 10 * (labels == "hot")
        twin, other = load + 0.05 * random.normal(size=36), random.normal(size=36)
        return pd.DataFrame(dict(load=load, twin=twin, heat=heat, other=other, label=labels))  # noqa: C408

    return latejoin.federate([site(0), site(1)], engine="inprocess", statistics_only=True)


@pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")
def test_an_empty_cell_is_no_evidence_for_or_against(bundle):
    records = {"load": [0, 10], "twin": [np.nan, 10], "heat": [0, np.nan], "other": [0, 0]}
    idle, working = bundle.predict(pd.DataFrame(records)).itertuples()
    assert (idle.prediction, idle.unfamiliar) == ("idle", False) and idle.confidence > 0.95
    assert working.prediction in ("cold", "hot") and not working.unfamiliar
    assert 0.45 < working.confidence < 0.7
