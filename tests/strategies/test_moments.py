"""The moments release, and the sessions that go with and without it."""

import numpy as np
import pandas as pd
import pytest

import latejoin
from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.experts import Experts
from latejoin_core.models.leave_one_out import held_out_novelty
from latejoin_core.models.moments import class_moments
from latejoin_core.models.network import Network

BIN = 0.044  # the width of a bin of scores


@pytest.fixture(scope="module")
def sites():
    """Only the third site holds class 2."""
    random = np.random.default_rng(0)
    labels = [np.repeat(held, 8) for held in ([0, 1], [0, 1], [0, 1, 2])]
    return [
        pd.DataFrame(4 * np.eye(5)[own] + random.normal(size=(len(own), 5)))
        .add_prefix("f")
        .assign(label=own)
        for own in labels
    ]


def federate(sites, **settings):
    quick = {"base_rounds": 1, "expert_rounds": 1}
    return latejoin.federate(sites, engine="inprocess", **quick, **settings)


def scaled(model, sites):
    table = pd.concat(sites)
    return model.scaler.transform(table.drop(columns="label").to_numpy()), table.label.to_numpy()


def exchanges(bundle):
    return max(sum(site.rounds.values()) for site in bundle.history.sites.values())


def name(bundle, place):
    return sorted(bundle.history.sites)[place]


def test_the_sites_reach_what_pooled_records_would(sites):
    model = federate(sites).model
    inputs, labels = scaled(model, sites)
    screen = model.parts[Gaussians].spaces[0]
    np.testing.assert_allclose(screen.moments.scatter, class_moments(inputs, labels, 3).scatter)
    expected = held_out_novelty(screen, inputs, labels)
    np.testing.assert_allclose(np.sort(model.parts[HeldOutScores].scores), np.sort(expected), BIN)


def test_statistics_alone_take_five_exchanges_before_the_close(sites, tmp_path):
    bundle = federate(sites, statistics_only=True)
    assert (
        exchanges(bundle) == 5
        and bundle.model.parts.get(Network) is bundle.model.parts.get(Experts) is None
    )
    bundle.save(tmp_path / "base.bundle")
    loaded = latejoin.load(tmp_path / "base.bundle")
    pd.testing.assert_frame_equal(
        loaded.predict(sites[2]), federate(sites, statistics_only=True).predict(sites[2])
    )
    with pytest.raises(latejoin.InputError, match="needs a network"):
        latejoin.onboard(bundle, sites[0], memory="dual")


@pytest.mark.filterwarnings("ignore")
def test_a_site_that_withholds_its_moments_scores_its_records_as_unseen(sites):
    first = name(federate(sites, statistics_only=True), 0)
    bundle = federate(sites, statistics_only=True, withhold=f"{first}:moments")
    model, screen = bundle.model, bundle.model.parts[Gaussians].spaces[0]
    assert first not in model.parts[Gaussians].sites and "moments come from" in bundle.warnings[0]
    unseen = screen.novelty(scaled(model, sites[:1])[0])
    expected = np.append(unseen, held_out_novelty(screen, *scaled(model, sites[1:])))
    np.testing.assert_allclose(np.sort(model.parts[HeldOutScores].scores), np.sort(expected), BIN)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("statistics_only", [False, True])
def test_moments_that_miss_a_class_are_not_used_and_do_not_fail_the_session(sites, statistics_only):
    last = name(federate(sites, statistics_only=True), 2)
    bundle = federate(sites, statistics_only=statistics_only, withhold=f"{last}:moments")
    assert bundle.model.parts.get(Gaussians) is None and bundle.model.classifier_kind == "network"
    assert any("network and experts alone" in warning for warning in bundle.warnings)
    assert (
        bundle.model.parts[HeldOutScores].weights.sum() == 7 * 2
    )  # two of each site's eight, set aside
