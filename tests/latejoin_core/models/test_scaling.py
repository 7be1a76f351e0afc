from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from latejoin_core.models.scaling import Scaler, feature_statistics, pool_statistics, power_sums


@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.integers(0, 99))
def test_pooled_statistics_are_those_of_all_records_together(sizes, seed):
    random = np.random.default_rng(seed)
    sites = [random.normal(1e6 + place, 1, (size, 3)) for place, size in enumerate(sizes)]
    for site in sites[1:]:
        site[random.random(site.shape) < 0.3] = np.nan
    pooled, together = pool_statistics([feature_statistics(s) for s in sites]), np.vstack(sites)
    np.testing.assert_allclose(pooled.means, np.nanmean(together, axis=0))
    np.testing.assert_allclose(pooled.variances, np.nanvar(together, axis=0), atol=1e-7)


@given(st.lists(st.floats(-1e18, 1e18).filter(lambda x: not 0 < abs(x) < 1e-100), min_size=1))
def test_power_sums_are_not_rounded(cells):
    copies = 5000 // len(cells)  # more than one chunk
    values = np.tile([*cells, np.nan], copies)[:, None]
    expected = [copies * sum(Fraction(cell) ** power for cell in cells) for power in range(3)]
    assert power_sums(values)[:, 0].tolist() == expected


def test_rounding_does_not_give_a_constant_feature_a_tiny_scale():
    sites = [feature_statistics(np.full((size, 1), 0.1)) for size in (3, 7, 11)]
    assert Scaler.fitted(pool_statistics(sites), squash=False).scales.tolist() == [1]


def test_an_empty_cell_becomes_the_mean_and_inputs_restore_to_their_units():
    scaler = Scaler(np.array([10.0, 20.0]), np.array([2.0, 5.0]), squash=True)
    inputs = scaler.transform(np.array([[14.0, np.nan]]))
    np.testing.assert_allclose(inputs, [[np.log(2 + 5**0.5), 0]])
    np.testing.assert_allclose(scaler.restore(inputs), [[14, 20]])
