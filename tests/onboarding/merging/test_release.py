"""Attempts to get a record, or a site's words, out of a shared bundle of synthetic records."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin_core.packing import take_apart
from onboarding.merging.sharing import shared

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")


def share_of(base, pool, **options):
    return latejoin.onboard(base, pool, "label", **options).shared


def mean_in(share):
    return share.model.metric.moments.means[-1]


def inputs_of(base, table):
    return base.model.inputs(table[base.features].to_numpy())


def manifest(bundle, folder):
    bundle.save(folder / "some.bundle")
    with zipfile.ZipFile(folder / "some.bundle") as archive:
        return archive.read("manifest.json").decode()


@pytest.mark.parametrize(("each", "known", "retain"), [(3, 0, 3), (5, 0, 3), (3, 67, 0)])
def test_a_share_adds_one_vector_for_a_class_and_no_scatter(trained, records, each, known, retain):
    base = trained["adaptive"]
    pool = records(1, "crack", each=each, known=known)
    share = share_of(base, pool, retain=retain)
    [added] = take_apart(share.sources.pools)[1].values()
    exact = inputs_of(base, pool[pool.label == "crack"]).mean(axis=0)
    assert added.shape == exact.shape and np.abs(added - exact).min() > 1e-6
    assert np.array_equal(share.model.metric.moments.scatter, base.model.metric.moments.scatter)


@pytest.mark.parametrize("count", [3, 40])
@pytest.mark.parametrize("wild", [1, 30], ids=["a usual record", "a wild one"])
def test_two_shares_that_differ_by_a_record_say_less_of_it_than_the_mean(
    base, records, count, wild
):
    attempts, guesses = [], []
    for seed in range(12):
        pool = records(seed, "crack", each=count + 1, known=0)
        pool.iloc[-1, 4:6] *= wild
        more, fewer = (mean_in(share_of(base, each)) for each in (pool, pool[:-1]))
        record = inputs_of(base, pool)[-1]
        attempts.append(np.linalg.norm((count + 1) * more - count * fewer - record))
        guesses.append(np.linalg.norm(fewer - record))
    assert np.mean(attempts) > np.mean(guesses)


def test_a_known_record_cannot_be_read_from_the_offset(base, records):
    """The shared mean is less the site's offset, which the known classes' records give."""
    attempts, guesses = [], []
    for seed in range(8):
        known = records(seed, known=4, shift=3.0)
        cracks = records(seed, "crack", each=400, known=0, shift=3.0)
        more, fewer = (share_of(base, pd.concat([own, cracks])) for own in (known, known[1:]))
        calm = inputs_of(base, known[:4])
        others = calm[1:].mean(axis=0)
        attempt = others + 4 * 4 * (mean_in(fewer) - mean_in(more))  # 4 records; 3 classes and 1
        attempts.append(np.linalg.norm(attempt - calm[0]))
        guesses.append(np.linalg.norm(others - calm[0]))
    assert np.mean(attempts) > np.mean(guesses)


def test_the_blur_is_about_the_sampling_error_and_cannot_be_averaged_away(base, records):
    pools = [records(seed, "crack", each=25, known=0) for seed in range(20)]
    exact = np.array([inputs_of(base, pool).mean(axis=0) for pool in pools])
    blurred = np.array([mean_in(share_of(base, pool)) for pool in pools])
    assert 0.6 < np.std(blurred - exact) / np.sqrt(exact.var(axis=0).mean()) < 1.6
    for again in (share_of(base, pools[0], seed=5), share_of(base, pools[0][::-1])):
        np.testing.assert_allclose(mean_in(again), blurred[0], atol=1e-6)


def test_a_shares_size_does_not_follow_its_records(base, records, tmp_path):
    sizes = []
    for each in (3, 30, 900):
        share_of(base, records(1, "crack", each=each, known=each)).save(tmp_path / "share")
        sizes.append((tmp_path / "share").stat().st_size)
    assert np.ptp(sizes) < 40  # the digits of the counts


@pytest.mark.parametrize("passing_on", [shared, lambda bundle: [latejoin.merge([bundle]).bundle]])
def test_nothing_that_is_passed_on_has_a_sites_words(base, records, passing_on, tmp_path):
    named = latejoin.onboard(base, records(1, "crack", crack="Meier's fault"), "label").bundle
    named = latejoin.rename(named, {"Meier's fault": "crack"})
    misread = records(2, known=20).drop(columns="label").eval("u = u + 171.6")
    doubted = latejoin.onboard(named, misread).bundle
    assert any("reads about" in doubt for doubt in doubted.doubts)
    text = manifest(passing_on(doubted)[0], tmp_path)
    assert not any(words in text for words in ("Meier", "reads about", "new condition"))
    changes = json.loads(text)["contents"]["history"]["changes"]
    assert changes and not any(change["support"] or change["details"] for change in changes)
    marks = {pool.fingerprint for pool in doubted.history.pools}
    assert marks and not any(mark in text for mark in marks)
    assert json.loads(text)["contents"]["history"]["pools"] == []


def test_whatever_onboard_writes_for_its_own_site_is_private(base, records):
    assert latejoin.onboard(base, records(1).drop(columns="label")).bundle.history.site_private
