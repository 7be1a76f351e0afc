"""Capture every message of a session, and search them for what must not leave a site."""

import hashlib
import json
from dataclasses import dataclass, replace
from typing import get_type_hints

import numpy as np
import pandas as pd
import pytest
from flwr.app import Context, Message, Metadata, RecordDict

from client.answers import ANSWERS
from client.app import app, build_app
from client.site import EstablishedSite, Policy
from latejoin_core.models.experts import Experts
from latejoin_core.models.network import Network
from latejoin_core.session.messages import (
    RELEASES,
    BaseRequest,
    ExpertsRequest,
    Request,
    ScalingReply,
    ScoringRequest,
    SummariesReply,
    SummariesRequest,
)
from latejoin_core.session.schedule import Exchange
from latejoin_core.settings import Settings
from latejoin_core.tables import read_table
from server.inprocess import InProcessGrid
from server.session import Plan, run_session
from strategies import wire

SMALL = {"widths": (12, 5), "expert_hidden": 6, "expert_latent": 3, "expert_rounds": 2}
FEATURES = [f"f{n}" for n in range(7)]
SESSIONS = {
    "paper": {"method": "paper"},
    "adaptive": {"method": "adaptive"},
    "statistics": {"statistics_only": True},
}
every_session = pytest.mark.parametrize("session", SESSIONS.values(), ids=SESSIONS)


def plant(seed, rare_seed=0):
    """Synthetic records: nine each of x and y, and a rare class of two, each saved thrice."""
    common = np.random.default_rng(seed).normal(size=(18, 7)) + np.repeat([[0], [2]], 9, axis=0)
    rare = np.tile(np.random.default_rng([seed, rare_seed, 1]).normal(5, size=(2, 7)), (3, 1))
    labels = ["x"] * 9 + ["y"] * 9 + ["rare"] * 6
    names = [f"serial-{seed}-{row}" for row in range(24)]
    frame = pd.DataFrame(np.vstack([common, rare]) * 10 + 100, columns=FEATURES)
    return frame.assign(label=labels, part=names)


@dataclass
class Captured:
    site: str
    request: Request
    arrays: dict  # everything in the reply, as it went on the wire


def capture(frames, session, releases=RELEASES, ledgers=None):
    sites = [
        EstablishedSite(
            name, read_table(frame, label="label"), Policy(releases), ledgers and ledgers / name
        )
        for name, frame in frames.items()
    ]
    client_app, messages = build_app(lambda context: sites[context.node_config["partition-id"]]), []

    def client(message, context):
        reply = client_app(message, context)
        content = dict(reply.content)
        arrays = {name: array.numpy() for name, array in content.pop(wire.ARRAYS).items()}
        (facts,) = content.pop(wire.FACTS).values()
        arrays[wire.FACTS] = np.frombuffer(facts.encode(), np.uint8)
        if content:  # the one other record repeats a fact
            assert content == {wire.METRICS: {wire.EXAMPLES: json.loads(facts)["examples"]}}
        kind = get_type_hints(ANSWERS[wire.read_exchange(message).step])["request"]
        name = sites[context.node_config["partition-id"]].name
        messages.append(Captured(name, wire.read(kind, message), arrays))
        return reply

    settings = Settings.parse(SMALL | {"base_rounds": 2} | session)
    return run_session(InProcessGrid(client, len(sites)), Plan(settings, tuple(frames))), messages


def holds(array, vector):
    """Whether the vector lies anywhere in the array, along rows or along columns."""
    for flat in (array.ravel(), array.T.ravel()):
        if len(flat) >= len(vector):
            windows = np.lib.stride_tricks.sliding_window_view(flat, len(vector))
            if np.isclose(windows, vector, rtol=1e-4, atol=1e-6).all(axis=1).any():
                return True
    return False


def leaks(frames, bundle, messages):
    """The kinds of per-record vector that appear in some message."""
    found = set()
    for message in messages:
        records = frames[message.site][FEATURES].to_numpy()
        scaled = bundle.model.scaler.transform(records)
        secrets = {"record": records, "scaled record": scaled}
        sent = [getattr(message.request, name, None) for name in ("network", "encoder")]
        for network in (bundle.model.parts.get(Network), *sent):
            if network:
                weight, bias = network.layers[0]
                activations = np.maximum(scaled @ weight + bias, 0)
                known = secrets.get("activation", activations[:0])
                secrets["activation"] = np.vstack([known, activations[activations.any(axis=1)]])
        for kind, vectors in secrets.items():
            if any(holds(a, vector) for a in message.arrays.values() for vector in vectors):
                found.add(kind)
    return found


@pytest.fixture(scope="module")
def frames():
    return {"north": plant(1), "south": plant(2)}


@every_session
@pytest.mark.slow
def test_no_message_holds_a_record_in_any_form(frames, session):
    bundle, messages = capture(frames, session)
    assert leaks(frames, bundle, messages) == set()
    for message in messages:
        facts = message.arrays[wire.FACTS].tobytes().decode()
        assert "serial-" not in facts
        assert not any(f"{cell:.6f}"[:-1] in facts for cell in frames[message.site]["f0"])


@pytest.mark.slow
def test_the_search_finds_a_record_when_the_minimum_is_switched_off(frames, monkeypatch):
    monkeypatch.setattr("client.site.has_distinct", lambda values, rows, least: True)
    monkeypatch.setattr("client.site.readings_of", lambda table, classes, least: table.values)
    lonely = {name: frame.iloc[:19] for name, frame in frames.items()}
    bundle, messages = capture(lonely, SESSIONS["paper"])
    assert "activation" in leaks(lonely, bundle, messages)
    messages[0].arrays["planted"] = lonely["north"][FEATURES].to_numpy()[3:5].T
    assert "record" in leaks(lonely, bundle, messages)


