"""Growing the network when no site released anything optional."""

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.network import Network

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.slow]
WITHHELD = ["prototypes", "fisher", "moments"]


def records(classes, count, seed):
    """Synthetic. One loud disturbance moves all the sensors together."""
    random, labels = np.random.default_rng(seed), np.repeat(classes, count)
    noise = random.normal(size=(len(labels), 12)) + 4 * random.normal(size=(len(labels), 1))
    centres = 5 * np.eye(12)[:, np.arange(12) // 2]
    return pd.DataFrame(centres[labels] + noise).add_prefix("f").assign(label=labels.astype(str))


def accuracy(bundle, table):
    return (bundle.predict(table).prediction == table.label).mean()


@pytest.fixture(scope="module")
def base():
    sites = [records([0, 1, 2, 3], 6, seed) for seed in range(3)]
    return latejoin.federate(sites, engine="inprocess", withhold=WITHHELD)


def test_the_network_alone_learns_to_ignore_a_shared_disturbance(base):
    assert Gaussians not in base.model.parts
    assert accuracy(base, records([0, 1, 2, 3], 100, 9)) > 0.97


@pytest.mark.parametrize("retain", [0, 3])
def test_old_classes_survive_also_those_that_the_pool_lacks(base, retain):
    pool = pd.concat([records([0, 1], 6, 4), records([4], 24, 5)])
    result = latejoin.onboard(base, pool, label="label", retain=retain)
    assert result.memory == "replay"
    test = records(range(5), 100, 9)
    assert min(accuracy(result.bundle, own) for _, own in test.groupby("label")) > 0.8
    before, after = (each.model.parts[Network].encoder for each in (base, result.bundle))
    np.testing.assert_array_equal(before.parameters, after.parameters)


def test_a_single_labelled_record_can_open_a_class(base):
    pool = records([4], 1, 5)
    assert accuracy(latejoin.onboard(base, pool, label="label").bundle, pool) == 1


def test_the_export_has_the_blended_novelty(base, tmp_path):
    runtime, table = pytest.importorskip("onnxruntime"), records(range(6), 5, 9)
    latejoin.export(base, tmp_path / "model.onnx")
    features = {"features": table.drop(columns="label").to_numpy(np.float32)}
    (novelty,) = runtime.InferenceSession(tmp_path / "model.onnx").run(["novelty"], features)
    np.testing.assert_allclose(novelty, base.predict(table).novelty, rtol=1e-3)
