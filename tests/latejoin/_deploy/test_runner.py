import time

import httpx
import pytest
from flwr.app import Context, Message, Metadata, RecordDict
from flwr.cli.build import build_fab_from_disk

from latejoin._deploy.flower_private import push_task_output
from latejoin._deploy.release import write_app
from latejoin._deploy.runner import answer, connect
from latejoin_core.session.messages import Reply, Request
from latejoin_core.session.schedule import Exchange
from latejoin_core.settings import Settings
from strategies import wire
from strategies.state import SessionState


@pytest.fixture
def ask(tmp_path, tables):
    write_app(tmp_path / "app", {})

    def run():
        request = Request(Exchange("schema", 1, "schema"), SessionState.initial(Settings()).schema)
        metadata = Metadata(1, "1", 1, 100, "", "", time.time(), 600, "train")
        node = {"data": str(tables[0]), "ledger": str(tmp_path / "ledger")}
        message, context = (
            Message(wire.request_content(request), metadata=metadata),
            Context(1, 100, node, RecordDict(), {}),
        )
        return answer(message, context, build_fab_from_disk(tmp_path / "app"), tmp_path / "refusal")

    return run


def test_its_own_release_is_answered(ask, tmp_path):
    assert wire.read(Reply, ask()).site.name == "site-a"
    assert not (tmp_path / "refusal").exists()


def test_any_other_app_gets_nothing(ask, tmp_path):
    (tmp_path / "app" / "client.py").write_text("app = None\n")
    assert "another release" in ask().error.reason
    assert "nothing of it was run" in (tmp_path / "refusal").read_text()
    assert not (tmp_path / "ledger").exists()


@pytest.mark.parametrize("fault", [httpx.ReadError("reset"), httpx.ConnectError("refused"), 503])
def test_a_passing_network_error_is_retried(monkeypatch, fault):
    outcomes, asked = [fault, 200], []

    def carry(transport, request):
        asked.append(request.url.path)
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return httpx.Response(outcome)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", carry)
    with connect("127.0.0.1:1", "token") as node:
        node._retry_invoker.wait_function = lambda seconds: None
        push_task_output(node, None, "completed", "")
    assert len(asked) == 2 and asked[0] == asked[1]
