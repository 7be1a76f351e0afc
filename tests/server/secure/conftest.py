from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from flwr.app import Error, Message

from client.app import build_app
from latejoin_core.methods.paper import Paper
from latejoin_core.packing import take_apart
from latejoin_core.session.schedule import Exchange
from latejoin_core.session.secure import UnmaskReply, UnmaskRequest
from latejoin_core.session.senders import subject
from latejoin_core.session.sums import ALWAYS
from latejoin_core.training.recipe import Recipe
from server.inprocess import InProcessGrid
from server.session import Plan, run_session
from strategies import wire

BRIEF = {"base_rounds": 1, "expert_rounds": 1, "round_timeout": 0.001}


@dataclass
class Seen:
    site: object
    exchange: Exchange
    stage: str
    request: Message
    reply: Message


@dataclass
class Watched:
    """Four sites, and every message that any of them ever sent, in time or not."""

    stage: object
    policies: dict = field(default_factory=dict)  # what differs from the default, by site
    vaults: dict = field(default_factory=dict)  # those that outlast a run, by site
    seen: list = field(default_factory=list)

    def run(self, fault=None, *, checkpoint=None, resume=False, **settings):
        """`fault(site, exchange, stage)` is "lost", "late", "restarted" or nothing."""
        chosen = self.stage.settings(**BRIEF | {"secure": True} | settings)
        sites = [
            replace(
                site,
                policy=replace(site.policy, **self.policies.get(site.name, {})),
                vault=self.vaults.get(site.name, site.vault),
            )
            for site in self.stage.sites(chosen)
        ]
        app, late = build_app(lambda context: sites[context.node_config["partition-id"]]), {}

        def client(message, context):
            site = sites[context.node_config["partition-id"]]
            exchange, stage = wire.read_exchange(message), wire.read_stage(message)
            what = fault and fault(site.name, exchange, stage)
            if what == "lost":
                return Message(Error(5, "gone"), reply_to=message)
            if what == "restarted":
                site.vault.secrets.erase()
            reply = app(message, context)
            self.seen.append(Seen(site, exchange, stage, message, reply))
            if what != "late":
                return reply
            late[message.metadata.message_id] = reply
            return None

        class Slow(InProcessGrid):
            def push_messages(self, messages):
                if messages[0].metadata.dst_node_id == self.get_node_ids()[0]:
                    self._replies |= late  # as the next exchange begins
                    late.clear()
                return super().push_messages(messages)

        plan = Plan(chosen, tuple(self.stage.frames), None, checkpoint, resume)
        return run_session(Slow(client, len(sites)), plan)

    def answered(self, stage):
        return [each for each in self.seen if each.stage == stage and not each.reply.has_error()]

    def audit(self):
        """No share of both of a deal's secrets left, and no subject was opened over two sets."""
        kinds, senders = defaultdict(set), defaultdict(set)
        for each in self.answered("unmask"):
            request = wire.read(UnmaskRequest, each.request)
            if wire.read(UnmaskReply, each.reply).shares is not None:
                for name, dealt in request.cohort.items():
                    kinds[dealt.mask_key].add(name in request.senders[ALWAYS].names)
                for release, those in request.senders.items():
                    senders[subject(each.exchange, release)].add(those.names)
        assert kinds and all(len(given) == 1 for given in kinds.values())
        assert all(len(sets) == 1 for sets in senders.values())
        masks = [
            wire.read_cohort(e.request).mask_keys.get(e.site.name) for e in self.answered("mask")
        ]
        assert len(set(masks) - {None}) == len(masks) - masks.count(None)


@pytest.fixture
def watched(stage, monkeypatch):
    """A plain session of `paper` is made to round as a secure one does, so that bits compare."""
    monkeypatch.setattr(Paper, "recipe", lambda self, settings: Recipe(settings, exact_sums=True))
    stage.hold("site-d", "xyz")
    return Watched(stage)


@pytest.fixture
def assert_same():
    """To the bit, but for the prototypes, which a secure session pools."""

    def compare(secure, plain):
        ours, theirs = (take_apart(bundle.model)[1] for bundle in (secure, plain))
        assert ours.keys() == theirs.keys()
        for name in ours:
            if "prototypes" not in name:
                np.testing.assert_array_equal(ours[name], theirs[name], name)
        assert secure.model.threshold == plain.model.threshold
        assert secure.history.sites == plain.history.sites

    return compare
