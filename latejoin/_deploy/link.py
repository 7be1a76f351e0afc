"""A SuperLink on loopback: registering sites with it and starting the ServerApp."""

import os
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

import httpx

from latejoin._deploy import flower_private as flower
from latejoin._deploy.keys import make_certificate
from latejoin._deploy.release import write_app
from latejoin_core.errors import FederationError
from latejoin_core.session.processes import (
    LOOPBACK,
    POLL_SECONDS,
    Child,
    Supervisor,
    unproxied_hosts,
)
from latejoin_core.session.progress import Listener
from latejoin_core.session.run_config import Run
from latejoin_core.session.schedule import longest_round
from latejoin_core.settings import Settings

_START_SECONDS = 180
_SLACK_SECONDS = 180  # for the server's own work between two rounds


class Link:
    """A SuperLink with TLS and node authentication.

    It has no SuperExec, so an app that anyone else submits to it is never started.
    """

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._nodes: dict[str, int] = {}
        self.certificate = supervisor.scratch / "link.crt"
        key, secret = supervisor.scratch / "link.key", supervisor.scratch / "link.secret"
        make_certificate(self.certificate, key, [LOOPBACK])
        secret.write_bytes(secrets.token_bytes(32))
        port = supervisor.free_port()
        self.address = f"{LOOPBACK}:{port}"
        self.child = start_flower(
            supervisor,
            "flower-superlink",
            [
                f"--host={LOOPBACK}",
                f"--port={port}",
                f"--ssl-ca-certfile={self.certificate}",
                f"--ssl-certfile={self.certificate}",
                f"--ssl-keyfile={key}",
                "--enable-supernode-auth",
                "--disable-runtime-dependency-installation",
                "--isolation=process",
                f"--superexec-auth-secret-file={secret}",
            ],
        )
        trusted = self.certificate.read_bytes()
        with _without_proxy():
            control = flower.ControlHttpClient
            self._control = control.from_server_address(self.address, False, trusted, [])
            self._runtime = task_client(self.address, secret, trusted)

    def register(self, name: str, public_key: bytes) -> None:
        """Admit the holder of a key, under a name that the ServerApp will hold it to."""
        with self._explained():
            request = flower.RegisterNodeRequest(public_key=public_key, name=name)
            self._nodes[name] = self._control.RegisterNode(request).node_id

    def unregister(self, name: str) -> None:
        """Give up a site now. Flower would take a minute to miss its heartbeat."""
        with self._explained():
            self._control.UnregisterNode(
                flower.UnregisterNodeRequest(node_id=self._nodes.pop(name))
            )

    def online(self) -> set[str]:
        """The names of the connected sites."""
        with self._explained():
            nodes = self._control.ListNodes(flower.ListNodesRequest()).nodes_info
        return {node.name for node in nodes if node.status == "online"}

    def run_server(
        self, run: Run, settings: Settings, listener: Listener, watch: Callable[[], None]
    ) -> None:
        """Return once the bundle is written and the sites are let go. Call `watch` meanwhile."""
        app = self._supervisor.scratch / "app"
        write_app(app, settings.as_config() | run.as_config())
        needed = self.child, self._start_server(app)
        patience = settings.start_timeout + longest_round(settings) + _SLACK_SECONDS
        if cause := self._supervisor.follow(needed, listener, (patience, patience), watch):
            raise FederationError(
                f"The server {cause}. Run again with --resume to continue from the last round."
            )

    def _start_server(self, app: Path) -> Child:
        """Submit the app folder, and run its ServerApp as our own child."""
        archive = flower.app_archive(app)
        fab = flower.Fab(hash_str=sha256(archive).hexdigest(), content=archive)
        with self._explained():
            run = self._control.StartRun(flower.StartRunRequest(fab=fab))
            claim = self._runtime.AcquireTask(
                flower.AcquireTaskRequest(supported_task_types=[flower.TaskType.SERVER_APP])
            )
        if not claim.token or claim.task.run_id != run.run_id:
            raise FederationError(
                "Another program on this machine submitted a run to the SuperLink. Start again."
            )
        token = self._supervisor.scratch / "server.token"
        token.write_text(claim.token)
        return start_flower(
            self._supervisor,
            "flwr-serverapp",
            [
                f"--runtime-api-address={self.address}",
                f"--root-certificates={self.certificate}",
                f"--token-file={token}",
            ],
        )

    def close(self) -> None:
        """Close our connections. The supervisor ends the process."""
        self._control.close()
        self._runtime.close()

    def wait_until_listening(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self.child.running and time.monotonic() < deadline:
            try:
                self._control.ListNodes(flower.ListNodesRequest())
            except httpx.TransportError:
                time.sleep(POLL_SECONDS)
            else:
                return
        raise FederationError(f"Flower's SuperLink did not start: {self.child.last_words()}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            raise FederationError(
                f"Flower's SuperLink failed a request ({error}): {self.child.last_words()}"
            ) from error


def start_flower(supervisor: Supervisor, program: str, arguments: Sequence[str]) -> Child:
    flower.check_phrases()
    return supervisor.start(program, ["-m", "latejoin._deploy.pace", program, *arguments])


def task_client(address: str, secret: Path, trusted: bytes | None) -> flower.RuntimeHttpClient:
    """A client that may claim a SuperLink's or SuperNode's tasks. TLS needs `trusted`."""
    signer = flower.SuperExecAuthHttpInterceptor(
        master_secret=secret.read_bytes(), protected_methods={"/flwr.proto.Runtime/AcquireTask"}
    )
    return flower.RuntimeHttpClient.from_server_address(address, not trusted, trusted, [signer])


@contextmanager
def _without_proxy() -> Iterator[None]:
    """Flower's clients read the proxy variables when built, and would apply them to loopback."""
    before = os.environ.get("no_proxy")
    os.environ["no_proxy"] = unproxied_hosts()
    try:
        yield
    finally:
        if before is None:
            del os.environ["no_proxy"]
        else:
            os.environ["no_proxy"] = before
