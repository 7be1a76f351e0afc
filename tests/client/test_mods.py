import hashlib
import json

import numpy as np
import pytest
from flwr.app import MetricRecord
from flwr.clientapp.mod import LocalDpMod, adaptiveclipping_mod, fixedclipping_mod
from flwr.serverapp.strategy import DifferentialPrivacyClientSideFixedClipping, FedAvg

import latejoin

pytestmark = pytest.mark.filterwarnings("ignore::latejoin.LatejoinWarning")
NOISE = LocalDpMod(clipping_norm=1e-3, sensitivity=0.01, epsilon=1.0, delta=1e-5)


@pytest.fixture
def federate(split):
    sites = dict(split.sites)
    sites["site-c"] = sites["site-c"].query("label != 'new-clean'")  # it trains fewer experts
    brief = {"engine": "inprocess", "base_rounds": 2, "expert_rounds": 1, "widths": (16, 8)}
    return lambda **options: latejoin.federate(sites, **brief | options)


def test_a_mod_sees_every_message_in_flowers_order_and_keeps_its_state(federate):
    seen = []

    def counting(message, context, call_next):
        calls = context.state.setdefault("calls", MetricRecord({"count": 0}))
        calls["count"] += 1
        return call_next(message, context)

    def watching(message, context, call_next):
        seen.append((message.metadata.message_type, context.state["calls"]["count"]))
        return call_next(message, context)

    assert federate(mods=[counting, watching]).digest == federate().digest
    kinds = ["query"] * 2 + ["train"] * 3 + ["query"] * 6
    assert seen[::3] == list(zip(kinds, range(1, 12), strict=True))


def test_local_dp_clips_and_noises_each_update_and_the_ledger_lists_what_left(federate, tmp_path):
    updates, hashes = [], set()

    def watching(message, context, call_next):
        reply = call_next(message, context)
        if message.metadata.message_type == "train":
            for name, array in reply.content["arrays"].items():
                updates.append(array.numpy() - message.content["arrays"][name].numpy())
                hashes.add(hashlib.sha256(array.numpy().tobytes()).hexdigest())
        return reply

    bundle = federate(mods=[watching, NOISE], ledgers=tmp_path)
    assert len(updates) == 2 * 3 + 6 + 6 + 5
    expected = 0.01 * np.sqrt(2 * np.log(1.25 / 1e-5))
    assert [update.std() for update in updates] == pytest.approx([expected] * 23, rel=0.15)
    lines = [line for path in tmp_path.iterdir() for line in path.read_text().splitlines()]
    assert hashes <= {json.loads(line)["sha256"] for line in lines}
    assert "3 updates" in bundle.warnings[-1] and "does not cover" in bundle.warnings[-1]


def test_flowers_clipping_mod_works_beside_its_strategy(federate):
    strategy = DifferentialPrivacyClientSideFixedClipping(FedAvg(), 0.01, 1.0, 3)
    bundle = federate(mods=[fixedclipping_mod], strategy=strategy)
    assert set(bundle.metrics.sites) == {3}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"mods": [NOISE], "secure": True}, "masks them"),
        ({"mods": [NOISE], "statistics_only": True}, "training rounds alone"),
        ({"mods": [adaptiveclipping_mod]}, "Use fixedclipping_mod"),
        ({"mods": [LocalDpMod]}, "is no mod"),
        ({"mods": NOISE}, "a single one came"),
    ],
)
def test_a_mod_that_cannot_work_is_refused_with_the_reason(federate, options, reason):
    with pytest.raises(latejoin.InputError, match=reason):
        federate(**options)
