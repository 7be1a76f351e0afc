"""Training rounds are those that Flower's own strategies expect."""

import random

import numpy as np
import pytest
from flwr.app import ConfigRecord, Message
from flwr.serverapp.strategy import FedAvg, FedMedian

from latejoin_core.models.experts import Experts
from latejoin_core.models.network import Network
from latejoin_core.models.parts import Parts
from latejoin_core.models.scaling import Scaler
from latejoin_core.session.messages import BaseReply, ExpertsReply, Introduction
from latejoin_core.session.progress import ignore
from latejoin_core.session.schedule import Exchange
from latejoin_core.settings import Settings
from server.inprocess import InProcessGrid
from strategies import wire
from strategies.base import BaseStep
from strategies.catalogue import Strategies
from strategies.experts import ExpertsStep
from strategies.roster import Roster
from strategies.state import SessionState

SETTINGS = Settings(widths=(2,), expert_hidden=2, expert_latent=1)
STATE = SessionState(
    SETTINGS, ("f",), tuple("wxyz"), np.ones(4), Scaler(np.zeros(1), np.ones(1)), Parts()
)


def filled(network, value):
    return Network(network.widths, np.full_like(network.parameters, value))


def site(name, **records):
    return Introduction(name, "", records, (), ())


def play(step, replies):
    """Run one round against these replies, and return them as they went on the wire."""

    def client(message, context):
        reply = replies[context.node_config["partition-id"]]
        return Message(wire.reply_content(reply), reply_to=message)

    grid = InProcessGrid(client, len(replies))
    for node, reply in zip(grid.get_node_ids(), replies, strict=True):
        step.roster.names[node] = reply.site.name
        step.roster.log.sites[reply.site.name] = reply.site
    received = grid.send_and_receive(step.configure_train(1, step.arrays(), ConfigRecord(), grid))
    step.aggregate_train(1, received)
    return received


def starting(kind, state=STATE, strategy=None):
    strategies = Strategies(SETTINGS, strategy)
    return kind(state, Exchange("base", 1, "base"), Roster((), 2, 2, ignore), strategies)


def base_round(values, *strategy):
    step = starting(BaseStep, STATE, *strategy)
    network = step.state.parts[Network]
    replies = [
        BaseReply(site(f"site-{place}", x=records), records, filled(network, value))
        for place, (value, records) in enumerate(values)
    ]
    received = play(step, replies)
    return step.state.parts[Network].parameters, received


def test_fedavg_weights_by_record_count_and_leaves_no_trace(caplog):
    drawn = random.getstate()
    assert set(base_round([(1, 30), (5, 10)])[0]) == {2}
    assert random.getstate() == drawn and not caplog.records


def test_a_stock_strategy_can_aggregate_the_replies_as_they_come():
    ours, received = base_round([(1, 30), (5, 10)])
    (theirs,) = FedAvg().aggregate_train(1, received)[0].to_numpy_ndarrays()
    np.testing.assert_array_equal(ours, theirs)


def test_the_checks_wrap_any_strategy():
    parameters, _ = base_round([(1, 9), (2, 9), (np.nan, 9), (90, 9)], FedMedian())
    assert set(parameters) == {2}


def test_each_expert_is_averaged_over_its_holders_alone():
    step = starting(ExpertsStep, starting(BaseStep).state)
    untrained = step.state.parts[Experts].autoencoders
    one = untrained[0]
    first = {"0": filled(one, 4), "3": filled(one, 8)}
    second = {"0": filled(one, 8), "1": filled(one, 9), "3": filled(one, 0)}
    sites = site("a", w=3, z=1), site("b", w=1, x=7, z=3)
    play(step, [ExpertsReply(sites[0], 4, first), ExpertsReply(sites[1], 11, second)])
    averaged = [expert.parameters[0] for expert in step.state.parts[Experts].autoencoders]
    assert averaged == pytest.approx([5, 9, untrained[2].parameters[0], 2])
