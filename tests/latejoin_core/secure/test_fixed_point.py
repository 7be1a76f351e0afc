from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from latejoin_core.limits import MAX_MAGNITUDE, MAX_RECORDS, MAX_SITES
from latejoin_core.models.scaling import LARGEST_INPUT, FeatureStatistics, power_sums
from latejoin_core.secure.fixed_point import (
    COUNTS,
    EXACT,
    REALS,
    RUN,
    WEIGHTS,
    FixedPoint,
    add,
    subtract,
)
from latejoin_core.session.sums import Term, add_encoded, added, check_addends, decoded

WORDS = st.lists(st.sampled_from([0, 1, 2**63, 2**64 - 2, 2**64 - 1]), min_size=3, max_size=3)


def total(precision, sites):
    layout = {"x": Term(sites[0].shape, precision)}
    plain = {}
    for values in sites:
        check_addends(layout, {"x": values})
        add_encoded(layout, plain, {"x": values})
    secure = added(layout, ({"x": precision.encode(each)} for each in sites))
    assert np.array_equal(plain["x"], secure["x"])
    return decoded(layout, plain)["x"]


def whole(words):
    return sum(int(word) << 64 * place for place, word in enumerate(np.ravel(words)))


@given(WORDS, WORDS)
def test_carries_cross_every_word(first, second):
    ours, theirs = (np.array(each, np.uint64)[:, None] for each in (first, second))
    expected = (whole(ours) + whole(theirs)) % 2**192
    add(ours, theirs)
    assert whole(ours) == expected
    subtract(ours, theirs)
    assert ours.ravel().tolist() == first


@pytest.mark.parametrize("precision", [WEIGHTS, REALS, FixedPoint(3, 56)])
def test_the_words_are_the_twos_complement_of_the_rounded_number(precision):
    random, powers = np.random.default_rng(0), 2.0 ** np.arange(-60, 130)
    edges = np.concatenate([powers, 3 * powers, np.nextafter(powers, 0), powers * (1 + 2**-52)])
    values = np.concatenate([[0], edges, -edges, random.normal(0, 300, RUN)])
    values = values[np.abs(values) < precision.limit]
    steps = [round(Fraction(each) * 2**precision.fraction_bits) for each in values]
    words = precision.encode(values)
    assert [whole(each) for each in words.T] == [n % 2 ** (64 * precision.words) for n in steps]
    assert precision.decode(words).tolist() == [n / 2**precision.fraction_bits for n in steps]


@pytest.mark.parametrize("precision", [WEIGHTS, REALS])
def test_a_total_is_right_to_half_a_step_for_each_site(precision):
    sites = np.random.default_rng(0).normal(size=(5, RUN + 9)) * np.geomspace(1e-20, 1e6, RUN + 9)
    exact = [float(sum(map(Fraction, column))) for column in sites.T]
    step = 2.0**-precision.fraction_bits
    np.testing.assert_allclose(total(precision, sites), exact, rtol=1e-15, atol=2.5 * step)


@pytest.mark.parametrize("precision", [COUNTS, WEIGHTS, REALS, EXACT])
def test_the_most_sites_cannot_overflow_and_a_larger_number_is_refused(precision):
    largest = np.nextafter(precision.limit, 0) * np.array([1, -1])
    found = total(precision, [largest] * MAX_SITES).astype(float)
    np.testing.assert_allclose(found, MAX_SITES * largest)
    for beyond in (precision.limit, -precision.limit, np.inf, np.nan):
        with pytest.raises(ValueError, match="too large to be summed"):
            total(precision, [np.array([0, beyond])])


def test_the_limits_hold_the_largest_table():
    assert EXACT.limit > MAX_RECORDS * MAX_MAGNITUDE**2
    assert REALS.limit > MAX_RECORDS * LARGEST_INPUT**2


@pytest.mark.parametrize(("mean", "spread"), [(0, 1e-140), (1.7e9, 1e-3), (-1e17, 1e16)])
def test_raw_features_pool_in_any_units(mean, spread):
    values = np.random.default_rng(0).normal(mean, spread, (30, 1))
    sites = [power_sums(values[site::3]) for site in range(3)]
    pooled = FeatureStatistics.from_power_sums(total(EXACT, sites))
    np.testing.assert_allclose(pooled.means, values.mean())
    np.testing.assert_allclose(pooled.variances, values.var(), rtol=1e-3 if mean > 0 else 1e-12)
