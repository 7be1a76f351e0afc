"""A deployed site: stay connected to the coordinator until the session closes."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from client.ledger import bytes_by_round
from client.opening import NodeConfig
from latejoin._deploy import flower_private as flower
from latejoin._deploy.admission import PROBE_SECONDS, Admission
from latejoin._deploy.node import Connection, Node, start_node
from latejoin_core.activity import doing
from latejoin_core.errors import FederationError
from latejoin_core.session.processes import POLL_SECONDS, supervising
from latejoin_core.session.progress import Tail

_DELIVERY_SECONDS = 30.0  # for the last reply, which is small, to reach the coordinator
_SILENT_SECONDS = 120.0  # after which a SuperNode that has not said it is admitted is started again
_REJECTIONS = 20  # Flower holds a killed site's place for a minute, and each try takes some 5 s
_CRASHES = 5  # with no answer between them, which points to a cause that a restart will not cure

Tell = Callable[[str], None]


def serve_site(
    connection: Connection, config: NodeConfig, wait: float, tell: Tell, warn: Tell
) -> str:
    """Take part in one session, and return the name that the coordinator knows this site by.

    The SuperNode is started again if it or the coordinator restarts. The site gives up when the
    coordinator has been out of reach for `wait` seconds.
    """
    admission = Admission(connection, wait, tell)
    rejections = 0
    with supervising() as supervisor:
        closed, secrets = supervisor.scratch / "closed", supervisor.scratch / "secrets"
        watch = _Watch(admission, Tail(Path(config.ledger)), closed, tell, warn)
        while True:
            doing("connecting to the coordinator")
            name = admission.wait_for_name()
            config = config.updated({"name": name, "closed": str(closed), "secrets": str(secrets)})
            node = start_node(supervisor, connection, config)
            if watch.until_closed(node, name):
                return name
            watch.crashes += not node.runner.running
            rejections = 0 if node.admitted else rejections + 1
            if watch.crashes >= _CRASHES:
                raise FederationError(
                    f"This site's worker stopped {_CRASHES} times in a row: {node.last_words()}"
                )
            if node.admitted:
                warn("The connection ended before the session did. Joining again.")
            elif rejections >= _REJECTIONS:
                raise FederationError(f"The coordinator will not admit {name}. {_obstacle(node)}")
            elif rejections == 1:
                warn(f"The coordinator has not admitted {name} yet. {_obstacle(node)}")
            supervisor.stop(node.children)
            time.sleep(PROBE_SECONDS)


@dataclass
class _Watch:
    admission: Admission
    ledger: Tail
    closed: Path
    tell: Tell
    warn: Tell
    crashes: int = 0  # of the worker, since it last answered

    def until_closed(self, node: Node, name: str) -> bool:
        """Follow one start of the site. False if it stopped before the session closed."""
        announced, started = False, time.monotonic()
        probed = started
        while not (self.closed.exists() or node.refusal.exists()):
            if node.stopped or (time.monotonic() - started > _SILENT_SECONDS and not node.admitted):
                self._report(node)
                return False
            if not announced and node.admitted:
                announced = True
                self.tell(f"Connected as {name}. This site will exit when the session closes.")
                doing("taking part in the session")
            self._report(node)
            if time.monotonic() - probed > PROBE_SECONDS:
                if not self.admission.name() and not self.closed.exists():
                    self.admission.wait_for_name()
                probed = time.monotonic()
            time.sleep(2 * POLL_SECONDS)
        # Leaving at once would strand the last reply, and the server would wait for it.
        deadline = time.monotonic() + _DELIVERY_SECONDS
        while not (node.delivered or node.stopped) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        self._report(node)
        if node.refusal.exists():
            raise FederationError(node.refusal.read_text("utf-8"))
        return True

    def _report(self, node: Node) -> None:
        for error in node.new_errors():
            self.warn(f"This site could not answer: {error}")
        for warning in node.new_warnings():
            self.warn(warning)
        for (phase, number), size in bytes_by_round(self.ledger.new_lines()).items():
            self.crashes = 0
            self.tell(f"Answered round {number} of {phase}: {size:,} bytes.")


def _obstacle(node: Node) -> str:
    """Why a SuperLink turns away a key that is registered."""
    if flower.KEY_IN_USE in node.supernode.output():
        return (
            "It still counts this key as connected, which lasts a minute after a crash. "
            "If another copy of this site is running, stop it."
        )
    return f"Check that the two clocks agree within 5 s. As for Flower, {node.last_words()}"
