"""A federation with many records grows random units, and everything else keeps working on them."""

import json

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.moments import class_moments
from latejoin_core.models.random_units import RandomUnits
from onboarding.fleet.blurring import blurred_mean, blurred_mean_in_units

pytestmark = pytest.mark.filterwarnings("ignore")


def rings(radii, records, seed):
    """Synthetic classes that share one centre, which no straight border divides."""
    random = np.random.default_rng(seed)
    labels = np.repeat(radii, records)
    angles, lengths = random.uniform(0, 2 * np.pi, len(labels)), random.normal(labels, 0.1)
    columns = {"x": lengths * np.cos(angles), "y": lengths * np.sin(angles)}
    return pd.DataFrame(columns).assign(step=random.integers(3, size=len(labels)), label=labels)


def federate(sites, **settings):
    return latejoin.federate(sites, engine="inprocess", statistics_only=True, **settings)


def accuracy(bundle, table):
    return (bundle.predict(table).prediction == table.label.astype(str)).mean()


def centres(bundle):
    return bundle.model.parts[Gaussians]


@pytest.fixture(scope="module")
def sites():
    return [rings([1, 2, 3], 40, seed) for seed in range(3)]


@pytest.fixture(scope="module")
def bundle(sites):
    return federate(sites)


@pytest.fixture(scope="module")
def test():
    return rings([1, 2, 3], 100, 9)


def test_curved_borders_are_learned_in_no_more_exchanges(bundle, test):
    assert accuracy(bundle, test) > 0.95
    assert {sum(site.rounds.values()) for site in bundle.history.sites.values()} == {5}
    assert RandomUnits not in bundle.model.parts and "ranks" in bundle.model.disclosure()


def test_the_moments_in_the_units_are_those_of_the_pooled_records(bundle, sites):
    table = pd.concat(sites)
    inputs = bundle.model.scaler.transform(table.drop(columns="label").to_numpy())
    pooled = class_moments(centres(bundle).points(inputs)[-1], table.label.to_numpy() - 1, 3)
    np.testing.assert_allclose(centres(bundle).spaces[-1].moments.scatter, pooled.scatter, 0, 1e-9)


def test_units_that_gain_nothing_are_left_out(sites):
    assert centres(federate([own.assign(x=own.x + 50 * own.label) for own in sites])).units is None


def kinds_sent(folder, site):
    lines = next(folder.glob(f"{site}.*")).read_text().splitlines()
    return {json.loads(line)["kind"].split(".")[0] for line in lines}


def test_a_small_federation_is_asked_for_nothing_more(tmp_path):
    small = federate([rings([1, 2, 3], 12, seed) for seed in range(3)], ledgers=tmp_path)
    assert centres(small).units is None and "histograms" not in kinds_sent(tmp_path, "site-a")


def test_a_site_that_withholds_moments_sends_no_histograms_either(sites, test, tmp_path):
    bundle = federate(sites, withhold="site-a:moments", ledgers=tmp_path)
    assert not {"histograms", "moments"} & kinds_sent(tmp_path, "site-a")
    assert {"histograms", "moments"} <= kinds_sent(tmp_path, "site-b")
    assert accuracy(bundle, test) > 0.95


def test_a_site_that_misses_the_round_is_scored_as_unseen(sites, test):
    bundle = federate(sites, disconnect="site-c:summaries:2")
    assert centres(bundle).units_sites == ("site-a", "site-b") and accuracy(bundle, test) > 0.95


def test_units_that_would_miss_a_class_are_given_up_aloud(sites):
    bundle = federate([*sites, rings([4], 80, 5)], disconnect="site-d:summaries:2")
    assert centres(bundle).units is None
    assert any("no random units" in warning and "4" in warning for warning in bundle.warnings)


def test_a_saved_bundle_expands_offline_and_renames(bundle, test, tmp_path):
    bundle.save(tmp_path / "base.bundle")
    grown = latejoin.onboard(tmp_path / "base.bundle", rings([4], 60, 5), label="label").bundle
    assert accuracy(grown, test) > 0.9 and accuracy(grown, rings([4], 100, 6)) > 0.9
    dropped = grown.model.keeping(np.arange(1, 4))
    assert [len(space.moments.counts) for space in dropped.parts[Gaussians].spaces] == [3, 3]


def test_two_sites_discoveries_merge_in_the_units(bundle):
    found = [
        latejoin.onboard(bundle, rings([own], 60, own), label="label").bundle for own in (4, 5)
    ]
    fleet = latejoin.merge(found, base=bundle).bundle
    assert centres(fleet).units and accuracy(fleet, rings([1, 2, 3, 4, 5], 100, 9)) > 0.75


def test_a_ring_of_few_records_leaves_its_shape_behind_and_the_merge_says_so(bundle):
    small, large = (
        latejoin.onboard(bundle, rings([own], records, own), label="label").shared
        for own, records in ((4, 24), (5, 25))
    )
    assert [each.sources.pools[0].classes[0].has_shape for each in (small, large)] == [False, True]
    [warning] = [each for each in latejoin.merge([small, large]).warnings if "seldom" in each]
    assert "'4'" in warning and "'5'" not in warning


@pytest.mark.parametrize("count", [25, 100])
def test_two_shares_that_differ_by_a_record_do_not_show_it_in_the_units(bundle, count):
    """The attempt knows all but the record's angle, and picks it from eight."""
    own, angles = centres(bundle), np.arange(8) * np.pi / 4
    raw = np.column_stack([4 * np.cos(angles), 4 * np.sin(angles), np.ones(8)])
    candidates = bundle.model.inputs(raw)
    whitened = own.units.encode(candidates) @ own.spaces[-1].whitening
    hits = []
    for seed in range(80):
        others = bundle.model.inputs(rings([4], count, seed).to_numpy()[:, :3])
        more, fewer = (
            blurred_mean_in_units(each, blurred_mean(each, own.spaces[0]), own)
            for each in (np.vstack([others, candidates[seed % 8]]), others)
        )
        attempt = ((count + 1) * more - count * fewer) @ own.spaces[-1].whitening
        hits.append(np.square(whitened - attempt).sum(axis=1).argmin() == seed % 8)
    assert np.mean(hits) < 0.35  # an eighth by chance, and all without the blur


def test_a_missing_sensor_costs_only_the_units_that_read_it(bundle, test):
    pool = rings([1, 2, 3], 10, 7).drop(columns="step")
    narrow = latejoin.onboard(bundle, pool, label="label", without=["step"]).bundle
    assert 0 < centres(narrow).units.width < centres(bundle).units.width
    assert accuracy(narrow, test.drop(columns="step")) > 0.9


def test_personalizing_keeps_the_units(bundle, test):
    personal = latejoin.personalize(bundle, rings([1, 2, 3], 10, 7), label="label").bundle
    assert centres(personal).units and accuracy(personal, test) > 0.9


def test_the_export_agrees_also_far_outside_the_federations_range(bundle, test, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    latejoin.export(bundle, tmp_path / "model.onnx")
    table = pd.concat([test, test * 40]).drop(columns="label").astype(np.float32)
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    (probabilities,) = session.run(["probabilities"], {"features": table.to_numpy()})
    np.testing.assert_allclose(probabilities.max(axis=1), bundle.predict(table).confidence, 1e-4)