@every_session
def test_nothing_that_leaves_depends_on_a_class_below_the_minimum(frames, session):
    bundle, messages = capture(frames, session)
    other = {"north": plant(1, rare_seed=9).iloc[:-1], "south": plant(2, rare_seed=9)}
    for ours, theirs in zip(messages, capture(other, session)[1], strict=True):
        assert ours.arrays.keys() == theirs.arrays.keys()
        assert all(np.array_equal(ours.arrays[name], theirs.arrays[name]) for name in ours.arrays)
    assert bundle.classes == ["x", "y"]
    assert "min-class-records" in bundle.history.left_out["rare"]


@every_session
@pytest.mark.parametrize("allowed", [(), *((kind,) for kind in RELEASES)])
def test_a_site_sends_only_the_releases_that_it_allows(frames, session, allowed):
    names = {name for message in capture(frames, session, allowed)[1] for name in message.arrays}
    assert {kind for kind in RELEASES for name in names if kind in name} == set(allowed)


def test_the_ledger_lists_exactly_what_left(frames, tmp_path):
    messages = capture(frames, SESSIONS["paper"], ledgers=tmp_path)[1]
    sent = [
        {
            "phase": message.request.exchange.phase,
            "round": message.request.exchange.round,
            "kind": "facts" if name == wire.FACTS else name,
            "shape": [] if name == wire.FACTS else list(array.shape),
            "bytes": array.nbytes,
            "sha256": hashlib.sha256(array.tobytes()).hexdigest(),
        }
        for message in messages
        for name, array in message.arrays.items()
        if message.site == "north"
    ]
    lines = map(json.loads, (tmp_path / "north").read_text().splitlines())
    listed = [{key: line[key] for key in sent[0]} for line in lines]
    assert sorted(listed, key=str) == sorted(sent, key=str)


def ask(request, node_config, run_config=None):
    """Put one request to a deployed site."""
    metadata = Metadata(1, "1", 1, 100, "", "", 0.0, float("inf"), "train")
    context = Context(1, 100, node_config, RecordDict(), run_config or {})
    return app(Message(wire.request_content(request), metadata=metadata), context)


@pytest.fixture
def deployed(frames, tmp_path):
    frames["north"].to_csv(tmp_path / "north.csv", index=False)
    return {"data": str(tmp_path / "north.csv")}


@pytest.fixture(scope="module")
def model(frames):
    return capture(frames, SESSIONS["paper"], releases=())[0].model


def test_the_server_has_no_say_in_a_deployed_sites_data_or_policy(deployed, model):
    lenient = model.with_settings(min_class_records=1)
    run_config = {"data": "digits", "release": "prototypes", "min-class-records": "1"}
    request = SummariesRequest(Exchange("summaries", 1, "summaries"), lenient, model.parts[Network])
    reply = wire.read(SummariesReply, ask(request, deployed, run_config))
    assert reply == SummariesReply(reply.site, readings=reply.readings)
    assert (reply.site.records, reply.site.scarce) == ({"x": 9, "y": 9}, ("rare",))


def test_asking_about_one_class_does_not_get_its_mean(frames, deployed, model):
    request = Request(Exchange("scaling", 1, "scaling"), model.keeping(np.array([0])))
    means = wire.read(ScalingReply, ask(request, deployed)).statistics.means
    np.testing.assert_allclose(means, frames["north"][FEATURES].iloc[:18].mean())


def test_asking_about_a_scarce_class_gets_nothing(deployed, model, caplog):
    rare_only = replace(model.keeping(np.array([0])), classes=("rare",))
    network, experts = rare_only.parts[Network], rare_only.parts[Experts]
    for step, kind, *parts in (
        ("base", BaseRequest, network),
        ("experts", ExpertsRequest, experts.encoder, experts.autoencoders),
        *((step, ScoringRequest, experts) for step in ("medians", "quantiles", "scores")),
        ("summaries", SummariesRequest, network),
    ):
        caplog.clear()
        request = kind(Exchange("summaries", 1, step), rare_only, *parts)
        assert ask(request, deployed | {"release": ",".join(RELEASES)}).has_error()
        assert "may describe none of the model's classes" in caplog.text


def test_a_nearly_empty_column_does_not_give_its_cell_away(frames, deployed, model):
    frame = frames["north"].copy()
    frame.loc[1:, "f3"] = np.nan
    frame.to_csv(deployed["data"], index=False)
    reply = wire.read(
        ScalingReply, ask(Request(Exchange("scaling", 1, "scaling"), model), deployed)
    )
    assert (reply.statistics.counts[3], reply.statistics.means[3]) == (0, 0)


def test_the_cause_of_a_failure_stays_at_the_site(frames, deployed, model, caplog):
    frame = frames["north"].astype({"f1": object})
    frame.loc[4, "f1"] = "1 confidential"
    frame.to_csv(deployed["data"], index=False)
    reply = ask(Request(Exchange("scaling", 1, "scaling"), model), deployed)
    assert reply.error.reason == "it could not answer, and its operator's log says why"
    assert "confidential" in caplog.text


def test_nothing_leaves_when_the_ledger_cannot_be_written(deployed, model):
    request = Request(Exchange("scaling", 1, "scaling"), model)
    assert ask(request, deployed | {"ledger": deployed["data"] + "/ledger"}).has_error()
