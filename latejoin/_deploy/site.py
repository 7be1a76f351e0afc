"""A deployed site: stay connected to the coordinator until the session closes."""

import ssl
import time
from collections.abc import Callable
from pathlib import Path

import httpx

from latejoin._deploy.gate import ADMISSION_PATH, KEY_HEADER, key_header
from latejoin._deploy.keys import fingerprint, public_half, read_certificate
from latejoin._deploy.node import Connection, Node, NodeConfig, start_node
from latejoin._deploy.supervisor import supervising
from latejoin_core.errors import FederationError

_PROBE_SECONDS = 3.0
_DELIVERY_SECONDS = 30.0
_READMISSION_SECONDS = 120.0  # Flower holds a killed site's place for up to a minute
_RESTARTS = 5


def serve_site(
    connection: Connection, config: NodeConfig, wait: float, tell: Callable[[str], None]
) -> None:
    """Take part in one session, restarting the SuperNode if it or the coordinator restarts.

    Gives up when the coordinator has been out of reach for `wait` seconds.
    """
    coordinator = _Coordinator(connection, wait, tell)
    with supervising() as supervisor:
        closed = supervisor.scratch / "closed"
        last_admitted, crashes = time.monotonic(), 0
        while True:
            if coordinator.wait_until_reachable():
                last_admitted = time.monotonic()
            node = start_node(supervisor, connection, {**config, "closed": str(closed)})
            if _attend(node, coordinator, closed, tell):
                return
            crashes += not node.runner.running
            supervisor.stop(node.children)
            if crashes > _RESTARTS:
                raise FederationError(
                    f"This site's worker stopped {crashes} times: {node.runner.last_words()}"
                )
            if node.admitted:
                last_admitted = time.monotonic()
                tell("The connection was lost. Joining again.")
            else:
                _explain_rejection(node, time.monotonic() - last_admitted, tell)
                time.sleep(_PROBE_SECONDS)


class _Coordinator:
    """Asks the coordinator whether it is there and knows us, to name a failure's true cause."""

    def __init__(self, connection: Connection, wait: float, tell: Callable[[str], None]) -> None:
        read_certificate(connection.certificate)
        self._connection, self._wait, self._tell = connection, wait, tell
        self._key = public_half(connection.private_key)
        self._trust = ssl.create_default_context(cafile=connection.certificate)

    def wait_until_reachable(self) -> bool:
        """Return whether there was any waiting to do."""
        if self.reachable():
            return False
        address = self._connection.address
        self._tell(f"Waiting up to {self._wait:g} s for the coordinator at {address}.")
        deadline = time.monotonic() + self._wait
        while time.monotonic() < deadline:
            time.sleep(min(_PROBE_SECONDS, self._wait))
            if self.reachable():
                return True
        raise FederationError(
            f"No coordinator answered at {address} for {self._wait:g} s, and this site saw no "
            "session close. Check the address, the firewall and that `latejoin coordinator run` "
            "is running, or raise --wait."
        )

    def reachable(self) -> bool:
        """Whether it answers. Raises if it is not our coordinator or does not know our key."""
        address = self._connection.address
        try:
            reply = httpx.get(
                f"https://{address}{ADMISSION_PATH}",
                headers={KEY_HEADER: key_header(self._key)},
                verify=self._trust,
                timeout=10,
            )
        except httpx.TransportError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise FederationError(self._distrust(str(error))) from None
            return False
        if reply.status_code == httpx.codes.UNAUTHORIZED:
            raise FederationError(
                f"The coordinator at {address} has not registered this site's key "
                f"({fingerprint(self._key)}). Send its operator the .pub file that belongs to "
                f"{self._connection.private_key}, to be listed in `latejoin coordinator run`."
            )
        return reply.status_code == httpx.codes.NO_CONTENT

    def _distrust(self, reason: str) -> str:
        address, certificate = self._connection.address, self._connection.certificate
        if "mismatch" in reason:
            return (
                f"The certificate {certificate} was not made for the address {address}. Use a "
                "name or address that was given to `latejoin coordinator keys --host`."
            )
        return (
            f"The server at {address} does not hold the certificate {certificate}, so nothing was "
            "sent. Check the address, and get the current .crt file from the coordinator."
        )


def _attend(
    node: Node,
    coordinator: _Coordinator,
    closed: Path,
    tell: Callable[[str], None],
) -> bool:
    """Watch one start of the site. Return whether the session closed."""
    announced, probed = False, time.monotonic()
    while True:
        stopped = node.stopped
        if closed.exists() or node.refusal.exists():
            _wait_for_delivery(node)
            if node.refusal.exists():
                raise FederationError(node.refusal.read_text("utf-8"))
            return True
        if stopped:
            return False
        if not announced and node.admitted:
            announced = True
            tell("Connected. This site will exit when the session closes.")
        if time.monotonic() - probed > _PROBE_SECONDS:
            if not coordinator.reachable() and not closed.exists():
                coordinator.wait_until_reachable()
            probed = time.monotonic()
        time.sleep(0.5)


def _wait_for_delivery(node: Node) -> None:
    deadline = time.monotonic() + _DELIVERY_SECONDS
    while not (node.delivered or node.stopped) and time.monotonic() < deadline:
        time.sleep(0.2)


def _explain_rejection(node: Node, waited: float, tell: Callable[[str], None]) -> None:
    """The key is registered, yet the SuperLink would not have us: say why, or give up."""
    if "Failed to activate" in node.supernode.output():
        cause = "it still counts a site with this key as connected"
        remedy = "Stop the other copy of this site, or give each site its own key."
    else:
        cause = "the two clocks may be more than 5 s apart"
        remedy = f"Set both clocks. If they agree, see Flower: {node.supernode.last_words()}"
    if waited > _READMISSION_SECONDS:
        raise FederationError(f"The coordinator does not admit this site: {cause}. {remedy}")
    tell(f"The coordinator has not admitted this site: {cause}. Trying again.")
