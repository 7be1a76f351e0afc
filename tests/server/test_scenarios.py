"""Every round of every kind of session, against every way of losing a site."""

import json

import numpy as np
import pytest
from flwr.app import Array, Message, RecordDict
from flwr.proto.node_pb2 import NodeInfo

from client.answers import ANSWERS
from latejoin_core.errors import FederationError
from latejoin_core.models.calibration import HeldOutScores
from latejoin_core.models.centres import Gaussians
from latejoin_core.models.network import Network
from latejoin_core.models.score_histograms import held_out_scores
from latejoin_core.models.summaries import Prototypes
from latejoin_core.packing import take_apart
from latejoin_core.session.messages import CentresRequest, ScoringRequest
from latejoin_core.session.schedule import MOST_REPEATS, Exchange, schedule
from latejoin_core.settings import Settings
from server.inprocess import InProcessGrid
from strategies import wire
from strategies.envelope import opened

SESSIONS = {
    "paper": {"method": "paper"},
    "adaptive": {"method": "adaptive"},
    "statistics": {"statistics_only": True},
}
ROUNDS = [
    pytest.param(session, exchange, id=f"{name}-{exchange.phase}-{exchange.round}")
    for name, session in SESSIONS.items()
    for exchange in schedule(Settings.parse(session | {"base_rounds": 2, "expert_rounds": 2}))
    if name == "paper" or exchange.step not in ("base", "experts") or exchange.round == 1
]
every_round = pytest.mark.parametrize(("session", "exchange"), ROUNDS)


def outage(exchange, *rounds, site="site-c"):
    return ":".join(map(str, [site, exchange.phase, exchange.round, *rounds]))


def at(exchange, change):
    """Meddle with site-c's reply in one round, the first time that it is asked."""
    due = [("site-c", exchange)]

    def meddle(site, asked, message, reply):
        return change(message, reply) if (site, asked) in due and due.pop() else reply

    return meddle


def same_arrays(first, second):
    ours, theirs = take_apart(first.model)[1], take_apart(second.model)[1]
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[n], theirs[n]) for n in ours)


def answered(bundle, site):
    sites = bundle.history.sites
    return sum(sites[site].rounds.values()) if site in sites else 0


def said(bundle, text):
    return any(text in warning for warning in bundle.warnings)


def check_summaries_belong_to_the_model(stage, bundle):
    """Work the threshold and the summaries out again from the final model and the records."""
    model, sites = bundle.model, bundle.history.sites
    inputs = {
        name: model.scaler.transform(frame[bundle.features].to_numpy())
        for name, frame in stage.frames.items()
    }
    kept = {
        name: frame.label.isin(bundle.classes).to_numpy() for name, frame in stage.frames.items()
    }
    if bundle.method == "paper":
        quantiles = [
            np.quantile(model.novelty(inputs[name][kept[name]]), 0.95)
            for name in sites
            if "quantiles" in sites[name].rounds
        ]
        assert model.threshold == pytest.approx(np.mean(quantiles), rel=1e-5)
    else:
        by_centres = Gaussians in model.parts
        step, kind = ("calibration", CentresRequest) if by_centres else ("scores", ScoringRequest)
        request = kind(Exchange("summaries", 1, step), model, model.screen)
        scores = [
            ANSWERS[step](site, request).scores
            for site in stage.sites(model.settings)
            if site.name in sites and step.replace("scores", "quantiles") in sites[site.name].rounds
        ]
        expected = held_out_scores(sum(scores)).scores
        np.testing.assert_array_equal(model.parts[HeldOutScores].scores, expected)
    if model.parts.get(Gaussians):
        senders = [name for name in sites if "summaries" in sites[name].rounds]
        pooled = np.vstack([inputs[name] for name in senders])
        labels = np.concatenate([stage.frames[name].label for name in senders])
        means = [pooled[labels == label].mean(axis=0) for label in bundle.classes]
        np.testing.assert_allclose(model.parts[Gaussians].spaces[0].moments.means, means, atol=1e-5)
    if model.parts.get(Prototypes) and bundle.method == "paper":
        weight, bias = model.parts[Network].layers[0]
        means = [
            np.maximum(inputs[name][stage.frames[name].label == label] @ weight + bias, 0).mean(0)
            for name in sites
            for label in bundle.classes
            if "summaries" in sites[name].rounds and label in sites[name].records
        ]
        np.testing.assert_allclose(model.parts[Prototypes].means, means, atol=1e-5)


@every_round
@pytest.mark.slow
def test_a_site_leaves_for_good(stage, session, exchange):
    bundle = stage.run(disconnect=outage(exchange), **session)
    exchanges = schedule(bundle.model.settings)
    assert answered(bundle, "site-a") == len(exchanges) - 1
    assert answered(bundle, "site-c") == exchanges.index(exchange)
    assert said(bundle, f"site-c is missing from {exchange}") == (exchange.phase != "close")
    assert bundle.classes == ["x", "y", "z"]
    check_summaries_belong_to_the_model(stage, bundle)


@every_round
@pytest.mark.slow
def test_a_site_leaves_and_returns(stage, session, exchange):
    bundle = stage.run(disconnect=outage(exchange, 1), **session)
    following = schedule(bundle.model.settings)[:-1]
    assert answered(bundle, "site-c") == len(following) - (exchange.phase in ("base", "experts"))
    assert said(bundle, "site-c is back") == (exchange in following)
    check_summaries_belong_to_the_model(stage, bundle)


