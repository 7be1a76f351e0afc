"""Ranks from summed histograms, the units that read them, and the choice of how many to keep."""

import numpy as np
import pytest
from scipy.stats import rankdata

from latejoin_core.models.centres import Gaussians
from latejoin_core.models.gaussian import Gaussian
from latejoin_core.models.moments import class_moments
from latejoin_core.models.random_units import RandomUnits, offered_width
from latejoin_core.models.ranks import RANK_RANGE, Ranks, histograms
from latejoin_core.models.scaling import Scaler, feature_statistics
from latejoin_core.models.tuning import (
    Capacity,
    best_capacity,
    capacities,
    held_out_log_distances,
    temperature_losses,
)
from latejoin_core.models.unit_space import UnitSpace

DRAWS = {
    "bell": lambda random, count: random.normal(1e6, 3, count),
    "decades": lambda random, count: random.lognormal(0, 2.5, count),
    "negative decades": lambda random, count: -random.lognormal(0, 2.5, count),
    "steps": lambda random, count: random.integers(0, 4, count).astype(float),
    "constant": lambda random, count: np.full(count, 7.0),
}


def ranked(values):
    scaler = Scaler.fitted(feature_statistics(values), squash=True)
    inputs = scaler.transform(values)
    summed = sum(histograms(scaler, site) for site in np.array_split(inputs, 3))
    return Ranks.of(scaler, summed), inputs


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_summed_histograms_give_the_ranks_of_the_pooled_records(draw):
    values = np.sort(draw(np.random.default_rng(0), 3000))[:, None]  # each site has its own range
    ranks, inputs = ranked(values)
    errors = ranks.transform(inputs)[:, 0] / RANK_RANGE + 0.5 - rankdata(values) / len(values)
    assert np.quantile(np.abs(errors), 0.99) < 0.025


def test_ranks_keep_rising_past_the_federations_range():
    ranks, _ = ranked(np.random.default_rng(0).normal(size=(500, 1)))
    assert (np.diff(ranks.transform(np.linspace(-9, 9, 200)[:, None])[:, 0]) > 0).all()


def test_more_records_are_offered_more_units_and_a_small_federation_none():
    widths = [offered_width(np.full(4, records)) for records in (18, 49, 50, 300, 10**6)]
    assert widths == [0, 0, 256, 512, 1024]


@pytest.fixture(scope="module")
def records():
    random = np.random.default_rng(0)
    ranks, inputs = ranked(random.normal(size=(40, 6)))
    labels = (inputs[:, 0] > 0).astype(int)
    return RandomUnits.drawn(ranks, class_moments(inputs, labels, 2), 256, random), inputs, labels


def fitted(units, inputs, labels, shrinkage=0.03):
    plain = Gaussians((Gaussian.shrunk(class_moments(inputs, labels, 2)),), None, ("a",))
    space = Gaussian.shrunk(class_moments(units.encode(inputs), labels, 2), shrinkage)
    return plain.with_units(units, space, 0.5, ("a",))


def test_the_input_that_tells_the_classes_apart_is_read_most(records):
    reads = np.bincount(records[0].sources.ravel())
    assert reads[0] > 2 * reads[1:].max()


def test_the_losses_are_those_of_refitting_without_each_record(records):
    _, inputs, labels = records
    centres = fitted(*records)
    narrow, log_distances = centres.keeping_units(np.arange(128)), []
    for row in range(len(labels)):
        others, own = np.arange(len(labels)) != row, []
        for space, points in zip(narrow.spaces, narrow.points(inputs), strict=True):
            refitted = Gaussian(
                class_moments(points[others], labels[others], 2), space.ridge, space.factors
            )
            same_divisor = space.degrees_of_freedom / refitted.degrees_of_freedom
            own.append(same_divisor * refitted.distances(points[[row]]))
        log_distances.append(-narrow.logits_from(own)[0] / narrow.inverse_temperature)
    place = capacities(centres).index(Capacity(128, 0.03, 0.5))
    expected = temperature_losses(np.array(log_distances), labels)
    space = UnitSpace(centres.units, centres.spaces[-1].moments, ("a",))
    in_units, plain = space.log_distances(inputs, labels, True), centres.without_units()
    found = list(held_out_log_distances(plain, inputs, labels, "a", in_units))[place]
    np.testing.assert_allclose(temperature_losses(found, labels), expected, 1e-6)


def test_units_that_do_not_read_an_input_ignore_it(records):
    units, inputs, _ = records
    kept = fitted(*records).keeping_units(np.flatnonzero((units.sources != 3).all(axis=1)))
    changed = inputs + 5 * np.eye(6)[3]
    np.testing.assert_array_equal(kept.points(changed)[-1], kept.points(inputs)[-1])


@pytest.mark.parametrize(
    ("losses", "chosen"), [([100, 99, 98, 97], 0), ([100, 61, 60, 59], 2), ([100, 80, 70, 50], 3)]
)
def test_more_units_have_to_earn_their_place(losses, chosen):
    tried = [Capacity(0), Capacity(128, 0.03), Capacity(128, 0.3), Capacity(256, 0.03)]
    assert best_capacity(tried, np.array(losses)[:, None]) == chosen


def test_a_long_table_is_summed_from_a_sample_of_each_class(records):
    units, random = records[0].keeping(np.arange(8)), np.random.default_rng(1)
    inputs, labels = random.normal(size=(300, 6)), np.repeat([0, 2], [290, 10])
    moments = units.moments(inputs, labels, 3, random)
    assert moments.counts.tolist() == [units.most_records, 0, 10]
    np.testing.assert_allclose(moments.means[2], units.encode(inputs[290:]).mean(axis=0))


def test_a_long_pools_moments_are_summed_in_parts(records, monkeypatch):
    _, inputs, labels = records
    centres = fitted(*records)
    monkeypatch.setattr("latejoin_core.models.network.CHUNK", 7)
    for summed, points in zip(
        centres.moments_of(inputs, labels, 3), centres.points(inputs), strict=True
    ):
        whole = class_moments(points, labels, 3)
        np.testing.assert_allclose(summed.scatter, whole.scatter, atol=1e-9)
        np.testing.assert_allclose(summed.means, whole.means, atol=1e-9)
