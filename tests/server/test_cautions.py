"""A strategy does what its name says, or the session says that it does not."""

from types import SimpleNamespace

import numpy as np
import pytest
from flwr.serverapp.strategy import (
    DifferentialPrivacyClientSideAdaptiveClipping,
    DifferentialPrivacyClientSideFixedClipping,
    DifferentialPrivacyServerSideAdaptiveClipping,
    DifferentialPrivacyServerSideFixedClipping,
    FedAdam,
    FedAvg,
)

from latejoin_core.errors import InputError
from latejoin_core.models.experts import Experts
from latejoin_core.models.network import Network
from latejoin_core.settings import STRATEGIES
from strategies import wire

PAPER = {"method": "paper", "base_rounds": 2, "expert_rounds": 1}
AT_SERVER, AT_SITES = (
    DifferentialPrivacyServerSideFixedClipping,
    DifferentialPrivacyClientSideFixedClipping,
)
either_side = pytest.mark.parametrize("wrapper", [AT_SERVER, AT_SITES])


def weights(bundle):
    networks = bundle.model.parts[Network], *bundle.model.parts[Experts].autoencoders
    return np.concatenate([network.parameters for network in networks])


def said(bundle, text):
    return any(text in warning for warning in bundle.warnings)


def test_the_sites_clip_each_update_as_the_server_would(stage):
    norms = []

    def measure(site, exchange, message, reply):
        if exchange.step in ("base", "experts"):
            before, after = (each.content[wire.ARRAYS] for each in (message, reply))
            norms.extend(np.linalg.norm(after[n].numpy() - before[n].numpy()) for n in after)
        return reply

    clipped = stage.run(measure, own=AT_SITES(FedAvg(), 0, 0.001, 3), **PAPER)
    np.testing.assert_allclose(norms, [0.001] * 15, rtol=1e-3)
    at_server = stage.run(own=AT_SERVER(FedAvg(), 0, 0.001, 3), **PAPER)
    np.testing.assert_allclose(weights(clipped), weights(at_server), atol=1e-6)
    loose = stage.run(own=AT_SITES(FedAvg(), 0, 1e6, 3), **PAPER)
    np.testing.assert_array_equal(weights(loose), weights(stage.run(**PAPER)))


@either_side
def test_the_noise_has_flowers_size_and_does_not_follow_from_the_seed(stage, wrapper):
    session = PAPER | {"base_rounds": 1, "widths": (40, 20)}
    first, second = (stage.run(own=wrapper(FedAvg(), 30, 0.001, 3), **session) for _ in range(2))
    difference = weights(first) - weights(second)
    assert difference.std() / np.sqrt(2) == pytest.approx(30 * 0.001 / 3, rel=0.15)
    assert said(first, "has no ε. It does not cover") and not said(first, "sized for")


@either_side
def test_noise_that_is_too_small_for_one_sites_weight_is_named(stage, wrapper):
    assert said(stage.run(own=wrapper(FedAdam(), 0.1, 1, 3), **PAPER), "sized for FedAvg")
    stage.hold("site-c", "xy")
    assert said(stage.run(own=wrapper(FedAvg(), 0.1, 1, 3), **PAPER), "over 3 equal sites")


def accounted():
    wrapper = AT_SITES(FedAvg(), 1, 1, 3)
    wrapper.accountant = SimpleNamespace()
    return wrapper


@pytest.mark.parametrize(
    ("own", "settings", "reason"),
    [
        (DifferentialPrivacyClientSideAdaptiveClipping(FedAvg(), 0.1, 3), {}, "cannot steer"),
        (DifferentialPrivacyServerSideAdaptiveClipping(FedAvg(), 0.1, 3), {}, "cannot steer"),
        (accounted(), {}, "Leave out its accountant"),
        (AT_SITES(FedAvg(), 1, 1, 3), {"statistics_only": True}, "training rounds alone"),
        (AT_SITES(FedAvg(), 1, 1, 3), {"secure": True}, "may read each site's update"),
    ],
)
def test_differential_privacy_that_would_not_hold_is_refused(stage, own, settings, reason):
    with pytest.raises(InputError, match=reason):
        stage.run(own=own, **settings)


@pytest.mark.slow
def test_flowers_adaptive_clipping_still_steers_its_norm_the_wrong_way(stage, monkeypatch):
    """Every update is clipped, so the norm should rise. Once it does, the refusal can go."""
    monkeypatch.setattr("strategies.cautions.ADAPTIVE", ())
    own = DifferentialPrivacyServerSideAdaptiveClipping(FedAvg(), 0, 3, initial_clipping_norm=1e-4)
    stage.run(own=own, **PAPER)
    assert own.clipping_norm < 1e-4


@pytest.mark.parametrize(
    ("sites", "settings", "caution"),
    [
        (3, {"strategy": "fedtrimmedavg"}, "cuts no site from an average of 3. Set trim to 0.34"),
        (2, {"strategy": "fedtrimmedavg", "trim": 0.4}, "takes a plain mean"),
        (2, {"strategy": "fedmedian"}, "takes a plain mean"),
        (3, {"strategy": "fedavgm", "server_momentum": 0}, "FedAvgM is FedAvg"),
        (3, {"strategy": "fedavgm", "base_rounds": 1}, "FedAvgM is FedAvg"),
        (3, {"strategy": "fedprox", "batch_size": 36}, "FedProx is FedAvg"),
        (3, {"trim": 0.4, "server_tau": 0.1}, "makes no use of 'server-tau' and 'trim'"),
    ],
)
def test_a_strategy_that_comes_to_fedavg_says_so(stage, sites, settings, caution):
    stage.frames = dict(list(stage.frames.items())[:sites])
    bundle = stage.run(**PAPER | settings)
    assert said(bundle, caution)
    same = stage.run(**PAPER | settings | {"strategy": "fedavg"})
    np.testing.assert_allclose(weights(bundle), weights(same), atol=1e-5)


@pytest.mark.parametrize("name", STRATEGIES)
def test_a_strategy_that_does_its_work_says_nothing(stage, name):
    options = {"trim": 0.34} if name == "fedtrimmedavg" else {}
    assert not [w for w in stage.run(strategy=name, **PAPER, **options).warnings if "Fed" in w]


def test_an_expert_of_few_sites_and_a_session_without_training_are_named(stage):
    stage.hold("site-c", "xy")
    assert said(stage.run(strategy="fedmedian", **PAPER), "takes a plain mean")
    idle = stage.run(strategy="fedmedian", statistics_only=True)
    assert said(idle, "A statistics-only session makes no use of 'strategy'")
