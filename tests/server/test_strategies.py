"""Flower's strategies and the user's own, inside the quorum, the checks and the checkpoint."""

import threading

import numpy as np
import pytest
from flwr.app import Array, ArrayRecord
from flwr.serverapp.strategy import (
    DifferentialPrivacyServerSideFixedClipping,
    FedAdam,
    FedAvg,
    FedProx,
)

import latejoin
from latejoin_core.errors import FederationError, InputError
from latejoin_core.models.experts import Experts
from latejoin_core.models.network import Network
from latejoin_core.settings import STRATEGIES
from strategies.catalogue import CATALOGUE

PAPER = {"method": "paper", "base_rounds": 3, "expert_rounds": 3}


def weights(bundle):
    networks = bundle.model.parts[Network], *bundle.model.parts[Experts].autoencoders
    return np.concatenate([network.parameters for network in networks]).tobytes()


def test_every_name_is_one_of_flowers_classes():
    assert [entry.kind.__name__.lower() for entry in CATALOGUE.values()] == list(STRATEGIES)
    assert all(entry.kind.__module__.startswith("flwr.") for entry in CATALOGUE.values())


@pytest.mark.slow
def test_each_strategy_trains_other_weights(stage):
    stage.hold("site-d", "xy")
    stage.hold("site-e", "yz")
    found = {weights(stage.run(strategy=name, batch_size=8, **PAPER)) for name in STRATEGIES}
    assert len(found) == len(STRATEGIES)


@pytest.mark.slow
def test_fedprox_holds_the_sites_near_what_they_were_sent(stage):
    def trained(**options):
        parts = stage.run(**PAPER, batch_size=2, **options).model.parts
        return parts[Network].parameters, parts[Experts].autoencoders[0].parameters

    start, free, held = (
        trained(learning_rate=1e-9),
        trained(),
        trained(own=FedProx(proximal_mu=1e3)),
    )
    for before, far, near in zip(start, free, held, strict=True):
        assert np.abs(near - before).mean() < np.abs(far - before).mean() / 3


def clipped_adam():
    return DifferentialPrivacyServerSideFixedClipping(FedAdam(eta=0.01), 0, 1.0, 3)


@pytest.mark.slow
@pytest.mark.parametrize("phase", ["base", "experts"])
@pytest.mark.parametrize("strategy", ["fedavgm", "fedyogi", clipped_adam])
def test_a_resumed_session_keeps_the_servers_optimizer(stage, tmp_path, phase, strategy):
    def run(*meddle, **options):
        chosen = {"own": strategy()} if callable(strategy) else {"strategy": strategy}
        return stage.run(*meddle, **chosen, **options, **PAPER)

    def crash(site, exchange, message, reply):
        if (exchange.phase, exchange.round) == (phase, 3):
            raise KeyboardInterrupt
        return reply

    with pytest.raises(KeyboardInterrupt):
        run(crash, checkpoint=tmp_path / "checkpoint")
    assert run(checkpoint=tmp_path / "checkpoint", resume=True).digest == run().digest


def test_an_object_trains_like_its_name_however_often_it_is_used(stage):
    own = FedAdam(eta=0.01)
    named = weights(stage.run(strategy="fedadam", **PAPER))
    assert weights(stage.run(own=own, **PAPER)) == named == weights(stage.run(own=own, **PAPER))


class Diverging(FedAvg):
    def aggregate_train(self, server_round, replies):
        arrays, metrics = super().aggregate_train(server_round, replies)
        return ArrayRecord({name: Array(arrays[name].numpy() * np.nan) for name in arrays}), metrics


def test_a_strategy_that_cannot_work_is_told_why(stage, monkeypatch):
    with pytest.raises(FederationError, match=r"round 1 of base.*not finite"):
        stage.run(own=Diverging())
    monkeypatch.setattr("strategies.training.PATIENCE", 0)
    monkeypatch.setattr("flwr.serverapp.strategy.strategy_utils.sleep", lambda seconds: None)
    with pytest.raises(FederationError, match="waits for more than the 3 sites"):
        stage.run(own=FedAvg(min_available_nodes=9))
    locked = FedAvg()
    locked.lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be copied"):
        stage.run(own=locked)
    for wrong, message in ((FedAvg, "an instance of"), ("fedsgd", "should be one of fedavg")):
        with pytest.raises(InputError, match=message):
            latejoin.federate(list(stage.frames.values()), strategy=wrong)
