import numpy as np
import pytest

from latejoin_core.models.moments import class_moments, pool_moments
from latejoin_core.models.site_variation import SiteVariation, common_offset


def sites(spread, seed=0, count=6, records=20):
    random, labels = np.random.default_rng(seed), np.repeat(range(5), records)
    return [
        class_moments(
            spread * random.normal(size=(5, 8))[labels] + random.normal(size=(len(labels), 8)),
            labels,
            5,
        )
        for _ in range(count)
    ]


def variation(moments):
    scatter, residuals = sum(m.scatter for m in moments), sum(m.degrees_of_freedom for m in moments)
    return SiteVariation.from_sums(pool_moments(moments), scatter, residuals)


def test_a_site_can_subtract_itself():
    own, *others = sites(1)
    left, expected = pool_moments([own, *others]).without(own), pool_moments(others)
    np.testing.assert_allclose(left.scatter, expected.scatter)
    np.testing.assert_allclose(left.means, expected.means)
    assert left.degrees_of_freedom == expected.degrees_of_freedom


def test_the_two_scatters_are_told_apart():
    found = variation(sites(2))
    np.testing.assert_allclose(found.within, np.eye(8), atol=0.2)
    assert found.spread == pytest.approx(2, rel=0.15)


def test_chance_a_trifle_and_a_lone_site_are_no_difference():
    assert not any(variation(sites(0, seed)) for seed in range(30))
    assert variation(sites(0.1, records=2000)) is None
    assert variation(sites(2, count=1)) is None


def test_an_offset_is_believed_as_far_as_the_classes_share_it():
    noise, weights = np.random.default_rng(0).normal(size=(6, 50)), np.ones(6)
    assert common_offset(5 + noise, weights)[0].mean() == pytest.approx(5, rel=0.05)
    assert np.abs(common_offset(noise, weights)[0]).mean() < 0.6 * np.abs(noise.mean(axis=0)).mean()
