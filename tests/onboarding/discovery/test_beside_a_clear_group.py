"""One clear new condition makes a pool significant, and must not take outliers in with it."""

import numpy as np
import pandas as pd
import pytest

import latejoin

CENTRES = {"good": (1, 2, 1, -4), "loose": (1, 1, 0, 1.5), "worn": (2.7, 1.5, -1.7, 1.8)}


def records(random, count):
    labels = np.repeat(list(CENTRES), count)
    values = np.array([CENTRES[name] for name in labels]) + random.normal(size=(len(labels), 4))
    return pd.DataFrame(values, columns=list("abcd")).assign(leak=0.0, label=labels)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")
def test_a_leak_that_leaves_zero_opens_one_class():
    sizes = []
    for random in map(np.random.default_rng, range(10)):
        base = latejoin.federate([records(random, 40)], engine="inprocess", statistics_only=True)
        leaking = records(random, 30)[:30].assign(leak=random.normal(7, 1, 30))
        pool = pd.concat([records(random, 30), leaking]).drop(columns="label")
        sizes.append([group.size for group in latejoin.onboard(base, pool).groups])
    assert sizes.count([30]) >= 8, sizes
