"""Asking the coordinator whether it is there and knows a site, to name a failure's true cause."""

import ssl
import time
from collections.abc import Callable

import httpx

from latejoin._deploy.gate import ADMISSION_PATH, KEY_HEADER, key_header
from latejoin._deploy.keys import fingerprint, public_half, read_certificate
from latejoin._deploy.node import Connection
from latejoin_core.errors import FederationError

PROBE_SECONDS = 3.0


class Admission:
    """Raises FederationError if the server is not our coordinator, or does not know our key."""

    def __init__(self, connection: Connection, wait: float, tell: Callable[[str], None]) -> None:
        read_certificate(connection.certificate)
        self._connection, self._wait, self._tell = connection, wait, tell
        self._key = public_half(connection.private_key)
        self._trust = ssl.create_default_context(cafile=connection.certificate)

    def wait_for_name(self) -> str:
        """Like `name`, but waits for the coordinator, and raises when the wait is over."""
        address, deadline = self._connection.address, time.monotonic() + self._wait
        if not (name := self.name()):
            self._tell(f"Waiting up to {self._wait:g} s for the coordinator at {address}.")
        while not name and time.monotonic() < deadline:
            time.sleep(min(PROBE_SECONDS, self._wait))
            name = self.name()
        if not name:
            raise FederationError(
                f"No coordinator answered at {address} for {self._wait:g} s, and this site saw no "
                "session close. Check the address, the firewall and that `latejoin coordinator "
                "run` is running, or raise --wait."
            )
        return name

    def name(self) -> str | None:
        """The name that our key is registered under, or None if no coordinator answers."""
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
            return None
        if reply.status_code == httpx.codes.UNAUTHORIZED:
            raise FederationError(
                f"The coordinator at {address} has not registered this site's key "
                f"({fingerprint(self._key)}). Send its operator the .pub file that belongs to "
                f"{self._connection.private_key}, to be listed in `latejoin coordinator run`."
            )
        try:
            return str(reply.json()["name"])
        except (ValueError, KeyError, TypeError):
            return None

    def _distrust(self, reason: str) -> str:
        address, certificate = self._connection.address, self._connection.certificate
        if "mismatch" in reason:
            return (
                f"The certificate {certificate} was not made for the address {address}. Use a "
                "name or address that was given to `latejoin coordinator keys`."
            )
        return (
            f"The server at {address} does not hold the certificate {certificate}, so nothing was "
            "sent. Check the address, and get the current .crt file from the coordinator."
        )
