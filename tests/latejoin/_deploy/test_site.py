"""A deployed site's restarts, with a stand-in for its processes and for the coordinator."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from client.opening import NodeConfig
from latejoin import FederationError
from latejoin._deploy import flower_private as flower
from latejoin._deploy import site
from latejoin._deploy.link import start_flower


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Each start of the worker answers a round or not, and then crashes. The last one closes."""
    ledger = tmp_path / "north.ledger.jsonl"

    def run(answers, **state):
        def start_node(supervisor, connection, config):
            if not answers:
                Path(config.closed).touch()
            elif answers.pop(0):
                with ledger.open("a") as file:
                    print(json.dumps({"phase": "base", "round": 1, "bytes": 8}), file=file)
            return SimpleNamespace(
                **dict.fromkeys(("stopped", "admitted", "delivered"), True) | state,
                runner=SimpleNamespace(running=bool(state)),
                supernode=SimpleNamespace(output=str),
                refusal=tmp_path / "refusal",
                children=(),
                new_errors=list,
                new_warnings=list,
                last_words=lambda: "out of memory",
            )

        admission = SimpleNamespace(wait_for_name=lambda: "north")
        monkeypatch.setattr(site, "Admission", lambda *arguments: admission)
        monkeypatch.setattr(site, "start_node", start_node)
        monkeypatch.setattr(site, "PROBE_SECONDS", 0)
        config = NodeConfig(data="north.csv", ledger=str(ledger))
        return site.serve_site(None, config, 0, print, print)

    return run


def test_crashes_with_answers_between_them_do_not_add_up(serve):
    assert serve([True, False, False, False] * 3) == "north"


def test_a_worker_that_only_crashes_ends_the_site(serve):
    with pytest.raises(FederationError, match="stopped 5 times in a row: out of memory"):
        serve([False] * 5)


def test_a_supernode_that_runs_and_never_says_that_it_is_admitted_ends_the_site(serve, monkeypatch):
    monkeypatch.setattr(site, "_SILENT_SECONDS", 0)
    with pytest.raises(FederationError, match="will not admit north"):
        serve([False] * 20, stopped=False, admitted=False)


@pytest.mark.parametrize("file", ["supercore/exit/exit.py", "supercore/moved.py"])
def test_a_flower_that_words_its_log_otherwise_is_not_started(monkeypatch, file):
    monkeypatch.setitem(flower.PHRASES, file, ("Reworded:",))
    with pytest.raises(FederationError, match=r"has no 'Reworded:' in .* pip install flwr=="):
        start_flower(None, "flower-supernode", [])