@every_round
@pytest.mark.slow
def test_a_site_that_hangs_counts_as_absent(stage, session, exchange):
    bundle = stage.run(at(exchange, lambda message, reply: None), round_timeout=0.01, **session)
    assert same_arrays(bundle, stage.run(disconnect=outage(exchange, 1), **session))
    assert said(bundle, "no reply within 0.01 s") == (exchange.phase != "close")


def damaged(name, damage):
    def change(message, reply):
        record = reply.content[wire.ARRAYS]
        record[name] = Array(damage(record[name].numpy()))
        return reply

    return change


def with_nan(array):
    array = array.astype(np.float32 if array.dtype == np.float32 else np.float64)
    array.flat[-1] = np.nan
    return array


def reworded(reword):
    def change(message, reply):
        record = reply.content[wire.FACTS]
        record["json"] = reword(record["json"])
        return reply

    return change


def introduced(**changes):
    def reword(text):
        facts = json.loads(text)
        return json.dumps(facts | {"site": facts["site"] | changes})

    return reworded(reword)


@every_round
@pytest.mark.slow
def test_a_corrupt_reply_is_reported_and_never_averaged(stage, session, exchange):
    names = []

    def note_arrays(message, reply):
        names.extend(reply.content[wire.ARRAYS])
        return reply

    stage.run(at(exchange, note_arrays), **session)
    absent = stage.run(disconnect=outage(exchange, 1), **session)
    corruptions = {
        "empty": lambda message, reply: Message(RecordDict(), reply_to=message),
        "stranger": introduced(name="site-q"),
        "no records": introduced(records={"x": 0}),
        "short facts": reworded(lambda text: text[:-1]),
        **{f"NaN in {name}": damaged(name, with_nan) for name in names[:1]},
        **{f"short {name}": damaged(name, lambda array: array[:-1]) for name in names},
    }
    if exchange.phase != "schema":
        corruptions["recounted"] = introduced(records={"x": 9999, "y": 12, "z": 12})
    for kind, corruption in corruptions.items():
        bundle = stage.run(at(exchange, corruption), **session)
        assert same_arrays(bundle, absent), kind
        assert said(bundle, "its reply was dropped") == (exchange.phase != "close"), kind


@every_round
@pytest.mark.slow
def test_the_only_holder_of_a_class_leaves(stage, session, exchange):
    stage.hold("site-c", "wxyz")
    bundle = stage.run(disconnect=outage(exchange), **session)
    if exchange.phase == "schema":  # nobody has heard of the class
        assert "w" not in bundle.classes and said(bundle, "site-c is missing")
    elif exchange.phase != "close":
        assert said(bundle, "holds 'w'")
        assert ("w" in bundle.classes) != ("w" in bundle.history.left_out)
    if exchange.phase in ("scaling", "base", "experts"):
        assert "w" in bundle.history.left_out  # it would have no expert, scale or moments
    results = bundle.predict(stage.frames["site-c"])
    assert np.isfinite(results[["confidence", "novelty"]]).all(axis=None)
    if (bundle.method, exchange.phase) != ("paper", "summaries"):  # its threshold came before
        check_summaries_belong_to_the_model(stage, bundle)


@pytest.mark.parametrize("session", SESSIONS.values(), ids=SESSIONS)
def test_a_class_that_arrives_after_a_secure_schema_is_named(stage, session):
    stage.hold("site-d", "wxyz")
    bundle = stage.run(disconnect=f"site-d:schema:1:{MOST_REPEATS + 1}", secure=True, **session)
    assert bundle.classes == ["x", "y", "z"]
    assert bundle.history.left_out == {"w": "no site that holds it took part in schema"}
    assert said(bundle, "'w' is left out")


@pytest.mark.parametrize("session", SESSIONS.values(), ids=SESSIONS)
def test_a_site_that_never_comes_changes_nothing(stage, session):
    with_absentee = stage.run(disconnect="site-c:schema:1", **session)
    del stage.frames["site-c"]
    assert same_arrays(with_absentee, stage.run(**session))


@every_round
@pytest.mark.slow
def test_below_quorum_the_session_stops_and_resumes_to_the_same_bundle(
    stage, tmp_path, session, exchange
):
    gone = [outage(exchange, site="site-b"), outage(exchange)]
    checkpoint = tmp_path / "checkpoint"
    if exchange.phase == "close":  # the model is final, so nobody is needed
        assert same_arrays(stage.run(disconnect=gone, **session), stage.run(**session))
        return
    with pytest.raises(FederationError, match=r"quorum is 2\. Missing: site-b .*, site-c "):
        stage.run(disconnect=gone, checkpoint=checkpoint, **session)
    stage.events.clear()
    resumed = stage.run(checkpoint=checkpoint, resume=True, **session)
    exchanges = schedule(resumed.model.settings)
    repeated = [(event.phase, event.round) for event in stage.events if event.phase][1:]
    assert repeated == [(e.phase, e.round) for e in exchanges[max(1, exchanges.index(exchange)) :]]
    assert resumed.digest == stage.run(**session).digest


def test_a_site_cannot_answer_under_a_name_that_belongs_to_another_key(stage):
    class Registered(InProcessGrid):
        def get_nodes(self):
            names = ["site-a", "site-b", "site-c"]
            return [NodeInfo(node_id=n, name=names.pop(0)) for n in self.get_node_ids()]

    def impersonate(site, exchange, message, reply):
        if site == "site-a":
            reply.content = opened(reply.content)
            return introduced(name="site-c")(message, reply)
        return reply

    bundle = stage.run(impersonate, grid=Registered)
    assert list(bundle.history.sites) == ["site-b", "site-c"]
    assert said(bundle, "site-a is missing from round 1 of schema (its reply was dropped: it came")
