import pytest
from flwr.app import Message, RecordDict

from latejoin_core.errors import FederationError
from latejoin_core.session.schedule import Exchange
from server import dispatch
from server.inprocess import InProcessGrid
from strategies.roster import default_quorum


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only when the server sleeps."""

    class Clock:
        now = 0.0
        time = staticmethod(dispatch.time.time)

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += max(seconds, 1e-9)

    monkeypatch.setattr(dispatch, "time", Clock())
    return dispatch.time


@pytest.mark.parametrize(("sites", "quorum"), [(1, 1), (2, 2), (3, 2), (4, 3), (5, 3), (100, 51)])
def test_the_default_quorum_is_a_majority_of_at_least_two(sites, quorum):
    assert default_quorum(sites) == quorum


def test_a_hung_site_is_waited_for_in_one_round_and_not_in_each(stage, clock):
    def hang(site, exchange, message, reply):
        return None if site == "site-c" and exchange.phase != "schema" else reply

    stage.run(hang, round_timeout=50, return_timeout=70)
    assert clock.now == pytest.approx(150)  # asked again twice, the second time after 50 s


def test_a_site_that_was_heard_again_is_waited_for_again(stage, clock):
    def hang(site, exchange, message, reply):
        first_rounds = exchange.round == 1 and exchange.phase in ("base", "experts")
        return None if site == "site-c" and first_rounds else reply

    stage.run(hang, round_timeout=50)
    assert clock.now == pytest.approx(100)


def test_sites_that_never_connect_are_named_when_the_wait_is_over(stage, clock):
    def one_node(client, nodes):
        return InProcessGrid(client, 1)

    with pytest.raises(FederationError, match=r"Missing: site-b .*, site-c "):
        stage.run(grid=one_node, start_timeout=70)
    assert clock.now == pytest.approx(70)


def test_an_engine_that_answers_nobody_costs_one_deadline_however_many_wait(clock):
    grid = InProcessGrid(lambda message, context: None, 100)
    requests = [Message(RecordDict(), node, "train") for node in grid.get_node_ids()]
    replies = list(dispatch.Dispatcher(grid, 50, at_once=8).deliver(requests, 51))
    assert [reply.error.reason for reply in replies] == ["no reply within 50 s"] * 100
    assert clock.now == pytest.approx(50)


def test_a_reply_from_another_node_is_dropped(stage):
    def misaddress(site, exchange, message, reply):
        if site == "site-c" and exchange.phase == "scaling":
            reply.metadata.__dict__["_src_node_id"] += 7
        return reply

    assert "another node sent it" in stage.run(misaddress).warnings[0]


def test_a_site_that_went_offline_is_reported_once_and_waited_for_on_its_return(stage, clock):
    class Restarting(InProcessGrid):
        def get_node_ids(self):
            offline = any((e.phase, e.round) == ("base", 2) for e in stage.events[-1:])
            return super().get_node_ids()[: 2 if offline else 3]

    hung = Exchange("base", 1, "base"), Exchange("experts", 1, "experts")

    def hang(site, exchange, message, reply):
        return None if site == "site-c" and exchange in hung else reply

    bundle = stage.run(hang, grid=Restarting, round_timeout=50)
    assert clock.now == pytest.approx(100)
    assert sum("site-c is missing" in warning for warning in bundle.warnings) == 1


@pytest.mark.parametrize("refusal", [[], [""]])
def test_a_request_that_flower_does_not_take_is_not_waited_for(stage, clock, refusal):
    class Refusing(InProcessGrid):
        def push_messages(self, messages):
            removed = messages[0].metadata.dst_node_id == self.get_node_ids()[-1]
            return refusal if removed else super().push_messages(messages)

    assert (
        "site-c is missing from round 1 of schema (no reply)"
        in stage.run(grid=Refusing).warnings[0]
    )
    assert clock.now == 0


def test_replies_that_came_while_a_broken_upload_held_the_server_are_used(stage, clock):
    class Held(InProcessGrid):
        lifetime = 0

        def push_messages(self, messages):
            self.lifetime = messages[0].metadata.ttl
            return super().push_messages(messages)

        def pull_messages(self, message_ids):
            if not clock.now:
                clock.sleep(180)
                return []
            return super().pull_messages(message_ids) if clock.now < self.lifetime else []

    assert not stage.run(grid=Held, round_timeout=50, statistics_only=True).warnings
