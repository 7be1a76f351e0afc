"""A site's state, read from what Flower's own logger and exit routine write."""

import os

import pytest

from latejoin._deploy.node import Node
from latejoin_core.session.processes import supervising

SCRIPT = """
from logging import ERROR, INFO, WARNING
from flwr.common import log
from flwr.supercore.exit import ExitCode, flwr_exit

log(INFO, "SuperNode ID: %s", 7)
log(ERROR, "the table is gone")
log(WARNING, "Too few sites hold 'x'.")
flwr_exit(ExitCode.SUPERNODE_NODE_AUTH_KEY_INVALID)
"""


@pytest.mark.slow
def test_flowers_log_is_understood_whatever_level_the_operator_has_set(monkeypatch, tmp_path):
    monkeypatch.setitem(os.environ, "FLWR_LOG_LEVEL", "ERROR")
    with supervising() as supervisor:
        child = supervisor.start("flower", ["-c", SCRIPT])
        child.process.wait(120)
        monkeypatch.setattr(type(child), "running", True)  # as one that lingers after it gives up
        node = Node(child, child, tmp_path / "refusal")
        assert node.admitted and node.stopped
        assert node.new_errors()[0] == "the table is gone"
        assert node.new_warnings() == ["Too few sites hold 'x'."]
        monkeypatch.undo()
