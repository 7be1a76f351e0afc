"""What a session costs and says when the sites are many and small. The records are synthetic."""

import weakref

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.moments import class_moments
from server.inprocess import InProcessGrid
from strategies import wire

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")


def rings(seed, each=6):
    random, labels = np.random.default_rng(seed), np.repeat([1, 2, 3], each)
    angles, lengths = random.uniform(0, 2 * np.pi, len(labels)), random.normal(labels, 0.1)
    columns = {"x": lengths * np.cos(angles), "y": lengths * np.sin(angles)}
    return pd.DataFrame(columns).assign(label=labels)


def federate(sites, **settings):
    return latejoin.federate(sites, engine="inprocess", statistics_only=True, **settings)


@pytest.mark.slow
def test_small_sites_send_little_and_pool_to_the_moments_of_all_records():
    sites = [rings(seed) for seed in range(10)]
    bundle, table = federate(sites), pd.concat(sites)
    assert bundle.metrics.bytes_received[3] / len(sites) < 8 * 256**2 / 10
    centres, values = bundle.model.parts[Gaussians], table[["x", "y"]].to_numpy()
    points = centres.points(bundle.model.scaler.transform(values))[-1]
    pooled = class_moments(points, table.label.to_numpy() - 1, 3)
    np.testing.assert_allclose(centres.spaces[-1].moments.scatter, pooled.scatter, 0, 1e-9)
    masked = federate(sites, secure=True).model.parts[Gaussians]
    assert np.array_equal(masked.spaces[-1].moments.scatter, centres.spaces[-1].moments.scatter)


def test_no_reply_is_held_while_the_others_come(monkeypatch):
    decoded, most, read = [], [], wire.read

    def watched(kind, message):
        found = read(kind, message)
        if getattr(found, "moments", None):
            decoded.append(weakref.ref(found))
            most.append(sum(each() is not None for each in decoded))
        return found

    pulled, pull = [], InProcessGrid.pull_messages
    monkeypatch.setattr(wire, "read", watched)
    monkeypatch.setattr(
        InProcessGrid, "pull_messages", lambda grid, ids: pulled.append(len(ids)) or pull(grid, ids)
    )
    federate([rings(seed, 3) for seed in range(8)])
    assert (len(most), max(most), max(pulled)) == (8, 2, 1)


@pytest.mark.parametrize(
    ("sites", "secure", "limit"),
    [(1001, False, "1 to 1,000 sites"), (101, True, "up to 100 sites")],
)
def test_the_limit_on_sites_is_named(sites, secure, limit):
    with pytest.raises(latejoin.InputError, match=limit):
        federate([rings(0)] * sites, secure=secure)
