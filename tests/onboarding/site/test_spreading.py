import numpy as np
import pytest

from latejoin_core.models.gaussian import squared_distances
from onboarding.discovery.outcome import UNASSIGNED
from onboarding.site.spreading import spread

TRUTH = np.repeat([7, 3], 60)  # the numbers of looks, which need not start from 0


@pytest.fixture(scope="module")
def inputs(base, plant):
    """Two conditions, under a nuisance of the site's own that is larger than their difference."""
    pool = plant(9, a=60, b=60)[base.features]
    pool[["f12", "f13", "f14"]] += np.random.default_rng(0).normal(scale=4, size=(120, 1))
    return base.model.inputs(pool.to_numpy())


def labelled(rows):
    return np.where(np.isin(np.arange(len(TRUTH)), rows), TRUTH, UNASSIGNED)


def test_one_label_each_reaches_further_than_the_nearest_label_does(base, inputs):
    pairs = [[row, 60 + row] for row in range(10)]
    spreading = [spread(base.model.parts, inputs, labelled(rows)) == TRUTH for rows in pairs]
    nearest = [TRUTH[rows][squared_distances(inputs, inputs[rows]).argmin(1)] for rows in pairs]
    assert np.mean(spreading) > 0.99 and np.mean(nearest == TRUTH) < 0.9


def test_a_given_label_stays_even_if_it_is_wrong(base, inputs):
    labels = labelled([0, 1, 2, 60, 61, 62])
    labels[3] = 3
    found = spread(base.model.parts, inputs, labels)
    assert found[3] == 3 and np.mean(found == TRUTH) > 0.95


def test_one_label_alone_takes_every_record(base, inputs):
    assert set(spread(base.model.parts, inputs, labelled([0]))) == {7}
