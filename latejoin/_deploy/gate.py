"""The coordinator's only outward port: it passes registered sites' requests to the SuperLink.

A SuperLink serves its Control API, which has no authentication, on the same port as its sites.
Anyone who reached that port could register a key of their own. So the SuperLink stays on loopback,
behind this reverse proxy for the Fleet API. The SuperLink still verifies every signature.
"""

import base64
import socket
import ssl
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from latejoin_core.errors import InputError

KEY_HEADER = "flwr-public-key"
ADMISSION_PATH = "/admission"
_FLEET_CALLS = (
    "activate-node",
    "deactivate-node",
    "send-node-heartbeat",
    "pull-messages",
    "push-messages",
    "get-run",
    "get-fab",
    "pull-object",
    "push-object",
    "confirm-message-received",
)
_REQUEST_BYTES = 64 << 20  # Flower sends arrays in chunks far smaller than this
_HOP_HEADERS = {"connection", "content-encoding", "content-length", "host", "transfer-encoding"}


def key_header(public_key: bytes) -> str:
    """A public key as SuperNodes present it."""
    return base64.b64encode(public_key).decode()


def gate_app(link: httpx.AsyncClient, public_keys: Mapping[str, bytes]) -> Starlette:
    """The proxy. `ADMISSION_PATH` tells a site the name under which its key is registered."""
    registered = {key_header(key): name for name, key in public_keys.items()}

    async def admission(request: Request) -> Response:
        name = registered.get(request.headers.get(KEY_HEADER, ""))
        return JSONResponse({"name": name}) if name else Response(status_code=401)

    async def forward(request: Request) -> Response:
        if request.headers.get(KEY_HEADER) not in registered:
            return Response(status_code=401)
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > _REQUEST_BYTES:
                    return Response(status_code=413)
            reply = await link.post(
                request.scope["path"],
                content=bytes(body),
                headers=[item for item in request.headers.items() if item[0] not in _HOP_HEADERS],
            )
        except (httpx.TransportError, ClientDisconnect):
            return Response(status_code=503)  # which a SuperNode retries
        headers = {key: value for key, value in reply.headers.items() if key not in _HOP_HEADERS}
        return Response(reply.content, reply.status_code, headers)

    fleet = [Route(f"/v1/fleet/{call}", forward, methods=["POST"]) for call in _FLEET_CALLS]
    return Starlette(routes=[Route(ADMISSION_PATH, admission), *fleet])


def listen(host: str, port: int) -> socket.socket:
    """Claim the outward port, so that a clash shows before anything is started."""
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Choose another with --listen."
        ) from None


def link_client(address: str, certificate: Path) -> httpx.AsyncClient:
    """A client for the SuperLink behind the gate."""
    return httpx.AsyncClient(
        base_url=f"https://{address}",
        verify=ssl.create_default_context(cafile=certificate),
        trust_env=False,
        timeout=60,
    )


@contextmanager
def serving(
    app: Starlette, listener: socket.socket, certificate: Path, key: Path
) -> Iterator[None]:
    """Serve `app` over TLS in a thread while the block runs."""
    server = uvicorn.Server(
        uvicorn.Config(
            app,
            ssl_certfile=certificate,
            ssl_keyfile=key,
            log_config=None,
            log_level="critical",
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=1,
        )
    )
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(timeout=5)
